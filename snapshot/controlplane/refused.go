package controlplane

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// Refused is a binding that the scheduler has refused, and that more room could let in. It is never modified.
type Refused struct {
	*Binding
	// Name, ObjectUID and Generation are the binding's own.
	Name       types.NamespacedName
	ObjectUID  types.UID
	Generation int64
	// Since is when it was first refused.
	Created, Since time.Time
	// Trigger is spec.rescheduleTriggeredAt, and scheduled when the scheduler last succeeded. Either may be zero.
	Trigger, scheduled time.Time
}

// refusedOf is nil unless more room could let a binding in.
func refusedOf(wire *karmada.BindingObject, trimmed *binding, table *kinds.Table) *Refused {
	verdict := wire.Refusal()
	if verdict == nil {
		return nil
	}
	b := trimmed.scheduled
	if b == nil {
		b = scheduledOf(wire, trimmed, table)
	}
	// The verdict stays when a refused scale-up is taken back.
	if b == nil || !b.WaitsForRoom() {
		return nil
	}
	return &Refused{
		Binding:    b,
		Name:       types.NamespacedName{Namespace: wire.Namespace, Name: wire.Name},
		ObjectUID:  wire.UID,
		Generation: wire.Generation,
		Created:    wire.CreationTimestamp.Time,
		Since:      verdict.LastTransitionTime.Time,
		Trigger:    wire.Spec.RescheduleTriggeredAt.Time,
		scheduled:  wire.Status.LastScheduledTime.Time,
	}
}

// Rebalancing reports that the scheduler's next try will divide all the replicas afresh, as a WorkloadRebalancer asks.
func (r *Refused) Rebalancing() bool { return !r.scheduled.IsZero() && r.Trigger.After(r.scheduled) }

// HarmlessTrigger is a new value for spec.rescheduleTriggeredAt that asks for no fresh division. It is earlier than all
// that Karmada has written, and so than any WorkloadRebalancer to come, whatever our own clock says.
func (r *Refused) HarmlessTrigger() time.Time {
	known := slices.DeleteFunc([]time.Time{r.Created, r.Trigger, r.scheduled}, time.Time.IsZero)
	return slices.MinFunc(known, time.Time.Compare).Add(-time.Second)
}

// Likeness is the same for bindings that have the same candidates and, as far as their pods' labels play no part, the
// same room in each. If alone, it is no other binding's.
func (n *Newsfeed) Likeness(b *Binding, alone bool) string {
	var likeness struct {
		karmada.Binding
		Components []karmada.Component
		Namespace  string
		// Name is set if the binding is alone. Policies may change its pods.
		Name     string
		Pods     []corev1.PodSpec
		Policies []string
	}
	likeness.Binding, likeness.Components, likeness.Namespace = b.Binding, b.Components, b.Workload.Namespace
	likeness.UID, likeness.Replicas = "", 0
	// What a member learns from a workload's running pods, or finds under its name, is its own.
	w := n.reading.Workload(b.Workload)
	alone = alone || len(b.Shares) > 0 || w != nil && (w.Custom != nil || w.Ordinals != nil)
	for _, p := range n.reading.overrides.bearingOn("", b.Workload.Kind, b.Workload.Namespace, b.Workload.Name).policies {
		alone = alone || p.ReadsLabels()
		likeness.Policies = append(likeness.Policies, p.Namespace+"/"+p.Name+"@"+p.Version)
	}
	slices.Sort(likeness.Policies)
	if w != nil {
		for _, set := range w.PodSets() {
			likeness.Pods = append(likeness.Pods, set.Template.Decode().Spec)
		}
	}
	if alone {
		likeness.Name = b.Workload.Name
	}
	key, _ := json.Marshal(likeness) // it was all JSON before
	return string(key)
}
