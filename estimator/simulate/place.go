package simulate

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/snapshot"
)

// fewToInterleave is the most waiting replicas that are shuffled one by one, and not hold by hold.
const fewToInterleave = 48

// Request is some replicas of one pod that are to get nodes.
type Request struct {
	Pod    admission.Pod
	Shape  *snapshot.Shape
	Reach  func() fit.Fingerprint
	Wanted int32
	// Hold is whose replicas they are, if they are one hold's.
	Hold *holds.Hold
	// Only, if not nil, lists the only nodes that they may fit on.
	Only []int32
	// Around is called only if some node has the resources for the pod. Without it, they are never placed.
	Around func() Survey
	// Class, unless it is 0, is shared with requests for the same pod. Once one does not fit, the rest are dropped.
	Class int
}

// Outcome is where the replicas of a request can go.
type Outcome struct {
	fit.Placement
	// These say why no more fit, if it was not a rule.
	LacksResources, LacksQuota bool
}

// Try finds nodes for a request, and takes nothing. If ctx ends, the outcome has what was found by then.
func (s *Simulation) Try(ctx context.Context, r Request) (o Outcome) {
	defer func() {
		if Panicked(r.Hold, recover()) {
			o = Outcome{Placement: fit.Placement{Finished: true}}
		}
	}()
	n := min(r.Wanted, s.Quotas.Allow(r.Pod.Charges))
	if n == 0 {
		return Outcome{Placement: fit.Placement{Finished: true}, LacksQuota: true}
	}
	tally := r.Pod.TallyOn(ctx, s.Resources, r.Only)
	defer tally.Close()
	switch node, nominated := r.nominee(s.Nodes); {
	case nominated && tally.Reaches(node):
		o.Placement = tally.PlaceOn(ctx, s.surroundings(r.Pod.Replica, r.Around(), true), node, n)
	case tally.NoResources():
		o.Finished = true
		o.LacksResources = true
	default:
		o.Placement = tally.Place(ctx, s.surroundings(r.Pod.Replica, r.Around(), true), s.profile, n)
	}
	o.LacksQuota = n < r.Wanted && int32(len(o.Replicas)) == n
	return o
}

// Panicked logs what recover has returned, if anything. Anybody's pod can be held, and must not be able to stop
// the server for everybody.
func Panicked(h *holds.Hold, cause any) bool {
	if cause != nil {
		workload := cmp.Or(h, &holds.Hold{}).Workload
		klog.ErrorS(nil, "A hold cannot be placed, and takes no room", "workload", workload.String(), "panic", fmt.Sprintf("%q", cause))
	}
	return cause != nil
}

// nominee is the node that kube-scheduler is clearing for the pods, where they may not fit yet.
func (r *Request) nominee(nodes *snapshot.Nodes) (int32, bool) {
	node, exists := nodes.Index(r.Shape.Nominated)
	tooSmall := func(a snapshot.Amount) bool {
		if r.Pod.GetsFromDevices(a.Name, nodes, node) {
			return false
		}
		allocatable := nodes.Allocatable[a.Name]
		return allocatable == nil || allocatable[node]/int64(r.Hold.Wanted) < a.Value
	}
	return node, exists && !slices.ContainsFunc(r.Pod.Cost, tooSmall)
}

// Place returns those of n pods that have found room.
func (s *Simulation) Place(ctx context.Context, p *Pod, n int32) *Group {
	return s.placeOn(ctx, p, n, nil)
}

// placeOn takes the only nodes to use, or nil for any.
func (s *Simulation) placeOn(ctx context.Context, p *Pod, n int32, only []int32) *Group {
	if p.Replica == nil || p.Stuck {
		return &Group{}
	}
	r := Request{Pod: p.Pod, Shape: p.knownShape(), Wanted: min(n, fit.Max), Only: only, Around: func() Survey { return p.Around }}
	if sample := s.sample(p, r.Wanted); sample != nil && only == nil {
		sampled := r
		sampled.Only = sample
		if placement := s.Try(ctx, sampled).Placement; spreadOut(placement, r.Wanted) {
			return s.take(r, placement)
		}
	}
	return s.take(r, s.Try(ctx, r).Placement)
}

func (s *Simulation) take(r Request, placement fit.Placement) *Group {
	if len(placement.Replicas) == 0 {
		return &Group{}
	}
	g := &Group{
		Shape:         r.Shape,
		SharedDevices: placement.SharedDevices,
		Charges:       r.Pod.Charges,
		Attachments:   r.Pod.Attachments,
		Users:         r.Around().Users,
		request:       &r,
		position:      len(s.placed),
	}
	for _, replica := range placement.Replicas {
		g.Append(replica.Node, replica.Devices)
	}
	s.resize(g, 0, g.Len())
	s.placed = append(s.placed, g)
	return g
}

// CanPlaceWaiting reports whether PlaceWaiting has anything to try.
func (s *Simulation) CanPlaceWaiting() bool {
	return slices.ContainsFunc(s.Waiting, func(r Request) bool { return r.Around != nil })
}

// PlaceWaiting places the waiting holds in turn. Those that fit nowhere take no room, and those that there is no
// time for go on waiting.
func (s *Simulation) PlaceWaiting(ctx context.Context) {
	waiting := s.inTurn()
	s.Waiting = nil
	blocked := sets.Set[int]{}
	for _, r := range waiting {
		if blocked.Has(r.Class) {
			continue
		}
		var o Outcome
		if r.Around != nil && ctx.Err() == nil {
			o = s.Try(ctx, r)
		}
		r.Wanted -= s.take(r, o.Placement).Len()
		if !o.Finished {
			r.Around = nil
			s.Wait(r)
		} else if r.Wanted > 0 && r.Class != 0 {
			blocked.Insert(r.Class)
		}
	}
}

// Wait adds a request to those that wait, for as many replicas as its quotas allow.
func (s *Simulation) Wait(r Request) {
	r.Wanted = min(r.Wanted, s.Quotas.Allow(r.Pod.Charges))
	if r.Wanted > 0 {
		s.Waiting = append(s.Waiting, r)
	}
}

// inTurn shuffles the waiting holds of each priority, if the simulation varies.
func (s *Simulation) inTurn() []Request {
	if s.profile == nil {
		return s.Waiting
	}
	var replicas int64
	for _, r := range s.Waiting {
		replicas += int64(r.Wanted)
	}
	var all []Request
	for _, r := range s.Waiting {
		pieces := int32(1)
		if replicas <= fewToInterleave && len(s.Waiting) > 1 {
			pieces, r.Wanted = r.Wanted, 1
		}
		all = append(all, slices.Repeat([]Request{r}, int(pieces))...)
	}
	s.profile.Random.Shuffle(len(all), reflect.Swapper(all))
	slices.SortStableFunc(all, func(a, b Request) int { return cmp.Compare(b.priority(), a.priority()) })
	return all
}

func (r *Request) priority() int32 {
	if r.Hold == nil {
		return 0
	}
	return r.Hold.Priority()
}
