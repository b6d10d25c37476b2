package placement

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Gain sums up the openings of many steps, for those outside the member who wait for room. The zero value is none.
type Gain struct {
	// Anything says that any count may have risen, and Something that one may which other pods, volumes or devices limit.
	Anything, Something bool
	// left has, for each resource, the most that was left on a node where room came free. It is nil if there was no such node.
	left map[corev1.ResourceName]int64
	// quotas has the namespaces whose quotas may have more left, and readmitted those whose pods may now be admitted differently.
	quotas, readmitted sets.Set[string]
}

// Need is what would have to change for a count to rise.
type Need struct {
	Namespace string
	// Rule is what limited the count.
	Rule fit.Rule
	// Cost is what a node must have left. It is nil if that cannot be told from the node's resources.
	Cost snapshot.Amounts
}

// NeedOf takes the limit that a count has met, and its one pod. That is nil if it has several, or is refused.
func NeedOf(namespace string, pod *fit.Replica, limit fit.Limit) Need {
	need := Need{Namespace: namespace, Rule: limit.Rule}
	if pod != nil && len(pod.Devices) == 0 {
		need.Cost = pod.Cost
	}
	return need
}

// MayMeet is false only if a count with some need cannot have risen.
func (g *Gain) MayMeet(need Need) bool {
	switch {
	case g.Anything || g.readmitted.Has(need.Namespace):
		return true
	case need.Rule == fit.Quota:
		return g.quotas.Has(need.Namespace)
	case need.Cost == nil || !need.Rule.IsAboutNodes():
		return g.Something
	}
	return g.left != nil && !slices.ContainsFunc(need.Cost, func(a snapshot.Amount) bool { return g.left[a.Name] < a.Value })
}

// Add takes in another gain.
func (g *Gain) Add(other Gain) {
	g.Anything = g.Anything || other.Anything
	g.Something = g.Something || other.Something
	for name, amount := range other.left {
		g.noteLeft(name, amount)
	}
	addAll(&g.quotas, other.quotas)
	addAll(&g.readmitted, other.readmitted)
}

func addAll(set *sets.Set[string], more sets.Set[string]) {
	if *set == nil && len(more) > 0 {
		*set = sets.Set[string]{}
	}
	maps.Copy(*set, more)
}

func (g *Gain) noteLeft(name corev1.ResourceName, amount int64) {
	if g.left == nil {
		g.left = map[corev1.ResourceName]int64{}
	}
	g.left[name] = max(g.left[name], amount)
}

// noteOpenings takes those of a step that has ended, so that a pod which takes a held replica's place frees nothing.
func (g *Gain) noteOpenings(o *openings, resources fit.Resources) {
	g.Something = g.Something || len(o.arrivals)+len(o.departures)+len(o.quotas) > 0
	addAll(&g.quotas, o.quotas)
	for name, opening := range o.nodes {
		if node, exists := resources.Nodes.Index(name); exists && len(opening.freed) > 0 {
			for resource := range resources.Free {
				g.noteLeft(resource, resources.Left(resource, node))
			}
		}
	}
}

func (g *Gain) noteChange(change snapshot.Change) {
	g.Something = g.Something || change.Kind != snapshot.WorkloadChanged
	switch namespace := change.Namespace(); {
	case change.Kind == snapshot.NodeChanged,
		change.Kind == snapshot.PoolsChanged,
		change.Kind == snapshot.PolicyChanged && namespace == "":
		g.Anything = true
	case change.Kind == snapshot.PolicyChanged:
		g.noteReadmitted(namespace)
	case change.Kind == snapshot.QuotaUsed:
		addAll(&g.quotas, sets.New(namespace))
	}
}

func (g *Gain) noteReadmitted(namespace string) {
	g.Something = true
	addAll(&g.readmitted, sets.New(namespace))
}

// TakeGain returns what may have made room since the last call. It needs the snapshot's write lock.
func (p *Placements) TakeGain() (taken Gain) {
	taken, p.gain = p.gain, Gain{}
	return taken
}

// Replace is for placements that were built afresh, and now take over from others.
func (p *Placements) Replace(old *Placements) {
	p.gain = Gain{Something: true, Anything: !maps.EqualFunc(p.occupancy.Held, old.occupancy.Held, slices.Equal)}
}
