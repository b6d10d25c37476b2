package controlplane

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

const noTemplates = "their templates come from the member or the request"

// entry is one version of a workload on the control plane.
type entry struct {
	workload *snapshot.Workload
	// whole is kept only for a workload that is bound or has been asked about.
	whole      wholeObject
	revision   revision
	deliveries deliveries
}

// revision says when what schedules a workload's pods last changed.
type revision struct {
	// generation is the object's at the time or, unless the change was seen, when it was first read.
	generation int64
	seen       bool
}

// wholeObject is an encoded object: protobuf for the built-in kinds, and JSON for others. It may be nil.
type wholeObject []byte

var protobufCodec = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// encodeWhole drops what is bulky and of no use, but leaves its key for a patch to find.
func encodeWhole(object runtime.Object) wholeObject {
	meta := object.(metav1.Object)
	meta.SetManagedFields(nil)
	if annotations := meta.GetAnnotations(); annotations[corev1.LastAppliedConfigAnnotation] != "" {
		annotations[corev1.LastAppliedConfigAnnotation] = "{}"
		meta.SetAnnotations(annotations)
	}
	var encoder runtime.Encoder = protobufCodec
	if _, custom := object.(*unstructured.Unstructured); custom {
		encoder = unstructured.UnstructuredJSONScheme
	}
	data, _ := runtime.Encode(encoder, object) // it was decoded a moment ago
	return bytes.Clone(data)
}

func (o wholeObject) decode() runtime.Object {
	if o == nil {
		return nil
	}
	var decoder runtime.Decoder = protobufCodec
	if o[0] == '{' {
		decoder = unstructured.UnstructuredJSONScheme
	}
	object, _ := runtime.Decode(decoder, o)
	return object
}

// claimLabels are those with which Karmada marks a workload just before it makes the binding.
var claimLabels = []string{"propagationpolicy.karmada.io/permanent-id", "clusterpropagationpolicy.karmada.io/permanent-id"}

// newWorkloadTable has no mirror yet.
func (c *hub) newWorkloadTable(kind schema.GroupVersionKind) *table[*entry] {
	trim := func(object runtime.Object, keepWhole bool) *entry {
		object.GetObjectKind().SetGroupVersionKind(kind)
		w, _ := snapshot.ReadWorkload(object, c.options.Kinds) // without its pods, Karmada's request stands for it
		meta := object.(metav1.Object)
		e := &entry{workload: w.Compact(), revision: revision{generation: meta.GetGeneration()}}
		labels := meta.GetLabels()
		claimed := slices.ContainsFunc(claimLabels, func(key string) bool { return labels[key] != "" })
		if keepWhole || claimed || c.isBound(w.Ref) {
			e.whole = encodeWhole(object)
		}
		return e
	}
	t := makeTable(c, func(object runtime.Object) *entry { return trim(object, false) }, c.workloadChanged)
	t.trimRead = func(object runtime.Object) *entry { return trim(object, true) }
	t.improves = func(read, stored *entry) bool { return stored.whole == nil && read.whole != nil }
	return t
}

func (c *hub) isBound(ref snapshot.Ref) bool {
	bindings, name := c.bindingOf(ref)
	b, _ := bindings.find(name)
	return b != nil
}

// followKindOf starts to watch the kind that a binding names, if that is a new kind of workload. It
// is called under mu.
func (c *hub) followKindOf(b *binding) {
	kind := b.kind.GroupKind()
	if !c.options.Templates || b.workload.Namespace == "" || kinds.Typed(kind) || c.customWorkloads[b.kind] != nil {
		return
	}
	if c.options.Kinds.Row(kind) != nil || b.hasReplicas && kinds.IsCustom(kind.Group) {
		t := c.newWorkloadTable(b.kind)
		t.mirror = mirror.Follow(&c.mirrors, b.kind, noTemplates, t)
		c.customWorkloads[b.kind] = t
	}
}

// tableOf is nil for a kind that is not read. It is called under mu.
func (c *hub) tableOf(ref snapshot.Ref) *table[*entry] {
	if t := c.workloads[ref.FullKind()]; t != nil {
		return t
	}
	bindings, name := c.bindingOf(ref)
	if b := bindings.get(name); b != nil && b.workload == ref {
		return c.customWorkloads[b.kind]
	}
	return nil
}

// entryOf is called under mu.
func (c *hub) entryOf(ref snapshot.Ref) *entry {
	if t := c.tableOf(ref); t != nil {
		return t.get(nameOf(ref))
	}
	return nil
}

func nameOf(ref snapshot.Ref) types.NamespacedName {
	return types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
}

// Workload is a workload before overrides, or nil if the control plane is not known to have it.
func (c *hub) Workload(ref snapshot.Ref) *snapshot.Workload {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if e := c.entryOf(ref); e != nil {
		return e.workload
	}
	return nil
}

// Identify adds the group, which Karmada's calls leave out and the workload's binding has.
func (c *hub) Identify(ref snapshot.Ref) snapshot.Ref {
	bindings, name := c.bindingOf(ref)
	if b, _ := bindings.find(name); b != nil && b.workload.Kind == ref.Kind && b.workload.Name == ref.Name {
		ref.Group = b.workload.Group
	}
	return ref
}

// ReadWhole reads a workload from the API server unless the cache has it whole, and as new as its
// binding says that it is.
func (c *hub) ReadWhole(ctx context.Context, ref snapshot.Ref) error {
	bindings, name := c.bindingOf(ref)
	c.mu.RLock()
	t := c.tableOf(ref)
	needed := t != nil && ref.Namespace != "" && needsReading(t.get(nameOf(ref)), bindings.get(name))
	c.mu.RUnlock()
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
func (c *hub) completeAssigned(ctx context.Context) {
	context.AfterFunc(ctx, c.incomplete.ShutDown)
	for {
		ref, stopped := c.incomplete.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		reading, cancel := context.WithTimeout(ctx, wholeTimeout)
		_ = c.ReadWhole(reading, ref) // the workload's next event brings it too
		cancel()
		c.incomplete.Done(ref)
	}
}

// workloadChanged has a hold reconsidered when the template that it is for changes.
func (c *hub) workloadChanged(before, after *entry, _ bool) {
	if before != nil && after != nil && before.workload.UID == after.workload.UID {
		after.revision.seen = true
		if samePods(before.workload, after.workload) {
			after.revision = before.revision
		}
	}
	changed := cmp.Or(after, before)
	if changed == nil {
		return
	}
	bindings, name := c.bindingOf(changed.workload.Ref)
	b := bindings.get(name)
	if b == nil {
		return
	}
	// Karmada does not count every kind's pods, and then its binding shows no new decision.
	grew := !b.hasReplicas && before != nil && after != nil && size(after.workload) > size(before.workload)
	for t := range b.assigned() {
		if grew {
			t.assignment = new(*t.assignment)
			t.assignment.Decided = time.Now()
		}
		c.note(t.Name, b.workload, t.assignment)
	}
}

func samePods(a, b *snapshot.Workload) bool {
	return slices.EqualFunc(a.PodSets(), b.PodSets(), func(x, y *snapshot.Workload) bool { return x.Template == y.Template })
}

// size is all the pods that a workload asks for.
func size(w *snapshot.Workload) (pods float64) {
	if w.Custom == nil || w.Custom.Sets == nil {
		return float64(w.Replicas)
	}
	for _, set := range w.Custom.Sets {
		pods += float64(w.Replicas) * float64(set.Replicas)
	}
	return pods
}
