package fit

import (
	"context"
	"slices"
)

// simulation places replicas one by one, on some of a tally's nodes.
type simulation struct {
	slots   []slot
	rules   []rule
	devices *devices

	placed   []int32 // for each slot
	total    int32
	starved  int  // slots that had room left but no devices
	finished bool // false if time ran out
}

// order picks, from the slots that still have room, those to try in the next round.
// It may return its argument, reordered.
type order func(open []int32, wanted int32) []int32

// run starts afresh, and places up to most replicas.
func (s *simulation) run(ctx context.Context, most int32, next order) {
	s.placed, s.total, s.starved, s.finished = make([]int32, len(s.slots)), 0, 0, false
	for _, r := range s.rules {
		r.reset()
	}
	if s.devices != nil {
		s.devices.reset()
	}
	left, open := make([]int32, len(s.slots)), make([]int32, len(s.slots))
	for i, slot := range s.slots {
		left[i], open[i] = slot.fit, int32(i)
	}

	for progress := true; progress && s.total < most; {
		if ctx.Err() != nil {
			return
		}
		progress = false
		open = slices.DeleteFunc(open, func(i int32) bool { return left[i] == 0 })
		for _, i := range next(open, most-s.total) {
			node := s.slots[i].node
			if s.total == most || left[i] == 0 || !s.allows(node) {
				continue
			}
			progress = true
			if s.devices != nil && !s.devices.take(ctx, node, s.placed[i]) {
				if ctx.Err() != nil {
					return
				}
				left[i] = 0
				s.starved++
				continue
			}
			for _, r := range s.rules {
				r.take(node)
			}
			left[i]--
			s.placed[i]++
			s.total++
		}
	}
	s.finished = true
}

func (s *simulation) allows(node int32) bool {
	for _, r := range s.rules {
		if !r.allows(node) {
			return false
		}
	}
	return true
}

// limit names what kept replicas off the most nodes that had room left.
func (s *simulation) limit() (why Limit) {
	if !s.finished {
		return Limit{Rule: WorkBudget}
	}
	most := s.starved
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
			most, why = refused, r.limit()
		}
	}
	return why
}
