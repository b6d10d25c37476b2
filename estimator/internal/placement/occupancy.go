package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/devices"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/index"
)

// occupancy is what bound pods and placed replicas take, summed and indexed. Replicas come and go
// only through it, and it notes in openings what that may have opened up for others.
type occupancy struct {
	// Resources has the snapshot's Free, and a Held of its own.
	fit.Resources
	// nodes has the nodes with a held replica, by name.
	nodes map[string]*node

	quota       simulate.Quotas
	quotaUsers  index.Multimap[admission.Account, *placement]
	attachments *storage.Attachments
	pools       *devices.Pools
	withDevices sets.Set[*placement]
	occupants   *occupants
	// byStock has the holds that take from a storage class that can run out.
	byStock   index.Multimap[string, *placement]
	guesswork guesswork

	openings *openings
}

// node stands for one node by name, so that placements outlast any change of the set of nodes.
type node struct {
	name  string
	index int32
	holds map[*placement]int32 // how many replicas each has here
}

func newOccupancy(cluster *fit.Cluster, view snapshot.View) *occupancy {
	o := &occupancy{
		Resources:   fit.Resources{Nodes: view.Nodes(), Free: view.Free(), Held: snapshot.Columns{}},
		nodes:       map[string]*node{},
		quota:       simulate.Quotas{},
		quotaUsers:  index.Multimap[admission.Account, *placement]{},
		attachments: storage.NewAttachments(cluster.Storage, view.Nodes()),
		pools:       cluster.ReadDevices(),
		withDevices: sets.Set[*placement]{},
		occupants:   newOccupants(cluster),
		openings:    newOpenings(),
		byStock:     index.Multimap[string, *placement]{},
		guesswork:   newGuesswork(),
	}
	for namespace := range view.Namespaces() {
		for g := range view.Groups(namespace) {
			if g.OnNode() {
				o.occupants.set(occupant{group: g}, true)
			}
		}
	}
	for g := range view.VolumeUsers() {
		for name := range g.NodeNames() {
			o.attachments.AddPod(g.Shape, name, 1)
		}
	}
	return o
}

// setNodes follows a change of the nodes. No replica may be left on a node that is gone.
func (o *occupancy) setNodes(nodes *snapshot.Nodes) {
	held := make(snapshot.Columns, len(o.Held))
	for name := range o.Held {
		held[name] = make([]int64, len(nodes.List))
	}
	moves := make([][2]int32, 0, len(o.nodes))
	for name, n := range o.nodes {
		before := n.index
		n.index, _ = nodes.Index(name)
		moves = append(moves, [2]int32{before, n.index})
	}
	for name, column := range held {
		old := o.Held[name]
		for _, move := range moves {
			column[move[1]] = old[move[0]]
		}
		if !slices.ContainsFunc(column, func(amount int64) bool { return amount != 0 }) {
			delete(held, name)
		}
	}
	o.Nodes = nodes
	o.Held = held
	o.attachments.SetNodes(nodes)
}

// add puts replicas of a hold on nodes.
func (o *occupancy) add(p *placement, replicas []fit.Placed, sharedDevices []devices.Allocation) {
	if len(replicas) == 0 {
		return
	}
	before := p.placed()
	for _, placed := range replicas {
		r := replica{o.nodeAt(placed.Node), placed.Devices}
		p.replicas = append(p.replicas, r)
		o.charge(p, r, 1)
	}
	if before == 0 {
		p.sharedDevices = sharedDevices
		o.setPresent(p, true)
	}
	o.chargeQuota(p, before)
	o.guesswork.follow(p, before)
	o.openings.arrived(p.pod.shape)
}

// remove takes up to n replicas of a hold off the nodes that match, the latest first, and returns them.
func (o *occupancy) remove(p *placement, n int32, matches func(replica) bool) (removed []fit.Placed) {
	for _, r := range o.detach(p, n, matches) {
		o.openings.departed(p.pod.shape, r.node.name)
		removed = append(removed, fit.Placed{Node: r.node.index, Devices: r.devices})
	}
	return removed
}

func (o *occupancy) removeAll(p *placement) []fit.Placed { return o.remove(p, p.placed(), anywhere) }

func anywhere(replica) bool { return true }

// move hands n replicas of one hold to another where they lie, which frees nothing on the nodes.
func (o *occupancy) move(from, to *placement, n int32) {
	var moved []fit.Placed
	for _, r := range o.detach(from, n, anywhere) {
		moved = append(moved, fit.Placed{Node: r.node.index, Devices: r.devices})
	}
	o.add(to, moved, nil)
}

func (o *occupancy) detach(p *placement, n int32, matches func(replica) bool) (detached []replica) {
	before := p.placed()
	for i := len(p.replicas) - 1; i >= 0 && int32(len(detached)) < n; i-- {
		r := p.replicas[i]
		if !matches(r) {
			continue
		}
		last := len(p.replicas) - 1
		p.replicas[i] = p.replicas[last]
		p.replicas = slices.Delete(p.replicas, last, last+1)
		o.charge(p, r, -1)
		detached = append(detached, r)
	}
	if len(detached) == 0 {
		return nil
	}
	if p.placed() == 0 {
		o.setPresent(p, false)
		p.replicas = nil
		p.sharedDevices = nil
	}
	o.chargeQuota(p, before)
	o.guesswork.follow(p, before)
	o.openings.storageClasses.Insert(p.pod.StockClasses()...)
	if len(o.nodes) == 0 {
		clear(o.Held) // estimates are quicker without the columns
	}
	return detached
}

func (o *occupancy) nodeAt(index int32) *node {
	name := o.Nodes.List[index].Name
	if o.nodes[name] == nil {
		o.nodes[name] = &node{name: name, index: index, holds: map[*placement]int32{}}
	}
	return o.nodes[name]
}

// charge counts one replica on its node if sign is 1, and takes it off if sign is -1.
func (o *occupancy) charge(p *placement, r replica, sign int32) {
	o.Hold(p.pod.shape, r.node.index, int64(sign))
	o.attachments.AddReplica(p.pod.Attachments, r.node.name, sign)
	o.setDevices(r.devices, sign > 0)
	r.node.holds[p] += sign
	if r.node.holds[p] == 0 {
		delete(r.node.holds, p)
	}
	if len(r.node.holds) == 0 {
		delete(o.nodes, r.node.name)
	}
}

func (o *occupancy) setDevices(allocations []devices.Allocation, taken bool) {
	for _, a := range allocations {
		if taken {
			o.pools.Take(a)
		} else {
			o.pools.Release(a)
			o.openings.devicesFreed(o.pools, a)
		}
	}
}

// setPresent follows a hold's first replica, and its last.
func (o *occupancy) setPresent(p *placement, present bool) {
	o.openings.claims.Insert(o.occupants.set(occupant{placement: p}, present)...)
	o.setDevices(p.sharedDevices, present)
	setIn(o.withDevices, p, present && p.pod.usesDevices())
	for _, class := range p.pod.StockClasses() {
		o.byStock.Set(class, p, present)
	}
	for _, c := range p.pod.Charges {
		o.quotaUsers.Set(c.Account, p, present)
	}
}

// chargeQuota follows a change in the number of a hold's replicas.
func (o *occupancy) chargeQuota(p *placement, before int32) {
	o.quota.Charge(p.pod.Charges, before, p.placed())
	if len(p.pod.Charges) > 0 && p.placed() < before {
		o.openings.quotas.Insert(p.pod.namespace)
	}
}

// overfull reports whether a node has too little of something that a hold takes there.
func (o *occupancy) overfull(p *placement, n *node) bool {
	lacks := func(a snapshot.Amount) bool {
		return o.Left(a.Name, n.index) < 0 && !p.pod.GetsFromDevices(a.Name, o.Nodes, n.index)
	}
	return slices.ContainsFunc(p.pod.Cost, lacks) || o.attachments.Exceeded(p.pod.Attachments, n.name)
}
