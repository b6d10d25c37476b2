package controlplane

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/internal/kinds"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Assignment is one decision of Karmada's scheduler for this cluster. It is never modified: while
// the decision stands, it is the same pointer.
//
// Deprecated: It is exported only for Headroom's own packages.
type Assignment struct {
	// Components has one entry, without a name, for a single-template workload. It is empty for a kind
	// that Karmada delivers whole without knowing its pods.
	Components []Component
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
	observed        bool        // the scheduler has dealt with this generation
	attempted       bool        // it has dealt with some generation, if only to refuse it
	running         bool        // some cluster has a ready pod
	assignment      *Assignment // nil if this cluster gets no replicas
}

// bindingOf finds the table and the name of a workload's binding.
func (c *ControlPlane) bindingOf(workload snapshot.Ref) (*table[*binding], types.NamespacedName) {
	name := types.NamespacedName{
		Namespace: workload.Namespace,
		Name:      strings.ToLower(strings.ReplaceAll(workload.Name, ":", ".") + "-" + workload.Kind),
	}
	if workload.Namespace == "" {
		return c.clusterBindings, name
	}
	return c.bindings, name
}

func (c *ControlPlane) trimBinding(object runtime.Object) *binding {
	wire := object.(*wireBinding)
	resource := wire.Spec.Resource
	kind := schema.FromAPIVersionAndKind(resource.APIVersion, resource.Kind)
	b := &binding{
		uid:             wire.UID,
		generation:      wire.Generation,
		workload:        snapshot.NewRef(kind.GroupKind(), cmp.Or(resource.Namespace, wire.Namespace), resource.Name),
		kind:            kind,
		hasReplicas:     wire.Spec.Replicas > 0 || wire.Spec.Requirements != nil || len(wire.Spec.Components) > 0,
		workloadVersion: resource.ResourceVersion,
		clusters:        wire.Spec.Clusters,
		observed:        wire.Status.SchedulerObservedGeneration == wire.Generation,
		running:         hasReadyPods(wire),
	}
	decided := wire.Status.LastScheduledTime.Time
	for _, condition := range wire.Status.Conditions {
		if condition.Type == "Scheduled" {
			b.attempted = true
			if decided.IsZero() {
				decided = condition.LastTransitionTime.Time
			}
		}
	}
	if !c.options.Assignments || wire.DeletionTimestamp != nil {
		return b
	}
	if components, assigned := c.assignedHere(wire, b); assigned {
		suspension := wire.Spec.Suspension
		b.assignment = &Assignment{
			Components: components,
			Decided:    decided,
			Kind:       kind.GroupKind(),
			Moved:      len(wire.Spec.Evictions) > 0,
			suspended:  suspension.Dispatching || slices.Contains(suspension.DispatchingOnClusters.ClusterNames, c.options.Cluster),
		}
	}
	return b
}

func (c *ControlPlane) assignedHere(wire *wireBinding, b *binding) (components []Component, assigned bool) {
	components = assignedTo(c.options.Cluster, wire)
	if kinds.Typed(b.kind.GroupKind()) {
		return components, components != nil
	}
	row := c.options.Kinds.RowOrGuess(b.kind.GroupKind())
	listed := slices.ContainsFunc(wire.Spec.Clusters, func(t target) bool { return t.Name == c.options.Cluster })
	deliveredWhole := listed && !b.hasReplicas && !row.Guessed()
	return components, (components != nil || deliveredWhole) && !finishedIn(c.options.Cluster, wire, row)
}

// finishedIn goes by the status that Karmada has collected from a cluster.
func finishedIn(cluster string, wire *wireBinding, row *kinds.Kind) bool {
	for _, item := range wire.Status.AggregatedStatus {
		var status map[string]any
		if item.ClusterName == cluster && json.Unmarshal(item.Status, &status) == nil {
			return row.IsFinished(&unstructured.Unstructured{Object: map[string]any{"status": status}})
		}
	}
	return false
}

// assignedTo reads spec.clusters alone. A cluster that replicas are being evicted from is not in
// it, and the counts in spec.requiredBy are another workload's.
func assignedTo(cluster string, wire *wireBinding) []Component {
	i := slices.IndexFunc(wire.Spec.Clusters, func(t target) bool { return t.Name == cluster })
	if i < 0 {
		return nil
	}
	replicas := wire.Spec.Clusters[i].Replicas
	components := wire.Spec.Components
	requirements := wire.Spec.Requirements
	switch {
	case len(components) > 1, len(components) == 1 && replicas == 0:
		for _, assigned := range wire.Spec.Clusters[i].Components {
			if j := slices.IndexFunc(components, func(c Component) bool { return c.Name == assigned.Name }); j >= 0 {
				components[j].Replicas = assigned.Replicas
			}
		}
		return components
	case replicas <= 0:
		return nil
	case len(components) == 1 && requirements == nil:
		requirements = components[0].Requirements
	}
	return []Component{{Replicas: replicas, Requirements: requirements}}
}

// bindingChanged dates a new assignment, and notes it for TakeChanges.
func (c *ControlPlane) bindingChanged(before, after *binding, first bool) {
	var old *Assignment
	if before != nil && before.assignment != nil {
		if after != nil && after.uid == before.uid && after.workload == before.workload {
			old = before.assignment
		} else {
			c.note(before.workload, nil)
		}
	}
	if after == nil {
		return
	}
	c.followKindOf(after)
	if e := c.entryOf(after.workload); after.assignment != nil && e != nil && e.whole == nil {
		c.incomplete.Add(after.workload)
	}
	switch a := after.assignment; {
	case a == nil && old == nil:
		return
	case a == nil:
	case old != nil && old.suspended == a.suspended && equality.Semantic.DeepEqual(old.Components, a.Components):
		after.assignment = old
		return
	case !first || a.Decided.IsZero() || a.Decided.After(time.Now()):
		a.Decided = time.Now()
	}
	c.note(after.workload, after.assignment)
}

// reconsider notes the assigned workloads whose pods may have changed.
func (c *ControlPlane) reconsider(affected func(snapshot.Ref) bool) {
	for _, item := range c.bindings.items {
		if b := item.Value; b.assignment != nil && affected(b.workload) {
			c.note(b.workload, b.assignment)
		}
	}
}

func (c *ControlPlane) note(workload snapshot.Ref, a *Assignment) {
	if c.changes == nil {
		c.changes = map[snapshot.Ref]*Assignment{}
	}
	c.changes[workload] = a
	c.hasChanges.Store(true)
	if c.onChange != nil {
		c.onChange()
	}
}

// OnChange has a function called whenever TakeChanges has something new. The function must not
// block, nor call the ControlPlane.
//
// Deprecated: It is exported only for Headroom's own packages.
func (c *ControlPlane) OnChange(notify func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onChange = notify
}

// HasChanges reports whether TakeChanges has anything.
//
// Deprecated: It is exported only for Headroom's own packages.
func (c *ControlPlane) HasChanges() bool { return c.hasChanges.Load() }

// TakeChanges returns the workloads whose assignment or template has changed since the last call.
// A nil Assignment has been withdrawn.
//
// Deprecated: It is exported only for Headroom's own packages.
func (c *ControlPlane) TakeChanges() map[snapshot.Ref]*Assignment {
	c.mu.Lock()
	defer c.mu.Unlock()
	changes := c.changes
	c.changes = nil
	c.hasChanges.Store(false)
	return changes
}
