package holds

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// rollout is a workload whose old pods are still to be replaced.
type rollout struct {
	// target has the new template.
	target *snapshot.Workload
	source template.Source
	// toCome is the new pods that nothing charges for yet, and sample one that exists, or nil.
	toCome int32
	sample *snapshot.Group
	old    []*snapshot.Group
	// keepsOne says that an old pod must outlive the last new one.
	keepsOne bool
}

func (r *rollout) underWay() bool { return r.toCome > 0 && len(r.old) > 0 }

// rolloutHolds is what a rollout needs at its peak, beyond the pods that are there or owed. It is held
// in pieces that are each the growth of one pod.
func (l *Ledger) rolloutHolds(view snapshot.View, w *snapshot.Workload, r rollout, progress replicaProgress) (holds []*Hold) {
	if !r.underWay() {
		return nil
	}
	for i, piece := range r.pieces(view.Nodes()) {
		name := "rollout"
		if i > 0 {
			name = fmt.Sprint(name, "-", i+1)
		}
		holds = append(holds, &Hold{
			Key: Key{Source: Controller, Workload: w.Ref, Name: name}, Wanted: piece.count, Since: progress.touched, Growth: true,
			// Each step of the rollout is progress for every piece.
			Revision: fmt.Sprint(r.target.Revision, piece.cost, r.toCome),
			Template: func(view snapshot.View) template.Template {
				t := l.resolver.Of(view, r.target, r.source)
				t.Growth = requirementsOf(piece.cost)
				return t
			},
		})
	}
	return holds
}

func (l *Ledger) rolloutOf(view snapshot.View, w *snapshot.Workload, progress replicaProgress) (r rollout) {
	if w.Idle || w.Kind != snapshot.KindDeployment && w.Ordinals == nil {
		return r
	}
	r = rollout{target: w, source: template.Member}
	coming := l.revisionOnItsWay(view, w)
	if coming != nil {
		r = rollout{target: coming, source: template.ControlPlane}
	}
	switch set := r.target.Ordinals; {
	case r.target.Paused:
	case set == nil:
		r.keepsOne = r.target.NoneUnavailable
		r.toCome = progress.desired - progress.live()
		if coming != nil {
			r.toCome = progress.desired
		}
		if r.toCome > 0 {
			r.sort(view, w, func(_ *snapshot.Group, current bool) bool { return coming != nil || !current })
		}
	case coming != nil && !set.OnDelete || set.Updating:
		footprint := sync.OnceValue(func() snapshot.Amounts { return template.Footprint(&w.Template.Decode().Spec) })
		r.sort(view, w, func(g *snapshot.Group, _ bool) bool {
			if coming == nil && !set.Observed {
				return !slices.Equal(g.Footprint(), footprint()) // it may only have been scaled
			}
			return coming != nil || g.Labels[appsv1.StatefulSetRevisionLabel] != w.RevisionLabel
		})
		r.old = slices.DeleteFunc(r.old, func(g *snapshot.Group) bool {
			_, ordinal, numbered := snapshot.CutOrdinal(g.Labels[appsv1.StatefulSetPodNameLabel])
			return numbered && (ordinal-set.Start < set.Partition || ordinal-set.Start >= w.Replicas)
		})
		for _, g := range r.old {
			r.toCome += g.Len()
		}
	}
	return r
}

// sort tells the old pods from the new.
func (r *rollout) sort(view snapshot.View, w *snapshot.Workload, isOld func(g *snapshot.Group, current bool) bool) {
	for g, current := range view.Pods(w) {
		switch {
		case g.Stage >= snapshot.Terminating:
		case isOld(g, current):
			r.old = append(r.old, g)
		case r.sample == nil || g.Newest().After(r.sample.Newest()):
			r.sample = g
		}
	}
}

// revisionOnItsWay is the control plane's workload if that has other pods than the member's yet, and else nil.
func (l *Ledger) revisionOnItsWay(view snapshot.View, w *snapshot.Workload) *snapshot.Workload {
	a := l.accounts[w.Ref]
	if a == nil || a.assignment == nil || !l.resolver.MayBeAhead(w) {
		return nil
	}
	found := l.resolver.Find(view, w.Ref)
	if found.Source != template.ControlPlane || found.Failure != nil || found.Template == w.Template || !found.Outdates(w) {
		return nil
	}
	return found.Workload
}

// pieces divides the growth. No piece is larger than what one pod grows by, if that is enough.
func (r *rollout) pieces(nodes *snapshot.Nodes) (pieces []replicas) {
	spec := r.target.Template.Decode().Spec
	next := template.Footprint(&spec)
	if r.sample != nil {
		next = r.sample.Footprint()
	}
	freed := r.freed(nodes, nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: spec}))
	var total, step snapshot.Amounts
	for _, a := range next {
		if all, each := r.growthOf(a, freed); all > 0 {
			total = append(total, snapshot.Amount{Name: a.Name, Value: all})
			step = append(step, snapshot.Amount{Name: a.Name, Value: each})
		}
	}
	for len(total) > 0 {
		piece := replicas{count: r.toCome}
		for _, left := range total {
			each := step.Of(left.Name)
			if len(pieces) > 0 { // what is left may be many times one pod's growth
				each = max(each, (left.Value+int64(r.toCome)-1)/int64(r.toCome))
			}
			each = min(each, left.Value)
			piece.cost = append(piece.cost, snapshot.Amount{Name: left.Name, Value: each})
			piece.count = int32(min(int64(piece.count), left.Value/each))
		}
		for i := range total {
			total[i].Value -= piece.cost[i].Value * int64(piece.count)
		}
		total = slices.DeleteFunc(total, func(a snapshot.Amount) bool { return a.Value == 0 })
		pieces = append(pieces, piece)
	}
	return pieces
}

// freed is the old pods, with the room that each leaves for a new one. That is none if it fits nowhere, or
// is on a node that new pods keep off.
func (r *rollout) freed(nodes *snapshot.Nodes, affinity nodeaffinity.RequiredNodeAffinity) (freed []replicas) {
	var objects snapshot.NodeObjects
	for _, g := range r.old {
		useful := replicas{cost: g.Footprint()}
		if g.Stage == snapshot.Pending {
			useful.count = g.Len() - g.UnschedulableSince(endOfTime)
		}
		for node := range g.Nodes() {
			if matches, _ := affinity.Match(objects.Of(nodes.List[node])); matches {
				useful.count++
			}
		}
		freed = append(freed, useful, replicas{count: g.Len() - useful.count})
	}
	return slices.DeleteFunc(freed, func(pods replicas) bool { return pods.count == 0 })
}

// growthOf is how much more of one resource the peak takes, and the most that one pod adds to that.
func (r *rollout) growthOf(next snapshot.Amount, freed []replicas) (all, each int64) {
	var returned, largest int64
	for _, pods := range freed {
		old := pods.cost.Of(next.Name)
		returned = fit.Sum(returned, old, pods.count)
		largest = max(largest, old)
		each = max(each, next.Value-old)
	}
	if each == 0 || next.Name == corev1.ResourcePods {
		return 0, 0
	}
	if r.keepsOne {
		returned -= largest
	}
	return fit.Sum(0, next.Value, r.toCome) - returned, each
}

// requirementsOf is the inverse of a Footprint.
func requirementsOf(footprint snapshot.Amounts) *corev1.ResourceRequirements {
	r := &corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for _, a := range footprint {
		if name, isLimit := strings.CutPrefix(string(a.Name), snapshot.LimitPrefix); isLimit {
			r.Limits[corev1.ResourceName(name)] = resource.MustParse(a.String())
		} else {
			r.Requests[a.Name] = resource.MustParse(a.String())
		}
	}
	return r
}
