package controlplane

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/contain"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// Delivery is a workload as Karmada will deliver it to this cluster. It is never modified.
type Delivery struct {
	// Workload is the Original if no policy was applied.
	*snapshot.Workload
	// Original is the workload before overrides, of which Karmada makes its request.
	Original *snapshot.Workload
	// Policies has the kind and name of each that was applied, in order.
	Policies []string
	// SetsReplicas says that an override has the last word on Replicas, whatever is assigned.
	SetsReplicas bool
	// Failure is why Karmada will deliver nothing.
	Failure error
	// Unknown is why the overrides, if there are any, could not be applied.
	Unknown error

	revision revision
	resource karmada.Resource
}

// Outdates reports whether the pod has changed since a member's copy of the workload was delivered.
func (d *Delivery) Outdates(member *snapshot.Workload) bool { return d.revision.outdates(member) }

// Outdates is that of the workload's Delivery, without the work of applying overrides.
func (c *ControlPlane) Outdates(member *snapshot.Workload) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	e := c.workloads.get(member.Ref)
	return e != nil && e.revision.outdates(member)
}

func (r revision) outdates(member *snapshot.Workload) bool {
	if member.DeliveredAt == 0 {
		return r.seen
	}
	return member.DeliveredAt < r.generation
}

var (
	errNotWhole   = errors.New("the whole workload could not be read")
	errNotPatched = errors.New("the workload has only just changed, or a policy has")
)

// Delivery is nil if the control plane is not known to have the workload. It reads only caches. Unless the
// ControlPlane is Patching, it makes do with the last outcome of the overrides, and TakeChanges tells of the next.
func (c *ControlPlane) Delivery(ref snapshot.Ref) *Delivery {
	c.mu.RLock()
	e := c.workloads.get(ref)
	c.mu.RUnlock()
	if e == nil {
		return nil
	}
	version := objectVersion{e.workload.Version, e.whole != nil}
	d, current := e.deliveries.get(c, ref, version, func(o overrider) *Delivery { return c.deliverEntry(e, o) })
	if !current {
		c.toPatch.Add(deliveryKey{c.cluster, ref})
	}
	if d == nil {
		return &Delivery{Workload: e.workload, Original: e.workload, Unknown: errNotPatched, revision: e.revision}
	}
	return d
}

// deliveryKey is one workload on its way to one cluster.
type deliveryKey struct {
	cluster  string
	workload snapshot.Ref
}

// patchForHolds works out the deliveries that were wanted under a lock, until ctx ends.
func (r *reading) patchForHolds(ctx context.Context) {
	work(ctx, r.toPatch, func(key deliveryKey) {
		(&ControlPlane{reading: r, cluster: key.cluster, patching: true}).Delivery(key.workload)
		r.mu.Lock()
		defer r.mu.Unlock()
		if a := r.bindings.get(key.workload).assignmentTo(key.cluster); a != nil {
			r.members.note(key.cluster, key.workload, a)
		}
	})
}

// work takes the items of a queue one at a time, until ctx ends. A panic costs only its item.
func work[T comparable](ctx context.Context, queue workqueue.TypedInterface[T], do func(T)) {
	context.AfterFunc(ctx, queue.ShutDown)
	for item, stopped := queue.Get(); !stopped && ctx.Err() == nil; item, stopped = queue.Get() {
		func() {
			defer queue.Done(item)
			defer contain.Log()
			do(item)
		}()
	}
}

func (c *ControlPlane) deliverEntry(e *entry, o overrider) *Delivery {
	d := &Delivery{Workload: e.workload, Original: e.workload, Unknown: o.unknown}
	if object := e.whole.decode(); object != nil {
		d = c.deliver(object, o)
	} else if len(o.policies) > 0 {
		d.Unknown = errNotWhole
	}
	d.revision = e.revision
	return d
}

// Deliver is Delivery for a caller's own workload, as if it were submitted to Karmada.
func (c *ControlPlane) Deliver(object runtime.Object) *Delivery {
	meta := object.(metav1.Object)
	kind := object.GetObjectKind().GroupVersionKind().Kind
	return c.deliver(object, c.overrides.bearingOn(c.cluster, kind, meta.GetNamespace(), meta.GetName()))
}

// assignedReplicas stands for whatever will be assigned. If it survives the overrides, they leave the
// count alone.
const assignedReplicas = 1<<31 - 2

func (c *ControlPlane) deliver(object runtime.Object, o overrider) *Delivery {
	original, originalErr := snapshot.ReadWorkload(object, c.options.Kinds)
	count := replicasField(original)
	result := o.apply(object, func(patched *unstructured.Unstructured) {
		if count != nil {
			_ = unstructured.SetNestedField(patched.Object, int64(assignedReplicas), count...) // SetsReplicas allows for a failure
		}
	})
	d := &Delivery{Workload: original, Original: original, Policies: result.applied, Failure: result.failure, Unknown: result.unknown}
	d.resource = resourceOf(object)
	if result.object == nil {
		return d
	}
	overridden, err := snapshot.ReadWorkload(result.object, c.options.Kinds)
	if err != nil && originalErr == nil {
		d.Failure = unfit(d.Policies, err)
		return d
	}
	if overridden.Replicas == assignedReplicas {
		overridden.Replicas = original.Replicas
	} else {
		d.SetsReplicas = count != nil
	}
	d.Workload = overridden
	return d
}

// replicasField is where Karmada writes the replicas that it assigns, or nil.
func replicasField(w *snapshot.Workload) []string {
	switch {
	case w.Custom != nil && (w.Custom.Kind.Replicas == "" || len(w.PodSets()) == 0):
		return nil
	case w.Custom != nil:
		return w.Custom.Kind.Replicas.Fields()
	case w.Kind == snapshot.KindJob:
		return []string{"spec", "parallelism"}
	case w.Kind == snapshot.KindDeployment, w.Kind == snapshot.KindReplicaSet, w.Kind == snapshot.KindStatefulSet:
		return []string{"spec", "replicas"}
	}
	return nil
}
