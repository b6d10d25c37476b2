package feedback

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/server/forecast"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// A judgement counts classes for countingSlice, and keeps a wake waiting for others no longer than gatheringSlice. The
// rest stay open for the next.
const countingSlice, gatheringSlice = 50 * time.Millisecond, 300 * time.Millisecond

// judgement is one look at the open classes.
type judgement struct {
	*waker
	now      time.Time
	outlook  *forecast.Outlook
	clusters []*karmada.Cluster
	// reserved has the workloads that some member keeps room for.
	reserved sets.Set[snapshot.Ref]
}

// wake is a binding that Karmada should assign now.
type wake struct {
	*waiter
	// gainers are the clusters that it is expected to get replicas in.
	gainers []string
	// beyondModels says that Karmada refuses it if it goes by its resource models.
	beyondModels bool
	// The wake has failed if the binding is still refused at the deadline.
	deadline time.Time
}

// judge returns the bindings that fit together now, in turn, and no more than so many.
func (w *waker) judge(ctx context.Context, most int) (wakes []*wake) {
	j := &judgement{waker: w, now: w.clock.Now(), outlook: forecast.NewOutlook(w.fleet, w.sent), reserved: w.members.reserved()}
	for _, cluster := range w.backlog.clusters {
		j.clusters = append(j.clusters, w.summaries.inForceAtWake(cluster))
	}

	// 1. Find the bindings that would fit alone, by what is remembered of the members or else is counted now.
	hopeful := j.findHopeful(ctx)
	if len(hopeful) == 0 {
		return nil
	}
	slices.SortFunc(hopeful, inTurn)

	// 2. Those that have been woken already come first.
	for _, earlier := range w.underWay {
		j.assign(ctx, earlier.waiter)
	}

	// 3. Assign the others in turn. One that does not fit keeps only the larger ones of its own class waiting.
	tooMany := map[*class]int64{}
	for _, next := range hopeful {
		c := next.class
		if least, failed := tooMany[c]; failed && next.Wanted() >= least && !j.reserved.Has(next.Workload) {
			continue
		}
		if len(wakes) >= most || len(wakes) > 0 && w.clock.Since(j.now) > gatheringSlice {
			w.backlog.reopen(c)
		} else if gainers := j.assign(ctx, next); gainers != nil {
			wakes = append(wakes, &wake{waiter: next, gainers: gainers, beyondModels: j.total(ctx, c, true) < next.Wanted()})
		} else if len(w.underWay)+len(wakes) > 0 {
			tooMany[c] = next.Wanted()
			w.outbid.Insert(c)
		}
	}
	return wakes
}

// findHopeful closes the classes that it has looked at.
func (j *judgement) findHopeful(ctx context.Context) (hopeful []*waiter) {
	b := j.backlog
	open := b.toJudge()
	began := j.clock.Now()
	for _, c := range open {
		if j.clock.Since(began) > countingSlice || ctx.Err() != nil {
			break
		}
		// What is remembered may be too high by now, and so tell of the wrong need.
		if len(j.hopefulIn(ctx, c)) > 0 {
			b.forget(c)
			hopeful = append(hopeful, j.hopefulIn(ctx, c)...)
		}
		delete(b.open, c)
	}
	return hopeful
}

func (j *judgement) hopefulIn(ctx context.Context, c *class) (hopeful []*waiter) {
	total := j.total(ctx, c, j.byModels(c))
	for w := range c.waiters {
		mayFit := w.Wanted() <= total || j.reserved.Has(w.Workload)
		if mayFit && !w.Rebalancing() && !j.now.Before(w.rest.until) && !j.isUnderWay(w) {
			hopeful = append(hopeful, w)
		}
	}
	return hopeful
}

func (j *judgement) byModels(c *class) bool { return j.now.Before(c.models.until) }

// total is the room that Karmada would see for a class in all its candidates together.
func (j *judgement) total(ctx context.Context, c *class, byModels bool) (total int64) {
	for _, cluster := range j.backlog.candidatesOf(c) {
		if cluster = j.summaries.inForceAtWake(cluster); !c.sample().GoesByRoom() {
			cluster = cluster.Uncapped() // only the commit check keeps it waiting
		}
		coarse := cluster.BySummary(c.request, j.sent[cluster.Name])
		if byModels {
			coarse = cluster.ByModels(c.request, j.sent[cluster.Name])
		}
		if coarse > 0 {
			total += int64(min(coarse, j.roomIn(ctx, c, cluster.Name)))
		}
	}
	return total
}

// roomIn is what Karmada would be told of a member.
func (j *judgement) roomIn(ctx context.Context, c *class, member string) int32 {
	if told, counted := j.members.withoutCount(member); !counted {
		return told
	}
	b := j.backlog
	if room, known := b.rooms[member][c]; known {
		return room.Replicas
	}
	room, counted := j.outlook.Room(ctx, c.sample().Binding, member)
	if !counted {
		return karmada.Unlimited
	}
	if b.rooms[member] == nil {
		b.rooms[member] = map[*class]forecast.Room{}
	}
	b.rooms[member][c] = room
	if room.Rule.MayReadLabels() && !c.sample().alone {
		j.mixed.Insert(c)
	}
	return room.Replicas
}

// assign returns nil if Karmada would not.
func (j *judgement) assign(ctx context.Context, w *waiter) (gainers []string) {
	claim := forecast.Claim{Binding: w.Binding, Clusters: j.clusters, ByModels: j.byModels(w.class)}
	if j.reserved.Has(w.Workload) {
		// Nobody else can have its room, so it gets an outlook of its own.
		claim.MayHaveRoom = func(member string) bool {
			told, counted := j.members.withoutCount(member)
			return counted || told > 0
		}
		return forecast.NewOutlook(j.fleet, j.sent, w.Workload).Assign(ctx, claim)
	}
	claim.MayHaveRoom = func(member string) bool { return j.roomIn(ctx, w.class, member) > 0 }
	return j.outlook.Assign(ctx, claim)
}
