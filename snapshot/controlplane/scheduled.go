package controlplane

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// Binding is that of a workload, as Karmada's scheduler sees it. It is never modified.
type Binding struct {
	karmada.Binding
	Workload snapshot.Ref
	// Components is what one replica is. It is empty for a workload that is not Estimated.
	Components []karmada.Component
	// NothingToMove says that it keeps no pods running, as a CronJob, or only those of nodes, as a DaemonSet.
	NothingToMove bool
	// AgainstEviction has the tolerations that could hold up its eviction from a cluster.
	AgainstEviction []corev1.Toleration
	// Priority is in the scheduler's queue.
	Priority int32
	// Refusal is the scheduler's message if it could not place the binding, or empty.
	Refusal string
}

// Asked is what the scheduler sends an estimator: either requirements, or components.
func (b *Binding) Asked() (*karmada.Requirements, []karmada.Component) {
	if b.Whole {
		return nil, b.Components
	}
	return cmp.Or(b.Components[0].Requirements, &karmada.Requirements{}), nil
}

// Request is what the scheduler takes one replica to need, with its pod slots.
func (b *Binding) Request() snapshot.Amounts {
	sum := corev1.ResourceList{}
	for _, c := range b.Components {
		each := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(1, resource.DecimalSI)}
		if c.Requirements != nil {
			each = quota.Add(each, c.Requirements.Requests)
		}
		for name, q := range each {
			q.Mul(int64(c.Replicas))
			each[name] = q
		}
		sum = quota.Add(sum, each)
	}
	return snapshot.AmountsOf(sum)
}

// scheduledOf is nil for an object that is no workload.
func scheduledOf(wire *karmada.BindingObject, b *binding, table *kinds.Table) *Binding {
	kind := b.kind.GroupKind()
	row := table.RowOrGuess(kind)
	if !b.hasReplicas && !kinds.Typed(kind) && row.Guessed() {
		return nil
	}
	spec := &wire.Spec
	s := &Binding{Workload: b.workload, Priority: spec.Priority.Value, Binding: karmada.Binding{
		Kind: b.kind, UID: spec.Resource.UID, Replicas: spec.Replicas, Estimated: b.hasReplicas,
		Whole:     !b.hasReplicas || len(spec.Components) > 1 || len(spec.Components) == 1 && spec.Replicas == 0,
		Placement: spec.Placement, Group: wire.Status.Group,
		Suspended:   spec.Suspension.Scheduling,
		Undelivered: spec.Suspension.Dispatching || len(spec.Suspension.DispatchingOnClusters.ClusterNames) > 0,
	}}
	s.NothingToMove = !b.hasReplicas && (kinds.Typed(kind) || row.PerNode)
	s.PurgedFirst = spec.Failover.Cluster.PurgeMode == "Directly"
	s.AgainstEviction = appliedPlacement(wire).AgainstEviction()
	s.Components = spec.Components
	if s.Whole {
		s.Replicas = 1
	} else {
		s.Components = assignedTo(1, wire)
	}
	if spec.SchedulerName != corev1.DefaultSchedulerName {
		s.Scheduler = spec.SchedulerName
	}
	for _, t := range spec.Clusters {
		share := karmada.Share{Cluster: t.Name, Replicas: max(0, t.Replicas)}
		if s.Whole {
			share.Replicas = 1
		}
		s.Shares = append(s.Shares, share)
	}
	for _, task := range spec.Evictions {
		s.Evicting = append(s.Evicting, task.FromCluster)
	}
	if verdict := meta.FindStatusCondition(wire.Status.Conditions, "Scheduled"); verdict != nil && verdict.Status == metav1.ConditionFalse {
		s.Refusal = cmp.Or(verdict.Message, "no reason given")
	}
	return s
}

// appliedPlacement is the one that the binding was last scheduled by, which is what eviction goes by.
func appliedPlacement(wire *karmada.BindingObject) *karmada.Placement {
	applied := &karmada.Placement{}
	if json.Unmarshal([]byte(wire.Annotations["policy.karmada.io/applied-placement"]), applied) != nil {
		return &wire.Spec.Placement
	}
	return applied
}

// ErrUnread is a control plane that says too little to go by.
var ErrUnread = errors.New("the control plane's Clusters and bindings have not been read, or are out of date")

// Scheduling is what the scheduler decides by, each in the order of their names.
func (f *Fleet) Scheduling() (clusters []*karmada.Cluster, bindings []*Binding, err error) {
	f.mu.RLock()
	clusters, err = f.scheduledClusters()
	for b := range f.bindings.each {
		if b.scheduled != nil {
			bindings = append(bindings, b.scheduled)
		}
	}
	f.mu.RUnlock()
	slices.SortFunc(bindings, func(a, b *Binding) int { return a.Workload.Compare(b.Workload) })
	return clusters, bindings, err
}

// BindingOf is Scheduling for one workload. The Binding is nil if it has none.
func (f *Fleet) BindingOf(workload snapshot.Ref) (clusters []*karmada.Cluster, found *Binding, err error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if b := f.bindings.get(workload); b != nil {
		found = b.scheduled
	}
	clusters, err = f.scheduledClusters()
	return clusters, found, err
}

func (r *reading) schedulingIsCurrent() bool {
	current := func(m *mirror.Mirror) bool { return m.State() == mirror.Synced && !m.Stale() }
	return current(r.clusters.mirror) && current(r.bindings.namespaced.mirror)
}

// scheduledClusters is called under mu.
func (f *Fleet) scheduledClusters() (clusters []*karmada.Cluster, err error) {
	if !f.schedulingIsCurrent() {
		return nil, ErrUnread
	}
	for _, item := range f.clusters.items {
		clusters = append(clusters, item.Value.Cluster)
	}
	slices.SortFunc(clusters, func(a, b *karmada.Cluster) int { return cmp.Compare(a.Name, b.Name) })
	return clusters, nil
}

// PodsOfReplica is how many pods one of a binding's replicas has.
func (f *Fleet) PodsOfReplica(b *Binding) int32 {
	pods := float64(b.Request().Of(corev1.ResourcePods))
	switch w := f.Workload(b.Workload); {
	case w == nil || w.Custom == nil:
	case b.Whole:
		pods = size(w)
	case w.Custom.Kind.Replicas != "" && w.Replicas > 0:
		pods = size(w) / float64(w.Replicas)
	}
	return int32(min(pods, math.MaxInt32))
}
