package fit

import (
	"context"
	"iter"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// slot is a node and how many replicas it can take.
type slot struct {
	node, fit int32
}

// Tally is one replica's count while it is worked out. Its Result is true of the rules applied so far.
type Tally struct {
	Result
	replica *Replica
	room    Room
	// slots is in the order of the nodes, and lacks those that are shut out.
	slots     []slot
	total     int64         // of the slots' fit
	tolerated []bool        // for each partition
	selector  *nodeSelector // nil if the replica allows every node
}

var tallies = sync.Pool{New: func() any { return &Tally{} }}

// Tally counts by taints, node affinity and resources. The room must stay as it is until the
// Tally is closed.
func (r *Replica) Tally(ctx context.Context, room Room) *Tally {
	t := tallies.Get().(*Tally)
	*t = Tally{
		Result:    Result{Exact: true, Limit: Limit{Rule: NoNodes}},
		replica:   r,
		room:      room,
		slots:     slices.Grow(t.slots[:0], len(room.Nodes.List)),
		tolerated: t.tolerated[:0],
	}
	t.reach(ctx)
	t.divide()
	return t
}

// Close frees the Tally's memory for the next. Copies of its Result stay valid.
func (t *Tally) Close() {
	t.replica, t.room, t.selector = nil, Room{}, nil
	tallies.Put(t)
}

// Tolerates reports whether the replica tolerates a partition's taints.
func (t *Tally) Tolerates(partition int) bool { return t.tolerated[partition] }

// Nodes yields each node that takes replicas, with how many.
func (t *Tally) Nodes() iter.Seq2[int32, int32] {
	return func(yield func(int32, int32) bool) {
		for _, s := range t.slots {
			if s.fit > 0 && !yield(s.node, s.fit) {
				return
			}
		}
	}
}

// divide finds how often each resource goes into what each node has left.
func (t *Tally) divide() {
	if len(t.slots) == 0 {
		return
	}
	t.Ceilings = make([]Bound, 0, len(t.replica.Cost))
	lowest, full := int64(-1), 0
	for _, need := range t.replica.Cost {
		why := Limit{Resource, string(need.Name)}
		var alone, together int64
		nowFull := len(t.slots)
		if free := t.room.Free[need.Name]; free != nil {
			alone, together, nowFull = divideColumn(t.slots, free, t.room.Held[need.Name], newDivisor(need.Value))
		} else {
			clearFit(t.slots)
		}
		t.exclude(why, nowFull-full)
		t.Ceilings = append(t.Ceilings, Bound{why, int32(min(alone, Max))})
		if lowest < 0 || alone < lowest {
			lowest, t.Limit = alone, why
		}
		full, t.total = nowFull, together
	}
	if held := t.room.Held[corev1.ResourcePods]; held != nil {
		var sum int64
		for _, s := range t.slots {
			sum += held[s.node]
		}
		t.Held = int32(min(sum, Max))
	}
	t.settle()
}

// divideColumn is the inner loop of every estimate. It returns the replicas that this resource
// allows alone, those that remain with the resources before it, and the nodes that now take none.
func divideColumn(slots []slot, free, held []int64, need divisor) (alone, together int64, full int) {
	for i := range slots {
		s := &slots[i]
		left := free[s.node]
		if held != nil {
			left -= held[s.node]
		}
		n := need.into(left)
		s.fit = min(s.fit, n)
		alone, together = alone+int64(n), together+int64(s.fit)
		full += int(uint32(s.fit-1) >> 31)
	}
	return alone, together, full
}

func clearFit(slots []slot) {
	for i := range slots {
		slots[i].fit = 0
	}
}

// cap lowers each node's replicas to what a rule allows there.
func (t *Tally) cap(why Limit, most func(node int32) int32) {
	kept, total, shut := t.slots[:0], int64(0), 0
	for _, s := range t.slots {
		if s.fit == 0 {
			continue
		}
		if s.fit = min(s.fit, most(s.node)); s.fit <= 0 {
			shut++
			continue
		}
		kept, total = append(kept, s), total+int64(s.fit)
	}
	t.exclude(why, shut)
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
		t.total, t.Limit = total, why
		t.settle()
	}
}

func (t *Tally) settle() {
	t.Replicas = int32(min(t.total, Max))
	if t.total > Max {
		t.Limit = Limit{Rule: Maximum}
	}
}
