package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/index"
)

// smallSpread is the most held replicas under one spread constraint that are placed again when a pod
// that it counts leaves. More stay as they are, which can only hold too much.
const smallSpread = 100

// arrival is a pod that has been bound to a node that exists.
type arrival struct {
	shape *snapshot.Shape
	node  string
	index int32
	// replaced is the held replica that the pod has taken over from, if any, and replacedOn its node.
	replaced   *pod
	replacedOn int32
}

// podFollower is the part of an update that follows the bound pods.
type podFollower struct {
	*step
	// arrivals has the pods that have been bound.
	arrivals []*arrival
}

func (s *podFollower) followPod(change snapshot.Change) {
	shape := change.Shape
	o := s.occupancy
	o.openings.quotas.Insert(shape.Namespace)
	s.timers.quotasToCheck.Insert(shape.Namespace)
	if !shape.OnNode() {
		return
	}
	o.openings.claims.Insert(o.occupants.set(occupant{group: change.Group}, change.Group.Len() > 0)...)
	if change.Kind == snapshot.PodRemoved {
		o.attachments.AddPod(shape, change.NodeName, -1)
	} else {
		o.attachments.AddPod(shape, change.NodeName, 1)
	}
	switch {
	case change.Node < 0:
	case change.Kind == snapshot.PodRemoved:
		o.openings.departed(shape, change.NodeName)
		s.recheckAfterDeparture(shape, func(key string) func(replica) bool { return s.inDomainOf(change.Node, key) })
	case !s.Empty():
		o.openings.arrived(shape)
		s.crowded.Insert(change.NodeName)
		s.arrivals = append(s.arrivals, &arrival{shape: shape, node: change.NodeName, index: change.Node})
	}
}

// recheckAfterDeparture is for the holds that were placed where they are because of a pod. Near
// matches the replicas that may have been in the pod's domain of a topology key.
func (s *podFollower) recheckAfterDeparture(shape *snapshot.Shape, near func(key string) func(replica) bool) {
	occupants := s.occupancy.occupants
	for term := range occupants.followers.Selecting(shape.Namespace, shape.Labels) {
		for p := range term.Owners {
			if slices.ContainsFunc(p.replicas, near(term.TopologyKey)) {
				s.rechecks.add(p)
			}
		}
	}
	for term := range occupants.spreaders.Selecting(shape.Namespace, shape.Labels) {
		s.recheckIfSmall(term)
	}
}

func (s *podFollower) recheckIfSmall(spread *index.Term[*placement]) {
	var replicas int32
	for p := range spread.Owners {
		replicas += p.placed()
		if replicas > smallSpread {
			return
		}
	}
	for p := range spread.Owners {
		s.rechecks.add(p)
	}
}

// inDomainOf matches the replicas that share a node's domain.
func (s *podFollower) inDomainOf(node int32, key string) func(replica) bool {
	of := s.occupancy.Nodes.Domains(key).Of
	return func(r replica) bool { return of[node] >= 0 && of[r.node.index] == of[node] }
}

// makeWayFor evicts the replicas that kube-scheduler could no longer put where they are, now that a
// pod has been bound. What the pod takes of resources is left to relieve.
func (s *podFollower) makeWayFor(a *arrival) {
	n := s.occupancy.nodes[a.node]
	for _, p := range holdsOn(n) {
		if p.hold.Nominated != a.node && p.pod.MayClashWith(a.shape) {
			s.evict(p, p.placed(), on(n))
		}
	}
	s.evictRepelled(a)
	s.evictFromSpreads(a)
	s.recheckFollowers(a)
	for _, claim := range volumeClaimsOf(a.shape.Namespace, a.shape.Volumes) {
		for p := range s.byObject[claim] {
			if p.placed() > 0 && slices.ContainsFunc(p.pod.Volumes, isForOnePod) {
				s.rechecks.add(p)
			}
		}
	}
}

func isForOnePod(claim fit.Claim[*corev1.PersistentVolumeClaim]) bool {
	return slices.Contains(claim.Object.Spec.AccessModes, corev1.ReadWriteOncePod)
}

// evictRepelled is for anti-affinity over domains of several nodes, in both directions.
func (s *podFollower) evictRepelled(a *arrival) {
	occupants := s.occupancy.occupants
	type conflict struct {
		placement *placement
		key       string
	}
	var conflicts []conflict
	for term := range occupants.repellers.Selecting(a.shape.Namespace, a.shape.Labels) {
		if !s.queue.spansNodes(term.TopologyKey) {
			continue
		}
		for o := range term.Owners {
			conflicts = append(conflicts, conflict{o.placement, term.TopologyKey})
		}
	}
	for i := range a.shape.Repels {
		term := &a.shape.Repels[i]
		if !s.queue.spansNodes(term.TopologyKey) {
			continue
		}
		for p := range occupants.holdsSelectedBy(s.view, term) {
			conflicts = append(conflicts, conflict{p, term.TopologyKey})
		}
	}
	for _, c := range conflicts {
		if p := c.placement; p != nil && p.hold.Nominated == "" {
			s.evict(p, p.placed(), s.inDomainOf(a.index, c.key))
		}
	}
}

// evictFromSpreads takes one replica out of the pod's domain, for each spread constraint that counts
// the pod. That leaves the domains as even as they were.
func (s *podFollower) evictFromSpreads(a *arrival) {
	if a.shape.Stage != snapshot.Bound {
		return
	}
	for _, term := range slices.Collect(s.occupancy.occupants.spreaders.Selecting(a.shape.Namespace, a.shape.Labels)) {
		of := s.occupancy.Nodes.Domains(term.TopologyKey).Of
		if a.replaced != nil && a.replaced.SelectedBy(term.AffinityTerm) && of[a.replacedOn] == of[a.index] {
			continue // that has been done already
		}
		inDomain := s.inDomainOf(a.index, term.TopologyKey)
		for p := range term.Owners {
			if !p.pod.SelectedBy(term.AffinityTerm) {
				// Its own replicas do not count, so all of them stand or fall together.
				s.evict(p, p.placed(), inDomain)
			} else if s.evict(p, 1, inDomain) > 0 {
				break
			}
		}
	}
}

// recheckFollowers is for replicas that keep to their own kind. The first of them could go to any
// domain, but now there is a pod for them to join.
func (s *podFollower) recheckFollowers(a *arrival) {
	for term := range s.occupancy.occupants.followers.Selecting(a.shape.Namespace, a.shape.Labels) {
		for p := range term.Owners {
			if p.pod.SelectedBy(term.AffinityTerm) && !slices.ContainsFunc(p.replicas, s.inDomainOf(a.index, term.TopologyKey)) {
				s.rechecks.add(p)
			}
		}
	}
}
