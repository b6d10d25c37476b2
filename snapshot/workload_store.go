package snapshot

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

// workloadStore feeds workloads of one kind into a snapshot.
type workloadStore struct {
	*Snapshot
	kind string // as Ref.FullKind has it
}

func (s workloadStore) Trim(object runtime.Object) *Workload {
	w, _ := ReadWorkload(object, s.kinds) // an object whose pods cannot be read still has an owner
	return w.Compact()
}

func (s workloadStore) Put(item *mirror.Item[*Workload]) { s.setWorkload(item.Value.Ref, item.Value) }

func (s workloadStore) Delete(item *mirror.Item[*Workload]) { s.setWorkload(item.Value.Ref, nil) }

func (s workloadStore) Replace(items []*mirror.Item[*Workload], _ string) {
	listed := sets.Set[Ref]{}
	for _, item := range items {
		w := item.Value
		listed.Insert(w.Ref)
		if stored := s.workloads[w.Ref]; stored == nil || stored.Version != w.Version {
			s.setWorkload(w.Ref, w)
		}
	}
	for ref := range s.workloads {
		if ref.FullKind() == s.kind && !listed.Has(ref) {
			s.setWorkload(ref, nil)
		}
	}
}

func (s *Snapshot) setWorkload(ref Ref, w *Workload) {
	if old := s.workloads[ref]; old != nil {
		delete(s.workloads, ref)
		if old.Owner.Name != "" {
			s.children.Set(old.Owner.Ref, old, false)
			if w == nil || w.Owner != old.Owner {
				s.journal.record(change{kind: WorkloadChanged, ref: old.Owner.Ref})
			}
		}
	}
	if w != nil {
		s.workloads[ref] = w
		if w.Owner.Name != "" {
			s.children.Set(w.Owner.Ref, w, true)
		}
	}
	s.journal.record(change{kind: WorkloadChanged, ref: ref})
}
