package reservation

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot"
)

// expiryGrace is how long after its expiry a grant that nobody could delete stops holding. Until
// then only the deletion ends it, so that servers agree whatever their clocks say.
const expiryGrace = 10 * time.Second

// Grants follows how far each granted reservation has been consumed. The member's writer changes it.
type Grants struct {
	byName    map[string]*grant
	byAccount map[snapshot.Ref][]*grant
	// ahead has the grants of which another server has seen more consumed than our pod watch shows.
	ahead sets.Set[*grant]
	// nextLapse is when time alone may next end a grant. It is zero if there is no such time.
	nextLapse time.Time
}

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

// Replicas is how far a consumer's replicas have come.
type Replicas struct {
	// Bound have nodes. Charged also counts those that some other hold takes room for.
	Bound, Charged int32
}

// Outstanding is the part of a grant that still holds room.
type Outstanding struct {
	*reservationv1.Reservation
	Replicas int32
}

// NewGrants knows of none yet.
func NewGrants() *Grants {
	return &Grants{byName: map[string]*grant{}, byAccount: map[snapshot.Ref][]*grant{}, ahead: sets.Set[*grant]{}}
}

// ConsumerOf is the zero Ref for room that names no workload.
func ConsumerOf(room *reservationv1.Room) snapshot.Ref {
	if room.Workload == nil {
		return snapshot.Ref{}
	}
	return snapshot.NewRef(schema.ParseGroupKind(room.Workload.Kind), room.Namespace, room.Workload.Name)
}

func (g *grant) stored() *reservationv1.Grant { return g.object.Status.Grant }

// account is the grant's consumer. A grant without one has an account of its own.
func (g *grant) account() snapshot.Ref {
	return cmp.Or(ConsumerOf(&g.stored().Room), snapshot.Ref{Name: g.object.Name})
}

func (g *grant) lapsesAt() time.Time { return g.stored().ExpiresAt.Add(expiryGrace) }

// Follow takes in a change of one reservation, and returns the accounts that need an Update.
func (s *Grants) Follow(view snapshot.View, name string) (accounts []snapshot.Ref) {
	object := view.Reservations()[name]
	if old := s.byName[name]; old != nil {
		if old.object == object {
			return nil
		}
		accounts = append(accounts, old.account())
		if object == nil && old.stored().Consumed >= old.stored().Replicas {
			old.deleted = true
			return accounts
		}
		s.forget(old)
	}
	if object == nil || object.Status.Grant == nil {
		return accounts
	}
	g := &grant{object: object}
	s.byName[name] = g
	s.byAccount[g.account()] = append(s.byAccount[g.account()], g)
	return append(accounts, g.account())
}

// FollowAll is Follow for when it is not known what changed.
func (s *Grants) FollowAll(view snapshot.View) (accounts []snapshot.Ref) {
	for name := range sets.KeySet(s.byName).Union(sets.KeySet(view.Reservations())) {
		accounts = append(accounts, s.Follow(view, name)...)
	}
	return accounts
}

func (s *Grants) forget(g *grant) {
	delete(s.byName, g.object.Name)
	s.ahead.Delete(g)
	account := g.account()
	s.byAccount[account] = slices.DeleteFunc(s.byAccount[account], func(other *grant) bool { return other == g })
	if len(s.byAccount[account]) == 0 {
		delete(s.byAccount, account)
	}
}

// Has reports whether an account has any grant.
func (s *Grants) Has(account snapshot.Ref) bool { return len(s.byAccount[account]) > 0 }

// Consumer is the workload of a granted reservation. It is the zero Ref if there is none.
func (s *Grants) Consumer(name string) snapshot.Ref {
	if g := s.byName[name]; g != nil {
		return ConsumerOf(&g.stored().Room)
	}
	return snapshot.Ref{}
}

// NextLapse is when Due next has something to say because of time alone, or zero for never.
func (s *Grants) NextLapse() time.Time { return s.nextLapse }

// Due returns the accounts that need an Update because time, or the pod watch, has moved on.
func (s *Grants) Due(now time.Time) (accounts []snapshot.Ref) {
	for g := range s.ahead {
		accounts = append(accounts, g.account())
	}
	if s.nextLapse.IsZero() || now.Before(s.nextLapse) {
		return accounts
	}
	s.nextLapse = time.Time{}
	for _, g := range s.byName {
		if now.Before(g.lapsesAt()) {
			s.expectLapse(g)
		} else {
			accounts = append(accounts, g.account())
		}
	}
	return accounts
}

func (s *Grants) expectLapse(g *grant) {
	if s.nextLapse.IsZero() || g.lapsesAt().Before(s.nextLapse) {
		s.nextLapse = g.lapsesAt()
	}
}

// incarnationOf changes when a workload's pods stop counting as its current ones.
func incarnationOf(w *snapshot.Workload) string {
	if w.FullKind() == snapshot.KindDeployment {
		return string(w.UID) + "/" + w.Revision
	}
	return string(w.UID)
}

// baseline is 0 once the workload has moved on from the revision that the stored baseline counted.
func (g *grant) baseline(w *snapshot.Workload) int32 {
	stored := g.stored()
	if w == nil || stored.Revision == "" || stored.Revision == incarnationOf(w) {
		return stored.Baseline
	}
	if snapshot.Reached(stored.RevisionVersion, w.Version) {
		return stored.Baseline // it is our watch of the workload that is behind
	}
	return 0
}

// Update shares an account's replicas out among its grants, and returns what those still hold.
func (s *Grants) Update(view snapshot.View, account snapshot.Ref, replicas Replicas, now time.Time) (outstanding []Outstanding) {
	w := view.Workload(account)
	grants := slices.Clone(s.byAccount[account])
	slices.SortFunc(grants, func(a, b *grant) int {
		return cmp.Or(
			cmp.Compare(a.baseline(w), b.baseline(w)),
			a.object.CreationTimestamp.Compare(b.object.CreationTimestamp.Time),
			cmp.Compare(a.object.Name, b.object.Name))
	})
	var next int32
	for _, g := range grants {
		first := max(g.baseline(w), next)
		granted := g.stored().Replicas
		next = AddReplicas(first, granted)
		g.consume(view, w, first, replicas)

		lapsed := !now.Before(g.lapsesAt())
		if g.deleted && (lapsed || g.taken == granted) {
			s.forget(g)
			continue
		}
		s.ahead.Delete(g)
		if lapsed {
			continue
		}
		s.expectLapse(g)
		if min(g.stored().Consumed, granted) > g.taken {
			s.ahead.Insert(g)
		}
		if g.taken < granted {
			outstanding = append(outstanding, Outstanding{g.object, granted - g.taken})
		}
	}
	return outstanding
}

// consume works out taken and proved for a grant whose replicas are numbered from first.
func (g *grant) consume(view snapshot.View, w *snapshot.Workload, first int32, replicas Replicas) {
	stored := g.stored()
	g.taken = min(max(replicas.Charged-first, 0), stored.Replicas)
	podsShowIt := stored.ConsumedAtPodVersion == "" || snapshot.Reached(view.PodVersion(), stored.ConsumedAtPodVersion)
	if podsShowIt {
		g.taken = max(g.taken, min(stored.Consumed, stored.Replicas))
	}

	g.proved = *stored
	if consumed := min(replicas.Bound-first, stored.Replicas); consumed > stored.Consumed {
		g.proved.Consumed = consumed
		g.proved.ConsumedAtPodVersion = view.PodVersion()
	}
	// Pods that an earlier grant accounts for must not consume this one when that one is gone.
	baseline := g.baseline(w)
	g.proved.Baseline = max(baseline, min(first, replicas.Bound))
	if w != nil && (stored.Revision == "" || baseline != stored.Baseline) {
		g.proved.Revision = incarnationOf(w)
		g.proved.RevisionVersion = w.Version
	}
}

// AddReplicas adds replica counts, and stops far short of an overflow.
func AddReplicas(a, b int32) int32 { return int32(min(int64(a)+int64(b), 1<<28)) }

// Terms returns the grant that a wish would get, and how many of its replicas a later stage already
// charges for. Size is the replicas that its consumer has or is about to have.
func (s *Grants) Terms(view snapshot.View, wish *reservationv1.Reservation, size int32) (terms reservationv1.Grant, taken int32) {
	terms.Room = wish.Spec.Room
	consumer := ConsumerOf(&terms.Room)
	if consumer.Name == "" {
		return terms, 0
	}
	terms.Baseline = size
	if w := view.Workload(consumer); w != nil {
		terms.Revision = incarnationOf(w)
		terms.RevisionVersion = w.Version
	}
	earlier := s.byName[wish.Name]
	if earlier == nil || earlier.object.UID != wish.UID || earlier.account() != consumer {
		return terms, 0
	}
	terms.Consumed = earlier.proved.Consumed
	terms.ConsumedAtPodVersion = earlier.proved.ConsumedAtPodVersion
	terms.Baseline = earlier.proved.Baseline
	if earlier.taken >= earlier.proved.Replicas {
		terms.Baseline = max(terms.Baseline, size-earlier.proved.Replicas)
	}
	return terms, earlier.taken
}

// Unrecorded returns the reservations whose stored grant is behind what the pods prove, brought up
// to date. They are to be written in that order, and before any of them is deleted.
func (s *Grants) Unrecorded() (updates []*reservationv1.Reservation) {
	for _, g := range s.byName {
		stored := g.stored()
		behind := g.proved.Consumed != stored.Consumed || g.proved.Baseline != stored.Baseline || g.proved.Revision != stored.Revision
		if behind && !g.deleted && g.proved.Replicas > 0 {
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

// Consumers lists the workloads that granted reservations name.
func Consumers(view snapshot.View) (consumers []snapshot.Ref) {
	for _, r := range view.Reservations() {
		if grant := r.Status.Grant; grant != nil {
			consumers = append(consumers, ConsumerOf(&grant.Room))
		}
	}
	return consumers
}
