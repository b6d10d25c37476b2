package holds

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Board keeps a Ledger's holds laid out on a snapshot. Each hold is in just one of the layout, the
// queue and the expired set. Sync and Tick need exclusive access, and the rest shared access.
type Board struct {
	Layout
	Ledger Ledger

	admitter *admission.Admitter
	ttl      time.Duration // 0 if holds never expire
	budget   time.Duration // for laying one hold
	ended    func(Source, Ending)

	version uint64 // of the snapshot, at the last Sync
	// changed is when a Sync last had anything to do, and tidied when all holds were last laid afresh.
	changed, tidied time.Time
	queue           map[Key]queued
	expired         sets.Set[Key]
	// watchful is the placements that pods on other nodes can upset, and short those that want more room.
	watchful, short sets.Set[*Placement]
	// roomSince is when a hold that fitted nowhere first found room, which counts as progress.
	roomSince map[Key]time.Time
	// overdrawn is when each quota account was first seen to have less than is held of it.
	overdrawn map[admission.Account]time.Time
}

// queued is a hold that is waiting to be laid.
type queued struct {
	hold   *Hold
	before *Placement // where it lay before, if anywhere
	strict bool       // quota is to be taken at its word
}

// NewBoard returns a board with nothing on it. It reports the end of each hold to ended.
func NewBoard(ledger Ledger, admitter *admission.Admitter, ttl, budget time.Duration, ended func(Source, Ending)) *Board {
	return &Board{
		Layout: newLayout(nil), Ledger: ledger, admitter: admitter, ttl: ttl, budget: budget, ended: ended,
		queue: map[Key]queued{}, expired: sets.Set[Key]{}, watchful: sets.Set[*Placement]{}, short: sets.Set[*Placement]{},
		roomSince: map[Key]time.Time{},
	}
}

// Current reports whether the board is true of a view.
func (b *Board) Current(view snapshot.View) bool {
	return b.version == view.Version() && b.Nodes == view.Nodes() && len(b.queue)+len(b.Ledger.dirty) == 0
}

// Sync brings the board up to a view. If ctx ends first it returns false, and the next call goes on.
func (b *Board) Sync(ctx context.Context, view snapshot.View, now time.Time) bool {
	changes, known := view.ChangesSince(b.version)
	if known && b.Nodes != nil {
		for change := range changes {
			b.Ledger.note(view, change)
		}
	} else {
		b.Ledger.noteAll(view)
	}
	afresh := !known || b.Nodes != view.Nodes()
	if afresh {
		b.requeue(false, func(*Placement) bool { return true })
		b.Layout = newLayout(view.Nodes())
	}
	if b.version != view.Version() || len(b.Ledger.dirty) > 0 {
		b.changed = now
	}
	b.Free, b.version = view.Free(), view.Version()

	r := review{Board: b}
	for _, e := range b.Ledger.update(view, now) {
		r.enter(e)
	}
	if !afresh {
		for change := range changes {
			r.change(change)
		}
	}
	r.retryShort()
	return b.drain(ctx, view, now)
}

// requeue takes the placements that match off the nodes, to be laid again.
func (b *Board) requeue(strict bool, match func(*Placement) bool) {
	for _, p := range b.placements {
		if match(p) {
			b.again(p, strict)
		}
	}
}

func (b *Board) again(p *Placement, strict bool) {
	b.remove(p)
	b.queue[p.Key] = queued{hold: p.Hold, before: p, strict: strict}
}

func (b *Board) remove(p *Placement) {
	b.lift(p)
	b.watchful.Delete(p)
	b.short.Delete(p)
}

// drain lays the queue in the order in which kube-scheduler would get to the pods.
func (b *Board) drain(ctx context.Context, view snapshot.View, now time.Time) bool {
	if len(b.queue) == 0 {
		return true
	}
	var laid []*Placement
	for retried := false; ; retried = true {
		for _, q := range slices.SortedFunc(maps.Values(b.queue), func(a, b queued) int { return compareUrgency(a.hold, b.hold) }) {
			if ctx.Err() != nil {
				return false
			}
			delete(b.queue, q.hold.Key)
			if p := b.place(ctx, view, q, now); p != nil && p.Placed() > 0 {
				laid = append(laid, p)
			}
		}
		if retried {
			return true
		}
		// A hold may have been waiting for another that it must be near or evenly with.
		for p := range b.short {
			if b.watchful.Has(p) && slices.ContainsFunc(laid, func(other *Placement) bool { return other != p && p.Pod.Concerns(other.shape) }) {
				b.again(p, false)
			}
		}
	}
}

func compareUrgency(a, b *Hold) int {
	priority := func(h *Hold) int64 {
		switch {
		case h.nominated() != "":
			return 1 << 32
		case h.shape != nil:
			return int64(h.shape.Priority)
		}
		return 0
	}
	return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(priority(b), priority(a)), a.Compare(b.Key))
}

// place lays one hold, unless it has expired.
func (b *Board) place(ctx context.Context, view snapshot.View, q queued, now time.Time) *Placement {
	h := q.hold
	if h.Source == Binding && b.overdue(h, now) {
		b.expire(h, q.before != nil)
		return nil
	}
	p := b.layQueued(ctx, view, q)
	if p.Placed() > 0 && q.before != nil && q.before.Placed() == 0 && h.Source != Binding {
		b.roomSince[h.Key] = now
	}
	if p.Placed() > 0 && b.overdue(h, now) {
		b.expire(h, q.before != nil)
		return nil
	}
	b.put(p)
	if p.Pod.Replica != nil && !p.Pod.Independent() {
		b.watchful.Insert(p)
	}
	if p.short() {
		b.short.Insert(p)
	}
	return p
}

// layQueued has a budget of its own, so that a hold which is begun is finished whoever waits.
func (b *Board) layQueued(ctx context.Context, view snapshot.View, q queued) (p *Placement) {
	defer func() {
		// Anybody's pod comes through here, and must not be able to stop the server for everybody.
		if cause := recover(); cause != nil {
			klog.ErrorS(nil, "A hold cannot be laid out, and takes no room", "workload", q.hold.Workload.String(), "panic", fmt.Sprintf("%q", cause))
			p = &Placement{Hold: q.hold}
		}
	}()
	t := prepare(view, b.admitter, q.hold)
	if q.before != nil && !q.strict && q.before.revision == q.hold.revision {
		// A quota counts a pod a moment before the pod shows, and its room must not look free meanwhile.
		t.keep = q.before.Placed() - max(0, q.before.Wanted-q.hold.Wanted)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), b.budget)
	defer cancel()
	return b.lay(ctx, t)
}
