package simulate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/autoscaling"
)

// Means is how room can be made in a member. The zero value has none.
type Means struct {
	// Victims are the pods that make way for one that may preempt them. All have a priority below Threshold.
	Victims   []Victim
	Threshold int32
	// Autoscaler is nil if no pool can grow.
	Autoscaler *Autoscaler
	// Grown has the nodes that have been added so far, in order.
	Grown []Growth

	// left has what the limits of a pool still allow, once it has grown or has been ruled out.
	left map[*Supply]allowance
}

// Victim is one expendable pod on its node.
type Victim struct {
	Shape    *snapshot.Shape
	Node     int32
	Priority int32
}

// Autoscaler has the pools that may grow. It is never modified.
type Autoscaler struct {
	// Supplies are in the order in which they are tried.
	Supplies []*Supply
	showroom *Showroom
}

// Supply is one of an autoscaler's pools.
type Supply struct {
	*autoscaling.Pool
	// Nodes has an entry for each of the Kinds, the largest first. OnTheirWay has those that are Coming.
	Nodes      []*Pool
	OnTheirWay []Growth
	// Limits is never without a limit that each of the Nodes counts against.
	Limits allowance

	// first is the number of its first node in the showroom.
	first int
}

// allowance is what a pool's limits leave. It is never modified, and a nil one allows nothing.
type allowance map[corev1.ResourceName]int64

// nodes is how many more of one kind it allows.
func (a allowance) nodes(kind *Pool) int32 {
	if a == nil {
		return 0
	}
	most := int64(fit.Max)
	for name, left := range a {
		if each := kind.Capacity[name]; each > 0 {
			most = min(most, left/each)
		}
	}
	return int32(max(0, most))
}

func (a allowance) less(g Growth) allowance {
	rest := maps.Clone(a)
	for name := range rest {
		rest[name] -= g.Capacity[name] * int64(g.Nodes)
	}
	return rest
}

// NewAutoscaler takes ownership of the supplies.
func NewAutoscaler(supplies []*Supply) *Autoscaler {
	var all []*Pool
	for _, supply := range supplies {
		supply.first = len(all)
		all = append(all, supply.Nodes...)
	}
	return &Autoscaler{supplies, NewShowroom(all)}
}

// Without returns an autoscaler that adds none of the nodes that a selector picks. Either may be nil.
func (a *Autoscaler) Without(nodes labels.Selector) *Autoscaler {
	if a == nil || nodes == nil {
		return a
	}
	picked := func(p *Pool) bool { return nodes.Matches(labels.Set(p.Like.Labels)) }
	var supplies []*Supply
	for _, supply := range a.Supplies {
		supply = new(*supply)
		supply.Nodes = slices.DeleteFunc(slices.Clone(supply.Nodes), picked)
		supply.OnTheirWay = slices.DeleteFunc(slices.Clone(supply.OnTheirWay), func(g Growth) bool { return picked(g.Pool) })
		supplies = append(supplies, supply)
	}
	return NewAutoscaler(supplies)
}

// MostNodes is how many more nodes of one of its kinds a supply allows.
func (supply *Supply) MostNodes(kind *Pool) int32 { return supply.Limits.nodes(kind) }

func (m Means) cloneMeans() Means {
	m.Victims, m.Grown, m.left = slices.Clip(m.Victims), slices.Clip(m.Grown), maps.Clone(m.left)
	return m
}

// Any reports whether there are means.
func (m *Means) Any() bool { return len(m.Victims) > 0 || m.Autoscaler != nil }

func (m *Means) leftOf(supply *Supply) allowance {
	if left, changed := m.left[supply]; changed {
		return left
	}
	return supply.Limits
}

// RuleOut has a pool offer nothing more.
func (m *Means) RuleOut(supply *Supply) { m.setLeft(supply, nil) }

func (m *Means) setLeft(supply *Supply, left allowance) {
	if m.left == nil {
		m.left = map[*Supply]allowance{}
	}
	m.left[supply] = left
}

// MayMakeRoomFor is false only for a pod that no means can help.
func (m *Means) MayMakeRoomFor(pod *fit.Replica) bool {
	if len(m.Victims) > 0 || m.Autoscaler == nil {
		return m.Any()
	}
	takes := func(kind *Pool) bool {
		return !slices.ContainsFunc(pod.Cost, func(a snapshot.Amount) bool { return kind.Allocatable.Of(a.Name) < a.Value })
	}
	return slices.ContainsFunc(m.Autoscaler.showroom.pools, takes)
}

// Serving lists the pools that could add a node for a pod.
func (m *Means) Serving(ctx context.Context, pod *fit.Replica) (serving []*Supply) {
	for _, o := range m.offer(ctx, pod, fit.Max, nil) {
		serving = append(serving, o.supply)
	}
	return slices.Compact(serving)
}

// offered is some nodes that a pool would add for a pod, of which each takes so many.
type offered struct {
	Growth
	supply *Supply
	each   int32
}

// offer picks the nodes that would be added for some pods, and adds none. Zones may be nil.
func (m *Means) offer(ctx context.Context, pod *fit.Replica, pods int32, zones *zoneBalance) (all []offered) {
	if m.Autoscaler == nil || pod == nil || pod.Daemon != nil {
		return nil
	}
	fits := m.Autoscaler.showroom.Fits(ctx, pod)
	for _, supply := range m.Autoscaler.Supplies {
		left := m.leftOf(supply)
		for _, round := range supply.rounds(fits, pod.OneToANode()) {
			if pods <= 0 {
				return all
			}
			for _, o := range deal(round, left, pods, zones) {
				if left = left.less(o.Growth); o.Nodes > 0 && o.each > 0 {
					all = append(all, o)
					pods = int32(max(0, int64(pods)-int64(o.Nodes)*int64(o.each)))
				}
			}
		}
	}
	return all
}

// rounds groups a supply's kinds into those that it takes in turn. Karpenter packs pods onto the largest kind that suits
// them, and fills up its limits with smaller ones. Any other autoscaler gets whichever kind the provider makes next.
func (supply *Supply) rounds(fits []int32, oneToANode bool) (rounds [][]offered) {
	chooses := supply.Source == autoscaling.Karpenter
	for i, kind := range supply.Nodes {
		o := offered{Growth{kind, 0}, supply, fits[supply.first+i]}
		if oneToANode {
			o.each = min(o.each, 1)
		}
		switch last := len(rounds) - 1; {
		case chooses && o.each == 0:
		case last >= 0 && (!chooses || slices.Equal(rounds[last][0].Allocatable, kind.Allocatable)):
			rounds[last] = append(rounds[last], o)
		default:
			rounds = append(rounds, []offered{o})
		}
	}
	return rounds
}

// deal gives the kinds of one round the nodes that some pods need, as far as the limits allow.
func deal(round []offered, left allowance, pods int32, zones *zoneBalance) []offered {
	var each int64
	nodes := int32(fit.Max)
	for _, o := range round {
		each, nodes = each+int64(o.each), min(nodes, left.nodes(o.Pool))
	}
	if each == 0 {
		return nil
	}
	kinds := int64(len(round))
	nodes = int32(min(int64(nodes), (int64(pods)*kinds+each-1)/each))
	if zones != nil && round[0].supply.Source == autoscaling.Karpenter {
		zones.deal(round, min(nodes, maxNewNodes))
		return round
	}
	// The nodes that are left over go to the kinds that take the fewest pods.
	slices.SortStableFunc(round, func(a, b offered) int { return cmp.Compare(a.each, b.each) })
	for i := range round {
		round[i].Nodes = int32((int64(nodes) + kinds - 1 - int64(i)) / kinds)
	}
	return round
}

// zoneBalance has how many of a pod each domain of its spread would have, if all were full.
type zoneBalance struct {
	key  string
	pods map[string]int64
}

// deal gives each node to the domain that has the fewest.
func (z *zoneBalance) deal(round []offered, nodes int32) {
	zone := func(i int) string { return round[i].Like.Labels[z.key] }
	for range nodes {
		emptiest := 0
		for i := range round {
			if z.pods[zone(i)] < z.pods[zone(emptiest)] {
				emptiest = i
			}
		}
		round[emptiest].Nodes++
		z.pods[zone(emptiest)] += int64(round[emptiest].each)
	}
}
