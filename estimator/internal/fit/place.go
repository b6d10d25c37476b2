package fit

import "context"

// Place lays up to n replicas on nodes as kube-scheduler's default scoring would. It returns the
// node of each, and the devices that they were given.
func (t *Tally) Place(ctx context.Context, neighbours []Neighbours, n int32) (nodes []int32, given []Allocation) {
	return t.place(ctx, t.applyRules(ctx, neighbours, true), neighbours, n)
}

// PlaceByResources is Place without the rules, for when they take too long.
func (t *Tally) PlaceByResources(n int32) []int32 {
	nodes, _ := t.place(context.Background(), &problem{most: Bound{Count: Max}}, nil, n)
	return nodes
}

// DevicesOn gives n replicas that will run on a node, whether or not they fit yet, the devices that
// are free there.
func (t *Tally) DevicesOn(ctx context.Context, neighbours []Neighbours, node, n int32) []Allocation {
	t.slots, t.listed, t.total = append(t.slots[:0], slot{node, n}), true, int64(n)
	p := &problem{most: Bound{Count: Max}}
	t.applyDevices(ctx, p, neighbours)
	_, given := t.place(ctx, p, neighbours, n)
	return given
}

func (t *Tally) place(ctx context.Context, p *problem, neighbours []Neighbours, n int32) (nodes []int32, given []Allocation) {
	if t.listSlots(); t.total == 0 {
		return nil, nil
	}
	sim := &simulation{slots: t.slots, rules: p.rules, devices: p.devices}
	if p.together != nil {
		sim.rules = append(sim.rules, p.together)
	}
	sim.run(ctx, min(n, p.most.Count), t.newScorer(sim, neighbours).best)
	t.Exact = t.Exact && sim.finished
	nodes = make([]int32, 0, sim.total)
	for i, placed := range sim.placed {
		for range placed {
			nodes = append(nodes, t.slots[i].node)
		}
	}
	if p.devices != nil {
		given = p.devices.given
	}
	if len(nodes) > 0 {
		given = append(given, p.joined...)
	}
	return nodes, given
}
