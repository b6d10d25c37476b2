package snapshot

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/snapshot/index"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// workloads has those of all kinds, and knows which owns which.
type workloads struct {
	journal  *journal
	kinds    *kinds.Table
	byRef    map[Ref]*Workload
	children index.Sparse[Ref, Workload]
	// inNamespace counts them. It has no zero.
	inNamespace map[string]int
}

func newWorkloads(j *journal) *workloads {
	return &workloads{journal: j, byRef: map[Ref]*Workload{}, children: index.Sparse[Ref, Workload]{}, inNamespace: map[string]int{}}
}

// workloadStore takes in the workloads of one kind.
type workloadStore struct {
	*workloads
	kind string // as Ref.FullKind has it
}

func (s workloadStore) Trim(object runtime.Object) *Workload {
	w, _ := ReadWorkload(object, s.kinds) // an object whose pods cannot be read still has an owner
	return w.Compact()
}

func (s workloadStore) Put(item *mirror.Item[*Workload]) { s.set(item.Value.Ref, item.Value) }

func (s workloadStore) Delete(item *mirror.Item[*Workload]) { s.set(item.Value.Ref, nil) }

func (s workloadStore) Replace(items []*mirror.Item[*Workload], _ string) {
	listed := sets.Set[Ref]{}
	for _, item := range items {
		w := item.Value
		listed.Insert(w.Ref)
		if stored := s.byRef[w.Ref]; stored == nil || stored.Version != w.Version {
			s.set(w.Ref, w)
		}
	}
	for ref := range s.byRef {
		if ref.FullKind() == s.kind && !listed.Has(ref) {
			s.set(ref, nil)
		}
	}
}

func (s *workloads) set(ref Ref, w *Workload) {
	if old := s.byRef[ref]; old != nil {
		delete(s.byRef, ref)
		if s.inNamespace[ref.Namespace]--; s.inNamespace[ref.Namespace] == 0 {
			delete(s.inNamespace, ref.Namespace)
		}
		if old.Owner.Name != "" {
			s.children.Set(old.Owner.Ref, old, false)
			if w == nil || w.Owner != old.Owner {
				s.journal.record(change{kind: WorkloadChanged, ref: old.Owner.Ref})
			}
		}
	}
	if w != nil {
		s.byRef[ref] = w
		s.inNamespace[ref.Namespace]++
		if w.Owner.Name != "" {
			s.children.Set(w.Owner.Ref, w, true)
		}
	}
	s.journal.record(change{kind: WorkloadChanged, ref: ref})
}
