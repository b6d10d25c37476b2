package holds

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// Ledger derives the holds of each workload. It is not safe for concurrent use.
type Ledger struct {
	// Member turns on the holds of pending pods and of controllers.
	Member   bool
	Resolver template.Resolver

	accounts map[snapshot.Ref]*account // only workloads with a hold, an assignment or a grant
	grants   map[string]*grant         // by the reservation's name
	dirty    sets.Set[snapshot.Ref]
	started  bool // the first update is over
}

// account is one workload's part of the ledger.
type account struct {
	holds      map[Key]*Hold
	assignment *controlplane.Assignment
	landed     bool // the member has shown the assignment, and is the authority from then on
	// elder is the object that showed it, if that is older than the decision. It may be a deleted
	// workload's, which is about to make way for the one that was meant.
	elder  *snapshot.Workload
	grants []*grant
	// beyond is, for each source, how many replicas had got past it at the last update.
	beyond [Binding]int32
	// assigned is the replicas that the binding holds.
	assigned int32
}

// entry is a hold that is new or has changed or, if hold is nil, has ended.
type entry struct {
	key    Key
	hold   *Hold
	ending Ending
}

// Assign records what Karmada has assigned of a workload to this cluster, or nil for nothing.
func (l *Ledger) Assign(ref snapshot.Ref, assignment *controlplane.Assignment) {
	a := l.account(ref)
	if a.assignment != assignment {
		a.assignment, a.landed, a.elder = assignment, false, nil
	}
	l.mark(ref)
}

func (l *Ledger) account(ref snapshot.Ref) *account {
	if l.accounts[ref] == nil {
		if l.accounts == nil {
			l.accounts = map[snapshot.Ref]*account{}
		}
		l.accounts[ref] = &account{}
	}
	return l.accounts[ref]
}

func (l *Ledger) mark(ref snapshot.Ref) {
	if l.dirty == nil {
		l.dirty = sets.Set[snapshot.Ref]{}
	}
	l.dirty.Insert(ref)
}

// markUpwards marks a workload and all that control it.
func (l *Ledger) markUpwards(view snapshot.View, ref snapshot.Ref) {
	for depth := 0; ref.Kind != "" && depth < maxDepth; depth, ref = depth+1, view.Controller(ref) {
		l.mark(ref)
		if clusterScoped := (snapshot.Ref{Kind: ref.Kind, Name: ref.Name}); l.accounts[clusterScoped] != nil {
			l.mark(clusterScoped)
		}
	}
}

// note marks the workloads whose holds a change may alter.
func (l *Ledger) note(view snapshot.View, change snapshot.Change) {
	switch change.Kind {
	case snapshot.PodAdded, snapshot.PodRemoved:
		l.markUpwards(view, change.Shape.Owner.Ref)
		l.markUpwards(view, change.Shape.Deployment())
		if l.accounts[change.Ref] != nil {
			l.mark(change.Ref)
		}
	case snapshot.WorkloadChanged:
		l.markUpwards(view, change.Ref)
		for child := range view.Children(change.Ref) {
			l.mark(child.Ref)
		}
	case snapshot.ReservationChanged:
		l.noteReservation(view, change.Ref.Name)
	}
}

// noteAll is for when the changes are not known.
func (l *Ledger) noteAll(view snapshot.View) {
	for ref := range view.Refs() {
		l.mark(ref)
	}
	for ref := range l.accounts {
		l.mark(ref)
	}
	for name := range sets.KeySet(l.grants).Union(sets.KeySet(view.Reservations())) {
		l.noteReservation(view, name)
	}
}

// update works out the marked workloads afresh.
func (l *Ledger) update(view snapshot.View, now time.Time) (entries []entry) {
	for ref := range l.dirty {
		entries = l.settle(view, ref, now, entries)
	}
	if l.started = true; len(l.dirty) > 64 {
		l.dirty = nil
	}
	clear(l.dirty)
	return entries
}

func (l *Ledger) settle(view snapshot.View, ref snapshot.Ref, now time.Time, entries []entry) []entry {
	s := standingOf(view, ref, 0)
	var holds []*Hold
	if l.Member {
		holds = l.memberHolds(view, ref, s)
	}
	if l.accounts[ref] == nil && len(holds) == 0 {
		return entries
	}
	a := l.account(ref)
	holds = append(holds, l.bindingHolds(view, ref, a)...)
	holds = append(holds, l.reservationHolds(view, ref, a, s, now)...)

	before, beyond := a.holds, [...]int32{Pending: s.bound, Controller: s.bound + s.pending, Reservation: s.live() + a.assigned}
	a.holds = make(map[Key]*Hold, len(holds))
	for _, h := range holds {
		old := before[h.Key]
		delete(before, h.Key)
		if old != nil && old.Wanted == h.Wanted && old.revision == h.revision && old.until.Equal(h.until) {
			a.holds[h.Key] = old
			continue
		}
		// At start-up, and for a new decision, the API's own times say how old a hold is.
		if old != nil && old.revision == h.revision || h.Source != Binding && l.started || h.Since.Unix() <= 0 {
			h.Since = now
		}
		a.holds[h.Key], entries = h, append(entries, entry{key: h.Key, hold: h})
	}
	for key, old := range before {
		ending := Withdrawn
		switch {
		case key.Source == Binding:
			if a.assignment != nil {
				ending = Landed
			}
		case beyond[key.Source] > a.beyond[key.Source]:
			ending = Landed
		case key.Source == Reservation && !now.Before(old.until):
			ending = Expired
		}
		entries = append(entries, entry{key: key, ending: ending})
	}
	a.beyond = beyond
	if len(a.holds) == 0 && a.assignment == nil && len(a.grants) == 0 {
		delete(l.accounts, ref)
	}
	return entries
}
