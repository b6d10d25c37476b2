package fit

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/snapshot"
)

// applyAffinity adds what the replica's terms mean for its own kind. The plugin has already checked
// them against the pods that exist.
func (p *problem) applyAffinity() {
	r := p.replica
	nodes := p.resources.Nodes
	var keys []string
	for i := range r.Repels {
		term := &r.Repels[i]
		if !r.SelectedBy(term) || slices.Contains(keys, term.TopologyKey) {
			continue
		}
		keys = append(keys, term.TopologyKey)
		a := &apart{key: term.TopologyKey, domains: nodes.Domains(term.TopologyKey)}
		p.cap(a.limit(), func(node int32) int32 {
			if a.domains.Of[node] < 0 {
				return Max // a node without the key is in no domain
			}
			return 1
		})
		if !a.domains.Single {
			a.taken = make([]bool, len(a.domains.Values))
			p.rules = append(p.rules, a)
		}
	}

	// With no matching pod anywhere, the first replica may go to any domain, and the rest follow it.
	// Otherwise they join the existing pods, which opens no further domain.
	if len(r.Attracts) > 0 && r.attractedTo(r.Pod.Namespace, r.Pod.Labels) && !p.anchored() {
		keys = nil
		for _, term := range r.Attracts {
			keys = append(keys, term.TopologyKey)
		}
		p.gather(nodes, keys, false, Limit{PodAffinity, "all replicas must share one " + strings.Join(keys, " and ")})
	}
}

func (r *Replica) attractedTo(namespace string, labels map[string]string) bool {
	return !slices.ContainsFunc(r.Attracts, func(term fwk.AffinityTerm) bool { return !r.cluster.Selects(&term, namespace, labels) })
}

// NeedsPartner reports that the replica can run only beside a pod that is not of its own kind.
func (r *Replica) NeedsPartner() bool {
	return len(r.Attracts) > 0 && !r.attractedTo(r.Pod.Namespace, r.Pod.Labels)
}

// MayBePartner reports whether a pod would attract the replica. For nil labels, it judges the namespace alone.
func (r *Replica) MayBePartner(namespace string, labels map[string]string) bool {
	if labels != nil {
		return r.attractedTo(namespace, labels)
	}
	return !slices.ContainsFunc(r.Attracts, func(term fwk.AffinityTerm) bool { return !r.cluster.Covers(&term, namespace) })
}

// awaitPartner drops the affinity from a copy of the replica's pod, if its partner is yet to come.
func (p *problem) awaitPartner(pod *corev1.Pod) {
	if !p.replica.PartnerMayCome || p.anchored() {
		return
	}
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: pod.Spec.Affinity.PodAntiAffinity}
	for _, term := range p.replica.Attracts {
		of := p.resources.Nodes.Domains(term.TopologyKey).Of
		p.keep(Limit{PodAffinity, "the node has no label " + term.TopologyKey}, func(node int32) bool { return of[node] >= 0 })
		p.Caveats.Add(caveat.Arriving, "pod with "+term.Selector.String())
	}
}

// anchored reports whether some pod that attracts the replica is in a domain.
func (p *problem) anchored() bool {
	for _, n := range p.Neighbours {
		if !p.replica.attractedTo(n.Shape.Namespace, n.Shape.Labels) {
			continue
		}
		for _, term := range p.replica.Attracts {
			of := p.resources.Nodes.Domains(term.TopologyKey).Of
			if slices.ContainsFunc(n.Nodes, func(node int32) bool { return of[node] >= 0 }) {
				return true
			}
		}
	}
	return false
}

// apart allows one replica in each domain.
type apart struct {
	key     string
	domains *snapshot.Domains
	taken   []bool
}

func (a *apart) allows(node int32) bool {
	return a.domains.Of[node] < 0 || !a.taken[a.domains.Of[node]]
}

func (a *apart) take(node int32) {
	if domain := a.domains.Of[node]; domain >= 0 {
		a.taken[domain] = true
	}
}

func (a *apart) reset() { clear(a.taken) }

func (a *apart) limit() Limit { return Limit{PodAntiAffinity, "one replica for each " + a.key} }

// together keeps all replicas in the class of nodes that the first one goes to.
type together struct {
	keys    []string
	class   []int32 // nil if each node is a class of its own
	why     Limit
	chosen  int32
	started bool
}

// gather makes all replicas agree on some node labels or, if byName is set, share one node.
func (p *problem) gather(nodes *snapshot.Nodes, keys []string, byName bool, why Limit) {
	if old := p.together; old != nil {
		keys = append(keys, old.keys...)
		byName = byName || old.class == nil
	}
	p.together = &together{keys: slices.Clone(keys), why: why}
	if !byName {
		p.together.class, _ = classify(nodes, keys)
	}
}

func (g *together) classOf(node int32) int32 {
	if g.class == nil {
		return node
	}
	return g.class[node]
}

func (g *together) allows(node int32) bool { return !g.started || g.classOf(node) == g.chosen }

func (g *together) take(node int32) {
	g.chosen = g.classOf(node)
	g.started = true
}

func (g *together) reset() { g.started = false }

func (g *together) limit() Limit { return g.why }
