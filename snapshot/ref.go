package snapshot

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// The kinds of workload whose controllers Headroom models.
const (
	KindDeployment  = "Deployment"
	KindReplicaSet  = "ReplicaSet"
	KindStatefulSet = "StatefulSet"
	KindJob         = "Job"
	KindCronJob     = "CronJob"
	KindPod         = "Pod"
)

// kindDaemonSet is always watched too, but is read by the table of kinds.
const kindDaemonSet = "DaemonSet"

// Ref names a workload of any kind, as Karmada does: without a UID. The zero Ref names none.
type Ref struct {
	Kind, Namespace, Name string
	// Group is set for a custom kind that has the name of a built-in one, such as Volcano's Job.
	// Every other kind goes by its name alone, since Karmada's calls give no more.
	Group string
}

// NewRef keeps the API group only where a Ref has one.
func NewRef(kind schema.GroupKind, namespace, name string) Ref {
	ref := Ref{Kind: kind.Kind, Namespace: namespace, Name: name}
	if kinds.Namesake(kind) {
		ref.Group = kind.Group
	}
	return ref
}

// FullKind is KIND.GROUP for a Ref that has a Group. It equals one of the Kind constants only for
// Kubernetes' own kind of that name.
func (r Ref) FullKind() string { return schema.GroupKind{Group: r.Group, Kind: r.Kind}.String() }

// String is KIND/NAMESPACE/NAME, with the FullKind.
func (r Ref) String() string {
	if r == (Ref{}) {
		return ""
	}
	return r.FullKind() + "/" + r.Namespace + "/" + r.Name
}

// Compare orders by namespace, name and kind.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(
		cmp.Compare(r.Namespace, other.Namespace),
		cmp.Compare(r.Name, other.Name),
		cmp.Compare(r.Kind, other.Kind),
		cmp.Compare(r.Group, other.Group),
	)
}

// Owner is an object's controller or, if it has none, a custom resource or a pod that owns it.
type Owner struct {
	Ref
	UID types.UID
	// CustomGroup is the API group of any custom kind.
	CustomGroup string
}

// Is reports whether w is the owner, and not a later workload of the same name. Hand-written
// objects have no UID.
func (o Owner) Is(w *Workload) bool {
	return o.Ref == w.Ref && (o.UID == w.UID || o.UID == "" || w.UID == "")
}

func ownerOf(object metav1.Object) Owner {
	var found Owner
	for _, reference := range object.GetOwnerReferences() {
		kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind()
		owner := Owner{Ref: NewRef(kind, object.GetNamespace(), reference.Name), UID: reference.UID}
		if kinds.IsCustom(kind.Group) {
			owner.CustomGroup = kind.Group
		}
		switch {
		case ptr.Deref(reference.Controller, false):
			return owner
		case found.Kind == "" && standsInForController(owner, object):
			found = owner
		}
	}
	return found
}

// standsInForController leaves out the built-in workloads, which count only the pods that they
// control. The exception is a Deployment that Flink's task managers name.
func standsInForController(owner Owner, object metav1.Object) bool {
	_, isPod := object.(*corev1.Pod)
	return owner.CustomGroup != "" || owner.Kind == KindPod || isPod && owner.Kind == KindDeployment
}
