package fit

import (
	"context"
	"slices"

	"github.com/headroom-k8s/headroom/estimator/internal/devices"
)

// Placement is where some replicas of one pod go.
type Placement struct {
	// Replicas are in the order of their placing, so any first few of them are a placement too.
	Replicas []Placed
	// SharedDevices belong to the claims that all the replicas use.
	SharedDevices []devices.Allocation
	// Finished is false if time ran out, and more might fit.
	Finished bool
}

// Placed is one replica's node, and the devices that it has for itself.
type Placed struct {
	Node    int32
	Devices []devices.Allocation
}

// Place finds nodes for up to n replicas, as kube-scheduler's default scoring would.
func (t *Tally) Place(ctx context.Context, around Surroundings, n int32) Placement {
	return t.place(ctx, t.applyRules(ctx, around, true), around, n)
}

// PlaceOn puts n replicas on a node, whether or not they fit yet, with the devices that are free there.
func (t *Tally) PlaceOn(ctx context.Context, around Surroundings, node, n int32) Placement {
	t.slots = append(t.slots[:0], slot{node, n})
	t.listed = true
	t.total = int64(n)
	p := newProblem(true)
	t.applyDevices(ctx, p, around)
	placement := t.place(ctx, p, around, n)
	placement.Replicas = append(placement.Replicas, slices.Repeat([]Placed{{Node: node}}, int(n)-len(placement.Replicas))...)
	return placement
}

func (t *Tally) place(ctx context.Context, p *problem, around Surroundings, n int32) Placement {
	t.listSlots()
	if t.total == 0 {
		return Placement{Finished: t.Exact}
	}
	sim := &simulation{slots: t.slots, rules: p.rules, lateChecks: p.lateChecks, devices: p.devices, record: true}
	if p.together != nil {
		sim.rules = append(sim.rules, p.together)
	}
	sim.run(ctx, min(n, p.most.Count), around.Guess.orderOf(t.replica, t.newScorer(sim, around.Neighbours)))
	placement := Placement{Replicas: sim.replicas, Finished: t.Exact && sim.finished}
	if len(sim.replicas) > 0 {
		placement.SharedDevices = p.joined
		if p.devices != nil {
			placement.SharedDevices = append(placement.SharedDevices, p.devices.sharedGiven...)
		}
	}
	return placement
}
