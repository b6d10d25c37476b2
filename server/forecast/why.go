package forecast

import (
	"context"
	"fmt"
	"slices"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// Decider is whose estimate Karmada goes by. The names are part of the API.
type Decider string

// Karmada takes the lower of the two.
const (
	Neither  Decider = ""
	Headroom Decider = "headroom"
	Karmada  Decider = "karmada"
	// Models is Karmada's as well, by its resource models.
	Models Decider = "karmada-models"
)

// Prospect is one cluster's.
type Prospect struct {
	Cluster  string
	Assigned int32
	// Exclusion is the zero value for a candidate. Only that has the rest.
	Exclusion karmada.Exclusion
	// BySummary and ByModels are Karmada's own estimates. Either may be nil.
	BySummary, ByModels *int32
	// Ours is nil if Karmada gets no opinion. Failure is why there is no count.
	Ours      *estimator.Answer
	Failure   error
	DecidedBy Decider
	// room is the lowest estimate.
	room int32
}

// Explanation is a binding as the scheduler would see it now.
type Explanation struct {
	*controlplane.Binding
	Prospects []Prospect
	// Missing is how many of the replicas that lack a cluster there is no room for.
	Missing int64
	// Preferred names the first group, if the binding is in a later one although that would have room for it.
	Preferred string
	// Checked says that the commit check is registered, and Spills that it may move the replicas off their static weights.
	Checked, Spills bool
}

// Teller returns what Karmada's scheduler would be told of a cluster. The answer is nil for no opinion, and the error
// says why there is no count.
type Teller func(ctx context.Context, cluster string, q estimator.Question) (*estimator.Answer, error)

// Explain goes by the clusters as they are now.
func Explain(ctx context.Context, f *fleet.Fleet, workload snapshot.Ref, tell Teller, options Options) (*Explanation, error) {
	if f.Karmada() == nil {
		return nil, fleet.ErrNoFleet
	}
	clusters, b, err := f.Karmada().BindingOf(workload)
	if err != nil {
		return nil, err
	} else if b == nil {
		return nil, fmt.Errorf("a binding for %s %q in namespace %q: %w",
			workload.FullKind(), workload.Name, workload.Namespace, estimator.ErrNotFound)
	}
	estimate := func(c *karmada.Cluster) Prospect {
		v := Prospect{Cluster: c.Name, Assigned: b.Shares.Of(c.Name), Failure: fleet.ErrNotServed}
		if f.Member(c.Name) != nil {
			q := schedulersQuestion(b)
			q.MakeRoom = true
			v.Ours, v.Failure = tell(ctx, c.Name, q)
		}
		v.decide(c, b, options)
		return v
	}
	x := &Explanation{Binding: b, Missing: b.Unassigned(), Checked: len(f.Karmada().Registrations()) > 0, Spills: spills(f, b)}
	for _, c := range clusters {
		v := Prospect{Cluster: c.Name, Assigned: b.Shares.Of(c.Name), Exclusion: b.Exclusion(c)}
		if v.Exclusion == (karmada.Exclusion{}) && b.Estimated {
			v = estimate(c)
			x.Missing = max(0, x.Missing-int64(v.room))
		}
		x.Prospects = append(x.Prospects, v)
	}
	if first := b.Placement.Groups()[0].Name; b.Group != "" && b.Group != first && fitsAfresh(b.InFirstGroup(), clusters, estimate) {
		x.Preferred = first
	}
	return x, ctx.Err()
}

func schedulersQuestion(b *controlplane.Binding) estimator.Question {
	q := estimator.Question{Subject: estimator.Subject{Workload: b.Workload}, FromScheduler: true, Onlooker: true, UseReservations: true}
	if b.Estimated {
		q.Namespace = b.Workload.Namespace
		q.Requirements, q.Components = b.Asked()
	}
	return q
}

// fitsAfresh reports that the scheduler would assign a binding, and that each cluster has room for its share.
func fitsAfresh(b *karmada.Binding, clusters []*karmada.Cluster, estimate func(*karmada.Cluster) Prospect) bool {
	room := map[string]int32{}
	for _, c := range b.Candidates(clusters) {
		if room[c.Name] = karmada.Unlimited; b.Estimated {
			v := estimate(c)
			room[c.Name] = saturated(int64(v.room) + int64(v.Assigned))
		}
	}
	decision := b.Schedule(clusters, func(c *karmada.Cluster) int32 { return room[c.Name] })
	return decision.Refusal == nil &&
		!slices.ContainsFunc(decision.Shares, func(s karmada.Share) bool { return s.Replicas > room[s.Cluster] })
}

// decide adds Karmada's own estimate to ours.
func (v *Prospect) decide(c *karmada.Cluster, b *controlplane.Binding, options Options) {
	v.room, v.DecidedBy = c.BySummary(b.Request(), nil), Karmada
	if v.room != karmada.Unlimited {
		v.BySummary = new(v.room)
	}
	if c.HasModels() && !options.NoModels {
		v.ByModels = new(c.ByModels(b.Request(), nil))
		if *v.ByModels != v.room {
			v.room, v.DecidedBy = *v.ByModels, Models
		}
	}
	if v.Ours != nil && (v.Ours.Replicas <= v.room || b.WasDenied() && !b.GoesByRoom()) {
		v.room, v.DecidedBy = v.Ours.Replicas, Headroom
	}
	if !b.GoesByRoom() {
		v.DecidedBy = Neither
	}
}
