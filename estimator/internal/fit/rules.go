package fit

import (
	"context"
	"fmt"

	"github.com/headroom-k8s/headroom/estimator/internal/devices"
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

// problem applies the rules beyond resources to a Tally, and keeps those that cannot be decided node by node.
type problem struct {
	*Tally
	Surroundings
	// placing is set if the replicas are a hold's, and not being counted.
	placing bool
	rules   []rule
	// late is set for a hold in a large cluster. It needs only a few of the nodes, so the costly rules
	// are not applied to all of them, but become lateChecks.
	late       bool
	lateChecks []lateCheck
	// together, if not nil, makes all replicas follow the first.
	together *together
	// devices, if not nil, must be allocated for each replica.
	devices *deviceClaims
	// joined is what holds were given for claims that the replicas share with them.
	joined []devices.Allocation
	// most caps the whole count.
	most Bound
}

// lateCheck reports whether a node that has been picked takes one more replica, after so many.
type lateCheck func(node, placed int32) bool

func (t *Tally) newProblem(around Surroundings, placing bool) *problem {
	return &problem{Tally: t, Surroundings: around, placing: placing, most: Bound{Limit{Rule: Maximum}, Max}}
}

func (p *problem) capAll(most int32, why Limit) {
	if most < p.most.Count {
		p.most = Bound{why, most}
	}
}

// applyRules is the one list of the rules beyond taints, node affinity and resources.
func (t *Tally) applyRules(ctx context.Context, around Surroundings, placing bool) *problem {
	p := t.newProblem(around, placing)
	if t.total > 0 && (!t.replica.Independent() || len(around.Neighbours) > 0) {
		t.listSlots()
		p.late = placing && len(t.slots) > fullyScored
		p.runFilters(ctx)
		p.applyDaemon()
		p.applyPorts()
		p.applyVolumes()
		p.applyAttachLimits()
		p.applyAffinity()
		p.applySpreads()
		p.applyDevices(ctx)
		p.applyStock(ctx)
	}
	if t.gaveUp() {
		t.slots = t.slots[:0]
		t.listed = true
		t.Exact = false
		t.setTotal(0, Limit{Rule: WorkBudget})
	}
	return p
}

// applyPorts allows one replica a node, since any host port conflicts with itself.
func (p *problem) applyPorts() {
	if ports := p.replica.Ports; len(ports) > 0 {
		why := Limit{HostPort, fmt.Sprintf("one replica a node can use port %d", ports[0].HostPort)}
		p.cap(why, func(int32) int32 { return 1 })
	}
}

// applyDaemon allows one replica on each node that has none.
func (p *problem) applyDaemon() {
	has := p.replica.Daemon
	if has == nil {
		return
	}
	p.keep(Limit{OnePerNode, "it runs there already"}, func(node int32) bool { return !has.Has(p.resources.Nodes.List[node].Name) })
	p.cap(Limit{OnePerNode, "each node runs one"}, func(int32) int32 { return 1 })
}
