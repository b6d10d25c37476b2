package fit

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/headroom-k8s/headroom/estimator/internal/devices"
)

// span is the nodes from one index up to another.
type span struct {
	from, to int32
}

// slot is a node and how many replicas it can take.
type slot struct {
	node, fit int32
}

// Tally is one replica's count while it is worked out. Its Result is true of the rules applied so far.
type Tally struct {
	Result
	replica   *Replica
	resources Resources
	total     int64 // the replicas that the nodes take

	tolerated []bool         // for each partition
	selector  *nodeSelector  // nil if the replica allows every node
	pools     *devices.Pools // nil unless devices have been allocated
	gathered  bool           // all replicas follow the first, wherever that goes
	reachable []span
	fit       []int64 // for each reachable node, what its resources allow

	// slots lists the nodes that are not shut out, in order. Most counts need no such list, so it
	// is made by listSlots.
	slots  []slot
	listed bool

	spare   []span
	scratch [3][]int64
}

var tallies = sync.Pool{New: func() any { return &Tally{} }}

// Tally counts by taints, node affinity and resources. The resources must stay as they are until
// the Tally is closed.
func (r *Replica) Tally(ctx context.Context, resources Resources) *Tally {
	return r.TallyOn(ctx, resources, nil)
}

// TallyOn is Tally for only some nodes, in order, or for all if only is nil.
func (r *Replica) TallyOn(ctx context.Context, resources Resources, only []int32) *Tally {
	t := r.newTally(r.leavingToDevices(resources))
	t.reach(ctx, only)
	t.divide()
	t.dropStandInCeilings()
	return t
}

func (r *Replica) newTally(resources Resources) *Tally {
	t := tallies.Get().(*Tally)
	t.Result = Result{Exact: true, Limit: Limit{Rule: NoNodes}}
	t.replica = r
	t.resources = resources
	t.total = 0
	t.listed = false
	t.gathered = false
	return t
}

// Close frees the Tally's memory for the next. Copies of its Result stay valid.
func (t *Tally) Close() {
	t.replica = nil
	t.resources = Resources{}
	t.selector = nil
	t.pools = nil
	tallies.Put(t)
}

// gaveUp reports that time ran out while the nodes were matched, so that some are missing.
func (t *Tally) gaveUp() bool { return t.selector != nil && t.selector.gaveUp }

// NoResources reports that no node in reach has the resources for a replica, whatever other rules say.
// It is asked before the rules are applied.
func (t *Tally) NoResources() bool { return t.total == 0 && !t.gaveUp() }

// Tolerates reports whether the replica tolerates a partition's taints.
func (t *Tally) Tolerates(partition int) bool { return t.tolerated[partition] }

// Reaches reports whether tolerations, node selector and node affinity allow a node.
func (t *Tally) Reaches(node int32) bool {
	i, _ := slices.BinarySearchFunc(t.reachable, node, func(s span, node int32) int { return int(s.to - 1 - node) })
	return i < len(t.reachable) && t.reachable[i].from <= node
}

// Nodes yields each node that takes replicas, with how many.
func (t *Tally) Nodes() iter.Seq2[int32, int32] {
	t.listSlots()
	return func(yield func(int32, int32) bool) {
		for _, s := range t.slots {
			if s.fit > 0 && !yield(s.node, s.fit) {
				return
			}
		}
	}
}

// Exclusions has each node that takes no replica under the first rule that shut it out.
func (t *Tally) Exclusions() []Bound {
	t.listSlots()
	return t.exclusions
}

func (t *Tally) listSlots() {
	if t.listed {
		return
	}
	t.slots = t.slots[:0]
	t.listed = true
	cost := t.replica.Cost
	lacking := make([]int, len(cost))
	var few [4]column
	left := few[:0]
	for _, need := range cost {
		left = append(left, t.resources.column(need.Name))
	}
	for _, s := range t.reachable {
		for node := s.from; node < s.to; node++ {
			if fit := t.fit[node]; fit > 0 {
				t.slots = append(t.slots, slot{node, int32(fit)})
				continue
			}
			i := 0
			for left[i].of(node) >= cost[i].Value {
				i++
			}
			lacking[i]++
		}
	}
	for i, need := range cost {
		t.exclude(Limit{Resource, string(need.Name)}, lacking[i])
	}
}

// cap lowers each node's replicas to what a rule allows there.
func (t *Tally) cap(why Limit, most func(node int32) int32) {
	kept := t.slots[:0]
	total := int64(0)
	for _, s := range t.slots {
		s.fit = min(s.fit, most(s.node))
		if s.fit > 0 {
			kept = append(kept, s)
			total += int64(s.fit)
		}
	}
	t.exclude(why, len(t.slots)-len(kept))
	t.slots = kept
	t.lowerTotal(total, why)
}

// keep shuts out the nodes that a rule does not allow.
func (t *Tally) keep(why Limit, allowed func(node int32) bool) {
	t.cap(why, func(node int32) int32 {
		if allowed(node) {
			return Max
		}
		return 0
	})
}

func (t *Tally) lowerTotal(total int64, why Limit) {
	if total < t.total {
		t.setTotal(total, why)
	}
}

func (t *Tally) setTotal(total int64, why Limit) {
	t.total = total
	t.Replicas = int32(min(total, Max))
	t.Limit = why
	if total > Max {
		t.Limit = Limit{Rule: Maximum}
	}
}
