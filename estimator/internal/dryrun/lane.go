package dryrun

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/time/rate"
)

// A namespace may have so many trials waiting in a lane, and so many under way. All together may have sixteen times that.
const maxWaiting, maxUnderWay, namespacesAtMost = 128, 2, 16

// lane starts trials at a bounded rate. Namespaces take turns, so one that has many keeps no other waiting for long.
// It is safe for concurrent use.
type lane struct {
	limit *rate.Limiter
	// changed receives when a trial may have become ready to start.
	changed chan struct{}

	mu sync.Mutex
	// turns has the namespaces with waiting trials, the next one first.
	turns    []string
	waiting  map[string][]*Trial
	underWay map[string]int
	// These are the sums of all namespaces.
	allWaiting, allUnderWay int
}

func newLane(perSecond rate.Limit) *lane {
	return &lane{
		limit:    rate.NewLimiter(perSecond, 2*int(perSecond)),
		changed:  make(chan struct{}, 1),
		waiting:  map[string][]*Trial{},
		underWay: map[string]int{},
	}
}

// add returns how many trials of the same namespace are ahead, and false if there is no room.
func (l *lane) add(trial *Trial) (ahead int, added bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ahead = len(l.waiting[trial.namespace])
	switch {
	case ahead == 0:
		l.turns = append(l.turns, trial.namespace)
	case ahead >= maxWaiting || l.allWaiting >= maxWaiting*namespacesAtMost:
		return ahead, false
	}
	l.waiting[trial.namespace] = append(l.waiting[trial.namespace], trial)
	l.allWaiting++
	l.signal()
	return ahead, true
}

func (l *lane) signal() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// next returns a trial that counts as under way until it is passed to done. It is nil once ctx has ended.
func (l *lane) next(ctx context.Context) *Trial {
	// The trial is picked after the wait for the rate, so that a namespace which comes meanwhile gets its turn.
	if l.limit.Wait(ctx) != nil {
		return nil
	}
	for {
		if trial := l.take(); trial != nil {
			return trial
		}
		select {
		case <-ctx.Done():
			return nil
		case <-l.changed:
		}
	}
}

// take passes over the trials that another lane has started.
func (l *lane) take() *Trial {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.allUnderWay < maxUnderWay*namespacesAtMost {
		turn := slices.IndexFunc(l.turns, func(namespace string) bool { return l.underWay[namespace] < maxUnderWay })
		if turn < 0 {
			break
		}
		if trial := l.pop(turn); trial.taken.CompareAndSwap(false, true) {
			l.underWay[trial.namespace]++
			l.allUnderWay++
			return trial
		}
	}
	return nil
}

func (l *lane) pop(turn int) *Trial {
	namespace := l.turns[turn]
	trial := l.waiting[namespace][0]
	l.turns = slices.Delete(l.turns, turn, turn+1)
	l.allWaiting--
	if l.waiting[namespace] = slices.Delete(l.waiting[namespace], 0, 1); len(l.waiting[namespace]) > 0 {
		l.turns = append(l.turns, namespace)
	} else {
		delete(l.waiting, namespace)
	}
	return trial
}

func (l *lane) done(trial *Trial) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.allUnderWay--
	if l.underWay[trial.namespace]--; l.underWay[trial.namespace] == 0 {
		delete(l.underWay, trial.namespace)
	}
	l.signal()
}
