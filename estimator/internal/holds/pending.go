package holds

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/index"
)

// pendingHolds counts the pods that have no node, one event at a time. Pods of one owner that differ
// only by their index or name are one hold.
type pendingHolds struct {
	byKey   map[Key]*pendingPods
	changed sets.Set[*pendingPods]
	// landed has the owners that have had a pod bound since the last update.
	landed sets.Set[snapshot.Ref]
	// refused has those that kube-scheduler has found no node for, by RootOf.
	refused   index.Multimap[snapshot.Ref, *pendingPods]
	withGrace func(snapshot.View, snapshot.Ref, template.Template) template.Template
}

// pendingPods is the pods of one hold.
type pendingPods struct {
	key Key
	// shape is what they have in common, and shapes counts them by their own.
	shape  *snapshot.Shape
	shapes map[*snapshot.Shape]int32

	count, unschedulable int32
	newest               time.Time
	hold                 *Hold // as last reported
}

func newPendingHolds(withGrace func(snapshot.View, snapshot.Ref, template.Template) template.Template) *pendingHolds {
	return &pendingHolds{
		byKey:     map[Key]*pendingPods{},
		changed:   sets.Set[*pendingPods]{},
		landed:    sets.Set[snapshot.Ref]{},
		refused:   index.Multimap[snapshot.Ref, *pendingPods]{},
		withGrace: withGrace,
	}
}

// add counts pods of a group, or takes them away if the numbers are negative.
func (p *pendingHolds) add(g *snapshot.Group, count, unschedulable int32) {
	if g.Stage == snapshot.Bound && count > 0 && len(p.byKey) > 0 {
		p.landed.Insert(g.Owner.Ref)
	}
	if g.Stage != snapshot.Pending {
		return
	}
	shape := withoutPerPodLabels(g.Shape)
	key := Key{Source: Pending, Workload: g.Owner.Ref, Nominated: g.Nominated, template: shape.Template, owner: g.Owner.UID}
	pods := p.byKey[key]
	if pods == nil {
		pods = &pendingPods{key: key, shape: shape, shapes: map[*snapshot.Shape]int32{}}
		p.byKey[key] = pods
	}
	pods.count += count
	pods.unschedulable += unschedulable
	pods.shapes[g.Shape] += count
	if pods.shapes[g.Shape] == 0 {
		delete(pods.shapes, g.Shape)
	}
	if g.Newest().After(pods.newest) {
		pods.newest = g.Newest()
	}
	p.changed.Insert(pods)
}

// reset is for counting all pods afresh.
func (p *pendingHolds) reset() {
	for _, pods := range p.byKey {
		pods.count = 0
		pods.unschedulable = 0
		clear(pods.shapes)
		p.changed.Insert(pods)
	}
}

// update reports what has changed. At start-up, the pods' own times say how old a hold is.
func (p *pendingHolds) update(now time.Time, atStart bool) (changes []Change) {
	for pods := range p.changed {
		p.refused.Set(RootOf(pods.shape), pods, pods.unschedulable > 0 && pods.key.Nominated == "")
		if pods.count > 0 {
			if p.refresh(pods, now, atStart) {
				changes = append(changes, Change{Key: pods.key, Hold: pods.hold})
			}
			continue
		}
		delete(p.byKey, pods.key)
		ending := Withdrawn
		if p.landed.Has(pods.key.Workload) {
			ending = Landed
		}
		changes = append(changes, Change{Key: pods.key, Ending: ending})
	}
	p.changed = emptied(p.changed)
	p.landed = emptied(p.landed)
	return changes
}

// refresh makes a new hold if the pods have changed, and reports whether they had.
func (p *pendingHolds) refresh(pods *pendingPods, now time.Time, atStart bool) bool {
	old := pods.hold
	since := now
	switch {
	case old != nil && old.Wanted == pods.count && old.Unschedulable == pods.unschedulable:
		return false
	case old != nil && old.Wanted <= pods.count:
		since = old.Since // neither kube-scheduler's refusal nor one more pod is progress
	case atStart && pods.newest.Unix() > 0:
		since = pods.newest
	}
	pods.hold = &Hold{
		Key: pods.key, Wanted: pods.count, Unschedulable: pods.unschedulable, Since: since, pods: pods,
		Template: func(view snapshot.View) template.Template {
			return p.withGrace(view, RootOf(pods.shape), template.OfPods(pods.shape))
		},
	}
	return true
}

// Refused lists the holds of a workload's pods that kube-scheduler has found no node for, and is not making
// room for.
func (l *Ledger) Refused(view snapshot.View, workload snapshot.Ref, wanted func(*snapshot.Shape) bool) (holds []*Hold) {
	if len(l.pending.refused) == 0 {
		return nil
	}
	for _, owner := range view.Family(workload) {
		for pods := range l.pending.refused[owner] {
			if wanted(pods.shape) {
				holds = append(holds, pods.hold)
			}
		}
	}
	return holds
}

// RefusedHold is the one of those holds that has the pods of a group, or nil.
func (l *Ledger) RefusedHold(g *snapshot.Group) *Hold {
	for pods := range l.pending.refused[RootOf(g.Shape)] {
		if pods.shapes[g.Shape] > 0 && g.UnschedulableSince(endOfTime) > 0 {
			return pods.hold
		}
	}
	return nil
}

// PodShapes has the shape of each pending pod, with the labels that the hold leaves out. It is nil
// if the hold leaves out none. It needs an open View.
func (h *Hold) PodShapes() (shapes []*snapshot.Shape) {
	if h.pods == nil || h.pods.shapes[h.pods.shape] > 0 {
		return nil
	}
	for shape, count := range h.pods.shapes {
		shapes = append(shapes, slices.Repeat([]*snapshot.Shape{shape}, int(count))...)
	}
	slices.SortFunc(shapes, func(a, b *snapshot.Shape) int { return strings.Compare(string(a.Template), string(b.Template)) })
	return shapes
}

// IsPerPodLabel recognises the labels by which controllers number or name their pods, such as
// batch.kubernetes.io/job-completion-index and statefulset.kubernetes.io/pod-name.
func IsPerPodLabel(key string) bool {
	return strings.HasSuffix(key, "-index") || strings.HasSuffix(key, "/pod-name")
}

// withoutPerPodLabels returns the shape itself if it has none, or if its own rules read one.
func withoutPerPodLabels(shape *snapshot.Shape) *snapshot.Shape {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(shape.Labels)), IsPerPodLabel) {
		return shape
	}
	pod := shape.Template.Decode()
	if slices.ContainsFunc(selectedKeys(&pod.Spec), IsPerPodLabel) {
		return shape
	}
	maps.DeleteFunc(pod.Labels, func(key, _ string) bool { return IsPerPodLabel(key) })
	encoded, err := pod.Marshal()
	utilruntime.Must(err)
	common := *shape
	common.Labels = pod.Labels
	common.Template = snapshot.Template(encoded)
	return &common
}

// selectedKeys lists the pod labels that a pod's required affinity and its spread constraints read.
func selectedKeys(pod *corev1.PodSpec) (keys []string) {
	var selectors []*metav1.LabelSelector
	for _, term := range slices.Concat(fwk.GetPodAffinityTerms(pod.Affinity), fwk.GetPodAntiAffinityTerms(pod.Affinity)) {
		selectors = append(selectors, term.LabelSelector)
	}
	for _, constraint := range pod.TopologySpreadConstraints {
		selectors = append(selectors, constraint.LabelSelector)
	}
	for _, selector := range selectors {
		if selector == nil {
			continue
		}
		keys = slices.AppendSeq(keys, maps.Keys(selector.MatchLabels))
		for _, requirement := range selector.MatchExpressions {
			keys = append(keys, requirement.Key)
		}
	}
	return keys
}

// emptied keeps a small set for reuse. A large one would stay slow to go through.
func emptied[T comparable](set sets.Set[T]) sets.Set[T] {
	if len(set) > 64 {
		return sets.Set[T]{}
	}
	return set.Clear()
}
