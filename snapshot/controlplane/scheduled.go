package controlplane

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// Binding is that of a workload, as Karmada's scheduler sees it. It is never modified.
type Binding struct {
	karmada.Binding
	Workload snapshot.Ref
	// Components is what one replica is. It is empty for a workload that is not Estimated.
	Components []karmada.Component
	// NothingToMove says that it keeps no pods running, as a CronJob, or only those of nodes, as a DaemonSet.
	NothingToMove bool
	// MayHaveNoPods says that nothing shows its kind to be one of workloads.
	MayHaveNoPods bool
	// Policy names the one that has claimed the workload, if the binding says.
	Policy string
	// AgainstEviction has the tolerations that could hold up its eviction from a cluster, and Endless those that could prevent it.
	AgainstEviction, Endless []corev1.Toleration
	// Priority is in the scheduler's queue.
	Priority int32
	// Refusal is nil unless the scheduler could not place it.
	Refusal *metav1.Condition
	// Undelivered has the clusters in which Karmada cannot apply the workload.
	Undelivered []Undelivered
	// Change is nil unless the commit check has written its Shares.
	Change *karmada.Change
	// spill is what a policy says that is about to be applied, or nil.
	spill *bool
}

// Undelivered is Karmada's failure to apply a workload in one cluster.
type Undelivered struct {
	Cluster, Cause string
	// Since is zero if it is not known.
	Since time.Time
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
	unheardOf := !b.hasReplicas && !kinds.Typed(kind) && row.Guessed()
	if unheardOf && !mayHavePods(kind) {
		return nil
	}
	spec := &wire.Spec
	s := &Binding{Workload: b.workload, Priority: spec.Priority.Value, Binding: karmada.Binding{
		Kind: b.kind, UID: spec.Resource.UID, Replicas: spec.Replicas, Estimated: b.hasReplicas,
		Whole:     !b.hasReplicas || len(spec.Components) > 1 || len(spec.Components) == 1 && spec.Replicas == 0,
		Placement: spec.Placement, Group: wire.Status.Group,
		Suspended: spec.Suspension.Scheduling,
	}}
	s.MayHaveNoPods, s.Policy = unheardOf, wire.Policy()
	if spec.Suspension.Dispatching {
		s.Withheld = &karmada.Affinity{}
	} else if names := spec.Suspension.DispatchingOnClusters.ClusterNames; len(names) > 0 {
		s.Withheld = &karmada.Affinity{ClusterNames: names}
	}
	s.NothingToMove = !b.hasReplicas && (kinds.Typed(kind) || row.PerNode)
	s.PurgedFirst = spec.Failover.Cluster.PurgeMode == "Directly"
	applied := appliedPlacement(wire)
	s.AgainstEviction, s.Endless = applied.AgainstEviction(), applied.OutlastEviction()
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
		s.Refusal = new(*verdict)
		s.Refusal.Message = cmp.Or(limits.Shortened(verdict.Message), "no reason given")
	}
	s.Undelivered, s.Change = undeliveredOf(wire, b), wire.Change()
	return s
}

// mayHavePods rules out Kubernetes' own kinds, and Karmada's.
func mayHavePods(kind schema.GroupKind) bool {
	return kinds.IsCustom(kind.Group) && !strings.HasSuffix(kind.Group, ".k8s.io") && !strings.HasSuffix(kind.Group, ".karmada.io")
}

func undeliveredOf(wire *karmada.BindingObject, b *binding) (all []Undelivered) {
	var since time.Time
	if c := meta.FindStatusCondition(wire.Status.Conditions, "FullyApplied"); c != nil && c.Status == metav1.ConditionFalse {
		since = c.LastTransitionTime.Time
	}
	for _, t := range b.clusters {
		if t.failure != "" {
			all = append(all, Undelivered{t.Name, t.failure, since})
		}
	}
	return all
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

// WaitsForRoom reports that the scheduler has refused a binding, and that more room could let it in.
func (b *Binding) WaitsForRoom() bool {
	return b.Refusal != nil && b.Refusal.Reason != karmada.QuotaExceeded && !b.Suspended && (b.GoesByRoom() || b.WasDenied()) &&
		b.Wanted() > 0
}

// WasDenied reports that the refusal is the commit check's.
func (b *Binding) WasDenied() bool {
	return b.Refusal != nil && strings.Contains(b.Refusal.Message, karmada.DenialMark)
}

// Scheduling is what the scheduler decides by. The clusters are in the order of their names, and the bindings in none.
func (f *Fleet) Scheduling() (clusters []*karmada.Cluster, bindings []*Binding, err error) {
	f.mu.RLock()
	clusters, err = f.scheduledClusters()
	for b := range f.bindings.each {
		if b.scheduled != nil {
			bindings = append(bindings, b.scheduled)
		}
	}
	f.mu.RUnlock()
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

// PodsOfReplica is how many pods one of a binding's replicas has, by its workload, which may be nil. It is 0 if neither says.
func (b *Binding) PodsOfReplica(w *snapshot.Workload) int32 {
	pods := float64(b.Request().Of(corev1.ResourcePods))
	switch {
	case w == nil || w.Custom == nil || len(w.PodSets()) == 0:
	case b.Whole:
		pods = size(w)
	case w.Custom.Kind.Replicas != "" && w.Replicas > 0:
		pods = size(w) / float64(w.Replicas)
	}
	return int32(min(pods, math.MaxInt32))
}
