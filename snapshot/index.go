package snapshot

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// namespace exists while it has a pod.
type namespace struct {
	pods   map[string]*pod
	groups map[shapeID]*Group
	// requests and limits sum the pods that a quota certainly counts.
	requests, limits totals
	// grown says that a watch has brought a new pod since the cluster was first read.
	grown bool
}

func (s *Snapshot) namespaceNamed(name string) *namespace {
	ns := s.namespaces[name]
	if ns == nil {
		ns = &namespace{pods: map[string]*pod{}, groups: map[shapeID]*Group{}}
		s.namespaces[name] = ns
	}
	return ns
}

// anyNamespace is the key of anti-affinity terms that pick namespaces by label.
const anyNamespace = ""

// indexGroup enters a group in every index, or takes it out of them.
func (s *Snapshot) indexGroup(ns *namespace, g *Group, present bool) {
	if present {
		ns.groups[g.id] = g
	} else {
		delete(ns.groups, g.id)
	}
	s.owned.set(g.Owner.Ref, g, present)
	if deployment := g.Deployment(); deployment.Name != "" {
		s.owned.set(deployment, g, present)
	}
	if !g.OnNode() {
		return
	}
	for _, port := range g.Ports {
		s.portUsers.set(port.HostPort, g, present)
	}
	if len(g.Volumes) > 0 {
		s.volumeUsers.set(struct{}{}, g, present)
	}
	if slices.ContainsFunc(g.Repels, func(t fwk.AffinityTerm) bool { return !labels.MatchesNothing(t.NamespaceSelector) }) {
		s.repellers.set(anyNamespace, g, present)
		return
	}
	for _, term := range g.Repels {
		for name := range term.Namespaces {
			if name != anyNamespace {
				s.repellers.set(name, g, present)
			}
		}
	}
}

// multimap has no empty entries.
type multimap[K, V comparable] map[K]sets.Set[V]

func (m multimap[K, V]) set(key K, value V, present bool) {
	switch values := m[key]; {
	case present && values == nil:
		m[key] = sets.New(value)
	case present:
		values.Insert(value)
	case values.Delete(value).Len() == 0:
		delete(m, key)
	}
}
