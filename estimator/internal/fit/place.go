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

// Place finds nodes for up to n replicas, as a profile would or, for nil, kube-scheduler's default.
func (t *Tally) Place(ctx context.Context, around Surroundings, profile *Profile, n int32) Placement {
	return t.applyRules(ctx, around, true).place(ctx, profile, n)
}

// PlaceOn puts n replicas on a node, whether or not they fit yet, with the devices that are free there.
func (t *Tally) PlaceOn(ctx context.Context, around Surroundings, node, n int32) Placement {
	t.slots = append(t.slots[:0], slot{node, n})
	t.listed = true
	t.total = int64(n)
	p := t.newProblem(around, true)
	p.applyDevices(ctx)
	placement := p.place(ctx, nil, n)
	placement.Replicas = append(placement.Replicas, slices.Repeat([]Placed{{Node: node}}, int(n)-len(placement.Replicas))...)
	return placement
}

func (p *problem) place(ctx context.Context, profile *Profile, n int32) Placement {
	p.listSlots()
	if p.total == 0 {
		return Placement{Finished: p.Exact}
	}
	f := &filler{slots: p.slots, rules: p.rules, lateChecks: p.lateChecks, devices: p.devices, record: true}
	if p.together != nil {
		f.rules = append(f.rules, p.together)
	}
	f.run(ctx, min(n, p.most.Count), profile.orderOf(p.replica, p.newScorer(f)))
	placement := Placement{Replicas: f.replicas, Finished: p.Exact && f.finished}
	if len(f.replicas) > 0 {
		placement.SharedDevices = p.joined
		if p.devices != nil {
			placement.SharedDevices = append(placement.SharedDevices, p.devices.sharedGiven...)
		}
	}
	return placement
}
