package fit

import (
	"context"
	"slices"
)

// filler places replicas one by one, on some of a tally's nodes.
type filler struct {
	slots      []slot
	rules      []rule
	lateChecks []lateCheck
	devices    *deviceClaims
	// record keeps each replica in replicas.
	record bool

	placed   []int32 // for each slot
	replicas []Placed
	total    int32
	refused  int  // slots that had room left, but failed a late check or had no devices
	finished bool // false if time ran out
}

// order picks, from the slots that still have room, those to try in the next round.
// It may return its argument, reordered.
type order func(open []int32, wanted int32) []int32

// run starts afresh, and places up to most replicas.
func (f *filler) run(ctx context.Context, most int32, next order) {
	f.reset()
	left := make([]int32, len(f.slots))
	open := make([]int32, len(f.slots))
	for i, slot := range f.slots {
		left[i] = slot.fit
		open[i] = int32(i)
	}

	for progress := true; progress && f.total < most; {
		if ctx.Err() != nil {
			return
		}
		progress = false
		open = slices.DeleteFunc(open, func(i int32) bool { return left[i] == 0 })
		for _, i := range next(open, most-f.total) {
			if f.total == most || left[i] == 0 || !f.allows(f.slots[i].node) {
				continue
			}
			progress = true
			switch {
			case f.take(ctx, i):
				left[i]--
			case ctx.Err() != nil:
				return
			default:
				left[i] = 0
				f.refused++
			}
		}
	}
	f.finished = true
}

func (f *filler) reset() {
	f.placed = make([]int32, len(f.slots))
	f.total = 0
	f.refused = 0
	f.finished = false
	for _, r := range f.rules {
		r.reset()
	}
	if f.devices != nil {
		f.devices.reset()
	}
}

// take puts one more replica in a slot that the rules allow, unless a late check or the devices refuse it.
func (f *filler) take(ctx context.Context, i int32) bool {
	replica := Placed{Node: f.slots[i].node}
	for _, allows := range f.lateChecks {
		if !allows(replica.Node, f.placed[i]) {
			return false
		}
	}
	if f.devices != nil {
		var given bool
		replica.Devices, given = f.devices.take(ctx, replica.Node, f.placed[i])
		if !given {
			return false
		}
	}
	for _, r := range f.rules {
		r.take(replica.Node)
	}
	if f.record {
		f.replicas = append(f.replicas, replica)
	}
	f.placed[i]++
	f.total++
	return true
}

func (f *filler) allows(node int32) bool {
	for _, r := range f.rules {
		if !r.allows(node) {
			return false
		}
	}
	return true
}

// limit names what kept replicas off the most nodes that had room left. It is for counts, which
// have no late checks.
func (f *filler) limit() (why Limit) {
	if !f.finished {
		return Limit{Rule: WorkBudget}
	}
	most := f.refused
	if most > 0 {
		why = f.devices.limit()
	}
	for _, r := range f.rules {
		refused := 0
		for i, slot := range f.slots {
			if f.placed[i] < slot.fit && !r.allows(slot.node) {
				refused++
			}
		}
		if refused > most {
			most = refused
			why = r.limit()
		}
	}
	return why
}
