package holds

import (
	"time"

	"github.com/headroom-k8s/headroom/snapshot"
)

// maxDepth bounds a walk along owners, which a faulty object could make a circle.
const maxDepth = 6

// standing is how far a workload's replicas have come in the member. For a Deployment it counts
// the current revision only.
type standing struct {
	desired int32 // what the member's objects ask for
	bound   int32
	pending int32
	owed    int32     // still to be created
	touched time.Time // the latest sign of progress in the API objects
}

// live is the replicas that have a node or are charged by a hold of the member's.
func (s standing) live() int32 { return s.bound + s.pending + s.owed }

func (s *standing) add(other standing) {
	s.desired, s.bound = capped(s.desired, other.desired), s.bound+other.bound
	s.pending, s.owed = s.pending+other.pending, capped(s.owed, other.owed)
}

// count adds pods. Terminating pods take room, but satisfy nobody.
func (s *standing) count(stage snapshot.Stage, pods int32) {
	switch stage {
	case snapshot.Bound:
		s.bound += pods
	case snapshot.Pending:
		s.pending += pods
	}
}

// capped adds replica counts, far from overflow.
func capped(a, b int32) int32 { return int32(min(int64(a)+int64(b), 1<<28)) }

// standingOf follows owners by metadata for a kind that the snapshot does not keep.
func standingOf(view snapshot.View, ref snapshot.Ref, depth int) (s standing) {
	if w := view.Workload(ref); w != nil && w.Kind != snapshot.KindCronJob {
		return workloadStanding(view, w)
	}
	if ref.Kind == snapshot.KindPod && ref.Name != "" {
		if shape := view.Pod(ref.Namespace, ref.Name); shape != nil {
			s.desired = 1
			s.count(shape.Stage, 1)
		}
		return s
	}
	for g := range view.Owned(ref) {
		// A ReplicaSet that is known stands for its pods.
		if g.Owner.Ref == ref || view.Workload(g.Owner.Ref) == nil {
			s.count(g.Stage, g.Len())
		}
	}
	s.desired = s.live()
	if depth < maxDepth {
		for child := range view.Children(ref) {
			s.add(standingOf(view, child.Ref, depth+1))
		}
	}
	return s
}

func workloadStanding(view snapshot.View, w *snapshot.Workload) standing {
	s := standing{desired: capped(w.Replicas, 0), touched: w.Touched}
	var active, old, succeeded int32
	for g, current := range view.Pods(w) {
		if newest := g.Newest(); newest.After(s.touched) {
			s.touched = newest
		}
		switch {
		case g.Stage == snapshot.Succeeded:
			succeeded += g.Len()
		case g.Stage >= snapshot.Terminating:
		case current:
			active += g.Len()
			s.count(g.Stage, g.Len())
		default:
			old += g.Len()
		}
	}

	wanted := s.desired
	switch w.Kind {
	case snapshot.KindDeployment:
		surge := w.Surge
		if w.Paused {
			// It scales its ReplicaSets, but creates none.
			if surge = 0; view.Children(w.Ref).Len() == 0 {
				wanted = 0
			}
		}
		wanted = min(wanted, capped(wanted, surge)-old)
	case snapshot.KindJob:
		succeeded = max(succeeded, w.Succeeded) // the two watches are not in step
		if w.Completions >= 0 {
			wanted = min(wanted, w.Completions-succeeded)
		} else if succeeded > 0 {
			wanted = 0
		}
		if w.Finished || wanted <= 0 {
			s.bound = max(s.bound, min(s.desired, succeeded)) // they had their nodes
		}
	}
	if !w.Idle {
		s.owed = max(0, wanted-active)
	}
	return s
}
