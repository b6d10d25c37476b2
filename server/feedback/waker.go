package feedback

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/contain"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

const (
	// tick is how often the members are looked at while any binding waits.
	tick = 100 * time.Millisecond
	// Looks that wake nothing may take coreShare of a core in the long run, and run ahead of that by longestBurst.
	coreShare, longestBurst = 0.05, 2 * time.Second
	// wakesPerSecond is above the pace at which karmada-scheduler writes by default.
	wakesPerSecond, wakeBurst = 50, 100
	// patience is how long the scheduler has for a wake, once it has dealt with those before.
	patience = time.Second
	// After a wake has failed, the binding rests from firstRest to longestRest. The first is short, since the
	// scheduler may just not have seen the latest summary.
	firstRest, longestRest = 250 * time.Millisecond, 2 * time.Minute
	// After the scheduler has refused what only its resource models would, it is taken to use them for so long.
	firstBelief, longestBelief = 10 * time.Second, 5 * time.Minute
)

// waker requeues the bindings that Karmada has refused, once they fit. Only its right is safe for concurrent use.
type waker struct {
	fleet     *fleet.Fleet
	news      *controlplane.Newsfeed
	writer    writer
	summaries *summaries // may be nil
	clock     clock.Clock
	right     *right
	metrics   *wakeMetrics

	backlog *backlog
	members members
	// underWay has the wakes that the scheduler has yet to act on, the earliest first.
	underWay []*wake
	// outbid has the classes that lost room to some of those, and mixed the ones whose pods turn out to differ.
	outbid, mixed sets.Set[*class]
	// due has the classes that are to be judged again at some time.
	due map[*class]time.Time
	// sent is what has gone to members that cannot be read, since their summaries were made.
	sent       map[string]karmada.Added
	pace, work *rate.Limiter
}

func newWaker(f *fleet.Fleet, to writer, s *summaries, c clock.Clock, registry prometheus.Registerer) *waker {
	r := &right{fleet: f, writer: to, clock: c, asked: make(chan struct{})}
	return &waker{
		fleet: f, news: f.ControlPlane().Subscribe(), writer: to, summaries: s, clock: c, right: r,
		metrics: newWakeMetrics(registry, r, c),
		backlog: newBacklog(),
		members: members{},
		outbid:  sets.Set[*class]{},
		mixed:   sets.Set[*class]{},
		due:     map[*class]time.Time{},
		sent:    map[string]karmada.Added{},
		pace:    rate.NewLimiter(wakesPerSecond, wakeBurst),
		work:    rate.NewLimiter(coreShare*rate.Limit(time.Second.Microseconds()), int(longestBurst.Microseconds())),
	}
}

func (w *waker) run(ctx context.Context) {
	for {
		began := w.clock.Now()
		wakes := w.look(ctx)
		pause := tick
		if len(wakes) == 0 {
			spent := min(w.clock.Since(began), longestBurst)
			pause = max(tick, w.work.ReserveN(began, int(spent.Microseconds())).DelayFrom(began))
		}
		w.send(ctx, wakes)
		select {
		case <-ctx.Done():
			return
		case <-w.clock.After(pause):
		}
		if len(w.backlog.waiters) == 0 {
			select {
			case <-ctx.Done():
				return
			case <-w.news.Arrived():
			}
		}
	}
}

// look takes in all that has changed, and returns the bindings to wake. A panic costs only this look.
func (w *waker) look(ctx context.Context) []*wake {
	defer contain.Log()
	now := w.clock.Now()
	w.followControlPlane(now)
	w.members.follow(w.fleet, w.backlog)
	w.followTimers(now)
	for c := range w.mixed {
		for _, each := range c.waiters.UnsortedList() {
			each.alone = true
			w.backlog.file(each, w.news.Likeness(each.Binding, true))
		}
	}
	clear(w.mixed)
	if len(w.backlog.open) == 0 || !w.right.granted.Load() || !w.news.Current() {
		return nil
	}
	return w.judge(ctx, int(w.pace.TokensAt(now)))
}

func (w *waker) followControlPlane(now time.Time) {
	news := w.news.Take()
	b := w.backlog
	for name, cluster := range news.Clusters {
		b.followCluster(name, cluster)
		delete(w.sent, name)
	}
	for workload, refused := range news.Refused {
		w.followBinding(now, workload, refused)
	}
	if news.Dependencies {
		for member := range b.rooms {
			b.followGain(member, estimator.Gain{Something: true})
		}
	}
	if len(news.Refused) > 0 {
		w.metrics.setWaiting(b.waiters)
	}
}

// followBinding takes nil for a binding that is no longer refused.
func (w *waker) followBinding(now time.Time, workload snapshot.Ref, refused *controlplane.Refused) {
	b := w.backlog
	known := b.waiters[workload]
	if known != nil && (refused == nil || refused.ObjectUID != known.ObjectUID) {
		w.metrics.waited.Observe(now.Sub(known.Since).Seconds())
		w.endWake(now, known)
		b.file(known, "")
		delete(b.waiters, workload)
		known = nil
	}
	switch {
	case refused == nil:
		return
	case known == nil:
		known = &waiter{}
		b.waiters[workload] = known
	case refused.Wanted() != known.Wanted():
		known.rest = backoff{}
	case !refused.Trigger.Equal(known.Trigger) && !w.isUnderWay(known):
		w.expect(now, &wake{waiter: known}) // another server has woken it
	}
	before := known.Refused
	known.Refused = refused
	key := w.news.Likeness(refused.Binding, known.alone)
	if before == nil || before.Generation != refused.Generation || key != known.class.key {
		b.file(known, key)
	}
}

func (w *waker) isUnderWay(binding *waiter) bool {
	return slices.ContainsFunc(w.underWay, func(k *wake) bool { return k.waiter == binding })
}

func (w *waker) expect(now time.Time, k *wake) {
	k.deadline = now.Add(patience)
	w.underWay = append(w.underWay, k)
}

// endWake is for a binding that the scheduler has dealt with. Those that were woken after it get their turn only now.
func (w *waker) endWake(now time.Time, binding *waiter) {
	i := slices.IndexFunc(w.underWay, func(k *wake) bool { return k.waiter == binding })
	if i < 0 {
		return
	}
	w.underWay = slices.Delete(w.underWay, i, i+1)
	for _, later := range w.underWay[i:] {
		later.deadline = now.Add(patience)
	}
	w.reopenOutbid()
}

func (w *waker) reopenOutbid() {
	for c := range w.outbid {
		if len(c.waiters) > 0 {
			w.backlog.forget(c)
		}
	}
	clear(w.outbid)
}

func (w *waker) followTimers(now time.Time) {
	w.underWay = slices.DeleteFunc(w.underWay, func(k *wake) bool {
		if now.Before(k.deadline) {
			return false
		}
		w.fail(now, k, "refused")
		return true
	})
	for c, at := range w.due {
		if !now.Before(at) {
			delete(w.due, c)
			w.judgeAfresh(now, c)
		}
	}
}

// fail is for a wake that has led to no assignment.
func (w *waker) fail(now time.Time, k *wake, reason string) {
	w.metrics.failed.WithLabelValues(reason).Inc()
	if k.beyondModels && reason == "refused" {
		if !now.Before(k.class.models.until) {
			k.class.models.begin(now, firstBelief, longestBelief)
		}
	} else {
		k.rest.begin(now, firstRest, longestRest)
	}
	for _, cluster := range k.gainers {
		delete(w.sent, cluster)
	}
	w.judgeAfresh(now, k.class)
	w.reopenOutbid()
}

// judgeAfresh has a class counted and judged now, and again when the next of its pauses ends.
func (w *waker) judgeAfresh(now time.Time, c *class) {
	if len(c.waiters) == 0 {
		return
	}
	w.backlog.forget(c)
	ends := []time.Time{c.models.until}
	for each := range c.waiters {
		ends = append(ends, each.rest.until)
	}
	if ends = slices.DeleteFunc(ends, func(t time.Time) bool { return !t.After(now) }); len(ends) > 0 {
		w.due[c] = slices.MinFunc(ends, time.Time.Compare)
	}
}

// send first publishes the room that the wakes count on.
func (w *waker) send(ctx context.Context, wakes []*wake) {
	gainers := sets.Set[string]{}
	for _, k := range wakes {
		gainers.Insert(k.gainers...)
	}
	w.summaries.flush(ctx, gainers)
	for _, k := range wakes {
		w.pace.ReserveN(w.clock.Now(), 1)
		err := w.writer.wake(ctx, k.Refused)
		now := w.clock.Now()
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			w.metrics.wakes.Inc()
			klog.InfoS("Woke a refused binding", "workload", k.Workload.String(), "replicas", k.Wanted(), "clusters", k.gainers,
				"waited", now.Sub(k.Since).Round(time.Second))
			w.expect(now, k)
		case apierrors.IsInvalid(err), apierrors.IsNotFound(err):
			// It has changed meanwhile, which has requeued it. Most likely another server was quicker.
			w.expect(now, k)
		default:
			klog.InfoS("Cannot wake a binding", "workload", k.Workload.String(), "cause", err.Error())
			w.fail(now, k, "error")
		}
	}
}
