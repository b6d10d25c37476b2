package snapshot

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/snapshot/autoscaling"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

const noGrowth = "the nodes that this autoscaler may add are not counted"

// autoscalers has what a member's autoscalers publish.
type autoscalers struct {
	journal *journal
	// byKind has a map for each kind from the start.
	byKind map[string]map[types.NamespacedName]*autoscaling.Object
	// version grows with each change that matters, and describing counts the objects that tell of pools.
	version    uint64
	describing int
}

const kindConfigMap = "ConfigMap"

func newAutoscalers(j *journal) *autoscalers {
	a := &autoscalers{journal: j, byKind: map[string]map[types.NamespacedName]*autoscaling.Object{kindConfigMap: {}}}
	for _, kind := range autoscaling.CustomKinds() {
		a.byKind[kind.Kind] = map[types.NamespacedName]*autoscaling.Object{}
	}
	return a
}

// autoscalerStore is the part of that for one kind.
type autoscalerStore struct {
	*autoscalers
	objects map[types.NamespacedName]*autoscaling.Object
}

func (a *autoscalers) storeOf(kind string) autoscalerStore { return autoscalerStore{a, a.byKind[kind]} }

// Trim is nil for any other ConfigMap, as a dump may have.
func (autoscalerStore) Trim(object runtime.Object) *autoscaling.Object {
	if configMap, is := object.(*corev1.ConfigMap); is && configMap.Name != autoscaling.StatusName {
		return nil
	}
	return autoscaling.Read(object)
}

func (s autoscalerStore) Put(item *mirror.Item[*autoscaling.Object]) {
	s.set(item.NamespacedName, item.Value)
}

func (s autoscalerStore) Delete(item *mirror.Item[*autoscaling.Object]) {
	s.set(item.NamespacedName, nil)
}

func (s autoscalerStore) Replace(items []*mirror.Item[*autoscaling.Object], _ string) {
	gone := sets.KeySet(s.objects)
	for _, item := range items {
		gone.Delete(item.NamespacedName)
		s.Put(item)
	}
	for name := range gone {
		s.set(name, nil)
	}
}

func (s autoscalerStore) set(name types.NamespacedName, after *autoscaling.Object) {
	before := s.objects[name]
	if before != nil && before.Describes() {
		s.describing--
	}
	if s.objects[name] = after; after == nil {
		delete(s.objects, name)
	} else if after.Describes() {
		s.describing++
	}
	if !before.SaysTheSame(after) {
		s.version++
		s.journal.record(change{kind: PoolsChanged})
	}
}

// followAutoscalers starts the mirrors of the custom kinds.
func (s *Snapshot) followAutoscalers(mirrors *mirror.Set) (all []*mirror.Mirror) {
	for _, kind := range autoscaling.CustomKinds() {
		store := watchedStore[*autoscaling.Object]{s.writer, s.autoscalers.storeOf(kind.Kind)}
		all = append(all, mirror.Follow(mirrors, kind.WithVersion(""), mirror.Options{Loss: noGrowth, Rare: true}, store))
	}
	return all
}

// HasAutoscaler reports that one has published something of its pools.
func (v View) HasAutoscaler() bool { return v.s.autoscalers.describing > 0 }

// AutoscalersVersion grows when Autoscalers has something new to say.
func (v View) AutoscalersVersion() uint64 { return v.s.autoscalers.version }

// Autoscalers returns their objects by name. It leaves out those that may be out of date, and Karpenter's pools
// unless its claims can be read too.
func (v View) Autoscalers() (all autoscaling.Objects) {
	current := v.s.Available()
	reads := func(resources ...string) bool {
		return !v.s.Live() || !slices.ContainsFunc(resources, func(resource string) bool { return !current[resource] })
	}
	for kind, readable := range map[string]bool{
		kindConfigMap:                          reads("configmaps"),
		autoscaling.NodePoolKind.Kind:          reads(autoscaling.NodePoolKind.String(), autoscaling.NodeClaimKind.String()),
		autoscaling.NodeClaimKind.Kind:         true,
		autoscaling.MachineDeploymentKind.Kind: true,
	} {
		if readable {
			all = slices.AppendSeq(all, maps.Values(v.s.autoscalers.byKind[kind]))
		}
	}
	slices.SortFunc(all, func(a, b *autoscaling.Object) int { return cmp.Compare(a.Name.Name, b.Name.Name) })
	return all
}

// IsAutoscalers reports whether a resource, as Stale names it, is read only for growth.
func IsAutoscalers(resource string) bool {
	isIt := func(kind schema.GroupKind) bool { return kind.String() == resource }
	return resource == "configmaps" || slices.ContainsFunc(autoscaling.CustomKinds(), isIt)
}
