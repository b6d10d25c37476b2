package controlplane

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/snapshot/controlplane/internal/override"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// The types in this file have the fields that we read of Karmada's. Each object is trimmed as soon as
// it is decoded and never modified, so their copies are shallow.

var (
	workVersion    = schema.GroupVersion{Group: "work.karmada.io", Version: "v1alpha2"}
	policyVersion  = schema.GroupVersion{Group: "policy.karmada.io", Version: "v1alpha1"}
	clusterVersion = schema.GroupVersion{Group: "cluster.karmada.io", Version: "v1alpha1"}
)

// wireBinding is a ResourceBinding or a ClusterResourceBinding.
type wireBinding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Resource struct {
			APIVersion      string    `json:"apiVersion"`
			Kind            string    `json:"kind"`
			Namespace       string    `json:"namespace"`
			Name            string    `json:"name"`
			ResourceVersion string    `json:"resourceVersion"`
			UID             types.UID `json:"uid"`
		} `json:"resource"`
		Replicas  int32 `json:"replicas"`
		Evictions []struct {
			FromCluster string `json:"fromCluster"`
		} `json:"gracefulEvictionTasks"`
		Requirements  *Requirements     `json:"replicaRequirements"`
		Components    []Component       `json:"components"`
		Clusters      []target          `json:"clusters"`
		Placement     karmada.Placement `json:"placement"`
		SchedulerName string            `json:"schedulerName"`
		Priority      struct {
			Value int32 `json:"priority"`
		} `json:"schedulePriority"`
		Failover struct {
			Cluster struct {
				PurgeMode string `json:"purgeMode"`
			} `json:"cluster"`
		} `json:"failover"`
		Suspension struct {
			Scheduling            bool `json:"scheduling"`
			Dispatching           bool `json:"dispatching"`
			DispatchingOnClusters struct {
				ClusterNames []string `json:"clusterNames"`
			} `json:"dispatchingOnClusters"`
		} `json:"suspension"`
	} `json:"spec"`

	Status struct {
		SchedulerObservedGeneration int64       `json:"schedulerObservedGeneration"`
		LastScheduledTime           metav1.Time `json:"lastScheduledTime"`
		// The stray "ing" is in Karmada's API.
		Group      string `json:"schedulerObservingAffinityName"`
		Conditions []struct {
			Type               string                 `json:"type"`
			Status             metav1.ConditionStatus `json:"status"`
			Message            string                 `json:"message"`
			LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
		} `json:"conditions"`
		AggregatedStatus []struct {
			ClusterName string          `json:"clusterName"`
			Status      json.RawMessage `json:"status"`
		} `json:"aggregatedStatus"`
	} `json:"status"`
}

type target struct {
	Name     string `json:"name"`
	Replicas int32  `json:"replicas"`

	// assignment is nil if the cluster gets no replicas, or is not one of ours. The cache's lock guards it.
	assignment *Assignment
}

// wirePolicy is an OverridePolicy or a ClusterOverridePolicy.
type wirePolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec override.Spec `json:"spec"`
}

type wireCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Provider string          `json:"provider"`
		Region   string          `json:"region"`
		Zone     string          `json:"zone"`
		Zones    []string        `json:"zones"`
		Taints   []corev1.Taint  `json:"taints"`
		Models   []karmada.Model `json:"resourceModels"`
		Route
	} `json:"spec"`
	Status struct {
		karmada.Status
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (b *wireBinding) DeepCopyObject() runtime.Object { return new(*b) }

func (p *wirePolicy) DeepCopyObject() runtime.Object { return new(*p) }

func (c *wireCluster) DeepCopyObject() runtime.Object { return new(*c) }
