package snapshot

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/snapshot/index"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// failedCreate is the reason that controllers give, in conditions and events, for pods that the API server refuses.
const failedCreate = "FailedCreate"

// Refusal is a controller's failure to create a pod. It is never modified.
type Refusal struct {
	// Words are the API server's.
	Words string
	// Since is when it first failed, and Last when it is last known to have.
	Since, Last time.Time

	workload Owner
}

// refusalStore has the events that tell of refusals. Most controllers tell of them in no other way.
type refusalStore struct {
	journal    *journal
	byName     map[types.NamespacedName]*Refusal
	byWorkload index.Multimap[Ref, *Refusal]
}

func newRefusalStore(j *journal) *refusalStore {
	return &refusalStore{j, map[types.NamespacedName]*Refusal{}, index.Multimap[Ref, *Refusal]{}}
}

// Trim is nil for any other event, as a dump may have.
func (*refusalStore) Trim(object runtime.Object) *Refusal {
	event, isCore := object.(*corev1.Event)
	if !isCore || event.Reason != failedCreate {
		return nil
	}
	about := event.InvolvedObject
	r := &Refusal{
		Words:    limits.Shortened(event.Message),
		Since:    cmp.Or(event.FirstTimestamp.Time, event.EventTime.Time),
		Last:     cmp.Or(event.LastTimestamp.Time, event.EventTime.Time),
		workload: Owner{Ref: NewRef(schema.FromAPIVersionAndKind(about.APIVersion, about.Kind).GroupKind(), event.Namespace, about.Name)},
	}
	r.workload.UID = about.UID
	if event.Series != nil {
		r.Last = event.Series.LastObservedTime.Time
	}
	return r
}

func (s *refusalStore) Put(item *mirror.Item[*Refusal]) { s.set(item.NamespacedName, item.Value) }

func (s *refusalStore) Delete(item *mirror.Item[*Refusal]) { s.set(item.NamespacedName, nil) }

func (s *refusalStore) Replace(items []*mirror.Item[*Refusal], _ string) {
	gone := sets.KeySet(s.byName)
	for _, item := range items {
		gone.Delete(item.NamespacedName)
		s.Put(item)
	}
	for name := range gone {
		s.set(name, nil)
	}
}

func (s *refusalStore) set(name types.NamespacedName, r *Refusal) {
	for _, version := range []*Refusal{s.byName[name], r} {
		if version != nil {
			s.byWorkload.Set(version.workload.Ref, version, version == r)
			s.journal.record(change{kind: WorkloadChanged, ref: version.workload.Ref})
		}
	}
	if s.byName[name] = r; r == nil {
		delete(s.byName, name)
	}
}

// LastRefusal is the latest that an event tells of a workload, or nil. Its pods may have been created since.
func (v View) LastRefusal(w *Workload) (last *Refusal) {
	for r := range v.s.refusals.byWorkload[w.Ref] {
		if r.workload.Is(w) && (last == nil || cmp.Or(r.Last.Compare(last.Last), cmp.Compare(r.Words, last.Words)) > 0) {
			last = r
		}
	}
	return last
}
