package controlplane

import (
	"cmp"
	"errors"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane/internal/override"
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

var errNotWhole = errors.New("the whole workload could not be read")

// Delivery is nil if the control plane is not known to have the workload. It reads only caches, and
// patches once for each version of the workload and of the policies.
func (c *ControlPlane) Delivery(ref snapshot.Ref) *Delivery {
	c.mu.RLock()
	entry := c.workloads.get(ref)
	version := c.overrides.version
	c.mu.RUnlock()
	if entry == nil {
		return nil
	}
	cached := &entry.deliveries
	cached.mu.Lock()
	defer cached.mu.Unlock()
	if d := cmp.Or(cached.forAll, cached.byCluster[c.cluster]); d != nil && cached.version == version {
		return d
	}
	o := c.overrides.bearingOn(c.cluster, ref.Kind, ref.Namespace, ref.Name)
	cached.dropUnless(o.version)
	if c.options.Cluster != "" || len(o.policies) == 0 {
		cached.forAll = c.deliverEntry(entry, o)
		return cached.forAll
	}
	return cached.share(o, func() *Delivery { return c.deliverEntry(entry, o) })
}

// deliveries is what one version of the overrides has made of an entry.
type deliveries struct {
	mu      sync.Mutex // is taken before the cache's
	version uint64
	// forAll is set if the members cannot differ, and otherwise the maps are.
	forAll      *Delivery
	byCluster   map[string]*Delivery
	bySelection map[override.Selection]*Delivery
}

func (d *deliveries) dropUnless(version uint64) {
	if d.version != version {
		d.version = version
		d.forAll = nil
		d.byCluster = nil
		d.bySelection = nil
	}
}

// share patches once for all the clusters that the same rules pick.
func (d *deliveries) share(o overrider, deliver func() *Delivery) *Delivery {
	if d.byCluster == nil {
		d.byCluster = map[string]*Delivery{}
		d.bySelection = map[override.Selection]*Delivery{}
	}
	selection := override.SelectionOf(o.policies, o.cluster)
	if d.bySelection[selection] == nil {
		d.bySelection[selection] = deliver()
	}
	d.byCluster[o.cluster.Name] = d.bySelection[selection]
	return d.bySelection[selection]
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
