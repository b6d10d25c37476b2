package controlplane

import (
	"cmp"
	"encoding/json"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// Assignment is one decision of Karmada's scheduler for this cluster. It is never modified: while
// the decision stands, it is the same pointer.
type Assignment struct {
	// Components has one entry, without a name, for a single-template workload. It is empty for a kind
	// that Karmada delivers whole without knowing its pods.
	Components []karmada.Component
	// Decided is when the decision was first seen or, at start-up, when it was made.
	Decided time.Time
	// Kind is the workload's, with its group.
	Kind schema.GroupKind
	// Moved says that the workload comes from another cluster, whose status the control plane shows.
	Moved bool

	suspended bool // delivery starts afresh when a suspension is lifted
}

// binding is what is kept of every binding in the fleet.
type binding struct {
	uid             types.UID
	generation      int64
	workload        snapshot.Ref
	kind            schema.GroupVersionKind
	workloadVersion string
	hasReplicas     bool // Karmada knows that the workload has pods
	clusters        []target
	observed        bool // the scheduler has dealt with this generation
	attempted       bool // it has dealt with some generation, if only to refuse it
	running         bool // some cluster has a ready pod
	obeysEstimates  bool
	propagatesDeps  bool
	evicted         bool     // it is being moved off some cluster
	wanted          int32    // the replicas that lack a cluster, if only this one is left for them
	requiredIn      []string // the clusters of the workloads that bring the object with them
	scheduled       *Binding // only for a fleet, and a workload
	refused         *Refused // nil unless it waits for room
}

// target is a cluster that a binding lists.
type target struct {
	karmada.Target
	// assignment is nil if the cluster gets no replicas, or is not one of ours. The cache's lock guards it.
	assignment *Assignment
	// Karmada has either applied the object there, or failed to, or not tried yet.
	applied bool
	failure string
}

func findTarget(targets []target, cluster string) *target {
	for i := range targets {
		if targets[i].Name == cluster {
			return &targets[i]
		}
	}
	return nil
}

// target is nil unless a cluster is listed. So it is for a nil binding.
func (b *binding) target(cluster string) *target {
	if b == nil {
		return nil
	}
	return findTarget(b.clusters, cluster)
}

// assignmentTo may be nil.
func (b *binding) assignmentTo(cluster string) *Assignment {
	if t := b.target(cluster); t != nil {
		return t.assignment
	}
	return nil
}

// assigned yields the targets that have an assignment. A nil binding has none.
func (b *binding) assigned() iter.Seq[*target] {
	return func(yield func(*target) bool) {
		for i := 0; b != nil && i < len(b.clusters); i++ {
			if t := &b.clusters[i]; t.assignment != nil && !yield(t) {
				return
			}
		}
	}
}

// gainedOn reports whether some cluster has more than before, which only the scheduler brings about.
func (b *binding) gainedOn(before *binding) bool {
	for i := range b.clusters {
		if old := before.target(b.clusters[i].Name); old == nil || old.Replicas < b.clusters[i].Replicas {
			return true
		}
	}
	return false
}

// bindings has the ResourceBindings and the ClusterResourceBindings, and finds them by their workloads.
type bindings struct {
	namespaced, clusterScoped *table[*binding]
}

func watchBindings(c *cache, options Options, changed func(before, after *binding, first bool)) *bindings {
	const loss = "these bindings hold nothing"
	codecs := mirror.JSONCodecs[karmada.BindingObject](karmada.WorkVersion, "ResourceBinding", "ClusterResourceBinding")
	client := c.mirrors.Unlimited(karmada.WorkVersion, runtime.ContentTypeJSON, codecs)
	k := keeper[*binding]{changed: changed, trim: func(object runtime.Object, _ bool) *binding {
		return trimBinding(object.(*karmada.BindingObject), options)
	}}
	return &bindings{
		// These come first, since they say which workloads to keep whole.
		namespaced:    watchTable(c, client, mirror.Options{Resource: "resourcebindings", Loss: loss, Vital: true, First: true}, k),
		clusterScoped: watchTable(c, client, mirror.Options{Resource: "clusterresourcebindings", Loss: loss}, k),
	}
}

// locate finds the table and the name of a workload's binding.
func (all *bindings) locate(workload snapshot.Ref) (*table[*binding], types.NamespacedName) {
	name := types.NamespacedName{
		Namespace: workload.Namespace,
		Name:      strings.ToLower(strings.ReplaceAll(workload.Name, ":", ".") + "-" + workload.Kind),
	}
	if workload.Namespace == "" {
		return all.clusterScoped, name
	}
	return all.namespaced, name
}

// get is nil if a workload has no binding. It is called under mu.
func (all *bindings) get(workload snapshot.Ref) *binding {
	t, name := all.locate(workload)
	return t.get(name)
}

// find is get for a caller that does not hold mu.
func (all *bindings) find(workload snapshot.Ref) *binding {
	t, name := all.locate(workload)
	b, _ := t.find(name)
	return b
}

// each yields the bindings of both kinds. It is called under mu.
func (all *bindings) each(yield func(*binding) bool) {
	for _, t := range []*table[*binding]{all.namespaced, all.clusterScoped} {
		for _, item := range t.items {
			if !yield(item.Value) {
				return
			}
		}
	}
}

// identify gives a workload the group that its binding has.
func (all *bindings) identify(ref snapshot.Ref) snapshot.Ref {
	if b := all.find(ref); b != nil && b.workload.Kind == ref.Kind && b.workload.Name == ref.Name {
		ref.Group = b.workload.Group
	}
	return ref
}

func trimBinding(wire *karmada.BindingObject, options Options) *binding {
	resource := wire.Spec.Resource
	kind := schema.FromAPIVersionAndKind(resource.APIVersion, resource.Kind)
	b := &binding{
		uid:             wire.UID,
		generation:      wire.Generation,
		workload:        snapshot.NewRef(kind.GroupKind(), cmp.Or(resource.Namespace, wire.Namespace), resource.Name),
		kind:            kind,
		hasReplicas:     wire.Spec.Replicas > 0 || wire.Spec.Requirements != nil || len(wire.Spec.Components) > 0,
		workloadVersion: resource.ResourceVersion,
		clusters:        make([]target, len(wire.Spec.Clusters)),
		observed:        wire.Status.SchedulerObservedGeneration == wire.Generation,
		running:         hasReadyPods(wire),
		propagatesDeps:  wire.Spec.PropagateDeps,
		obeysEstimates:  wire.Spec.Placement.Strategy().ObeysEstimates(),
	}
	for i, t := range wire.Spec.Clusters {
		b.clusters[i].Target = t
	}
	b.readDeliveries(wire)
	if options.Cluster == "" && wire.DeletionTimestamp == nil {
		b.scheduled = scheduledOf(wire, b, options.Kinds)
	}
	b.refused = refusedOf(wire, b, options.Kinds)
	b.evicted = len(wire.Spec.Evictions) > 0
	if options.Cluster != "" && (b.refused != nil || wire.Spec.Placement.NamesOnly(options.Cluster)) {
		if s := scheduledOf(wire, b, options.Kinds); s != nil {
			b.wanted = int32(min(s.Unassigned(), math.MaxInt32))
		}
	}
	decided := wire.Status.LastScheduledTime.Time
	if verdict := meta.FindStatusCondition(wire.Status.Conditions, "Scheduled"); verdict != nil {
		b.attempted = true
		if decided.IsZero() {
			decided = verdict.LastTransitionTime.Time
		}
	}
	if !options.Assignments || wire.DeletionTimestamp != nil {
		return b
	}
	suspension := wire.Spec.Suspension
	for i := range b.clusters {
		t := &b.clusters[i]
		if options.Cluster != "" && t.Name != options.Cluster {
			continue
		}
		if components, assigned := shareOf(t, wire, b, options.Kinds); assigned {
			t.assignment = &Assignment{
				Components: karmada.PlainComponents(components),
				Decided:    decided,
				Kind:       kind.GroupKind(),
				Moved:      len(wire.Spec.Evictions) > 0,
				suspended:  suspension.Dispatching || slices.Contains(suspension.DispatchingOnClusters.ClusterNames, t.Name),
			}
		}
	}
	return b
}

func (b *binding) readDeliveries(wire *karmada.BindingObject) {
	for _, item := range wire.Status.AggregatedStatus {
		if t := b.target(item.ClusterName); t != nil {
			if t.applied = item.Applied; !t.applied {
				t.failure = limits.Shortened(item.Failure)
			}
		}
	}
	for _, parent := range wire.Spec.RequiredBy {
		for _, t := range parent.Clusters {
			b.requiredIn = append(b.requiredIn, t.Name)
		}
	}
}

func shareOf(t *target, wire *karmada.BindingObject, b *binding, table *kinds.Table) (components []karmada.Component, assigned bool) {
	components = assignedTo(t.Replicas, wire)
	if kinds.Typed(b.kind.GroupKind()) {
		return components, components != nil
	}
	row := table.RowOrGuess(b.kind.GroupKind())
	deliveredWhole := !b.hasReplicas && !row.Guessed()
	return components, (components != nil || deliveredWhole) && !finishedIn(t.Name, wire, row)
}

// finishedIn goes by the status that Karmada has collected from a cluster.
func finishedIn(cluster string, wire *karmada.BindingObject, row *kinds.Kind) bool {
	for _, item := range wire.Status.AggregatedStatus {
		var status map[string]any
		if item.ClusterName == cluster && json.Unmarshal(item.Status, &status) == nil {
			return row.IsFinished(&unstructured.Unstructured{Object: map[string]any{"status": status}})
		}
	}
	return false
}

// assignedTo reads spec.clusters alone. A cluster that replicas are being evicted from is not in
// it, and the counts in spec.requiredBy are another workload's. A cluster's own counts of
// components are not what it is sent, and stay as they were when the workload is scaled.
func assignedTo(replicas int32, wire *karmada.BindingObject) []karmada.Component {
	components := wire.Spec.Components
	requirements := wire.Spec.Requirements
	switch {
	case len(components) > 1, len(components) == 1 && replicas == 0:
		return components
	case replicas <= 0:
		return nil
	case len(components) == 1 && requirements == nil:
		requirements = components[0].Requirements
	}
	return []karmada.Component{{Replicas: replicas, Requirements: requirements}}
}
