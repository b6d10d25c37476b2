package forecast

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// Cause is why some replicas are stuck. The names are part of the API.
type Cause string

// Karmada has Refused a binding, or has left it Undelivered. A member has Rejected the pods, or they are Pending there.
const (
	Refused     Cause = "refused"
	Undelivered Cause = "undelivered"
	Rejected    Cause = "rejected"
	Pending     Cause = "pending"
)

// Causes lists them in the order in which a replica meets them.
func Causes() []Cause { return []Cause{Refused, Undelivered, Rejected, Pending} }

// Status is all that is wrong with a fleet.
type Status struct {
	// Stuck has what has waited longest first.
	Stuck  []Stuck
	Unread []Unread
	Shrunk []Shrunk
	// Clusters and Workloads count all that were looked at.
	Clusters, Workloads int
}

// Stuck is the replicas of one workload that do not run for one cause.
type Stuck struct {
	Workload snapshot.Ref
	Cause    Cause
	// Cluster is empty for a binding that is Refused.
	Cluster  string
	Replicas int32
	// Since is zero if it is not known.
	Since time.Time
	// Detail is in the refuser's own words, and Help says what to do.
	Detail, Help string
}

// Shrunk is a reservation of which some replicas no longer fit.
type Shrunk struct {
	Cluster string
	estimator.Reservation
}

// NewStatus looks at one namespace, or at all if that is empty. A fleet of one has only what its member shows.
func NewStatus(ctx context.Context, f *fleet.Fleet, namespace string) (*Status, error) {
	members := f.Members()
	s := &Status{Clusters: len(members)}
	var bindings map[snapshot.Ref]*controlplane.Binding
	if f.Karmada() != nil {
		clusters, all, err := f.Karmada().Scheduling()
		if err != nil {
			return nil, err
		}
		for _, c := range clusters {
			if f.Member(c.Name) == nil && f.Selects(c) {
				s.Unread = append(s.Unread, Unread{c.Name, fleet.ErrNotServed})
			}
		}
		bindings = make(map[snapshot.Ref]*controlplane.Binding, len(all))
		for _, b := range all {
			if cmp.Or(namespace, b.Workload.Namespace) == b.Workload.Namespace {
				bindings[b.Workload] = b
				s.addBinding(b)
			}
		}
	}
	parts := make([]Status, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() { parts[i].addMember(ctx, m, bindings, f.Karmada() == nil) })
	}
	asking.Wait()
	for _, part := range parts {
		s.Stuck, s.Unread, s.Shrunk = append(s.Stuck, part.Stuck...), append(s.Unread, part.Unread...), append(s.Shrunk, part.Shrunk...)
	}
	if namespace != "" {
		s.Stuck = slices.DeleteFunc(s.Stuck, func(stuck Stuck) bool { return stuck.Workload.Namespace != namespace })
		s.Shrunk = slices.DeleteFunc(s.Shrunk, func(r Shrunk) bool { return r.Status.Grant.Namespace != namespace })
	}
	slices.SortFunc(s.Stuck, func(a, b Stuck) int {
		return cmp.Or(
			a.Since.Compare(b.Since),
			a.Workload.Compare(b.Workload),
			cmp.Compare(a.Cluster, b.Cluster),
			cmp.Compare(a.Cause, b.Cause),
		)
	})
	return s, ctx.Err()
}

func (s *Status) addBinding(b *controlplane.Binding) {
	if !b.MayHaveNoPods {
		s.Workloads++
	}
	// A verdict stays when a refused change is taken back.
	if b.Refusal != nil && b.Unassigned() > 0 {
		s.Stuck = append(s.Stuck, Stuck{
			Workload: b.Workload, Cause: Refused, Replicas: saturated(b.Unassigned()),
			Since: b.Refusal.LastTransitionTime.Time, Detail: b.Refusal.Message, Help: helpForRefused(b),
		})
	}
	for _, failure := range b.Undelivered {
		s.Stuck = append(s.Stuck, Stuck{
			Workload: b.Workload, Cause: Undelivered, Cluster: failure.Cluster, Replicas: b.Shares.Of(failure.Cluster),
			Since: failure.Since, Detail: failure.Cause, Help: helpForUndelivered,
		})
	}
}

// addMember leaves out what has not been delivered, unless the member is alone to tell of it.
func (s *Status) addMember(ctx context.Context, m *fleet.Member, bindings map[snapshot.Ref]*controlplane.Binding, alone bool) {
	err := unreadCause(m.Status(ctx))
	var all []estimator.Stuck
	if err == nil {
		all, err = fleet.Ask(ctx, m, func(e *estimator.Estimator) ([]estimator.Stuck, error) { return e.Stuck(ctx) })
	}
	if err != nil {
		s.Unread = []Unread{{m.Name, err}}
		return
	}
	for _, found := range all {
		stuck := Stuck{Workload: found.Workload, Cluster: m.Name, Replicas: found.Replicas, Since: found.Since, Detail: found.Detail}
		if stuck.Cause, stuck.Help = diagnose(found.Rule, bindings[found.Workload]); stuck.Cause != Undelivered || alone {
			s.Stuck = append(s.Stuck, stuck)
		}
	}
	shrunk, _ := fleet.Ask(ctx, m, func(e *estimator.Estimator) ([]estimator.Reservation, error) { return e.Shrunk(ctx) })
	for _, r := range shrunk {
		s.Shrunk = append(s.Shrunk, Shrunk{m.Name, r})
	}
}

const helpForUndelivered = "Have a policy send what is missing to the cluster, or keep the workload off it."

func helpForRefused(b *controlplane.Binding) string {
	switch {
	case b.Refusal.Reason == karmada.QuotaExceeded:
		return "Raise the namespace's FederatedResourceQuota, or ask for less."
	case b.WaitsForRoom() && b.Refusal.Reason != "NoClusterFit":
		return "Free room or add nodes in its clusters, or let it use others. `headroom why` shows each one's limit."
	}
	return "Change its placement, or the clusters' labels or taints. `headroom why` shows what rules each out."
}

// diagnose takes nil for a workload that has no binding.
func diagnose(rule estimator.Rule, b *controlplane.Binding) (_ Cause, help string) {
	switch {
	case rule == estimator.Undelivered:
		return Undelivered, helpForUndelivered
	case rule == estimator.Refused:
		return Rejected, "Change the pod, or the quota or policy that refuses it."
	case rule == estimator.Gated:
		return Pending, "Check the controller that lifts the gate, and its queue."
	case b == nil:
		return Pending, "Free room or add nodes there. `headroom estimate` shows the limit."
	case b.Strategy().ObeysEstimates():
		return Pending, "Free room or add nodes there, or have a WorkloadRebalancer divide it afresh."
	}
	return Pending, "Its placement ignores room: add nodes there, divide it by dynamic weights, or have the commit check spill it."
}
