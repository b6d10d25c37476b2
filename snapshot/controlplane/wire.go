package controlplane

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var workVersion = schema.GroupVersion{Group: "work.karmada.io", Version: "v1alpha2"}

// wireBinding has the fields that we read of a ResourceBinding or a ClusterResourceBinding.
// It is trimmed as soon as it is decoded and never modified, so its copies are shallow.
type wireBinding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Resource struct {
			Kind            string `json:"kind"`
			Namespace       string `json:"namespace"`
			Name            string `json:"name"`
			ResourceVersion string `json:"resourceVersion"`
		} `json:"resource"`
		Requirements *Requirements `json:"replicaRequirements"`
		Components   []Component   `json:"components"`
		Clusters     []target      `json:"clusters"`
		Suspension   struct {
			Dispatching           bool `json:"dispatching"`
			DispatchingOnClusters struct {
				ClusterNames []string `json:"clusterNames"`
			} `json:"dispatchingOnClusters"`
		} `json:"suspension"`
	} `json:"spec"`

	Status struct {
		SchedulerObservedGeneration int64       `json:"schedulerObservedGeneration"`
		LastScheduledTime           metav1.Time `json:"lastScheduledTime"`
		Conditions                  []struct {
			Type               string      `json:"type"`
			LastTransitionTime metav1.Time `json:"lastTransitionTime"`
		} `json:"conditions"`
	} `json:"status"`
}

type target struct {
	Name     string `json:"name"`
	Replicas int32  `json:"replicas"`
	// Components has the assigned counts, in releases that record them for each cluster.
	Components []Component `json:"components"`
}

type wireBindingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []wireBinding `json:"items"`
}

func (b *wireBinding) DeepCopyObject() runtime.Object { return new(*b) }

func (l *wireBindingList) DeepCopyObject() runtime.Object {
	return &wireBindingList{l.TypeMeta, l.ListMeta, slices.Clone(l.Items)}
}

func addBindingTypes(s *runtime.Scheme) error {
	for _, kind := range []string{"ResourceBinding", "ClusterResourceBinding"} {
		s.AddKnownTypeWithName(workVersion.WithKind(kind), &wireBinding{})
		s.AddKnownTypeWithName(workVersion.WithKind(kind+"List"), &wireBindingList{})
	}
	metav1.AddToGroupVersion(s, workVersion)
	return nil
}
