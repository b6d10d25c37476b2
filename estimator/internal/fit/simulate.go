package fit

import (
	"context"
	"slices"
)

// simulation places replicas one by one, on some of a tally's nodes.
type simulation struct {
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
func (s *simulation) run(ctx context.Context, most int32, next order) {
	s.reset()
	left := make([]int32, len(s.slots))
	open := make([]int32, len(s.slots))
	for i, slot := range s.slots {
		left[i] = slot.fit
		open[i] = int32(i)
	}

	for progress := true; progress && s.total < most; {
		if ctx.Err() != nil {
			return
		}
		progress = false
		open = slices.DeleteFunc(open, func(i int32) bool { return left[i] == 0 })
		for _, i := range next(open, most-s.total) {
			if s.total == most || left[i] == 0 || !s.allows(s.slots[i].node) {
				continue
			}
			progress = true
			switch {
			case s.take(ctx, i):
				left[i]--
			case ctx.Err() != nil:
				return
			default:
				left[i] = 0
				s.refused++
			}
		}
	}
	s.finished = true
}

func (s *simulation) reset() {
	s.placed = make([]int32, len(s.slots))
	s.total = 0
	s.refused = 0
	s.finished = false
	for _, r := range s.rules {
		r.reset()
	}
	if s.devices != nil {
		s.devices.reset()
	}
}

// take puts one more replica in a slot that the rules allow, unless a late check or the devices refuse it.
func (s *simulation) take(ctx context.Context, i int32) bool {
	replica := Placed{Node: s.slots[i].node}
	for _, allows := range s.lateChecks {
		if !allows(replica.Node, s.placed[i]) {
			return false
		}
	}
	if s.devices != nil {
		var given bool
		replica.Devices, given = s.devices.take(ctx, replica.Node, s.placed[i])
		if !given {
			return false
		}
	}
	for _, r := range s.rules {
		r.take(replica.Node)
	}
	if s.record {
		s.replicas = append(s.replicas, replica)
	}
	s.placed[i]++
	s.total++
	return true
}

func (s *simulation) allows(node int32) bool {
	for _, r := range s.rules {
		if !r.allows(node) {
			return false
		}
	}
	return true
}

// limit names what kept replicas off the most nodes that had room left. It is for counts, which
// have no late checks.
func (s *simulation) limit() (why Limit) {
	if !s.finished {
		return Limit{Rule: WorkBudget}
	}
	most := s.refused
	if most > 0 {
		why = s.devices.limit()
	}
	for _, r := range s.rules {
		refused := 0
		for i, slot := range s.slots {
			if s.placed[i] < slot.fit && !r.allows(slot.node) {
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
