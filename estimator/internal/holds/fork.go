package holds

import (
	"context"
	"slices"

	"github.com/headroom-k8s/headroom/snapshot"
)

// Variation is how one question sees the holds differently from all others.
type Variation struct {
	// Without picks holds that do not count.
	Without func(*Hold) bool
	// Extra and Assumed count as well.
	Extra   []*Hold
	Assumed []AssumedWorkload
	// Excluded, if not nil, marks nodes that take no replica, held ones included.
	Excluded []bool
}

// Fork is a private copy of a board's layout, which needs no open View.
type Fork struct {
	*Layout
	tasks []task
}

// Fork takes from the view all that a variation needs. It returns nil if that changes nothing,
// unless always is set.
func (b *Board) Fork(view snapshot.View, v Variation, always bool) *Fork {
	extra := append(b.Ledger.assumedHolds(view, v.Assumed), v.Extra...)
	var gone, moved []*Placement
	if v.Without != nil || v.Excluded != nil {
		for _, p := range b.placements {
			if v.Without != nil && v.Without(p.Hold) {
				gone = append(gone, p)
			} else if v.Excluded != nil && slices.ContainsFunc(p.Nodes, func(node int32) bool { return v.Excluded[node] }) {
				moved = append(moved, p)
			}
		}
	}
	if len(extra)+len(gone) == 0 && v.Excluded == nil && !always {
		return nil
	}
	if len(gone) > 0 {
		// Holds that were short of room have first call on what comes free.
		for p := range b.short {
			if !v.Without(p.Hold) && !slices.Contains(moved, p) {
				moved = append(moved, p)
			}
		}
	}

	f := &Fork{Layout: b.clone()}
	f.Excluded = v.Excluded
	var holds []*Hold
	for _, p := range slices.Concat(gone, moved) {
		f.lift(p)
	}
	for _, p := range moved {
		holds = append(holds, p.Hold)
	}
	slices.SortFunc(holds, compareUrgency)
	for i, h := range extra {
		h.serial = i + 1
	}
	for _, h := range append(holds, extra...) {
		f.tasks = append(f.tasks, prepare(view, b.admitter, h))
	}
	return f
}

// Lay finishes the fork. It reports false if ctx ended first.
func (f *Fork) Lay(ctx context.Context) bool {
	for _, t := range f.tasks {
		if f.put(f.lay(ctx, t)); ctx.Err() != nil {
			return false
		}
	}
	return true
}

// HasReservations reports whether any reservation holds room for a workload.
func (b *Board) HasReservations(ref snapshot.Ref) bool {
	a := b.Ledger.accounts[ref]
	return a != nil && len(a.grants) > 0
}
