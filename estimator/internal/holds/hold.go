package holds

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Source is the latest stage that a hold's replicas have reached.
type Source uint8

// The sources, in the order in which they get room that is too small for all.
const (
	Pending Source = iota
	Controller
	Reservation
	Binding
	Assumed
)

// String is the source's name in the API.
func (s Source) String() string {
	return [...]string{"pending", "controller", "reservation", "binding", "assumed"}[s]
}

// Key identifies a hold.
type Key struct {
	Source Source
	// Workload is whose replicas they are. It is the zero Ref for a reservation that names none.
	Workload snapshot.Ref
	// Name is the reservation, the component, a StatefulSet's pod, a DaemonSet's node, or a piece of a rollout.
	Name string
	// Nominated is the node on which kube-scheduler is making room for pending pods.
	Nominated string

	// These tell apart the pending pods of one workload.
	template snapshot.Template
	owner    types.UID
}

// Compare orders holds by workload.
func (k Key) Compare(other Key) int {
	if k.Workload != other.Workload {
		return k.Workload.Compare(other.Workload)
	}
	return cmp.Or(
		cmp.Compare(k.Source, other.Source),
		cmp.Compare(k.Name, other.Name),
		cmp.Compare(k.template, other.template),
		cmp.Compare(k.Nominated, other.Nominated),
		cmp.Compare(k.owner, other.owner))
}

// Hold is some replicas of one pod that are waiting for nodes. It is never modified.
type Hold struct {
	Key
	// Wanted is how many. Those that fit nowhere take no room.
	Wanted int32
	// Unschedulable is how many of them kube-scheduler has already found no node for.
	Unschedulable int32
	// Since is when the hold last made progress.
	Since time.Time
	// Template makes the pod.
	Template func(snapshot.View) template.Template
	// Revision changes when the pod does.
	Revision string
	// HasPods says that some of the workload's pods exist, from which admission can learn.
	HasPods bool
	// InOrder says that a StatefulSet creates the pods, the first of which has Ordinal, only once those
	// before them run.
	InOrder bool
	Ordinal int32
	// Growth says that each replica is only what a new pod takes beyond the old one that it replaces.
	Growth bool

	pods    *pendingPods // nil unless the source is Pending
	expires time.Time    // of a reservation
}

// Priority is that of pending pods. Other holds have none yet.
func (h *Hold) Priority() int32 {
	if h.pods == nil {
		return 0
	}
	return h.pods.shape.Priority
}

// Root is the workload whose replicas pass through this hold on their way to a node. All the stages
// of one Deployment have the same.
func (h *Hold) Root() snapshot.Ref {
	if h.pods == nil {
		return h.Workload
	}
	return RootOf(h.pods.shape)
}

// RootOf is Hold.Root for pods.
func RootOf(shape *snapshot.Shape) snapshot.Ref { return cmp.Or(shape.Deployment(), shape.Owner.Ref) }

// Change is a hold that is new or has changed or, if Hold is nil, has ended.
type Change struct {
	Key    Key
	Hold   *Hold
	Ending Ending
}

// Ending says why a hold ended. The names are those of a metric.
type Ending string

// A hold has Landed when its replicas have moved on to a later stage.
const (
	Landed    Ending = "landed"
	Withdrawn Ending = "withdrawn"
	Expired   Ending = "expired"
)

// KnownAs is the workload that people know a hold's pods by.
func KnownAs(view snapshot.View, ref snapshot.Ref) snapshot.Ref {
	if ref.FullKind() != snapshot.KindReplicaSet {
		return ref
	}
	if above := view.Controller(ref); above.Name != "" {
		return above
	}
	return ref
}
