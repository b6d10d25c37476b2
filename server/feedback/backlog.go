package feedback

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/forecast"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// backlog has the bindings that Karmada has refused, in classes, and remembers how much room each class had.
// A class is open while some change may have let one of its bindings in. It serves one goroutine.
type backlog struct {
	waiters map[snapshot.Ref]*waiter
	classes map[string]*class
	// open has, for each open class, how many judgements there had been when it was opened.
	open       map[*class]int
	judgements int
	// clusters are as the scheduler sees them, by name.
	clusters map[string]*karmada.Cluster
	// rooms has, by member, what it had for each class when it was last counted. It has had no more since.
	rooms map[string]map[*class]forecast.Room
}

// class is the refused bindings that ask for the same pod under the same placement, whatever their replicas.
type class struct {
	key     string
	waiters sets.Set[*waiter]
	// request is what Karmada takes one replica to need.
	request snapshot.Amounts
	// candidates names the clusters that pass the scheduler's filters. It is nil if they are to be found again.
	candidates []string
	// The scheduler is taken to go by its resource models until models.until. Its flags cannot be seen, but it
	// has refused what only those would.
	models backoff
}

// waiter is one refused binding.
type waiter struct {
	*controlplane.Refused
	class *class
	// alone says that its pod's labels or name bear on its room, so that it shares its class with none.
	alone bool
	// rest keeps it from being woken again too soon.
	rest backoff
}

// backoff is a pause that doubles each time that it is begun.
type backoff struct {
	until time.Time
	next  time.Duration
}

func (b *backoff) begin(now time.Time, first, longest time.Duration) {
	pause := max(first, b.next)
	b.until, b.next = now.Add(pause), min(2*pause, longest)
}

func newBacklog() *backlog {
	return &backlog{
		waiters:  map[snapshot.Ref]*waiter{},
		classes:  map[string]*class{},
		open:     map[*class]int{},
		clusters: map[string]*karmada.Cluster{},
		rooms:    map[string]map[*class]forecast.Room{},
	}
}

// inTurn puts the highest priority first, and then the longest wait.
func inTurn(a, b *waiter) int {
	return cmp.Or(
		cmp.Compare(b.Priority, a.Priority),
		a.Since.Compare(b.Since),
		a.Created.Compare(b.Created),
		a.Workload.Compare(b.Workload),
	)
}

// file puts a waiter into the class of a key, and has that judged. With no key, it only leaves its class.
func (b *backlog) file(w *waiter, key string) {
	if old := w.class; old != nil && old.key != key {
		w.class = nil
		if old.waiters.Delete(w); len(old.waiters) == 0 {
			b.forget(old)
			delete(b.open, old)
			delete(b.classes, old.key)
		}
	}
	if key == "" {
		return
	}
	if b.classes[key] == nil {
		b.classes[key] = &class{key: key, waiters: sets.Set[*waiter]{}, request: w.Request()}
	}
	w.class = b.classes[key]
	w.class.waiters.Insert(w)
	b.reopen(w.class)
}

// forget has a class counted again in every member, and judged.
func (b *backlog) forget(c *class) {
	for _, rooms := range b.rooms {
		delete(rooms, c)
	}
	b.reopen(c)
}

// followGain opens the classes that a member may now have more room for.
func (b *backlog) followGain(member string, gain estimator.Gain) {
	if !gain.Anything && !gain.Something {
		return
	}
	for c, room := range b.rooms[member] {
		if gain.MayMeet(room.Need) {
			delete(b.rooms[member], c)
			b.reopen(c)
		}
	}
}

// followCluster takes nil for a cluster that is gone.
func (b *backlog) followCluster(name string, after *karmada.Cluster) {
	before := b.clusters[name]
	b.clusters[name] = after
	if after == nil {
		delete(b.clusters, name)
	}
	if before == nil || after == nil || !filteredAlike(*before, *after) {
		delete(b.rooms, name)
		for _, c := range b.classes {
			c.candidates = nil
			b.reopen(c)
		}
		return
	}
	// A newer summary helps only where Karmada's own estimate has risen, and ours is not known to be 0.
	for _, c := range b.classes {
		_, open := b.open[c]
		if room, counted := b.rooms[name][c]; open || counted && room.Replicas == 0 {
			continue
		}
		risen := after.BySummary(c.request, nil) > before.BySummary(c.request, nil) ||
			after.ByModels(c.request, nil) > before.ByModels(c.request, nil)
		if risen && slices.Contains(c.candidates, name) {
			b.reopen(c)
		}
	}
}

// filteredAlike reports that two versions of a cluster differ in their summaries at most.
func filteredAlike(a, b karmada.Cluster) bool {
	a.Summary, a.Nodes = b.Summary, b.Nodes
	return reflect.DeepEqual(a, b)
}

// candidatesOf returns the clusters that a class could go to, in the order of their names.
func (b *backlog) candidatesOf(c *class) (clusters []*karmada.Cluster) {
	if c.candidates == nil {
		c.candidates = []string{}
		for _, cluster := range c.sample().Candidates(slices.Collect(maps.Values(b.clusters))) {
			c.candidates = append(c.candidates, cluster.Name)
		}
		slices.Sort(c.candidates)
	}
	for _, name := range c.candidates {
		clusters = append(clusters, b.clusters[name])
	}
	return clusters
}

// sample returns a waiter that stands for all.
func (c *class) sample() *waiter {
	for w := range c.waiters {
		return w
	}
	return nil
}

func (b *backlog) reopen(c *class) {
	if _, open := b.open[c]; !open {
		b.open[c] = b.judgements
	}
}

// toJudge returns the open classes in the order in which to count them. Those that have never been counted come last,
// so that a great many do not hold up the rest. Those that one change has opened go by the turn of their bindings.
func (b *backlog) toJudge() []*class {
	firsts := map[*class]*waiter{}
	for c := range b.open {
		firsts[c] = slices.MinFunc(c.waiters.UnsortedList(), inTurn)
	}
	uncounted := map[bool]int{true: 1}
	b.judgements++
	return slices.SortedFunc(maps.Keys(b.open), func(x, y *class) int {
		return cmp.Or(
			cmp.Compare(uncounted[x.candidates == nil], uncounted[y.candidates == nil]),
			cmp.Compare(b.open[x], b.open[y]),
			inTurn(firsts[x], firsts[y]),
		)
	})
}

func (b *backlog) openAll() {
	for _, c := range b.classes {
		b.reopen(c)
	}
}
