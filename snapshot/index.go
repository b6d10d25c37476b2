package snapshot

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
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
	s.owned.Set(g.Owner.Ref, g, present)
	if owner := g.Owner.Ref; owner.FullKind() == KindPod && owner.Name != "" {
		s.owningPods.Set(owner.Namespace, owner, len(s.owned[owner]) > 0)
	}
	if deployment := g.Deployment(); deployment.Name != "" {
		s.owned.Set(deployment, g, present)
	}
	if !g.OnNode() {
		return
	}
	s.countPriority(g.Priority, present)
	for _, port := range g.Ports {
		s.portUsers.Set(port.HostPort, g, present)
	}
	if len(g.Volumes) > 0 {
		s.volumeUsers.Set(struct{}{}, g, present)
	}
	if slices.ContainsFunc(g.Repels, func(t fwk.AffinityTerm) bool { return !labels.MatchesNothing(t.NamespaceSelector) }) {
		s.repellers.Set(anyNamespace, g, present)
		return
	}
	for _, term := range g.Repels {
		for name := range term.Namespaces {
			if name != anyNamespace {
				s.repellers.Set(name, g, present)
			}
		}
	}
}

func (s *Snapshot) countPriority(priority int32, present bool) {
	if present {
		s.priorities[priority]++
		return
	}
	s.priorities[priority]--
	if s.priorities[priority] == 0 {
		delete(s.priorities, priority)
	}
}
