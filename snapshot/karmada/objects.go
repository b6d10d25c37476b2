package karmada

import (
	"cmp"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// The types in this file have the fields that we read of Karmada's objects, as its API server sends them.
// An object is not modified once it is shared, so copies are shallow.

// The versions of Karmada's API groups that are read.
var (
	ClusterVersion = schema.GroupVersion{Group: "cluster.karmada.io", Version: "v1alpha1"}
	PolicyVersion  = schema.GroupVersion{Group: "policy.karmada.io", Version: "v1alpha1"}
	WorkVersion    = schema.GroupVersion{Group: "work.karmada.io", Version: "v1alpha2"}
)

// ClusterObject is a member as Karmada has registered it.
type ClusterObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Provider string         `json:"provider"`
		Region   string         `json:"region"`
		Zone     string         `json:"zone"`
		Zones    []string       `json:"zones"`
		Taints   []corev1.Taint `json:"taints"`
		Models   []Model        `json:"resourceModels"`
		Route
	} `json:"spec"`
	Status struct {
		Status
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// Route is how Karmada reaches a member's API server.
type Route struct {
	Endpoint string `json:"apiEndpoint"`
	Secret   struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"secretRef"`
	Insecure    bool              `json:"insecureSkipTLSVerification"`
	ProxyURL    string            `json:"proxyURL"`
	ProxyHeader map[string]string `json:"proxyHeader"`
}

// Cluster returns what the scheduler sees of the member. The older spec.zone counts where there is no spec.zones.
func (c *ClusterObject) Cluster() *Cluster {
	traits := Traits{Name: c.Name, Labels: c.Labels, Provider: c.Spec.Provider, Region: c.Spec.Region, Zones: c.Spec.Zones}
	if len(traits.Zones) == 0 {
		traits.Zones = []string{c.Spec.Zone}
	}
	deleting := c.DeletionTimestamp != nil
	return &Cluster{
		Traits: traits, Taints: c.Spec.Taints, Deleting: deleting, Models: c.Spec.Models, Status: c.Status.Status,
		Settings: settingsOf(c.Annotations),
	}
}

// PolicyObject is a PropagationPolicy or a ClusterPropagationPolicy.
type PolicyObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ResourceSelectors []ResourceSelector `json:"resourceSelectors"`
		Priority          int32              `json:"priority"`
		PropagateDeps     bool               `json:"propagateDeps"`
		Placement         Placement          `json:"placement"`
	} `json:"spec"`
}

// Title has the kind, and the name with any namespace.
func (p *PolicyObject) Title() string {
	if p.Namespace == "" {
		return "ClusterPropagationPolicy " + p.Name
	}
	return "PropagationPolicy " + p.Namespace + "/" + p.Name
}

// BindingObject is a ResourceBinding or a ClusterResourceBinding.
type BindingObject struct {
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
		Replicas      int32         `json:"replicas"`
		Evictions     []Eviction    `json:"gracefulEvictionTasks"`
		Requirements  *Requirements `json:"replicaRequirements"`
		Components    []Component   `json:"components"`
		Clusters      []Target      `json:"clusters"`
		Placement     Placement     `json:"placement"`
		PropagateDeps bool          `json:"propagateDeps"`
		RequiredBy    []struct {
			Clusters []Target `json:"clusters"`
		} `json:"requiredBy"`
		RescheduleTriggeredAt metav1.Time `json:"rescheduleTriggeredAt"`
		SchedulerName         string      `json:"schedulerName"`
		Priority              struct {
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
		Group            string             `json:"schedulerObservingAffinityName"`
		Conditions       []metav1.Condition `json:"conditions"`
		AggregatedStatus []struct {
			ClusterName string          `json:"clusterName"`
			Status      json.RawMessage `json:"status"`
			Applied     bool            `json:"applied"`
			// Failure is empty until Karmada has tried to apply the object.
			Failure string `json:"appliedMessage"`
		} `json:"aggregatedStatus"`
	} `json:"status"`
}

// Target is a cluster that the scheduler has picked for a binding.
type Target struct {
	Name     string `json:"name"`
	Replicas int32  `json:"replicas,omitempty"`
	// Components has the counts of a workload with several.
	Components json.RawMessage `json:"components,omitempty"`
}

// Eviction is a binding's task of removing its replicas from one cluster.
type Eviction struct {
	FromCluster       string       `json:"fromCluster"`
	Replicas          *int32       `json:"replicas"`
	PurgeMode         string       `json:"purgeMode"`
	SuppressDeletion  bool         `json:"suppressDeletion"`
	CreationTimestamp *metav1.Time `json:"creationTimestamp"`
}

// Requirements is all that Karmada knows of a pod.
type Requirements struct {
	Requests          corev1.ResourceList `json:"resourceRequest"`
	NodeClaim         `json:"nodeClaim"`
	PriorityClassName string `json:"priorityClassName"`
}

// NodeClaim says which nodes a pod may run on.
type NodeClaim struct {
	NodeSelector map[string]string    `json:"nodeSelector"`
	NodeAffinity *corev1.NodeSelector `json:"hardNodeAffinity"`
	Tolerations  []corev1.Toleration  `json:"tolerations"`
}

// Component is some replicas of one pod. Its Requirements are nil if Karmada knows of none.
type Component struct {
	Name         string        `json:"name"`
	Replicas     int32         `json:"replicas"`
	Requirements *Requirements `json:"replicaRequirements"`
}

// DeepCopyObject lets the object be watched.
func (c *ClusterObject) DeepCopyObject() runtime.Object { return new(*c) }

// DeepCopyObject lets the object be watched.
func (p *PolicyObject) DeepCopyObject() runtime.Object { return new(*p) }

// DeepCopyObject lets the object be watched.
func (b *BindingObject) DeepCopyObject() runtime.Object { return new(*b) }

// Policy is the Title of the one that has claimed the binding's object, or empty.
func (b *BindingObject) Policy() string {
	var p PolicyObject
	p.Namespace = b.Annotations["propagationpolicy.karmada.io/namespace"]
	p.Name = cmp.Or(b.Annotations["propagationpolicy.karmada.io/name"], b.Annotations["clusterpropagationpolicy.karmada.io/name"])
	if p.Name == "" {
		return ""
	}
	return p.Title()
}

// QuotaExceeded is the reason of a refusal by a FederatedResourceQuota.
const QuotaExceeded = "QuotaExceeded"

// Refusal is nil unless the scheduler's last word is one. That of a FederatedResourceQuota is not about room, and does not count.
func (b *BindingObject) Refusal() *metav1.Condition {
	verdict := meta.FindStatusCondition(b.Status.Conditions, "Scheduled")
	if verdict == nil || verdict.Status != metav1.ConditionFalse || verdict.Reason == QuotaExceeded || b.DeletionTimestamp != nil {
		return nil
	}
	return verdict
}
