package fit

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom-k8s/headroom/snapshot"
)

// closelyReckoned is how many kinds of unplaced replicas get a tally of their own. The others are
// taken to fit wherever they reach.
const closelyReckoned = 64

// Unplaced is held replicas that have not been given nodes yet.
type Unplaced struct {
	Replica *Replica
	Shape   *snapshot.Shape
	// Reach is the replica's ReachFingerprint.
	Reach Fingerprint
	Count int32
	// Only, if not nil, lists the only nodes that they could still go to, in order.
	Only []int32
}

// Loss is the most that unplaced replicas could lower a count, wherever they end up.
type Loss struct {
	Replicas int64
	// Unplaced is how many of them could get in the way.
	Unplaced int64
}

// Plus adds two losses.
func (l Loss) Plus(other Loss) Loss {
	return Loss{Sum(l.Replicas, other.Replicas, 1), l.Unplaced + other.Unplaced}
}

// SubtractUnplaced turns a result into a lower bound, if the loss lowers it.
func (r *Result) SubtractUnplaced(loss Loss) {
	if loss.Replicas > 0 && r.Replicas > 0 {
		r.Cap(Bound{UnplacedLimit(loss.Unplaced), int32(max(0, int64(r.Replicas)-loss.Replicas))}, true)
	}
}

// UnplacedLimit is the limit of a count that unplaced replicas have lowered.
func UnplacedLimit(replicas int64) Limit {
	return Limit{WorkBudget, fmt.Sprintf("%d held replicas are not placed yet, and are counted at their worst", replicas)}
}

// LossTo sums over components that have been counted, since each replica that is lost breaks one set at most.
func LossTo(ctx context.Context, components []Component, unplaced []Unplaced) (loss Loss) {
	for _, c := range components {
		if c.Tally.total > 0 {
			loss = loss.Plus(c.Tally.lossTo(ctx, unplaced, c.Tally.scarce(components, unplaced)))
		}
	}
	return loss
}

// scarce leaves out of the replica's cost what every node has enough of for the components and all the unplaced replicas.
func (t *Tally) scarce(components []Component, unplaced []Unplaced) snapshot.Amounts {
	t.listSlots()
	return slices.DeleteFunc(slices.Clone(t.replica.Cost), func(need snapshot.Amount) bool {
		var wanted int64
		for _, u := range unplaced {
			wanted = Sum(wanted, u.Replica.Cost.Of(need.Name), u.Count)
		}
		return !slices.ContainsFunc(t.slots, func(s slot) bool {
			taken := wanted
			for _, c := range components {
				if c.Tally.Reaches(s.node) {
					taken = Sum(taken, c.Tally.replica.Cost.Of(need.Name), int32(min(c.Tally.fit[s.node], Max)))
				}
			}
			return taken > t.resources.Left(need.Name, s.node)
		})
	})
}

func (t *Tally) lossTo(ctx context.Context, unplaced []Unplaced, scarce snapshot.Amounts) (loss Loss) {
	x := &exposure{
		Tally:    t,
		scarce:   scarce,
		exposed:  make([]bool, len(t.resources.Nodes.List)),
		overlaps: map[Fingerprint]bool{},
		mostIn:   map[string]int64{},
	}
	for i := range unplaced {
		loss = loss.Plus(x.lossToOne(ctx, &unplaced[i]))
	}
	for _, c := range t.replica.spreads {
		// A replica that is lost in the emptiest domain takes one from every other.
		loss.Replicas = Sum(0, loss.Replicas, int32(len(t.resources.Nodes.Domains(c.key).Values)))
	}
	if t.replica.Independent() && !x.everywhere {
		loss.Replicas = min(loss.Replicas, x.onExposedNodes())
	}
	// The count stops at Max, and what lies beyond that is lost first.
	loss.Replicas = max(0, loss.Replicas-max(0, t.total-Max))
	return loss
}

// exposure works out which of a tally's nodes unplaced replicas could take room on.
type exposure struct {
	*Tally
	scarce  snapshot.Amounts
	exposed []bool // by node
	// everywhere says that some replica could shut out nodes other than its own.
	everywhere bool
	overlaps   map[Fingerprint]bool
	mostIn     map[string]int64
	reckoned   int
}

func (x *exposure) lossToOne(ctx context.Context, u *Unplaced) Loss {
	each, beyondNode := x.displacedBy(u)
	n := int64(u.Count)
	switch {
	case each == 0 && !beyondNode:
		n = 0
	case beyondNode || ctx.Err() != nil:
		x.everywhere = true
	case !x.overlap(ctx, u):
		n = 0
	case x.reckoned < closelyReckoned:
		x.reckoned++
		n = min(n, x.fitOnOurNodes(ctx, u))
	}
	return Loss{Sum(0, each, int32(n)), n}
}

// overlap reports whether the replicas can reach any of the tally's nodes, and marks those.
func (x *exposure) overlap(ctx context.Context, u *Unplaced) (overlaps bool) {
	if known, ok := x.overlaps[u.Reach]; ok && u.Only == nil {
		return known
	}
	theirs := u.Replica.newTally(x.resources)
	defer theirs.Close()
	theirs.reach(ctx, u.Only)
	if theirs.gaveUp() {
		x.everywhere = true
		return true
	}
	for _, s := range theirs.reachable {
		for node := s.from; node < s.to; node++ {
			if x.Reaches(node) {
				x.exposed[node] = true
				overlaps = true
			}
		}
	}
	if u.Only == nil {
		x.overlaps[u.Reach] = overlaps
	}
	return overlaps
}

// fitOnOurNodes is how many of the replicas the resources of the tally's nodes could take.
func (x *exposure) fitOnOurNodes(ctx context.Context, u *Unplaced) (n int64) {
	theirs := u.Replica.TallyOn(ctx, x.resources, u.Only)
	defer theirs.Close()
	if theirs.gaveUp() || u.Shape.Nominated != "" {
		return Max // a nominated pod takes its node even if it does not fit yet
	}
	for node, fit := range theirs.Nodes() {
		if x.Reaches(node) {
			n += int64(fit)
		}
	}
	return n
}

// displacedBy is the most of the tally's replicas that one unplaced replica can stand in the way of,
// and whether those can be on other nodes than its own.
func (x *exposure) displacedBy(u *Unplaced) (most int64, beyondNode bool) {
	ours := x.replica
	for _, need := range x.scarce {
		theirs := u.Replica.Cost.Of(need.Name)
		most = max(most, (theirs+need.Value-1)/need.Value)
	}
	if volumes := ours.stockDisplacedBy(u.Replica); volumes > 0 {
		most = max(most, min(volumes, x.total))
		beyondNode = true
	}
	bothAttach := len(ours.Attachments) > 0 && len(u.Replica.Attachments) > 0
	bothUseDevices := len(ours.Devices) > 0 && len(u.Replica.Devices) > 0
	shareDevices := bothUseDevices && (x.pools == nil || x.pools.HasRemote() || ours.NamesDeviceClaim())
	drawsUsAway := x.gathered && ours.anySelects(ours.Attracts, u.Shape)
	if ours.sharesClaim(u.Shape) || shareDevices || drawsUsAway {
		return x.total, true
	}
	if bothAttach || bothUseDevices || ours.MayClashWith(u.Shape) {
		most = max(most, x.mostInDomain(""))
	}
	for _, key := range x.sharedTopologyKeys(u) {
		if !x.resources.Nodes.Domains(key).Single {
			most = max(most, x.mostInDomain(key))
			beyondNode = true
		}
	}
	for _, c := range ours.spreads {
		if !c.counts(ours, u.Shape) {
			continue
		}
		most, beyondNode = max(most, 1), true
		if !c.selector.Matches(labels.Set(ours.Pod.Labels)) {
			// Our own replicas do not count, so a domain takes all of them or none.
			most = max(most, x.mostInDomain(c.key))
		}
	}
	return most, beyondNode
}

// sharedTopologyKeys lists the keys of the anti-affinity between the two, in either direction.
func (x *exposure) sharedTopologyKeys(u *Unplaced) (keys []string) {
	for _, term := range x.replica.Repels {
		if u.Replica.SelectedBy(&term) {
			keys = append(keys, term.TopologyKey)
		}
	}
	for _, term := range u.Replica.Repels {
		if x.replica.SelectedBy(&term) {
			keys = append(keys, term.TopologyKey)
		}
	}
	return keys
}

// mostInDomain is the most replicas that the tally has in one domain or, for no key, on one node.
func (x *exposure) mostInDomain(key string) int64 {
	if most, known := x.mostIn[key]; known {
		return most
	}
	byDomain := map[int32]int64{}
	for _, s := range x.slots {
		domain := s.node
		if key != "" {
			domain = x.resources.Nodes.Domains(key).Of[s.node]
		}
		byDomain[domain] += int64(s.fit)
		x.mostIn[key] = max(x.mostIn[key], byDomain[domain])
	}
	return x.mostIn[key]
}

func (x *exposure) onExposedNodes() (replicas int64) {
	for _, s := range x.slots {
		if x.exposed[s.node] {
			replicas += int64(s.fit)
		}
	}
	return replicas
}
