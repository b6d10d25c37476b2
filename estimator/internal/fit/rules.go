package fit

import (
	"context"
	"fmt"
)

// rule is a way in which new replicas limit each other across nodes.
type rule interface {
	// allows reports whether the next replica may go on a node.
	allows(node int32) bool
	// take records that it did.
	take(node int32)
	// reset forgets every replica taken.
	reset()
	// limit explains a refusal.
	limit() Limit
}

// problem is what remains when every rule that can be judged node by node has been applied.
type problem struct {
	rules []rule
	// together, if not nil, makes all replicas follow the first.
	together *together
	// devices, if not nil, must be allocated for each replica.
	devices *devices
	// joined is what holds were given for claims that the replicas share with them.
	joined []Allocation
	// most caps the whole count.
	most Bound
}

func (p *problem) capAll(most int32, why Limit) {
	if most < p.most.Count {
		p.most = Bound{why, most}
	}
}

// applyRules is the one list of the rules beyond taints, node affinity and resources.
func (t *Tally) applyRules(ctx context.Context, neighbours []Neighbours, placing bool) *problem {
	p := &problem{most: Bound{Limit{Rule: Maximum}, Max}}
	if t.total > 0 && (!t.replica.Independent() || len(neighbours) > 0) {
		t.listSlots()
		t.judge(ctx, neighbours, placing)
		t.applyPorts()
		t.applyVolumes(ctx, p, neighbours)
		t.applyAffinity(p, neighbours)
		t.applySpreads(p, neighbours)
		t.applyDevices(ctx, p, neighbours)
	}
	if t.selector != nil && t.selector.gaveUp {
		t.slots, t.listed, t.Exact = t.slots[:0], true, false
		t.setTotal(0, Limit{Rule: WorkBudget})
	}
	return p
}

// applyPorts allows one replica a node, since any host port conflicts with itself.
func (t *Tally) applyPorts() {
	if ports := t.replica.ports; len(ports) > 0 {
		why := Limit{HostPort, fmt.Sprintf("one replica a node can use port %d", ports[0].HostPort)}
		t.cap(why, func(int32) int32 { return 1 })
	}
}
