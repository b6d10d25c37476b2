// Package v1alpha1 defines the Reservation resource, in which Headroom stores the room that it
// has granted. The definition that a cluster needs is in deploy/crds.
package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of Reservation.
var GroupVersion = schema.GroupVersion{Group: "headroom-k8s.io", Version: "v1alpha1"}

// AddToScheme registers the package's types.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Reservation{}, &ReservationList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// Reservation is room for more replicas of a pod. It is cluster-scoped. Its spec is a wish, and
// only its status is a promise.
type Reservation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   ReservationSpec   `json:"spec"`
	Status ReservationStatus `json:"status,omitzero"`
}

// ReservationSpec is the latest wish.
type ReservationSpec struct {
	Room `json:",inline"`
	// TTLSeconds is how long a grant of this wish lasts.
	TTLSeconds int32 `json:"ttlSeconds"`
	// RequestedAt makes a renewal a new wish even if nothing else differs.
	RequestedAt metav1.MicroTime `json:"requestedAt,omitzero"`
}

// Room describes what is wished for or granted.
type Room struct {
	// Namespace is where the pods will be created.
	Namespace string `json:"namespace"`
	// Replicas is how many more pods there must be room for.
	Replicas int32 `json:"replicas"`
	// Template holds the parts of the pod that bear on admission and scheduling.
	Template corev1.PodTemplateSpec `json:"template"`
	// RequirementsOnly says that Template was built from short requirements, so that what it
	// leaves out is unknown rather than absent.
	RequirementsOnly bool `json:"requirementsOnly,omitempty"`
	// VolumeClaims and DeviceClaims are the named claims that will arrive with the pods, and
	// DeviceClaimTemplates the templates.
	VolumeClaims         []corev1.PersistentVolumeClaim     `json:"volumeClaims,omitempty"`
	DeviceClaims         []resourcev1.ResourceClaim         `json:"deviceClaims,omitempty"`
	DeviceClaimTemplates []resourcev1.ResourceClaimTemplate `json:"deviceClaimTemplates,omitempty"`
	// Workload, if set, is the workload in Namespace whose new pods consume the room.
	Workload *WorkloadReference `json:"workload,omitempty"`
}

// WorkloadReference names a workload in the reservation's namespace.
type WorkloadReference struct {
	// Kind is KIND.GROUP for a custom kind that has the name of a built-in one.
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// ReservationStatus is the decision.
type ReservationStatus struct {
	// ObservedGeneration is the generation of the last wish that was granted or refused.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Grant is the room promised. A refused wish leaves it as it was.
	Grant *Grant `json:"grant,omitempty"`
}

// Grant is promised room, and how much of it has been used.
type Grant struct {
	Room `json:",inline"`
	// ExpiresAt is when the grant ends.
	ExpiresAt metav1.MicroTime `json:"expiresAt"`
	// Baseline is how many replicas of the workload were already accounted for. Only replicas
	// beyond it consume the grant.
	Baseline int32 `json:"baseline,omitempty"`
	// Revision identifies the pod template that Baseline counts replicas of.
	Revision string `json:"revision,omitempty"`
	// RevisionVersion is the workload's resource version at the time, which tells a later revision
	// from an earlier one.
	RevisionVersion string `json:"revisionVersion,omitempty"`
	// Consumed is how many of the replicas have become bound pods.
	Consumed int32 `json:"consumed,omitempty"`
	// ConsumedAtPodVersion is the resource version of the pod list that proved Consumed. A server
	// keeps charging for those replicas until its own pod watch has got there.
	ConsumedAtPodVersion string `json:"consumedAtPodVersion,omitempty"`
}

// ReservationList is a list of reservations.
type ReservationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Reservation `json:"items"`
}
