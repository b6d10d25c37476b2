package estimator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/snapshot"
)

// queueTime is how long pods may be gated, or not created, before they count as stuck.
const queueTime = 10 * time.Second

// The rules by which pods are Stuck.
const (
	Unschedulable = fit.Unschedulable
	Gated         = fit.Gated
	Refused       = fit.Refused
	Undelivered   = fit.Undelivered
)

// Stuck is the replicas of a workload that do not run in the member, for one cause.
type Stuck struct {
	// Workload is the topmost controller. It has no name for pods that have none.
	Workload snapshot.Ref
	// Limit has the refuser's own words.
	Limit
	Replicas int32
	// Since is zero if it is not known.
	Since time.Time
}

// stuckList has one entry for each workload and rule.
type stuckList map[stuckKey]Stuck

type stuckKey struct {
	workload snapshot.Ref
	rule     Rule
}

func (list stuckList) add(s Stuck) {
	if s.Replicas <= 0 {
		return
	}
	if s.Since.Unix() <= 0 {
		s.Since = time.Time{}
	}
	key := stuckKey{s.Workload, s.Rule}
	if known, listed := list[key]; listed {
		replicas := known.Replicas + s.Replicas
		if cmp.Or(known.Since.Compare(s.Since), cmp.Compare(known.Detail, s.Detail)) < 0 {
			s = known
		}
		s.Replicas = replicas
	}
	list[key] = s
}

// Stuck lists what does not run, in no order. It leaves out pods whose node is on its way.
func (e *Estimator) Stuck(ctx context.Context) ([]Stuck, error) {
	list := stuckList{}
	settled := time.Now().Add(-queueTime)
	err := e.read(ctx, func(state member.State) {
		list.addWaiting(state.View, settled)
		list.addEvidence(state)
		list.addOwed(state, settled)
	})
	for workload, pods := range e.awaitingNodes(ctx) {
		key := stuckKey{workload, Unschedulable}
		rest := list[key]
		delete(list, key)
		rest.Replicas -= pods
		list.add(rest)
	}
	return slices.Collect(maps.Values(list)), err
}

// addWaiting passes over pods of a negative priority, which are meant to wait for spare room.
func (list stuckList) addWaiting(view snapshot.View, settled time.Time) {
	for g := range view.Waiting() {
		s := Stuck{Workload: view.Top(holds.RootOf(g.Shape))}
		switch {
		case g.Priority < 0:
		case g.Stage == snapshot.Pending:
			s.Limit = Limit{Rule: Unschedulable, Detail: cmp.Or(g.Verdict, "kube-scheduler finds no node for its pods")}
			s.Replicas, s.Since = g.Unschedulable()
		case g.Newest().Before(settled):
			s.Limit = Limit{Rule: Gated, Detail: "its pods wait for the scheduling gate " + g.Gate}
			s.Replicas, s.Since = g.Len(), g.Newest()
		}
		list.add(s)
	}
}

func (list stuckList) addEvidence(state member.State) {
	for _, found := range state.Evidence.Standing() {
		s := Stuck{Workload: found.Workload, Limit: found.Limit, Since: found.Since}
		switch found.Rule {
		case Undelivered:
			s.Replicas = max(1, state.Ledger.Undelivered(found.Workload))
		case Refused:
			s.Replicas = max(1, state.Ledger.Uncreated(state.View, found.Creator))
		}
		list.add(s)
	}
}

// addOwed is for the pods that admission refuses although no controller is seen to say so, as in a dump without events.
func (list stuckList) addOwed(state member.State, settled time.Time) {
	told := sets.KeySet(list)
	for held := range state.Placements.All() {
		if held.Source != holds.Controller || held.Growth {
			continue
		}
		s := Stuck{
			Workload: state.View.Top(held.Workload),
			Replicas: state.Placements.RefusedBefore(held.Key, settled),
			Since:    held.Progressed,
		}
		s.Limit = Limit{Rule: Refused, Detail: cmp.Or(held.Pod.Refusal.Detail, "a ResourceQuota has too little left")}
		if !told.Has(stuckKey{s.Workload, Refused}) {
			list.add(s)
		}
	}
}
