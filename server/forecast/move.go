package forecast

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// move is a binding that Karmada has to decide on again.
type move struct {
	binding *controlplane.Binding
	// evicted is what the scheduler gets, and candidates the clusters that it could go to.
	evicted    *karmada.Binding
	candidates []*karmada.Cluster
	// submitted is the workload on the control plane, or nil.
	submitted *snapshot.Workload

	podsEach int32
	// sample, if not nil, stands for its templates. If it is unsized, nothing at all is known of its pods.
	sample  estimator.Sample
	unsized bool

	// stays is why it never leaves the lost cluster, and mayStay why it perhaps does not. Either may be nil.
	stays, mayStay *karmada.Refusal
	// incomplete has the pods of each copy of a Duplicated workload that has been found to lack some.
	incomplete map[string]int64
	// afresh says that it is deleted, and created again.
	afresh bool
	// change is nil unless it is being planned.
	change *change
}

// unknownSize is that of a copy in a member that cannot say.
const unknownSize = -1

func (m *move) wholeCopy() int64 { return int64(m.binding.Replicas) * int64(m.podsEach) }

func (m *move) copiesNeeded() int {
	return min(len(m.binding.Shares), m.binding.Placement.LeastClusters())
}

func (s *scenario) newMove(b *controlplane.Binding) *demand {
	m := &move{binding: b, evicted: b.Evicted(s.loss.Clusters), submitted: s.fleet.Karmada().Workload(b.Workload)}
	m.candidates, m.podsEach = m.evicted.Candidates(s.clusters), b.PodsOfReplica(m.submitted)
	d := &demand{workload: b.Workload, replicas: saturated(b.Shares.Total() - m.evicted.Shares.Total()), move: m, cost: b.Request()}
	if rule := b.Unmodelled(); rule != "" {
		d.caveats.Add(caveat.Unmodelled, rule, b.Workload.String())
	}
	return d
}

// evict adds a binding that a lost cluster has, unless that has no pods.
func (s *scenario) evict(ctx context.Context, b *controlplane.Binding) {
	d := s.newMove(b)
	if d.submitted != nil && d.submitted.Dormant() || d.podsEach == 0 && !s.size(ctx, d) {
		return
	}
	switch {
	case s.afresh:
		s.recreate(d)
	case s.NoEviction:
		d.stays = &karmada.Refusal{Rule: karmada.NotEvicted, Detail: "Karmada leaves it assigned to the lost cluster"}
	default:
		s.findObstacles(d)
	}
	if b.Strategy() == karmada.Duplicated {
		s.checkCopies(ctx, d)
	}
	// Only a member can tell the priority of a pod.
	for i := 0; i < len(d.candidates) && d.stays == nil; i++ {
		if r := s.replicaIn(ctx, d, d.candidates[i].Name); r != nil && len(r.Pods) > 0 {
			d.priority = r.Pods[0].Priority.Value
			break
		}
	}
	s.demands = append(s.demands, d)
}

// size is for a workload of which the control plane shows no pods. It goes by those that a lost cluster runs, and
// reports false if there are none to move.
func (s *scenario) size(ctx context.Context, d *demand) bool {
	b := d.binding
	if b.Estimated || kinds.Typed(b.Kind.GroupKind()) || d.submitted != nil && len(d.submitted.PodSets()) > 0 {
		return false
	}
	lost := slices.IndexFunc(b.Shares, func(share karmada.Share) bool { return !s.survives(share.Cluster) })
	at := s.site(ctx, b.Shares[lost].Cluster)
	if at != nil {
		d.sample, _ = ask(ctx, s, at.member, func() (estimator.Sample, error) { return at.estimator.Sample(ctx, b.Workload) })
	}
	if d.podsEach = d.sample.Len(); d.podsEach > 0 {
		d.caveats.Add(caveat.Sampled, b.Workload.String())
		return true
	}
	d.podsEach, d.unsized = 1, true
	return at == nil || !b.MayHaveNoPods
}

// recreate has a workload created while the lost clusters have only the taint that Karmada gives them itself.
func (s *scenario) recreate(d *demand) {
	clusters := slices.Clone(s.clusters)
	for i, c := range clusters {
		if !s.survives(c.Name) {
			clusters[i] = c.NotReady()
		}
	}
	d.afresh, d.evicted = true, d.binding.Afresh()
	d.candidates = d.evicted.Candidates(clusters)
	d.replicas = saturated(d.binding.Shares.Total())
}

// findObstacles looks for what keeps a workload from moving when its cluster is evicted. The key of the taint that
// does that is the operator's choice: it may be any that no cluster has now.
func (s *scenario) findObstacles(d *demand) {
	b := d.binding
	for _, t := range b.Endless {
		inUse := func(c *karmada.Cluster) bool {
			return slices.ContainsFunc(c.Taints, func(taint corev1.Taint) bool { return taint.Key == t.Key })
		}
		tolerates := &karmada.Refusal{Rule: karmada.Toleration, Detail: "it tolerates " + cmp.Or(t.Key, "every taint") + " without end"}
		if t.Key == "" || strings.HasPrefix(t.Key, karmada.OwnTaints) {
			d.stays = tolerates
		} else if !slices.ContainsFunc(s.clusters, inUse) {
			d.mayStay = tolerates
		}
	}
	if b.PurgedFirst {
		d.stays = &karmada.Refusal{
			Rule:   karmada.Purge,
			Detail: "with purgeMode Directly, its new pods wait for the lost cluster to delete the old",
		}
	}
	if b.IsForeign() {
		d.mayStay = &karmada.Refusal{Rule: karmada.NoCluster, Detail: "where it goes is up to " + b.Unmodelled()}
	}
}

// checkCopies looks at the copies that are left, until it has found as many whole ones as are needed.
func (s *scenario) checkCopies(ctx context.Context, d *demand) {
	d.incomplete = map[string]int64{}
	for i := 0; i < len(d.evicted.Shares) && i-len(d.incomplete) < d.copiesNeeded(); i++ {
		share := d.evicted.Shares[i]
		switch r := s.replicaIn(ctx, d, share.Cluster); {
		case r == nil:
			d.incomplete[share.Cluster] = unknownSize
		case !r.Done && int64(r.Present) < max(1, podsOf(r, share.Replicas)):
			d.incomplete[share.Cluster] = min(int64(r.Present), d.wholeCopy())
		}
	}
}

// podsOf is how many pods a member runs for a share.
func podsOf(r *estimator.Replica, share int32) (pods int64) {
	for i := range r.Pods {
		pods += r.PodsIn(i, delivered(r, share))
	}
	return pods
}

// doubt says why it cannot be told whether some of a demand's pods would run.
func (d *demand) doubt() string {
	switch {
	case d.move != nil && d.unsized:
		return "nothing describes its pods"
	case d.move != nil && d.mayStay != nil:
		return d.mayStay.Detail
	}
	return "a cluster that cannot be read"
}
