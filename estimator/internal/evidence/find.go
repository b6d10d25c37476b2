package evidence

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot"
)

// settling is how long each kind of finding must stand to be believed. A namespace or a service account often comes a
// moment after its workload, a queue takes a moment to lift a gate, and kube-scheduler pauses between its tries.
var settling = map[fit.Rule]time.Duration{
	fit.Undelivered:   5 * time.Second,
	fit.Refused:       5 * time.Second,
	fit.Gated:         10 * time.Second,
	fit.Unschedulable: time.Minute,
}

// finding is one thing that the member, or its binding, shows against a workload now.
type finding struct {
	// Limit has the refuser's own words.
	fit.Limit
	// creator is the workload whose pods they are, or nil. revision changes when the pods do.
	creator  *snapshot.Workload
	revision string
	// believedSince, unless it is zero, is a time since which it has certainly stood.
	believedSince time.Time
	// attempt changes when somebody has tried again.
	attempt string
	// succeeded grows when a pod gets past what the others fail at.
	succeeded int32
	// modelled says that the count knows the cause, and when it ends.
	modelled bool
}

func (f *finding) ofPods() bool { return f.Rule == fit.Gated || f.Rule == fit.Unschedulable }

// find returns what stops a topmost workload's pods first, or nil.
func (b *Book) find(view snapshot.View, top snapshot.Ref) *finding {
	if view.Top(top) != top {
		return nil
	}
	f := b.findUndelivered(view, top)
	creators := creatorsOf(view, top)
	for _, find := range []func(snapshot.View, snapshot.Ref) *finding{b.findRefused, b.findGated, b.findUnschedulable} {
		for i := 0; i < len(creators) && f == nil; i++ {
			if f = find(view, creators[i]); f != nil {
				f.creator = view.Workload(creators[i])
				f.revision = revisionOf(cmp.Or(view.Workload(top), f.creator))
			}
		}
	}
	if f != nil {
		f.succeeded = b.succeeded(view, top, f.Rule)
	}
	return f
}

// creatorsOf lists a workload and all below it, in order, without the ReplicaSets of its earlier revisions.
func creatorsOf(view snapshot.View, top snapshot.Ref) []snapshot.Ref {
	family := slices.DeleteFunc(view.Family(top), func(ref snapshot.Ref) bool {
		set := view.Workload(ref)
		if set == nil || set.FullKind() != snapshot.KindReplicaSet {
			return false
		}
		owner := view.Workload(set.Owner.Ref)
		return owner != nil && owner.Template != "" && owner.Revision != set.Revision
	})
	slices.SortFunc(family, snapshot.Ref.Compare)
	return family
}

// ownPods yields the pods that a workload has created itself, or through a ReplicaSet that is not known.
func ownPods(view snapshot.View, ref snapshot.Ref) iter.Seq[*snapshot.Group] {
	return func(yield func(*snapshot.Group) bool) {
		for g := range view.Owned(ref).All() {
			if (g.Owner.Ref == ref || view.Workload(g.Owner.Ref) == nil) && !yield(g) {
				return
			}
		}
	}
}

// revisionOf takes nil for a workload that is not known.
func revisionOf(w *snapshot.Workload) (revision string) {
	if w != nil {
		for _, set := range w.PodSets() {
			revision += set.Revision
		}
	}
	return revision
}

// subjectOf names a finding's pods as the member does, and as the control plane does unless that has moved on.
func (b *Book) subjectOf(view snapshot.View, top snapshot.Ref, f *finding) subject {
	s := subject{found: f.revision}
	submitted := b.Resolver.Find(view, top)
	if f.Rule == fit.Undelivered {
		s.add(submitted.Workload)
		return s
	}
	member := view.Workload(top)
	s.add(f.creator)
	s.add(member)
	if member == nil || !submitted.Outdates(member) {
		s.add(submitted.Workload)
	}
	return s
}

// succeeded counts a workload's pods that have got past a rule. For a delivery, it is 1 if that has been applied.
func (b *Book) succeeded(view snapshot.View, top snapshot.Ref, rule fit.Rule) (pods int32) {
	if rule == fit.Undelivered {
		if _, applied := b.delivery(top); applied {
			return 1
		}
		return 0
	}
	past := map[fit.Rule]snapshot.Stage{fit.Refused: snapshot.Gated, fit.Gated: snapshot.Pending, fit.Unschedulable: snapshot.Bound}[rule]
	for _, creator := range creatorsOf(view, top) {
		for g := range ownPods(view, creator) {
			if g.Stage >= past && g.Stage != snapshot.Ended {
				pods += g.Len()
			}
		}
	}
	return pods
}

func (b *Book) delivery(workload snapshot.Ref) (failure string, applied bool) {
	if b.Resolver.ControlPlane == nil {
		return "", false
	}
	return b.Resolver.ControlPlane.Undelivered(workload)
}

// ifOlder returns a time from the API if that is before the Book's own. A later one tells less than our own clock does.
func (b *Book) ifOlder(t time.Time) time.Time {
	if t.Unix() > 0 && t.Add(time.Second).Before(b.opened) {
		return t
	}
	return time.Time{}
}

func (b *Book) findUndelivered(view snapshot.View, top snapshot.Ref) *finding {
	failure, _ := b.delivery(top)
	if failure == "" {
		return nil
	}
	f := &finding{Limit: fit.Limit{Rule: fit.Undelivered, Detail: failure}, attempt: failure}
	f.revision = revisionOf(b.Resolver.Find(view, top).Workload)
	if !b.Live {
		f.believedSince = b.opened.Add(-settling[f.Rule])
	}
	return f
}

func (b *Book) findRefused(view snapshot.View, ref snapshot.Ref) *finding {
	w := view.Workload(ref)
	// A Deployment repeats its ReplicaSets' condition, whichever revision has it.
	if w == nil || w.Idle || w.Replicas == 0 || w.FullKind() == snapshot.KindDeployment && view.Children(ref).Len() > 0 {
		return nil
	}
	refusal := cmp.Or(unansweredEvent(view, w), w.Refusal)
	if refusal == nil || !b.Ledger.MayOwe(view, w) {
		return nil
	}
	isNamed := func(q *corev1.ResourceQuota) bool { return namesQuota(refusal.Words, q.Name) }
	return &finding{
		Limit:         fit.Limit{Rule: fit.Refused, Detail: refusal.Words},
		believedSince: b.ifOlder(refusal.Since),
		attempt:       fmt.Sprint(w.Replicas, refusal.Last.Unix()),
		modelled:      slices.ContainsFunc(view.Policy(ref.Namespace).Quotas, isNamed),
	}
}

// unansweredEvent is a workload's last refusal, unless a pod may have been created since. Both times are whole seconds.
func unansweredEvent(view snapshot.View, w *snapshot.Workload) *snapshot.Refusal {
	last := view.LastRefusal(w)
	if last == nil || w.FullKind() == snapshot.KindReplicaSet && w.Refusal == nil {
		return nil
	}
	for g := range ownPods(view, w.Ref) {
		if !g.Newest().Before(last.Last.Truncate(time.Second)) {
			return nil
		}
	}
	return last
}

func namesQuota(words, name string) bool {
	return strings.Contains(words, "quota: "+name+",") || strings.Contains(words, "quota: "+name+":")
}

func (b *Book) findGated(view snapshot.View, ref snapshot.Ref) *finding {
	var oldest *snapshot.Group
	for g := range ownPods(view, ref) {
		if g.Stage == snapshot.Gated && (oldest == nil || g.Newest().Before(oldest.Newest())) {
			oldest = g
		}
	}
	if oldest == nil {
		return nil
	}
	words := "its pods wait for the scheduling gate " + oldest.Gate
	return &finding{Limit: fit.Limit{Rule: fit.Gated, Detail: words}, believedSince: b.ifOlder(oldest.Newest())}
}

// findUnschedulable is only for pods that seem to fit. The count knows of the others itself.
func (b *Book) findUnschedulable(view snapshot.View, ref snapshot.Ref) *finding {
	for g := range ownPods(view, ref) {
		h := b.Ledger.RefusedHold(g)
		if h == nil {
			continue
		}
		roomSince, seemsToFit := b.WouldPlace(h)
		if !seemsToFit {
			continue
		}
		f := &finding{Limit: fit.Limit{Rule: fit.Unschedulable, Detail: cmp.Or(g.Verdict, "kube-scheduler finds no node for its pods")}}
		if settled := b.opened.Add(-settling[f.Rule]); roomSince.IsZero() && g.UnschedulableSince(settled) > 0 {
			f.believedSince = settled
		}
		return f
	}
	return nil
}
