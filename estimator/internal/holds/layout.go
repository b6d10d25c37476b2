package holds

import (
	"context"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Placement is a hold as it lies on the nodes. It is never modified.
type Placement struct {
	*Hold
	Pod admission.Pod
	// Nodes has an entry for each replica that takes room.
	Nodes []int32

	shape       *snapshot.Shape
	devices     []fit.Allocation
	unallocated bool // there was no time to find all the devices
}

// Placed is how many replicas take room.
func (p *Placement) Placed() int32 { return int32(len(p.Nodes)) }

func (p *Placement) short() bool { return p.Placed() < p.Wanted }

// Layout is placements, and the sum of what they take.
type Layout struct {
	// Room's Held is the layout's own.
	fit.Room
	placements map[Key]*Placement
	repellers  sets.Set[*Placement]
	quota      map[admission.Account]int64
}

func newLayout(nodes *snapshot.Nodes) Layout {
	return Layout{
		Room:       fit.Room{Nodes: nodes, Held: snapshot.Columns{}},
		placements: map[Key]*Placement{}, repellers: sets.Set[*Placement]{}, quota: map[admission.Account]int64{},
	}
}

// clone shares nothing that can change.
func (l *Layout) clone() *Layout {
	return &Layout{
		Room:       fit.Room{Nodes: l.Nodes, Free: l.Free.Clone(), Held: l.Held.Clone()},
		placements: maps.Clone(l.placements), repellers: l.repellers.Clone(), quota: maps.Clone(l.quota),
	}
}

// Placements yields every hold, also those that take no room.
func (l *Layout) Placements() iter.Seq[*Placement] { return maps.Values(l.placements) }

// Allows is how many replicas a quota has room for after the holds.
func (l *Layout) Allows(charge admission.Charge) fit.Bound {
	return charge.Allows(l.quota[charge.Account])
}

// Neighbours adds the held replicas that a replica needs to know of to the pods.
func (l *Layout) Neighbours(r *fit.Replica, placing bool, pods []fit.Neighbours) []fit.Neighbours {
	consider := func(p *Placement) {
		if p.Placed() > 0 {
			if n := (fit.Neighbours{Shape: p.shape, Nodes: p.Nodes, Held: p.Pod.Replica, Devices: p.devices, Unallocated: p.unallocated}); r.Needs(&n, placing) {
				pods = append(pods, n)
			}
		}
	}
	if r.Independent() && !placing {
		for p := range l.repellers {
			consider(p)
		}
		return pods
	}
	for _, p := range l.placements {
		consider(p)
	}
	return pods
}

// task is a hold with all that laying it takes from a View.
type task struct {
	hold       *Hold
	pod        admission.Pod
	neighbours []fit.Neighbours
	// keep is how many replicas to lay even if quota seems too short for them.
	keep int32
}

func prepare(view snapshot.View, admitter *admission.Admitter, h *Hold) task {
	t := task{hold: h, pod: admitter.Admit(view, h.template(view))}
	if t.pod.Replica != nil {
		t.neighbours = t.pod.Neighbours(view, true)
	}
	return t
}

// lay finds nodes for as many of a hold's replicas as could really be admitted and scheduled.
// If ctx ends first, it takes room for all whose resources fit.
func (l *Layout) lay(ctx context.Context, t task) *Placement {
	p := &Placement{Hold: t.hold, Pod: t.pod}
	if p.Pod.Replica == nil {
		return p
	}
	p.shape = snapshot.ShapeOf(p.Pod.Pod)
	n := min(p.Wanted, fit.Max)
	for _, charge := range p.Pod.Charges {
		n = min(n, max(t.keep, l.Allows(charge).Count))
	}
	if n == 0 {
		return p
	}
	tally := p.Pod.Tally(ctx, l.Room)
	defer tally.Close()
	neighbours := l.Neighbours(p.Pod.Replica, true, t.neighbours)
	if node, ok := l.nominee(p); ok && tally.Reaches(node) {
		p.Nodes = slices.Repeat([]int32{node}, int(n))
		if len(p.Pod.Devices) > 0 {
			p.devices = tally.DevicesOn(ctx, neighbours, node, n)
			p.unallocated = !tally.Exact
		}
		return p
	}
	p.Nodes, p.devices = tally.Place(ctx, neighbours, n)
	if !tally.Exact {
		rough := p.Pod.Tally(context.WithoutCancel(ctx), l.Room)
		defer rough.Close()
		p.Nodes, p.unallocated = rough.PlaceByResources(n), len(p.Pod.Devices) > 0
	}
	return p
}

// nominee is the node that kube-scheduler is clearing for the pods, where they may not fit yet.
func (l *Layout) nominee(p *Placement) (int32, bool) {
	if p.nominated() == "" {
		return 0, false
	}
	node, ok := l.Nodes.Index(p.nominated())
	return node, ok && !slices.ContainsFunc(p.Pod.Cost, func(a snapshot.Amount) bool {
		allocatable := l.Nodes.Allocatable[a.Name]
		return !p.Pod.GetsFromDevices(a.Name, l.Nodes, node) && (allocatable == nil || allocatable[node]/int64(p.Wanted) < a.Value)
	})
}

func (l *Layout) put(p *Placement) {
	l.placements[p.Key] = p
	if p.Placed() > 0 && len(p.shape.Repels) > 0 {
		l.repellers.Insert(p)
	}
	l.charge(p, 1)
}

func (l *Layout) lift(p *Placement) {
	delete(l.placements, p.Key)
	l.repellers.Delete(p)
	l.charge(p, -1)
	if len(l.placements) == 0 {
		clear(l.Held) // estimates are quicker without the columns
	}
}

func (l *Layout) charge(p *Placement, sign int64) {
	if p.Placed() == 0 {
		return
	}
	for _, a := range slices.Concat(p.Pod.Cost, p.shape.Unrequested) {
		if l.Held[a.Name] == nil {
			l.Held[a.Name] = make([]int64, len(l.Nodes.List))
		}
		column := l.Held[a.Name]
		for _, node := range p.Nodes {
			column[node] += sign * a.Value
		}
	}
	for _, c := range p.Pod.Charges {
		if l.quota[c.Account] += sign * c.Of(p.Placed()); l.quota[c.Account] == 0 {
			delete(l.quota, c.Account)
		}
	}
}
