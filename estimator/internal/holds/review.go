package holds

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot"
)

// review decides which placements some changes have upset, and queues them.
type review struct {
	*Board
	// freed is the room that has come free on each node. It is kept only if some hold is short.
	freed map[int32]map[corev1.ResourceName]int64
}

// enter applies one of the ledger's entries.
func (r *review) enter(e entry) {
	q, waiting := r.queue[e.key]
	if p := r.placements[e.key]; p != nil {
		r.release(p)
		q.before, waiting = p, true
	}
	r.expired.Delete(e.key)
	delete(r.roomSince, e.key)
	if q.hold = e.hold; e.hold != nil {
		r.queue[e.key] = q
		return
	}
	delete(r.queue, e.key)
	if waiting {
		r.ended(e.key.Source, e.ending)
	}
}

// release takes a placement off the board, and notes what that frees.
func (r *review) release(p *Placement) {
	r.remove(p)
	if p.Placed() == 0 || len(r.short) == 0 {
		return
	}
	for _, node := range p.Nodes {
		r.free(node, p.Pod.Cost)
	}
	for other := range r.short {
		if other.Pod.Replica != nil && (other.Pod.Concerns(p.shape) || len(p.devices) > 0 && len(other.Pod.Devices) > 0 ||
			len(p.Pod.Charges) > 0 && len(other.Pod.Charges) > 0 && other.Workload.Namespace == p.Workload.Namespace) {
			r.again(other, false)
		}
	}
}

func (r *review) change(c snapshot.Change) {
	switch c.Kind {
	case snapshot.PodAdded, snapshot.PodRemoved:
		if c.Node >= 0 && len(r.placements) > 0 {
			r.podChanged(c)
		}
	case snapshot.QuotaUsed:
		// Tick sees to holds that no longer have their quota.
		for p := range r.short {
			if len(p.Pod.Charges) > 0 && p.Pod.Charges[0].Namespace == c.Ref.Namespace {
				r.again(p, false)
			}
		}
	case snapshot.PolicyChanged:
		r.requeue(c.Ref.Namespace != "", func(p *Placement) bool {
			return p.Pod.Replica == nil || c.Ref.Namespace == "" || p.Pod.Pod.Namespace == c.Ref.Namespace
		})
	case snapshot.ClaimsChanged:
		for p := range r.watchful {
			if len(p.Pod.Volumes)+len(p.Pod.Devices) > 0 {
				r.again(p, false)
			}
		}
		for p := range r.short {
			if rule := p.Pod.Refusal.Rule; rule == fit.Volume || rule == fit.Device {
				r.again(p, false)
			}
		}
	}
}

func (r *review) podChanged(c snapshot.Change) {
	concerned := maps.Keys(r.watchful)
	if len(c.Shape.Repels) > 0 {
		concerned = maps.Values(r.placements)
	}
	for p := range concerned {
		if p.Pod.Replica != nil && p.Pod.Concerns(c.Shape) {
			r.again(p, false)
		}
	}
	if c.Kind == snapshot.PodRemoved {
		r.free(c.Node, c.Shape.Cost)
		return
	}
	// A pod has taken room that a hold lay on.
	if slices.ContainsFunc(c.Shape.Cost, func(a snapshot.Amount) bool {
		held := r.Held[a.Name]
		return held != nil && held[c.Node] > 0 && r.Left(a.Name, c.Node) < 0
	}) {
		r.requeue(false, func(p *Placement) bool { return slices.Contains(p.Nodes, c.Node) })
	}
}

func (r *review) free(node int32, cost snapshot.Amounts) {
	if len(r.short) == 0 {
		return
	}
	if r.freed == nil {
		r.freed = map[int32]map[corev1.ResourceName]int64{}
	}
	if r.freed[node] == nil {
		r.freed[node] = map[corev1.ResourceName]int64{}
	}
	for _, a := range cost {
		r.freed[node][a.Name] = fit.Sum(r.freed[node][a.Name], a.Value, 1)
	}
}

// retryShort queues the holds for whose replica some node has just come to have room.
func (r *review) retryShort() {
	for p := range r.short {
		if p.Pod.Replica == nil {
			continue
		}
		for node, freed := range r.freed {
			fitsNow, fittedBefore := true, true
			for _, a := range p.Pod.Cost {
				if p.Pod.GetsFromDevices(a.Name, r.Nodes, node) {
					continue
				}
				left := r.Left(a.Name, node)
				fitsNow, fittedBefore = fitsNow && left >= a.Value, fittedBefore && max(left, 0)-freed[a.Name] >= a.Value
			}
			if fitsNow && !fittedBefore {
				r.again(p, false)
				break
			}
		}
	}
}
