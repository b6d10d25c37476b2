package holds

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// lapse is how long after its expiry a grant that nobody could delete stops holding. Until then
// only the deletion ends it, so that servers agree whatever their clocks say.
const lapse = 10 * time.Second

// grant is a granted reservation.
//
// Number a workload's replicas from 0. A grant covers as many of those numbers as it has replicas,
// from its baseline or from the end of the grant before it. It holds those that no replica has taken.
type grant struct {
	object *reservationv1.Reservation
	// deleted marks a consumed reservation that is gone, while our pod watch is still behind.
	deleted bool
	// taken is the replicas that a later stage charges for.
	taken int32
	// proved is the status that this server would write.
	proved reservationv1.Grant
}

// ConsumerOf is the zero Ref for room that names no workload.
func ConsumerOf(room *reservationv1.Room) snapshot.Ref {
	if room.Workload == nil {
		return snapshot.Ref{}
	}
	return snapshot.Ref{Kind: room.Workload.Kind, Namespace: room.Namespace, Name: room.Workload.Name}
}

// accountRef gives a grant without a consumer an account of its own.
func (g *grant) accountRef() snapshot.Ref {
	return cmp.Or(ConsumerOf(&g.object.Status.Grant.Room), snapshot.Ref{Name: g.object.Name})
}

func (l *Ledger) noteReservation(view snapshot.View, name string) {
	object := view.Reservations()[name]
	if g := l.grants[name]; g != nil {
		if g.object == object {
			return
		}
		l.mark(g.accountRef())
		if stored := g.object.Status.Grant; object == nil && stored.Consumed >= stored.Replicas {
			g.deleted = true
			return
		}
		l.forget(g)
	}
	if object != nil && object.Status.Grant != nil {
		if l.grants == nil {
			l.grants = map[string]*grant{}
		}
		g := &grant{object: object}
		a := l.account(g.accountRef())
		l.grants[name], a.grants = g, append(a.grants, g)
		l.mark(g.accountRef())
	}
}

func (l *Ledger) forget(g *grant) {
	delete(l.grants, g.object.Name)
	a := l.accounts[g.accountRef()]
	a.grants = slices.DeleteFunc(a.grants, func(other *grant) bool { return other == g })
}

// markGrants marks the grants that time alone, or progress of the pod watch alone, can change.
func (l *Ledger) markGrants(now time.Time) {
	for _, g := range l.grants {
		stored := g.object.Status.Grant
		if g.deleted || stored.Consumed > g.taken || now.Sub(stored.ExpiresAt.Time) > lapse {
			l.mark(g.accountRef())
		}
	}
}

// incarnationOf changes when a workload's pods stop counting as its current ones.
func incarnationOf(w *snapshot.Workload) string {
	if w.Kind == snapshot.KindDeployment {
		return string(w.UID) + "/" + w.Revision
	}
	return string(w.UID)
}

// baselineOf is 0 once the workload has moved on from the revision that the baseline counted.
func baselineOf(stored *reservationv1.Grant, w *snapshot.Workload) int32 {
	if w != nil && stored.Revision != "" && stored.Revision != incarnationOf(w) && !snapshot.Reached(stored.RevisionVersion, w.Version) {
		return 0
	}
	return stored.Baseline
}

func (l *Ledger) reservationHolds(view snapshot.View, ref snapshot.Ref, a *account, s standing, now time.Time) (holds []*Hold) {
	w := view.Workload(ref)
	slices.SortFunc(a.grants, func(x, y *grant) int {
		return cmp.Or(cmp.Compare(baselineOf(x.object.Status.Grant, w), baselineOf(y.object.Status.Grant, w)),
			x.object.CreationTimestamp.Compare(y.object.CreationTimestamp.Time), cmp.Compare(x.object.Name, y.object.Name))
	})
	charged := s.bound + a.assigned
	if l.Member {
		charged = s.live() + a.assigned
	}
	var next int32
	for _, g := range slices.Clone(a.grants) {
		stored := g.object.Status.Grant
		baseline := baselineOf(stored, w)
		from := max(baseline, next)
		next = capped(from, stored.Replicas)

		g.taken, g.proved = min(max(charged-from, 0), stored.Replicas), *stored
		if stored.Consumed > 0 && (stored.ConsumedAtPodVersion == "" || snapshot.Reached(view.PodVersion(), stored.ConsumedAtPodVersion)) {
			g.taken = max(g.taken, min(stored.Consumed, stored.Replicas))
		}
		if consumed := min(s.bound-from, stored.Replicas); consumed > stored.Consumed {
			g.proved.Consumed, g.proved.ConsumedAtPodVersion = consumed, view.PodVersion()
		}
		// Pods that an earlier grant accounts for must not consume this one when that one is gone.
		g.proved.Baseline = max(baseline, min(from, s.bound))
		if w != nil && (stored.Revision == "" || baseline != stored.Baseline) {
			g.proved.Revision, g.proved.RevisionVersion = incarnationOf(w), w.Version
		}

		switch lapsed := now.Sub(stored.ExpiresAt.Time) > lapse; {
		case g.deleted && (lapsed || g.taken == stored.Replicas):
			l.forget(g)
		case !lapsed && g.taken < stored.Replicas:
			holds = append(holds, &Hold{
				Key:    Key{Source: Reservation, Workload: ConsumerOf(&stored.Room), Name: g.object.Name},
				Wanted: stored.Replicas - g.taken, Since: g.object.Spec.RequestedAt.Time, until: stored.ExpiresAt.Time,
				revision: string(g.object.UID) + strconv.FormatInt(g.object.Status.ObservedGeneration, 10),
				template: func(snapshot.View) template.Template { return template.OfRoom(&stored.Room) },
			})
		}
	}
	return holds
}

// Terms returns the grant that a wish would get, and how many of its replicas a later stage
// already charges for.
func (l *Ledger) Terms(view snapshot.View, wish *reservationv1.Reservation) (terms reservationv1.Grant, taken int32) {
	terms.Room = wish.Spec.Room
	ref := ConsumerOf(&terms.Room)
	if ref.Name == "" {
		return terms, 0
	}
	s := standingOf(view, ref, 0)
	level := max(s.desired, s.live())
	if a := l.accounts[ref]; a != nil {
		level = capped(level, a.assigned)
	}
	terms.Baseline = level
	if w := view.Workload(ref); w != nil {
		terms.Revision, terms.RevisionVersion = incarnationOf(w), w.Version
	}
	if g := l.grants[wish.Name]; g != nil && g.object.UID == wish.UID && g.accountRef() == ref {
		taken = g.taken
		terms.Consumed, terms.ConsumedAtPodVersion = g.proved.Consumed, g.proved.ConsumedAtPodVersion
		terms.Baseline = max(g.proved.Baseline, level-g.proved.Replicas)
		if taken < g.proved.Replicas {
			terms.Baseline = g.proved.Baseline
		}
	}
	return terms, taken
}

// Progress returns the reservations whose stored grant is behind what the pods prove, brought up
// to date. They are to be written in that order, and before any of them is deleted.
func (l *Ledger) Progress() (updates []*reservationv1.Reservation) {
	for _, g := range l.grants {
		stored := g.object.Status.Grant
		if !g.deleted && g.proved.Replicas > 0 &&
			(g.proved.Consumed != stored.Consumed || g.proved.Baseline != stored.Baseline || g.proved.Revision != stored.Revision) {
			update := new(*g.object)
			update.Status.Grant = new(g.proved)
			updates = append(updates, update)
		}
	}
	slices.SortFunc(updates, func(a, b *reservationv1.Reservation) int {
		return cmp.Compare(b.Status.Grant.Baseline, a.Status.Grant.Baseline)
	})
	return updates
}
