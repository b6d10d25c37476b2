package holds

import (
	"cmp"
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/reservation"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/index"
)

var endOfTime = time.Unix(1<<40, 0)

// Ledger derives the holds of each workload. The member's writer changes it, and anybody with an
// open View may read it.
type Ledger struct {
	Grants *reservation.Grants

	// member turns on the holds of pending pods and of controllers.
	member   bool
	resolver template.Resolver

	pending  *pendingHolds
	daemons  *daemonHolds
	counts   podCounts
	accounts map[snapshot.Ref]*account // only workloads that owe pods, or have an assignment or a grant
	moves    map[snapshot.Ref]Move
	// otherKinds has the assigned workloads whose kind is not modelled, by namespace. In those
	// namespaces the snapshot follows the kinds of all owners, except where that is still untraced.
	otherKinds index.Multimap[string, snapshot.Ref]
	untraced   sets.Set[string]

	outdated            sets.Set[snapshot.Ref] // accounts to work out afresh
	reservationsChanged bool
	started             bool // the first update is over
}

// account is one workload's part of the ledger, apart from its pending pods.
type account struct {
	holds      map[Key]*Hold
	assignment *controlplane.Assignment
	landed     bool // the member has shown the assignment, and is the authority from then on
	// predecessor is the object that showed it, if that is older than the decision. It may be a
	// deleted workload's, which is about to make way for the one that was meant.
	predecessor *snapshot.Workload
	// passedStage is, for each source, how many replicas had got past it at the last update.
	passedStage [Binding]int32
	// assigned is the replicas that the binding holds.
	assigned int32
}

// NewLedger has no holds until Reread and Update have been called.
func NewLedger(resolver template.Resolver, memberHolds bool) *Ledger {
	l := &Ledger{
		Grants:     reservation.NewGrants(),
		member:     memberHolds,
		resolver:   resolver,
		daemons:    newDaemonHolds(resolver),
		counts:     podCounts{},
		accounts:   map[snapshot.Ref]*account{},
		moves:      map[snapshot.Ref]Move{},
		otherKinds: index.Multimap[string, snapshot.Ref]{},
		untraced:   sets.Set[string]{},
		outdated:   sets.Set[snapshot.Ref]{},
	}
	l.pending = newPendingHolds(l.withGrace)
	return l
}

// Assign records what Karmada has assigned of a workload to this cluster, or nil for nothing.
func (l *Ledger) Assign(ref snapshot.Ref, assignment *controlplane.Assignment) {
	a := l.account(ref)
	if a.assignment != assignment {
		a.assignment = assignment
		a.landed = false
		a.predecessor = nil
	}
	if !isModelled(ref) {
		if assignment != nil && len(l.otherKinds[ref.Namespace]) == 0 {
			l.untraced.Insert(ref.Namespace)
		}
		l.otherKinds.Set(ref.Namespace, ref, assignment != nil)
	}
	l.outdated.Insert(ref)
}

// withGrace lets the pods of a workload that Karmada has assigned here keep the room that they were
// promised while something that they need is on its way.
func (l *Ledger) withGrace(view snapshot.View, ref snapshot.Ref, t template.Template) template.Template {
	if a := l.accounts[ref]; a != nil && a.assignment != nil {
		l.resolver.AllowGrace(view, ref, &t)
	}
	return t
}

func (l *Ledger) account(ref snapshot.Ref) *account {
	if l.accounts[ref] == nil {
		l.accounts[ref] = &account{}
	}
	return l.accounts[ref]
}

// Follow takes in the snapshot's changes since the last Follow or Reread.
func (l *Ledger) Follow(view snapshot.View, changes iter.Seq[snapshot.Change]) {
	for change := range changes {
		switch change.Kind {
		case snapshot.PodAdded:
			l.followPod(view, change, 1)
		case snapshot.PodRemoved:
			l.followPod(view, change, -1)
		case snapshot.WorkloadChanged:
			if w := view.Workload(change.Ref); w != nil {
				l.trace(view, w.Owner)
			}
			l.invalidateUpwards(view, change.Ref)
			for child := range view.Children(change.Ref).All() {
				l.outdated.Insert(child.Ref)
			}
			if l.member {
				l.daemons.followWorkload(view, change.Ref)
			}
		case snapshot.NodeChanged:
			l.daemons.followNode(change.Ref.Name)
		case snapshot.ClaimsChanged:
			l.followClaim(change)
		case snapshot.ReservationChanged:
			l.outdated.Insert(l.Grants.Follow(view, change.Ref.Name)...)
			l.reservationsChanged = true
		}
	}
}

func (l *Ledger) followPod(view snapshot.View, change snapshot.Change, sign int32) {
	var unschedulable int32
	if change.Unschedulable {
		unschedulable = sign
	}
	l.countPods(change.Group, sign, unschedulable)
	l.daemons.doubt(change.Shape.Owner.Ref, cmp.Or(change.NodeName, change.Shape.DaemonNode))
	l.trace(view, change.Shape.Owner)
	l.invalidateUpwards(view, change.Shape.Owner.Ref)
	l.invalidateUpwards(view, change.Shape.Deployment())
	if l.accounts[change.Ref] != nil {
		l.outdated.Insert(change.Ref)
	}
}

// trace has an owner read, if it may lie between pods and an assigned workload.
func (l *Ledger) trace(view snapshot.View, owner snapshot.Owner) {
	if owner.CustomGroup != "" && len(l.otherKinds[owner.Namespace]) > 0 {
		view.FollowOwner(owner)
	}
}

func (l *Ledger) countPods(g *snapshot.Group, count, unschedulable int32) {
	l.counts.add(g, count)
	if l.member {
		l.pending.add(g, count, unschedulable)
	}
}

// invalidateUpwards marks a workload, and all that control it, as outdated.
func (l *Ledger) invalidateUpwards(view snapshot.View, ref snapshot.Ref) {
	for depth := 0; ref.Kind != "" && depth < snapshot.MaxDepth; depth++ {
		l.outdated.Insert(ref)
		if clusterScoped := (snapshot.Ref{Kind: ref.Kind, Name: ref.Name, Group: ref.Group}); l.accounts[clusterScoped] != nil {
			l.outdated.Insert(clusterScoped)
		}
		ref = view.Controller(ref)
	}
}

// Reread is for when the snapshot's changes are not known.
func (l *Ledger) Reread(view snapshot.View) {
	l.pending.reset()
	l.counts = podCounts{}
	clear(l.moves)
	for namespace := range view.Namespaces() {
		for g := range view.Groups(namespace) {
			l.countPods(g, g.Len(), g.UnschedulableSince(endOfTime))
		}
	}
	for ref := range view.Refs() {
		l.outdated.Insert(ref)
	}
	for ref := range l.accounts {
		l.outdated.Insert(ref)
	}
	for namespace := range l.otherKinds {
		l.untraced.Insert(namespace)
	}
	if l.member {
		l.daemons.reread(view)
	}
	l.outdated.Insert(l.Grants.FollowAll(view)...)
	l.reservationsChanged = true
}

// Update works out afresh what has become outdated, and returns how the holds have changed. It also
// says whether the reservations, or their consumption, may have.
func (l *Ledger) Update(view snapshot.View, now time.Time) (changes []Change, reservationsChanged bool) {
	for namespace := range l.untraced {
		view.FollowOwnersIn(namespace)
	}
	l.untraced = emptied(l.untraced)
	changes = append(l.pending.update(now, !l.started), l.daemons.update(view, now, !l.started)...)
	l.outdated.Insert(l.Grants.Due(now)...)
	reservationsChanged = l.reservationsChanged
	for ref := range l.outdated {
		reservationsChanged = reservationsChanged || l.Grants.Has(ref)
		changes = append(changes, l.updateAccount(view, ref, now)...)
	}
	l.outdated = emptied(l.outdated)
	l.reservationsChanged = false
	l.started = true
	return changes, reservationsChanged
}

func (l *Ledger) updateAccount(view snapshot.View, ref snapshot.Ref, now time.Time) []Change {
	tracked := l.accounts[ref] != nil || l.Grants.Has(ref)
	w := view.Workload(ref)
	mayOwe := l.member && createsOwnPods(view, w)
	delete(l.moves, ref)
	if !tracked && !mayOwe {
		return nil
	}
	progress := l.progressOf(view, ref, 0)
	var holds []*Hold
	if mayOwe {
		r := l.rolloutOf(view, w, progress)
		l.noteMove(ref, r)
		holds = append(l.controllerHolds(view, w, progress), l.rolloutHolds(view, w, r, progress)...)
	}
	if !tracked && len(holds) == 0 {
		return nil
	}
	a := l.account(ref)
	holds = append(holds, l.bindingHolds(view, ref, a)...)
	holds = append(holds, l.reservationHolds(view, ref, a, progress, now)...)

	changes := l.replaceHolds(a, holds, progress, now)
	if len(a.holds) == 0 && a.assignment == nil && !l.Grants.Has(ref) {
		delete(l.accounts, ref)
	}
	return changes
}

// replaceHolds keeps the holds that have not changed, and reports the others.
func (l *Ledger) replaceHolds(a *account, holds []*Hold, progress replicaProgress, now time.Time) (changes []Change) {
	before := a.holds
	a.holds = make(map[Key]*Hold, len(holds))
	for _, h := range holds {
		old := before[h.Key]
		delete(before, h.Key)
		samePod := old != nil && old.Revision == h.Revision
		if samePod && old.Wanted == h.Wanted && old.HasPods == h.HasPods && old.Ordinal == h.Ordinal && old.expires.Equal(h.expires) {
			a.holds[h.Key] = old
			continue
		}
		// At start-up, and for a new decision, the API's own times say how old a hold is.
		datedByAPI := !samePod && (h.Source == Binding || !l.started) && h.Since.Unix() > 0
		switch {
		case samePod && h.Wanted > old.Wanted && h.Source != Reservation:
			h.Since = old.Since // a hold that grows has made no progress
		case !datedByAPI:
			h.Since = now
		}
		a.holds[h.Key] = h
		changes = append(changes, Change{Key: h.Key, Hold: h})
	}

	passedStage := [...]int32{Controller: progress.bound + progress.pending, Reservation: progress.live() + a.assigned}
	for key, old := range before {
		ending := Withdrawn
		switch {
		case key.Source == Binding:
			if a.assignment != nil {
				ending = Landed
			}
		case passedStage[key.Source] > a.passedStage[key.Source]:
			ending = Landed
		case key.Source == Reservation && !now.Before(old.expires):
			ending = Expired
		}
		changes = append(changes, Change{Key: key, Ending: ending})
	}
	a.passedStage = passedStage
	return changes
}
