package placement

import (
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/devices"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/index"
)

// Config is what stays the same for all of a member's Placements.
type Config struct {
	Admitter *admission.Admitter
	// TTL is how long a hold lasts without progress. With 0, holds never expire.
	TTL time.Duration
	// Exempt reports that a hold does not expire for now.
	Exempt func(*holds.Hold) bool
	// Ended hears of the end of each hold.
	Ended func(holds.Source, holds.Ending)
	// Against returns what evidence says against a workload's pod. It may be nil.
	Against func(snapshot.View, snapshot.Ref, *template.Template) *template.Evidence
	// Misjudged hears of a hold that has room, although kube-scheduler has found it none. It may be nil.
	Misjudged func(snapshot.View, snapshot.Ref)
}

// Placements is where every live hold lies. Update and Commit need the snapshot's write lock, and
// everything else an open View that is as far as the last Update.
type Placements struct {
	config Config

	byKey       map[holds.Key]*placement
	byNamespace index.Multimap[string, *placement]
	byObject    index.Multimap[objectName, *placement] // by the claims and volumes that their pods name
	// onGrace has the holds that are admitted again and again, for as long as they rest on a Grace.
	onGrace sets.Set[*placement]
	// bySet has the holds of each StatefulSet.
	bySet index.Multimap[snapshot.Ref, *placement]

	occupancy *occupancy
	queue     *queue
	// rechecks has the holds that stay where they are until they have been admitted and placed again.
	rechecks *recheckQueue
	timers   timers
	// rechecked says that the last plan was a recheck. Rechecks and the queue take turns.
	rechecked bool
	// kindsGiven is the View's, as of the last change of a claim or volume.
	kindsGiven int
	// gain is what may have made room since it was last taken.
	gain Gain
}

// placement is one hold, and the replicas of it that have nodes.
type placement struct {
	hold     *holds.Hold
	pod      *pod
	replicas []replica
	// sharedDevices are taken for as long as there is any replica.
	sharedDevices []devices.Allocation

	// decision marks a decision that the scheduler made while this server ran. Those go first.
	decision bool
	// waiting is how the queue has the replicas that lack nodes.
	waiting waiting

	// since is when the hold last made progress. First finding room after a wait is progress too.
	since time.Time
	// untried says that it is not known yet whether the hold fits, and waited that it did not.
	untried, waited bool
	// roomFound is when it last got a node after a wait.
	roomFound time.Time
	// stuck says that a StatefulSet's pod cannot start, and stopped that it is not created because of one that cannot.
	stuck, stopped bool
}

// replica is one held replica on its node, with the devices that it has for itself.
type replica struct {
	node    *node
	devices []devices.Allocation
}

func (p *placement) placed() int32 { return int32(len(p.replicas)) }

// wanted is the replicas that are to have nodes.
func (p *placement) wanted() int32 {
	if p.stopped {
		return 0
	}
	return min(p.hold.Wanted, fit.Max)
}

// missing is the replicas that lack a node.
func (p *placement) missing() int32 { return p.wanted() - p.placed() }

// New reads a view's bound pods, volumes and devices. It has no holds until Update gives it some.
func New(config Config, view snapshot.View) *Placements {
	o := newOccupancy(config.Admitter.Cluster(), view)
	return &Placements{
		config:      config,
		byKey:       map[holds.Key]*placement{},
		byNamespace: index.Multimap[string, *placement]{},
		byObject:    index.Multimap[objectName, *placement]{},
		onGrace:     sets.Set[*placement]{},
		bySet:       index.Multimap[snapshot.Ref, *placement]{},
		occupancy:   o,
		kindsGiven:  view.KindsGiven(),
		queue:       newQueue(config.Admitter.Cluster(), o),
		rechecks:    newRecheckQueue(),
		timers:      timers{overdrawn: map[admission.Account]time.Time{}, quotasToCheck: sets.Set[string]{}},
	}
}

// Empty reports that there is no hold.
func (p *Placements) Empty() bool { return len(p.byKey) == 0 }

// Busy reports whether Plan has anything to do.
func (p *Placements) Busy() bool { return p.queue.first() != nil || p.rechecks.first() != nil }

// Stalled reports that some hold is unplaced because the work budget is too short for it.
func (p *Placements) Stalled() bool { return len(p.queue.open) > p.queue.ready.Len() }

// PlacingDecisions reports whether a decision of the scheduler's is still waiting to be placed.
func (p *Placements) PlacingDecisions() bool {
	c := p.queue.first()
	return c != nil && c.first.decision
}

// CopyResources returns what pods and holds leave of the nodes.
func (p *Placements) CopyResources() fit.Resources {
	o := p.occupancy
	return fit.Resources{Nodes: o.Nodes, Free: o.Free.Clone(), Held: o.Held.Clone()}
}

// Held is a hold as it stands.
type Held struct {
	*holds.Hold
	Pod       admission.Pod
	Namespace string
	// Placed is how many replicas take room, and Lost how many have been found to fit nowhere.
	Placed, Lost int32
	// Progressed is when the hold last made progress.
	Progressed time.Time
	// Nodes has an entry for each of those replicas. Only Taking fills it in.
	Nodes []int32
}

func (p *placement) held() Held {
	return Held{Hold: p.hold, Pod: p.pod.Pod, Namespace: p.pod.namespace, Placed: p.placed(), Lost: p.lost(), Progressed: p.since}
}

// All yields every live hold, also those that take no room.
func (p *Placements) All() iter.Seq[Held] {
	return func(yield func(Held) bool) {
		for _, placed := range p.byKey {
			if !yield(placed.held()) {
				return
			}
		}
	}
}

// Placed is how many replicas of a hold take room.
func (p *Placements) Placed(key holds.Key) int32 {
	if placed := p.byKey[key]; placed != nil {
		return placed.placed()
	}
	return 0
}

// Lost is how many replicas of a hold have been found to fit nowhere.
func (p *Placements) Lost(key holds.Key) int32 {
	if placed := p.byKey[key]; placed != nil {
		return placed.lost()
	}
	return 0
}

func (p *placement) lost() int32 {
	if c := p.waiting.class; p.pod.Replica == nil || c != nil && c.wasBlocked {
		return p.missing()
	}
	return 0
}

// insert adds a hold that has no replica placed, and is not queued yet.
func (p *Placements) insert(h *holds.Hold, admitted *pod) *placement {
	placed := &placement{hold: h, pod: admitted, since: h.Since}
	p.byKey[h.Key] = placed
	p.file(placed, true)
	return placed
}

// delete takes a hold off the nodes and out of the queues.
func (p *Placements) delete(placed *placement) {
	p.occupancy.removeAll(placed)
	p.queue.leave(placed)
	p.rechecks.remove(placed)
	delete(p.byKey, placed.hold.Key)
	p.file(placed, false)
}

// setPod replaces the pod of a hold that has no replica placed.
func (p *Placements) setPod(placed *placement, admitted *pod) {
	p.file(placed, false)
	placed.pod = admitted
	p.file(placed, true)
}

// file enters a hold under what its pod depends on, or takes it out.
func (p *Placements) file(placed *placement, present bool) {
	p.byNamespace.Set(placed.pod.namespace, placed, present)
	setIn(p.onGrace, placed, present && placed.pod.OnGrace)
	if placed.inSet() {
		p.bySet.Set(placed.hold.Workload, placed, present)
	}
	for _, name := range placed.pod.objects {
		p.byObject.Set(name, placed, present)
	}
}
