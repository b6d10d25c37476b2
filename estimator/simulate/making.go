package simulate

import (
	"context"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot"
)

// maxNewNodes bounds the nodes that are added at once, for pods whose rules must see them all. Their count is then
// a lower bound.
const maxNewNodes = 500

// Made is the room that can be made for a replica, beyond what is free.
type Made struct {
	// Expendable is what preempting pods adds, and Growth what the new Nodes add to that.
	Expendable, Growth int32
	Nodes              []Growth
}

// CountMade takes the replica's count on the member's own nodes. If ctx ends, it has what was found by then.
func (s *Simulation) CountMade(ctx context.Context, r *Replica, free int32) (made Made) {
	if _, refused := r.Refusal(); refused || !s.Any() || len(r.Pods) == 0 {
		return Made{}
	}
	// What the nodes have left that were added for others is growth too.
	var spare int32
	if len(s.Grown) > 0 {
		spare = max(0, s.Count(ctx, r).Replicas-free)
	}
	made = s.countMade(ctx, r, free+spare)
	made.Growth += spare
	return made
}

// countMade takes the replica's count on the simulation as it is.
func (s *Simulation) countMade(ctx context.Context, r *Replica, free int32) (made Made) {
	count := func(on *Simulation, least int32) int32 { return max(least, on.Count(ctx, r).Replicas) }
	other, onPresent := s, free
	priority := int32(math.MaxInt32)
	for _, p := range r.Pods {
		priority = min(priority, p.preemptsBelow())
	}
	if slices.ContainsFunc(s.Victims, func(v Victim) bool { return v.Priority < priority }) {
		other = s.Fork()
		other.lift(priority)
		onPresent = count(other, free)
	}
	made.Expendable = onPresent - free
	if r.addsUp() {
		made.Growth, made.Nodes = other.addUp(ctx, r.Pods[0], onPresent)
		return made
	}
	other = other.Fork()
	for _, p := range r.Pods {
		other.grow(other.offer(ctx, p.Replica, fit.Max, other.balanceOf(ctx, p)), maxNewNodes)
	}
	if len(other.Grown) > len(s.Grown) {
		made.Growth = count(other, onPresent) - onPresent
	}
	if made.Growth > 0 {
		made.Nodes = other.Grown[len(s.Grown):]
	}
	return made
}

// addsUp reports that a new node takes the same number of replicas whatever is on any other.
func (r *Replica) addsUp() bool {
	p := r.Pods[0]
	return !r.Sets && len(r.Pods) == 1 && r.Margin == 0 && p.Independent() && len(p.Around.Neighbours) == 0 && !p.Stuck
}

// addUp counts a pod on new nodes without adding any, after so many have been counted on the present ones.
func (s *Simulation) addUp(ctx context.Context, p *Pod, counted int32) (pods int32, nodes []Growth) {
	allowed := s.Quotas.Allow(p.Charges) - counted
	for _, o := range s.offer(ctx, p.Replica, allowed, nil) {
		pods = int32(min(int64(allowed), int64(pods)+int64(o.Nodes)*int64(o.each)))
		nodes = append(nodes, o.Growth)
	}
	return pods, nodes
}

// preemptsBelow leaves out a pod whose scheduler may not preempt as kube-scheduler does.
func (p *Pod) preemptsBelow() int32 {
	if p.OtherScheduler() != "" || p.Daemon != nil {
		return math.MinInt32
	}
	return p.Priority.PreemptsBelow
}

// lift frees the resources of the victims below a priority, and returns those. They still count for every other rule.
func (s *Simulation) lift(priority int32) (lifted []Victim) {
	s.own()
	var kept []Victim
	for _, v := range s.Victims {
		if v.Priority < priority && !s.Lost(v.Node) {
			s.Hold(v.Shape, v.Node, -1)
			lifted = append(lifted, v)
		} else {
			kept = append(kept, v)
		}
	}
	s.Victims = kept
	return lifted
}

// reprieve puts back the lifted victims that still fit.
func (s *Simulation) reprieve(lifted []Victim) {
	for _, v := range lifted {
		if !slices.ContainsFunc(v.Shape.Cost, func(a snapshot.Amount) bool { return s.Left(a.Name, v.Node) < a.Value }) {
			s.Hold(v.Shape, v.Node, 1)
			s.Victims = append(s.Victims, v)
		}
	}
}

// grow adds up to about so many of some nodes.
func (s *Simulation) grow(all []offered, most int32) {
	var total int64
	for _, o := range all {
		total += int64(o.Nodes)
	}
	var growth []Growth
	for _, o := range all {
		if total > int64(most) {
			o.Nodes = int32((int64(o.Nodes)*int64(most) + total - 1) / total)
		}
		s.setLeft(o.supply, s.leftOf(o.supply).less(o.Growth))
		growth = append(growth, o.Growth)
	}
	s.AddNodes(growth...)
	s.Grown = append(s.Grown, growth...)
}

// AddComing adds the nodes that are on their way.
func (s *Simulation) AddComing() {
	if s.Autoscaler == nil {
		return
	}
	var coming []Growth
	for _, supply := range s.Autoscaler.Supplies {
		if s.leftOf(supply) != nil {
			coming = append(coming, supply.OnTheirWay...)
		}
	}
	s.AddNodes(coming...)
	s.Grown = append(s.Grown, coming...)
}

// PlaceWaitingByAnyMeans is PlaceWaiting, but makes room for the holds that find none.
func (s *Simulation) PlaceWaitingByAnyMeans(ctx context.Context) {
	waiting := s.Waiting
	s.Waiting = nil
	for _, r := range waiting {
		if r.Around == nil {
			s.Wait(r)
			continue
		}
		s.PlaceByAnyMeans(ctx, &Pod{Pod: r.Pod, Each: 1, Priority: r.Pod.Priority(), Around: r.Around()}, r.Wanted)
	}
}

// balanceOf is nil unless a pod must spread over domains of several nodes.
func (s *Simulation) balanceOf(ctx context.Context, p *Pod) *zoneBalance {
	spreads := p.Spreads()
	i := slices.IndexFunc(spreads, func(t fwk.AffinityTerm) bool { return t.TopologyKey != corev1.LabelHostname })
	if i < 0 || s.Autoscaler == nil {
		return nil
	}
	z := &zoneBalance{key: spreads[i].TopologyKey, pods: map[string]int64{}}
	add := func(node, pods int32) { z.pods[s.Nodes.List[node].Get(z.key)] += int64(pods) }
	tally := p.Tally(ctx, s.Resources)
	defer tally.Close()
	for node, pods := range tally.Nodes() {
		add(node, pods)
	}
	for _, n := range s.surroundings(p.Replica, p.Around, false).Neighbours {
		for j := 0; j < len(n.Nodes) && spreads[i].Selector.Matches(labels.Set(n.Shape.Labels)); j++ {
			add(n.Nodes[j], 1)
		}
	}
	return z
}

// PlaceByAnyMeans is Place for pods that take the room of expendable ones if there is none free, and else get new nodes.
// It returns how many have found room.
func (s *Simulation) PlaceByAnyMeans(ctx context.Context, p *Pod, n int32) int32 {
	return s.placeByAnyMeans(ctx, p, n, s.Place(ctx, p, n))
}

// MakeRoomFor is PlaceByAnyMeans for pods that are known to have no room on the member's own nodes.
func (s *Simulation) MakeRoomFor(ctx context.Context, p *Pod, n int32) int32 {
	var added []int32
	for node := int32(len(s.Nodes.List)) - 1; node >= 0 && s.Nodes.IsNew(node); node-- {
		added = append(added, node)
	}
	slices.Reverse(added)
	if len(added) == 0 {
		return s.placeByAnyMeans(ctx, p, n, &Group{})
	}
	return s.placeByAnyMeans(ctx, p, n, s.placeOn(ctx, p, n, added))
}

// placeByAnyMeans takes those of the pods that have found free room.
func (s *Simulation) placeByAnyMeans(ctx context.Context, p *Pod, n int32, onFree *Group) (placed int32) {
	if !s.Any() || p.Replica == nil || p.Stuck {
		return onFree.Len()
	}
	add := func(g *Group) {
		placed += g.Len()
		for i := 0; i < len(g.Nodes) && p.Priority.Value < s.Threshold; i++ {
			s.Victims = append(s.Victims, Victim{g.Shape, g.Nodes[i], p.Priority.Value})
		}
	}
	missing := func() int32 { return min(n-placed, s.Quotas.Allow(p.Charges)) }
	add(onFree)
	if missing() > 0 && slices.ContainsFunc(s.Victims, func(v Victim) bool { return v.Priority < p.preemptsBelow() }) {
		lifted := s.lift(p.preemptsBelow())
		add(s.Place(ctx, p, missing()))
		s.reprieve(lifted)
	}
	// A spread may let fewer onto the nodes than their resources would, and then needs more of them.
	for missing() > 0 && ctx.Err() == nil {
		offer := s.offer(ctx, p.Replica, missing(), s.balanceOf(ctx, p))
		if len(offer) == 0 {
			break
		}
		trial := s.Fork()
		trial.grow(offer, fit.Max)
		g := trial.Place(ctx, p, missing())
		if g.Len() == 0 {
			break // no autoscaler adds a node that would stay empty
		}
		*s = *trial
		add(g)
	}
	return placed
}
