package placement

import (
	"cmp"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/devices"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Running returns the bound pods of a workload, at any depth below it, with all that they take in a simulation.
func (p *Placements) Running(view snapshot.View, s *simulate.Simulation, workload snapshot.Ref) (running []*simulate.Group) {
	groups := boundGroupsOf(view, workload)
	if len(groups) == 0 {
		return nil
	}
	own, shared := devicesOf(view, groups, p.config.Admitter.Cluster().DeviceClaims(workload.Namespace))
	for _, g := range groups {
		pods := &simulate.Group{Shape: g.Shape, SharedDevices: shared[g.Shape], Attachments: p.occupancy.attachments.DemandsOf(g.Shape)}
		pods.Users = p.occupancy.attachments.UsersOf(pods.Attachments)
		if len(view.Policy(g.Namespace).Quotas) > 0 {
			pods.Charges = p.config.Admitter.ChargesOfRunning(view, template.OfReplacement(g.Shape, view.Workload(g.Owner.Ref)))
		}
		for _, live := range thinnestFirst(slices.Collect(g.Nodes())) {
			var allocations []devices.Allocation
			if here := own[podsOnNode{g.Shape, live}]; len(here) > 0 {
				allocations, own[podsOnNode{g.Shape, live}] = here[0], here[1:]
			}
			if node, exists := p.nodeIn(s, live); exists && !s.Lost(node) {
				pods.Append(node, allocations)
			}
		}
		running = append(running, pods)
	}
	return running
}

// Holding returns the replicas of a workload that have room held, as Running does its pods. Some of them are only the
// growth of pods, and so do not count.
func (p *Placements) Holding(view snapshot.View, s *simulate.Simulation, workload snapshot.Ref) (held []*simulate.Group, pods int32) {
	var own []*placement
	for placed := range p.byNamespace[workload.Namespace] {
		if h := placed.hold; placed.placed() > 0 && h.Source != holds.Reservation && view.Top(h.Root()) == workload {
			own = append(own, placed)
		}
	}
	slices.SortFunc(own, compareTurns)
	for _, placed := range own {
		g := p.groupOf(placed)
		if nodes := p.locate(s, nil, occupant{placement: placed}); len(nodes) == len(g.Nodes) {
			g.Nodes = nodes
			held = append(held, g)
		}
		if !placed.hold.Growth {
			pods += placed.placed()
		}
	}
	return held, pods
}

// thinnestFirst orders the nodes of a group's pods so that a scale-down, which keeps the first, takes pods from the
// nodes that have the most. So does a ReplicaSet.
func thinnestFirst(nodes []int32) []int32 {
	type pod struct{ rank, node int32 }
	pods := make([]pod, len(nodes))
	ranks := map[int32]int32{}
	for i, node := range nodes {
		ranks[node]++
		pods[i] = pod{ranks[node], node}
	}
	slices.SortFunc(pods, func(a, b pod) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.node, b.node)) })
	for i, p := range pods {
		nodes[i] = p.node
	}
	return nodes
}

// boundGroupsOf has them in an order that does not change, since a scale-down keeps the first.
func boundGroupsOf(view snapshot.View, workload snapshot.Ref) []*snapshot.Group {
	groups := sets.Set[*snapshot.Group]{}
	for _, owner := range view.Family(workload) {
		for g := range view.Owned(owner).All() {
			if g.Stage == snapshot.Bound {
				groups.Insert(g)
			}
		}
	}
	return slices.SortedFunc(maps.Keys(groups), func(a, b *snapshot.Group) int {
		if order := cmp.Or(a.Newest().Compare(b.Newest()), a.Owner.Compare(b.Owner.Ref)); order != 0 {
			return order
		}
		return cmp.Compare(labels.Set(a.Labels).String(), labels.Set(b.Labels).String())
	})
}

type podsOnNode struct {
	shape *snapshot.Shape
	node  int32
}

// devicesOf finds the devices that only some groups use. Own has an entry for each pod that has some to itself.
// Those of several pods are under the first of their groups, which is the last to leave.
func devicesOf(
	view snapshot.View,
	groups []*snapshot.Group,
	claims []*resourcev1.ResourceClaim,
) (own map[podsOnNode][][]devices.Allocation, shared map[*snapshot.Shape][]devices.Allocation) {
	own, shared = map[podsOnNode][][]devices.Allocation{}, map[*snapshot.Shape][]devices.Allocation{}
	byPod := map[string][]devices.Allocation{}
	for _, claim := range claims {
		var users []int
		for _, user := range claim.Status.ReservedFor {
			shape := view.Pod(claim.Namespace, user.Name)
			users = append(users, slices.IndexFunc(groups, func(g *snapshot.Group) bool { return g.Shape == shape }))
		}
		switch allocation, allocated := devices.AllocationOf(claim); {
		case !allocated || len(users) == 0 || slices.Min(users) < 0:
		case len(users) == 1:
			name := claim.Status.ReservedFor[0].Name
			byPod[name] = append(byPod[name], allocation)
		default:
			first := groups[slices.Min(users)].Shape
			shared[first] = append(shared[first], allocation)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byPod)) {
		at := podsOnNode{view.Pod(groups[0].Namespace, name), view.NodeOfPod(groups[0].Namespace, name)}
		own[at] = append(own[at], byPod[name])
	}
	return own, shared
}
