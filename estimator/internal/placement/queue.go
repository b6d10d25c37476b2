package placement

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/third_party/forked/golang/btree"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot"
)

// queue has the holds that lack nodes for some replicas, in classes.
type queue struct {
	occupancy *occupancy
	classes   map[classKey]*class
	// open has the classes that may fit somewhere. ready has those of them that are not stalled,
	// in the order of their first members.
	open  sets.Set[*class]
	ready *btree.BTree[*class]
	// wakers finds the classes that an opening is for.
	wakers *wakers
	spare  *btree.FreeList[*placement]
}

// class is waiting holds whose pods fit in just the same places. When one of them finds no node, the
// class is blocked, and none of them is tried until an opening wakes it.
type class struct {
	key classKey
	pod *pod // of any member

	members *btree.BTree[*placement]
	first   *placement
	// inSets has the members that are a StatefulSet's.
	inSets sets.Set[*placement]
	// charged sums the members' waiting.charged.
	charged int64

	// An open class may fit anywhere if onlyOn is nil, and otherwise on just those nodes.
	onlyOn sets.Set[string]
	// fruitless counts the plans in a row that used up the work budget without placing anything.
	// After too many, an open class is stalled.
	fruitless int
	stalled   bool
	// placedInARow counts the members that have fitted since the class was last blocked.
	placedInARow int

	// wasBlocked stays set. The next two say why the class was last blocked, if for no other rule.
	wasBlocked, lacksResources, lacksQuota bool
}

// classKey has all that decides where a pod fits.
type classKey struct {
	fingerprint fit.Fingerprint
	nominated   string
	// repellers names the anti-affinity of others that selects the pod.
	repellers string
	// claims names the pod's claims that are not its alone, and charges what it takes of quotas.
	claims, charges string
}

// waiting is a hold's entry in the queue.
type waiting struct {
	class *class // nil if the hold is not in the queue
	// charged is the missing replicas that questions must allow for, until they have been tried.
	// kube-scheduler has tried those that it has marked unschedulable.
	charged int32
}

const treeDegree = 16

func newQueue(cluster *fit.Cluster, o *occupancy) *queue {
	return &queue{
		occupancy: o,
		classes:   map[classKey]*class{},
		open:      sets.Set[*class]{},
		ready:     btree.New(treeDegree, func(a, b *class) bool { return goesBefore(a.first, b.first) }),
		wakers:    newWakers(cluster),
		spare:     btree.NewFreeList[*placement](btree.DefaultFreeListSize),
	}
}

// compareUrgency puts the scheduler's decisions first, since it waits for them. The rest are in the
// order in which kube-scheduler would get to their pods.
func compareUrgency(a, b *placement) int {
	return cmp.Or(cmp.Compare(a.stage(), b.stage()), cmp.Compare(b.priority(), a.priority()))
}

func (p *placement) stage() int {
	if p.decision {
		return -1
	}
	return int(p.hold.Source)
}

func (p *placement) priority() int64 {
	if p.hold.Nominated != "" {
		return math.MaxInt64
	}
	return int64(p.hold.Priority())
}

func compareTurns(a, b *placement) int {
	if order := compareUrgency(a, b); order != 0 {
		return order
	}
	return a.hold.Compare(b.hold.Key)
}

func goesBefore(a, b *placement) bool { return compareTurns(a, b) < 0 }

// first is the class whose turn it is, or nil.
func (q *queue) first() *class {
	c, _ := q.ready.Min()
	return c
}

// keyOf can change while a hold waits. Any change that may let it in also wakes it.
func (q *queue) keyOf(p *pod) classKey {
	occupants := q.occupancy.occupants
	key := classKey{fingerprint: p.fingerprint(), nominated: p.shape.Nominated, repellers: occupants.repellersOf(p.Replica)}
	for _, claim := range p.claims {
		if occupants.inUse(claim) {
			key.claims += fmt.Sprintf("%d %q;", claim.kind, claim.name)
		}
	}
	for _, c := range p.Charges {
		key.charges += fmt.Sprintf("%q %q %d %d;", c.Quota, c.Resource, c.Each, c.Once)
	}
	return key
}

// update puts a hold where it now belongs, which is nowhere if it lacks no node or was refused.
func (q *queue) update(p *placement) {
	if p.missing() <= 0 || p.pod.Replica == nil {
		q.leave(p)
		return
	}
	key := q.keyOf(p.pod)
	if c := p.waiting.class; c == nil || c.key != key {
		q.leave(p)
		q.join(p, key)
	}
	charged := max(0, p.missing()-p.hold.Unschedulable)
	p.waiting.class.charged += int64(charged - p.waiting.charged)
	p.waiting.charged = charged
}

func (q *queue) join(p *placement, key classKey) {
	c := q.classes[key]
	if c == nil {
		c = &class{key: key, pod: p.pod, inSets: sets.Set[*placement]{}, members: btree.NewWithFreeList(treeDegree, goesBefore, q.spare)}
		q.classes[key] = c
		q.open.Insert(c)
		q.wakers.set(c, true)
	}
	p.waiting.class = c
	setIn(c.inSets, p, p.inSet())
	q.change(c, func() { c.members.ReplaceOrInsert(p) })
}

func (q *queue) leave(p *placement) {
	c := p.waiting.class
	if c == nil {
		return
	}
	p.waited = p.waited || c.wasBlocked && p.placed() == 0
	c.charged -= int64(p.waiting.charged)
	p.waiting = waiting{}
	c.inSets.Delete(p)
	q.change(c, func() { c.members.Delete(p) })
	if c.first == nil {
		delete(q.classes, c.key)
		q.open.Delete(c)
		q.wakers.set(c, false)
	}
}

// change keeps ready in order while a class changes.
func (q *queue) change(c *class, change func()) {
	if c.first != nil {
		q.ready.Delete(c)
	}
	change()
	c.first, _ = c.members.Min()
	if c.first != nil && q.open.Has(c) && !c.stalled {
		q.ready.ReplaceOrInsert(c)
	}
}

// block records that a class fits nowhere.
func (q *queue) block(c *class, lacksResources, lacksQuota bool) {
	// A plan for only some nodes has learnt nothing new of the others.
	c.lacksResources = lacksResources && (c.onlyOn == nil || c.lacksResources)
	c.lacksQuota = lacksQuota
	c.wasBlocked = true
	c.placedInARow = 0
	c.fruitless = 0
	c.onlyOn = nil
	q.change(c, func() { q.open.Delete(c) })
}

func (q *queue) setStalled(c *class, stalled bool) { q.change(c, func() { c.stalled = stalled }) }

// wake has a class tried again on every node.
func (q *queue) wake(c *class) {
	c.onlyOn = nil
	if !q.open.Has(c) {
		q.change(c, func() { q.open.Insert(c) })
	}
}

// wakeOn has a class tried again on one node.
func (q *queue) wakeOn(c *class, node string) {
	switch {
	case c.pod.NodesDependOnEachOther():
		q.wake(c)
	case !q.open.Has(c):
		q.wake(c)
		c.onlyOn = sets.New(node)
	case c.onlyOn != nil:
		c.onlyOn.Insert(node)
	}
}

// awake reports that a class will be tried on every node anyway.
func (q *queue) awake(c *class) bool { return c.onlyOn == nil && q.open.Has(c) }

// only is the nodes that an open class may fit on, in order, or nil for all.
func (c *class) only(nodes *snapshot.Nodes) []int32 {
	if c.onlyOn == nil {
		return nil
	}
	only := make([]int32, 0, len(c.onlyOn))
	for name := range c.onlyOn {
		if node, exists := nodes.Index(name); exists {
			only = append(only, node)
		}
	}
	slices.Sort(only)
	return only
}

// recheckQueue has holds in the order of their keys.
type recheckQueue struct{ tree *btree.BTree[*placement] }

func newRecheckQueue() *recheckQueue {
	return &recheckQueue{btree.New(treeDegree, func(a, b *placement) bool { return a.hold.Compare(b.hold.Key) < 0 })}
}

func (q *recheckQueue) add(p *placement) { q.tree.ReplaceOrInsert(p) }

func (q *recheckQueue) remove(p *placement) { q.tree.Delete(p) }

func (q *recheckQueue) first() *placement {
	p, _ := q.tree.Min()
	return p
}
