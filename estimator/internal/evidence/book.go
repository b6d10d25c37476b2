// Package evidence keeps what a member has shown of a workload's pods, whatever the model says of them: that they are
// refused, stay gated or unschedulable, or cannot be delivered.
//
// A finding is believed once it has stood for a while. It is remembered after the workload has left, for longer each
// time, and doubted as soon as a likely cause changes.
package evidence

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/index"
)

// reviewPause lets changes gather in a live cluster, since a review goes through each suspect's pods.
const reviewPause = 100 * time.Millisecond

// Config is where a Book finds its evidence.
type Config struct {
	Ledger   *holds.Ledger
	Resolver template.Resolver
	// WouldPlace reports whether there seems to be room for a hold that kube-scheduler has refused, and since when.
	WouldPlace func(*holds.Hold) (since time.Time, seemsToFit bool)
	// Live is false for a dump.
	Live bool
}

// Book has a record for each topmost workload that something has been found against. The member's writer changes it
// under the snapshot's write lock, and anybody with an open View may read it.
type Book struct {
	Config
	opened      time.Time
	records     map[snapshot.Ref]*record
	byNamespace index.Multimap[string, *record]

	// The rest belong to the writer. Suspects are to be examined in the next review.
	suspects sets.Set[snapshot.Ref]
	// doubted says that something has changed for all namespaces, and nodesChanged that a node has.
	doubted, nodesChanged bool
	// reviewed is the time of the last review, and due the next at which time alone changes a record, or zero.
	reviewed, due time.Time
}

// New returns a Book with no records.
func New(config Config) *Book {
	return &Book{
		Config:      config,
		opened:      time.Now(),
		records:     map[snapshot.Ref]*record{},
		byNamespace: index.Multimap[string, *record]{},
		suspects:    sets.Set[snapshot.Ref]{},
	}
}

// Against is nil unless evidence says that no more of a workload's pod will run.
func (b *Book) Against(view snapshot.View, workload snapshot.Ref, t *template.Template) *template.Evidence {
	if len(b.records) == 0 {
		return nil
	}
	if r := b.records[view.Top(workload)]; r != nil && r.believed(time.Now()) && r.isAbout(t) {
		return new(r.Limit)
	}
	return nil
}

// StandsSince returns the rule of what a workload has been found to suffer from since before some time, or nothing.
func (b *Book) StandsSince(workload snapshot.Ref, t time.Time) fit.Rule {
	if r := b.records[workload]; r != nil && r.stands && r.began.Before(t) {
		return r.Rule
	}
	return ""
}

// Standing is what the member shows against a workload now.
type Standing struct {
	Workload snapshot.Ref
	fit.Limit
	// Creator is the workload whose pods they are, or nil.
	Creator *snapshot.Workload
	Since   time.Time
}

// Standing lists all of that, whether or not it is believed yet.
func (b *Book) Standing() (all []Standing) {
	for _, r := range b.records {
		if r.stands {
			all = append(all, Standing{r.workload, r.Limit, r.creator, r.began})
		}
	}
	return all
}

// Confirm has what stands against a workload believed at once. Karmada is about to move its replicas on our word, and
// must not be told to send them back.
func (b *Book) Confirm(workload snapshot.Ref) {
	if r := b.records[workload]; r != nil && r.stands {
		r.confirmed.Store(true)
	}
}

// Suspect has a workload examined in the next review.
func (b *Book) Suspect(view snapshot.View, workload snapshot.Ref) {
	if workload.Name != "" {
		b.suspects.Insert(view.Top(workload))
	}
}

// revisit is Suspect for a workload that matters only if it has a record.
func (b *Book) revisit(view snapshot.View, workload snapshot.Ref) {
	if len(b.records) == 0 {
		return
	}
	for _, ref := range [...]snapshot.Ref{workload, view.Top(workload)} {
		if b.records[ref] != nil {
			b.suspects.Insert(ref)
		}
	}
}

// FollowDecision takes a workload whose assignment, template or delivery has changed.
func (b *Book) FollowDecision(view snapshot.View, workload snapshot.Ref) {
	if failure, _ := b.delivery(workload); failure != "" || b.records[workload] != nil {
		b.Suspect(view, workload)
	}
}

// Follow takes in one of the snapshot's changes.
func (b *Book) Follow(view snapshot.View, change snapshot.Change, now time.Time) {
	switch change.Kind {
	case snapshot.PodAdded, snapshot.PodRemoved:
		if change.Shape.Stage == snapshot.Gated {
			b.Suspect(view, holds.RootOf(change.Shape))
		}
		b.revisit(view, holds.RootOf(change.Shape))
	case snapshot.WorkloadChanged:
		b.followWorkload(view, change.Ref)
	case snapshot.NodeChanged:
		b.nodesChanged = len(b.records) > 0
	case snapshot.PolicyChanged:
		b.followPolicy(change, now)
	}
}

func (b *Book) followWorkload(view snapshot.View, ref snapshot.Ref) {
	if w := view.Workload(ref); w != nil && (w.Refusal != nil || view.LastRefusal(w) != nil) {
		b.Suspect(view, ref)
	}
	b.revisit(view, ref)
}

func (b *Book) followPolicy(change snapshot.Change, now time.Time) {
	namespace := change.Namespace()
	b.doubted = b.doubted || namespace == "" && len(b.records) > 0
	for r := range b.byNamespace[namespace] {
		b.Doubt(r.workload, now)
	}
}

// Doubt says that the cause of what was found against a workload may be gone.
func (b *Book) Doubt(workload snapshot.Ref, now time.Time) {
	if r := b.records[workload]; r != nil {
		r.doubt(now)
		b.due = now
	}
}

// Reread is for when the snapshot's changes are not known.
func (b *Book) Reread(view snapshot.View) {
	for ref := range b.records {
		b.suspects.Insert(ref)
	}
	for ref := range view.Refs() {
		b.followWorkload(view, ref)
		for g := range view.Owned(ref).All() {
			if g.Stage == snapshot.Gated {
				b.Suspect(view, ref)
			}
		}
	}
}

// Due is when Review next has something to do, or zero for never.
func (b *Book) Due() time.Time {
	due := b.due
	if len(b.suspects) > 0 || b.doubted || b.nodesChanged {
		due = b.opened
	}
	if soonest := b.reviewed.Add(reviewPause); b.Live && !due.IsZero() && due.Before(soonest) {
		return soonest
	}
	return due
}

// Review examines the suspects, if that is Due. It returns the workloads of whose pods Against now says otherwise.
func (b *Book) Review(view snapshot.View, now time.Time) (changed sets.Set[snapshot.Ref]) {
	if due := b.Due(); due.IsZero() || now.Before(due) {
		return nil
	}
	changed = sets.Set[snapshot.Ref]{}
	suspects := b.suspects
	b.suspects, b.reviewed = sets.Set[snapshot.Ref]{}, now
	for workload := range suspects {
		b.examine(view, workload, now)
		b.announce(b.records[workload], now, changed)
	}
	if b.doubted || b.nodesChanged || !b.due.IsZero() && !now.Before(b.due) {
		b.due = time.Time{}
		for _, r := range b.records {
			if b.doubted || b.nodesChanged && r.Rule == fit.Unschedulable {
				r.doubt(now)
			}
			b.announce(r, now, changed)
		}
	}
	b.doubted, b.nodesChanged = false, false
	return changed
}

// examine brings a workload's record up to what the member shows.
func (b *Book) examine(view snapshot.View, workload snapshot.Ref, now time.Time) {
	r := b.records[workload]
	switch f := b.find(view, workload); {
	case f != nil:
		if r == nil {
			r = &record{workload: workload}
			b.records[workload] = r
			b.byNamespace.Set(workload.Namespace, r, true)
		}
		if !r.isOf(f) {
			r.begin(b.subjectOf(view, workload, f))
		}
		r.stand(*f, cmp.Or(f.believedSince, now), now)
	case r == nil:
	case b.succeeded(view, workload, r.Rule) > r.succeeded || view.Top(workload) != workload:
		r.mend()
	case r.stands:
		r.leave(now)
	}
}

// announce notes a change of what is believed of a record, which may be nil, and when that may next change.
func (b *Book) announce(r *record, now time.Time, changed sets.Set[snapshot.Ref]) {
	if r == nil {
		return
	}
	if believed := r.believed(now); believed != r.announced || believed && r.renewed {
		r.announced, r.renewed = believed, false
		changed.Insert(r.workload)
	}
	switch next := r.nextChange(now); {
	case !next.IsZero() && (b.due.IsZero() || next.Before(b.due)):
		b.due = next
	case next.IsZero() && !r.stands:
		delete(b.records, r.workload)
		b.byNamespace.Set(r.workload.Namespace, r, false)
	}
}
