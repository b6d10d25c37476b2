package controlplane

import (
	"context"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/index"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

const noTemplates = "their templates come from the member or the request"

// claimLabels are those with which Karmada marks a workload just before it makes the binding.
var claimLabels = []string{"propagationpolicy.karmada.io/permanent-id", "clusterpropagationpolicy.karmada.io/permanent-id"}

func isClaimed(object metav1.Object) bool {
	labels := object.GetLabels()
	return slices.ContainsFunc(claimLabels, func(key string) bool { return labels[key] != "" })
}

// workloads has the workloads as users have submitted them. It has none unless Options.Templates is set.
type workloads struct {
	*cache
	options  Options
	bindings *bindings
	// changed is called under mu. One of the entries may be nil.
	changed func(before, after *entry)

	builtIn map[string]*table[*entry] // by kind
	// custom has the other kinds that bindings have named. It is guarded by mu.
	custom map[schema.GroupVersionKind]*table[*entry]
	// byNamespace has those of all kinds. It is guarded by mu.
	byNamespace index.Multimap[string, *snapshot.Workload]
	// incomplete has the assigned workloads that are not whole, for completeAssigned.
	incomplete workqueue.TypedInterface[snapshot.Ref]
}

func watchWorkloads(c *cache, options Options, bindings *bindings, changed func(before, after *entry)) *workloads {
	w := &workloads{
		cache: c, options: options, bindings: bindings, changed: changed,
		builtIn:     map[string]*table[*entry]{},
		custom:      map[schema.GroupVersionKind]*table[*entry]{},
		byNamespace: index.Multimap[string, *snapshot.Workload]{},
		incomplete:  workqueue.NewTyped[snapshot.Ref](),
	}
	if !options.Templates {
		return w
	}
	for _, kind := range []schema.GroupVersionKind{
		appsv1.SchemeGroupVersion.WithKind(snapshot.KindDeployment),
		appsv1.SchemeGroupVersion.WithKind(snapshot.KindReplicaSet),
		appsv1.SchemeGroupVersion.WithKind(snapshot.KindStatefulSet),
		batchv1.SchemeGroupVersion.WithKind(snapshot.KindJob),
		batchv1.SchemeGroupVersion.WithKind(snapshot.KindCronJob),
		corev1.SchemeGroupVersion.WithKind(snapshot.KindPod),
	} {
		w.builtIn[kind.Kind] = watchBuiltIn(c, kind, noTemplates, w.keeperOf(kind))
	}
	return w
}

func (w *workloads) keeperOf(kind schema.GroupVersionKind) keeper[*entry] {
	trim := func(object runtime.Object, read bool) *entry {
		object.GetObjectKind().SetGroupVersionKind(kind)
		workload, _ := snapshot.ReadWorkload(object, w.options.Kinds) // without its pods, Karmada's request stands for it
		meta := object.(metav1.Object)
		e := &entry{workload: workload.Compact(), revision: revision{generation: meta.GetGeneration()}, deliveries: &patched[*Delivery]{}}
		if read || isClaimed(meta) || w.bindings.find(workload.Ref) != nil {
			e.whole = encodeWhole(object)
		}
		return e
	}
	improves := func(read, stored *entry) bool { return stored.whole == nil && read.whole != nil }
	return keeper[*entry]{trim: trim, improves: improves, changed: w.entryChanged}
}

// entryChanged keeps the revision of a workload whose pods are the same as before.
func (w *workloads) entryChanged(before, after *entry, _ bool) {
	if before != nil && after != nil && before.workload.UID == after.workload.UID {
		after.revision.seen = true
		if samePods(before.workload, after.workload) {
			after.revision = before.revision
			after.deliveries = before.deliveries
		}
	}
	for _, e := range []*entry{before, after} {
		if e != nil {
			w.byNamespace.Set(e.workload.Namespace, e.workload, e == after)
		}
	}
	if before != nil || after != nil {
		w.changed(before, after)
	}
}

// follow sees to it that the workload which a binding names is known, and whole if it is assigned. It is called under mu.
func (w *workloads) follow(b *binding) {
	w.followKindOf(b)
	assigned := slices.ContainsFunc(b.clusters, func(t target) bool { return t.assignment != nil })
	if e := w.get(b.workload); assigned && e != nil && e.whole == nil {
		w.incomplete.Add(b.workload)
	}
}

// followKindOf starts to watch the kind that a binding names, if that is a new kind of workload.
func (w *workloads) followKindOf(b *binding) {
	kind := b.kind.GroupKind()
	if !w.options.Templates || b.workload.Namespace == "" || kinds.Typed(kind) || w.custom[b.kind] != nil {
		return
	}
	if w.options.Kinds.Row(kind) != nil || (b.hasReplicas || w.options.everyKind) && kinds.IsCustom(kind.Group) {
		w.custom[b.kind] = newTable(w.cache, w.keeperOf(b.kind), func(store mirror.Store[*entry]) *mirror.Mirror {
			return mirror.Follow(w.mirrors, b.kind, mirror.Options{Loss: noTemplates}, store)
		})
	}
}

// tableOf is nil for a kind that is not read. It is called under mu.
func (w *workloads) tableOf(ref snapshot.Ref) *table[*entry] {
	if t := w.builtIn[ref.FullKind()]; t != nil {
		return t
	}
	if b := w.bindings.get(ref); b != nil && b.workload == ref {
		return w.custom[b.kind]
	}
	return nil
}

// get is nil for a workload that is not known. It is called under mu.
func (w *workloads) get(ref snapshot.Ref) *entry {
	if t := w.tableOf(ref); t != nil {
		return t.get(nameOf(ref))
	}
	return nil
}

func nameOf(ref snapshot.Ref) types.NamespacedName {
	return types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
}

// find is a workload before overrides, or nil.
func (w *workloads) find(ref snapshot.Ref) *snapshot.Workload {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if e := w.get(ref); e != nil {
		return e.workload
	}
	return nil
}

// readWhole reads a workload from the API server unless the cache has it whole, and as new as its
// binding says that it is.
func (w *workloads) readWhole(ctx context.Context, ref snapshot.Ref) error {
	w.mu.RLock()
	t := w.tableOf(ref)
	needed := t != nil && ref.Namespace != "" && needsReading(t.get(nameOf(ref)), w.bindings.get(ref))
	w.mu.RUnlock()
	if !needed {
		return nil
	}
	return t.read(ctx, nameOf(ref))
}

// needsReading takes nil for either.
func needsReading(cached *entry, b *binding) bool {
	switch {
	case cached == nil:
		return b != nil
	case cached.whole == nil:
		return true
	}
	return b != nil && b.workloadVersion != "" && !mirror.Reached(cached.workload.Version, b.workloadVersion)
}

// wholeTimeout bounds one of completeAssigned's reads.
const wholeTimeout = 10 * time.Second

// completeAssigned reads the workloads that were assigned here without our being asked, and of which
// the watch kept too little since they had no binding yet.
func (w *workloads) completeAssigned(ctx context.Context) {
	work(ctx, w.incomplete, func(ref snapshot.Ref) {
		reading, cancel := context.WithTimeout(ctx, wholeTimeout)
		defer cancel()
		_ = w.readWhole(reading, ref) // the workload's next event brings it too
	})
}

// listIn returns the workloads of the namespaces that are wanted. It returns none if there are more than so many.
func (w *workloads) listIn(wanted func(namespace string) bool, most int) (all []*snapshot.Workload) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	for namespace, workloads := range w.byNamespace {
		if !wanted(namespace) {
			continue
		}
		if len(all)+len(workloads) > most {
			return nil
		}
		all = slices.AppendSeq(all, maps.Keys(workloads))
	}
	return all
}

// mayHaveTemplate is also true for a workload whose binding, and so whose kind, is not known yet.
func (w *workloads) mayHaveTemplate(ref snapshot.Ref) bool {
	if !w.options.Templates || ref.Namespace == "" {
		return false
	}
	ref = w.bindings.identify(ref)
	w.mu.RLock()
	defer w.mu.RUnlock()
	if t := w.tableOf(ref); t != nil {
		return t.mirror.State() != mirror.Missing
	}
	return w.bindings.get(ref) == nil
}
