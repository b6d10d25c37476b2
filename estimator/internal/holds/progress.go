package holds

import (
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/estimator/internal/reservation"
	"github.com/headroom-k8s/headroom/snapshot"
)

var addReplicas = reservation.AddReplicas

// replicaProgress is how far a workload's replicas have come in the member. For a Deployment it
// counts the current revision only.
type replicaProgress struct {
	desired int32 // what the member's objects ask for
	bound   int32
	pending int32
	owed    int32     // still to be created
	touched time.Time // the latest sign of progress in the API objects
}

// live is the replicas that have a node or are charged by a hold of the member's.
func (p replicaProgress) live() int32 { return p.bound + p.pending + p.owed }

func (p *replicaProgress) add(other replicaProgress) {
	p.desired = addReplicas(p.desired, other.desired)
	p.bound += other.bound
	p.pending += other.pending
	p.owed = addReplicas(p.owed, other.owed)
}

// count adds pods. Terminating pods take room, but satisfy nobody.
func (p *replicaProgress) count(stage snapshot.Stage, pods int32) {
	switch stage {
	case snapshot.Bound:
		p.bound += pods
	case snapshot.Pending:
		p.pending += pods
	}
}

// progressOf follows owners for a kind that is not modelled.
func (l *Ledger) progressOf(view snapshot.View, ref snapshot.Ref, depth int) (p replicaProgress) {
	if w := view.Workload(ref); w != nil && isModelled(ref) {
		return l.workloadProgress(view, w)
	}
	if ref.FullKind() == snapshot.KindPod && ref.Name != "" && depth == 0 {
		if shape := view.Pod(ref.Namespace, ref.Name); shape != nil {
			p.desired = 1
			p.count(shape.Stage, 1)
		}
		return p
	}
	for g := range view.Owned(ref).All() {
		// A ReplicaSet that is known stands for its pods.
		if g.Owner.Ref == ref || view.Workload(g.Owner.Ref) == nil {
			p.count(g.Stage, g.Len())
		}
	}
	p.desired = p.live()
	if depth < snapshot.MaxDepth {
		for below := range view.Below(ref) {
			p.add(l.progressOf(view, below, depth+1))
		}
	}
	return p
}

func (l *Ledger) workloadProgress(view snapshot.View, w *snapshot.Workload) replicaProgress {
	p := replicaProgress{desired: addReplicas(w.Replicas, 0), touched: w.Touched}
	var active, old, succeeded int32
	assigned := l.accounts[w.Ref] != nil && l.accounts[w.Ref].assignment != nil
	for pods := range l.counts.of(view, w) {
		if pods.newest.After(p.touched) {
			p.touched = pods.newest
		}
		switch {
		case pods.stage == snapshot.Succeeded:
			succeeded += pods.count
		case pods.stage >= snapshot.Terminating:
		case pods.oldRevision:
			old += pods.count
		case pods.stage == snapshot.Gated && assigned:
			// They stay owed, and so keep the room that Karmada was promised, until evidence says that the gate stays.
		default:
			active += pods.count
			p.count(pods.stage, pods.count)
		}
	}

	wanted := p.desired
	switch w.Kind {
	case snapshot.KindDeployment:
		wanted = deploymentWants(view, w, old)
	case snapshot.KindJob:
		succeeded = max(succeeded, w.Succeeded) // the two watches are not in step
		wanted = jobWants(w, succeeded)
		if w.Finished || wanted <= 0 {
			p.bound = max(p.bound, min(p.desired, succeeded)) // they had their nodes
		}
	}
	if !w.Idle {
		p.owed = max(0, wanted-active)
	}
	return p
}

// deploymentWants is the pods of its current revision that a Deployment may have beside its old ones.
func deploymentWants(view snapshot.View, w *snapshot.Workload, old int32) int32 {
	wanted := addReplicas(w.Replicas, 0)
	if !w.Paused {
		return min(wanted, addReplicas(wanted, w.Surge)-old)
	}
	// A paused one scales its ReplicaSets, but creates none.
	if view.Children(w.Ref).Len() == 0 {
		return 0
	}
	return wanted - old
}

func jobWants(w *snapshot.Workload, succeeded int32) int32 {
	wanted := addReplicas(w.Replicas, 0)
	switch {
	case w.Completions >= 0:
		return min(wanted, w.Completions-succeeded)
	case succeeded > 0:
		return 0
	}
	return wanted
}

// somePods is pods of one workload at one stage.
type somePods struct {
	stage       snapshot.Stage
	count       int32
	newest      time.Time
	oldRevision bool
}

// podCounts has the pods of each Job and StatefulSet by stage. Each of those pods has labels of its
// own and so a group of its own, which makes going through their groups too slow for every event.
type podCounts map[snapshot.Ref]map[ownedStage]somePods

type ownedStage struct {
	owner types.UID
	stage snapshot.Stage
}

func numbersItsPods(kind string) bool {
	return kind == snapshot.KindJob || kind == snapshot.KindStatefulSet
}

func (c podCounts) add(g *snapshot.Group, count int32) {
	owner := g.Owner.Ref
	if !numbersItsPods(owner.FullKind()) {
		return
	}
	if c[owner] == nil {
		c[owner] = map[ownedStage]somePods{}
	}
	key := ownedStage{g.Owner.UID, g.Stage}
	pods := c[owner][key]
	pods.stage = g.Stage
	pods.count += count
	if g.Newest().After(pods.newest) {
		pods.newest = g.Newest()
	}
	c[owner][key] = pods
	if pods.count == 0 {
		delete(c[owner], key)
	}
	if len(c[owner]) == 0 {
		delete(c, owner)
	}
}

// of yields the pods that count for a workload.
func (c podCounts) of(view snapshot.View, w *snapshot.Workload) iter.Seq[somePods] {
	return func(yield func(somePods) bool) {
		if numbersItsPods(w.Kind) {
			for key, pods := range c[w.Ref] {
				if (snapshot.Owner{Ref: w.Ref, UID: key.owner}).Is(w) && !yield(pods) {
					return
				}
			}
			return
		}
		for g, current := range view.Pods(w) {
			if !yield(somePods{g.Stage, g.Len(), g.Newest(), !current}) {
				return
			}
		}
	}
}
