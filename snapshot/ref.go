package snapshot

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The kinds of workload whose templates Headroom reads.
const (
	KindDeployment  = "Deployment"
	KindReplicaSet  = "ReplicaSet"
	KindStatefulSet = "StatefulSet"
	KindJob         = "Job"
	KindCronJob     = "CronJob"
	KindPod         = "Pod"
)

// Ref names a workload of any kind, as Karmada does: without group or UID. The zero Ref names none.
type Ref struct {
	Kind, Namespace, Name string
}

// String is KIND/NAMESPACE/NAME.
func (r Ref) String() string {
	if r == (Ref{}) {
		return ""
	}
	return r.Kind + "/" + r.Namespace + "/" + r.Name
}

// Compare orders by namespace, name and kind.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Namespace, other.Namespace), cmp.Compare(r.Name, other.Name), cmp.Compare(r.Kind, other.Kind))
}

// Owner is an object's controller.
type Owner struct {
	Ref
	UID types.UID
}

// Is reports whether w is the owner, and not a later workload of the same name. Hand-written
// objects have no UID.
func (o Owner) Is(w *Workload) bool {
	return o.Ref == w.Ref && (o.UID == w.UID || o.UID == "" || w.UID == "")
}

func ownerOf(object metav1.Object) Owner {
	controller := metav1.GetControllerOfNoCopy(object)
	if controller == nil {
		return Owner{}
	}
	return Owner{Ref{controller.Kind, object.GetNamespace(), controller.Name}, controller.UID}
}
