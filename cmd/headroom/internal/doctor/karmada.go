package doctor

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// These types hold the few fields of Karmada's objects that the checks read.

// object is what every kind has in common.
type object struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Namespace         string            `json:"namespace"`
		Name              string            `json:"name"`
		Generation        int64             `json:"generation"`
		Labels            map[string]string `json:"labels"`
		Annotations       map[string]string `json:"annotations"`
		DeletionTimestamp *metav1.Time      `json:"deletionTimestamp"`
	} `json:"metadata"`
}

func (o *object) ref() ref {
	return ref{Kind: o.Kind, Namespace: o.Metadata.Namespace, Name: o.Metadata.Name}
}

func (o *object) deleting() bool { return o.Metadata.DeletionTimestamp != nil }

type cluster struct {
	object `json:",inline"`
	Spec   struct {
		Provider       string          `json:"provider"`
		Region         string          `json:"region"`
		Zones          []string        `json:"zones"`
		Taints         []corev1.Taint  `json:"taints"`
		ResourceModels []karmada.Model `json:"resourceModels"`
	} `json:"spec"`
	Status struct {
		KubernetesVersion string           `json:"kubernetesVersion"`
		ResourceSummary   *karmada.Summary `json:"resourceSummary"`
	} `json:"status"`
}

// policy is a PropagationPolicy or a ClusterPropagationPolicy.
type policy struct {
	object `json:",inline"`
	Spec   struct {
		ResourceSelectors []resourceSelector `json:"resourceSelectors"`
		Placement         karmada.Placement  `json:"placement"`
	} `json:"spec"`
}

type resourceSelector struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// binding is a ResourceBinding or a ClusterResourceBinding.
type binding struct {
	object `json:",inline"`
	Spec   struct {
		Replicas int64 `json:"replicas"`
		Clusters []struct {
			Name     string `json:"name"`
			Replicas int64  `json:"replicas"`
		} `json:"clusters"`
		Placement             *karmada.Placement `json:"placement"`
		GracefulEvictionTasks []evictionTask     `json:"gracefulEvictionTasks"`
		SchedulerName         string             `json:"schedulerName"`
		Suspension            struct {
			Scheduling bool `json:"scheduling"`
		} `json:"suspension"`
	} `json:"spec"`
	Status struct {
		SchedulerObservedGeneration int64 `json:"schedulerObservedGeneration"`
		// The stray "ing" is in Karmada's API.
		SchedulerObservedAffinityName string             `json:"schedulerObservingAffinityName"`
		Conditions                    []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// policy names the policy that claimed the binding's workload, or nothing.
func (b *binding) policy() ref {
	notes := b.Metadata.Annotations
	if name := notes["propagationpolicy.karmada.io/name"]; name != "" {
		return ref{Kind: "PropagationPolicy", Namespace: b.Metadata.Namespace, Name: name}
	}
	return ref{Kind: "ClusterPropagationPolicy", Name: notes["clusterpropagationpolicy.karmada.io/name"]}
}

type evictionTask struct {
	FromCluster       string       `json:"fromCluster"`
	Replicas          *int32       `json:"replicas"`
	PurgeMode         string       `json:"purgeMode"`
	SuppressDeletion  bool         `json:"suppressDeletion"`
	CreationTimestamp *metav1.Time `json:"creationTimestamp"`
}

// service is a core Service.
type service struct {
	object `json:",inline"`
	Spec   corev1.ServiceSpec `json:"spec"`
}
