// Package template finds the fullest pod template to be had for a question: the caller's own, the
// one that the Karmada control plane or the member has, or Karmada's bare requirements.
package template

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Source says where a template came from. The names are part of the API.
type Source string

// A template that the request overruled has both names, joined by "+".
const (
	Caller       Source = "caller"
	ControlPlane Source = "control-plane"
	Member       Source = "member"
	Request      Source = "request"
)

// Fidelity says how well a template is known.
type Fidelity uint8

// Admission refuses only a Whole template: what is unknown is never a reason for 0.
const (
	Whole     Fidelity = iota
	Admitted           // taken from a pod that the API server has already accepted
	Overruled          // whole, but with resources that are only known as a sum
	Bare               // Karmada's requirements, and nothing else
)

// Template is a pod before admission. Admission uses up Pod, so each Template serves once.
type Template struct {
	// Namespace is empty if it is unknown, which never means all namespaces.
	Namespace string
	Pod       *corev1.Pod // only labels and spec
	Fidelity  Fidelity
	Source    Source
	// Siblings are the labels that the pods of one controller share, if kube-scheduler spreads them.
	Siblings labels.Set
	Claims   Claims
	Classes  Classes
	Setting  Setting
	// Workload has the pod's template. It is nil if there is none, or if that is not the whole truth.
	Workload  *snapshot.Workload
	Overrides Overrides
	Running   Running
	// Daemon is set for a pod that runs once on each node, and has the nodes where it does already.
	Daemon sets.Set[string]
	// OnNode, if set, is the node that such a pod is for.
	OnNode string
	// Ordinals is set for a StatefulSet's pod, and PodName if it is one particular replica.
	Ordinals *snapshot.Ordinals
	PodName  string
	// Growth, if not nil, stands for the pod: it is what the pod takes beyond the one that it replaces.
	Growth *corev1.ResourceRequirements
	// Grace is nil unless what the pod lacks may be on its way.
	Grace *Grace
	// Evidence is nil unless the member has shown that the pod will not run.
	Evidence *Evidence
}

// Evidence says what the member has shown, in the refuser's own words.
type Evidence = fit.Limit

// Overrides is what Karmada's override policies have to do with a template.
type Overrides struct {
	// Applied names the policies, in order.
	Applied []string
	// Failure is why Karmada will deliver nothing, and Unknown why the policies could not be applied.
	Failure, Unknown error
}

// OfPods is the template of pods that exist.
func OfPods(shape *snapshot.Shape) Template {
	t := Template{Namespace: shape.Namespace, Pod: podOf(shape.Template.Decode()), Fidelity: Admitted, Source: Member}
	if spreadsByDefault(shape.Owner.FullKind()) {
		t.Siblings = shape.Labels
	}
	return t
}

// OfReplacement is the template of the pods that would replace some that have nodes. Their controller may be nil.
func OfReplacement(shape *snapshot.Shape, controller *snapshot.Workload) Template {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(shape.Labels)}, Spec: *shape.Outline.Decode()}
	pod.Spec.Volumes = slices.Clone(shape.Volumes)
	t := Template{Namespace: shape.Namespace, Pod: pod, Fidelity: Admitted, Source: Member}
	if spreadsByDefault(shape.Owner.FullKind()) {
		t.Siblings = labels.Merge(shape.Labels, nil)
		delete(t.Siblings, appsv1.PodIndexLabel)
		delete(t.Siblings, appsv1.StatefulSetPodNameLabel)
	}
	made := shape.Template
	if controller != nil && controller.Template != "" {
		made = controller.Template
	}
	if made == "" {
		return t
	}
	// Claims that are made for each pod go with it, but for a StatefulSet's.
	spec := &made.Decode().Spec
	pod.Spec.ResourceClaims = spec.ResourceClaims
	for _, fresh := range spec.Volumes {
		kept := controller != nil && controller.Ordinals != nil && slices.Contains(controller.Ordinals.Claims, fresh.Name)
		i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == fresh.Name })
		if i >= 0 && fresh.Ephemeral != nil && !kept {
			pod.Spec.Volumes[i] = fresh
		}
	}
	return t
}

// OfRoom is the template that a reservation stores.
func OfRoom(room *reservationv1.Room) Template {
	t := Template{
		Namespace: room.Namespace, Pod: podOf(room.Template.DeepCopy()), Source: Caller,
		Claims: Claims{Volumes: room.VolumeClaims, Devices: room.DeviceClaims, DeviceTemplates: room.DeviceClaimTemplates},
	}
	if room.RequirementsOnly {
		t.Fidelity = Bare
	}
	if room.Workload != nil && spreadsByDefault(room.Workload.Kind) {
		t.Siblings = room.Template.Labels
	}
	return t
}

// Room is the inverse of OfRoom.
func (t Template) Room(replicas int32, consumer snapshot.Ref) reservationv1.Room {
	room := reservationv1.Room{
		Namespace: t.Namespace, Replicas: replicas, RequirementsOnly: t.Fidelity == Bare,
		Template:     corev1.PodTemplateSpec{ObjectMeta: t.Pod.ObjectMeta, Spec: t.Pod.Spec},
		VolumeClaims: t.Claims.Volumes, DeviceClaims: t.Claims.Devices, DeviceClaimTemplates: t.Claims.DeviceTemplates,
	}
	if consumer.Name != "" {
		room.Workload = &reservationv1.WorkloadReference{Kind: consumer.FullKind(), Name: consumer.Name}
	}
	return room
}

func podOf(template *corev1.PodTemplateSpec) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}, Spec: template.Spec}
}

func spreadsByDefault(kind string) bool {
	return kind == snapshot.KindDeployment || kind == snapshot.KindReplicaSet || kind == snapshot.KindStatefulSet
}
