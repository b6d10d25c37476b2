package fleet

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/autoscaling"
	"github.com/headroom-k8s/headroom/snapshot/contain"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

const (
	// concurrentReaders is how many members are first read at a time, so that memory does not spike.
	concurrentReaders = 4
	// A member gives up its place among those when it has sent nothing for stallTime, or after maxTurn.
	stallTime, maxTurn = 10 * time.Second, 30 * time.Second
	progressPoll       = 10 * time.Millisecond
	// The pause after a failure grows from firstRetry to lastRetry.
	firstRetry, lastRetry = time.Second, 10 * time.Second
	// panicPause is longer, since the next reading may well meet the same fault.
	panicPause = 30 * time.Second
	// A Secret is read every secretRefresh and, at most every secretRetry, after a rejected request.
	secretRefresh, secretRetry = time.Minute, 3 * time.Second
)

var errRerouted = errors.New("the way to the cluster has changed")

// supervisor keeps one member read, for as long as its Cluster is there.
type supervisor struct {
	fleet   *Fleet
	member  *Member
	cluster atomic.Pointer[controlplane.Cluster]
	// rerouted receives when the Cluster's route has changed.
	rerouted chan struct{}
	stop     context.CancelFunc
}

func newSupervisor(f *Fleet, name string) *supervisor {
	m := &Member{
		Name:          name,
		maxStaleness:  f.config.Watch.MaxStaleness,
		callsNotReady: f.plane.CallsNotReady,
		patience:      f.config.Estimator.WorkBudget + overtime,
		workers:       f.workers,
	}
	m.setReading(reading{heard: time.Now()})
	return &supervisor{fleet: f, member: m, rerouted: make(chan struct{}, 1)}
}

func (s *supervisor) update(cluster *controlplane.Cluster) {
	if before := s.cluster.Swap(cluster); before != nil && !reflect.DeepEqual(before.Route, cluster.Route) {
		signal(s.rerouted)
	}
}

// prepare returns the supervisor's work, which ends with ctx or with stop.
func (s *supervisor) prepare(ctx context.Context) func() {
	ctx, s.stop = context.WithCancel(ctx)
	return func() { s.run(ctx) }
}

func (s *supervisor) run(ctx context.Context) {
	m := s.member
	var logged string
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		err := s.read(ctx)
		m.setReading(reading{failure: err, heard: time.Now().Add(-m.Freshness().Age)})
		m.tried.Store(true)
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, errRerouted):
			klog.InfoS("Reading a cluster afresh, since the way to it has changed", "cluster", m.Name)
			continue
		case errors.Is(err, contain.ErrPanic):
			pause = panicPause
		case errors.Is(err, limits.ErrMemberTooLarge):
			pause = limits.MemberRetry
		}
		if seconds, asked := apierrors.SuggestsClientDelay(err); asked {
			pause = max(pause, min(time.Duration(seconds)*time.Second, snapshot.LongestWait(m.maxStaleness)))
		}
		if logged != err.Error() {
			logged = err.Error()
			klog.InfoS("Cannot read a cluster; retrying", "cluster", m.Name, "cause", logged)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.rerouted:
		case <-time.After(wait.Jitter(pause, 0.2)):
		}
	}
}

// read connects to the member and follows it. It returns why that has ended, which an outage is not.
func (s *supervisor) read(ctx context.Context) error {
	f := s.fleet
	a, err := f.accessTo(ctx, s.cluster.Load())
	if err != nil {
		return err
	}
	l, err := f.linkTo(s.member.Name, a)
	if err != nil {
		return err
	}
	if err := l.probe(ctx); err != nil && f.config.ViaProxy {
		return fmt.Errorf("through Karmada's proxy: %w; %s", err, ProxyAdvice)
	} else if err != nil {
		return err
	}
	cluster, err := f.config.WatchMember(s.member.Name, l.config)
	if err != nil {
		return err
	}

	select {
	case f.readers <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	options := f.config.Estimator
	options.Peers = f.snapshots
	options.NodePools = autoscaling.In(s.member.Name, options.NodePools)
	options.ControlPlane = f.plane.Join(s.member.Name)
	defer f.plane.Leave(options.ControlPlane)
	dryRuns := &dryRunWay{supervisor: s, reader: l.config, tried: make(chan struct{})}
	if f.config.ViaProxy {
		options.DryRunClient = dryRuns.client
	}
	e := estimator.New(cluster, options)

	ctx, stop := contain.WithCancel(ctx)
	defer stop(nil)
	go e.Run(ctx) // nobody waits for it, since after a panic it may never end
	go s.member.listen(ctx, cluster)
	if (f.config.ViaProxy || f.config.Services.Host != "") && options.DryRuns != estimator.Never {
		go dryRuns.follow(ctx)
	}
	s.member.setReading(reading{estimator: e, heard: s.member.reading.Load().heard})
	awaitFirstReading(ctx, e)
	<-f.readers
	s.member.tried.Store(true)
	return s.followAccess(ctx, l, a)
}

// awaitFirstReading returns once a member has been read, or has had its turn.
func awaitFirstReading(ctx context.Context, e *estimator.Estimator) {
	var arrivals arrivals
	_ = wait.PollUntilContextTimeout(ctx, progressPoll, maxTurn, false, func(context.Context) (bool, error) {
		nodes, pods, failure := e.Snapshot().Progress()
		return e.Ready() || arrivals.silence(nodes+pods) > stallTime, failure
	})
}

// followAccess keeps a link's token current, until more than that changes or ctx ends.
func (s *supervisor) followAccess(ctx context.Context, l *link, inUse access) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.rerouted:
		case <-l.rejected:
		case <-time.After(wait.Jitter(secretRefresh, 0.2)):
		}
		// What is in use may go on working while the Secret cannot be read.
		if a, err := s.fleet.accessTo(ctx, s.cluster.Load()); err == nil {
			if !a.sameConnection(inUse) {
				return errRerouted
			}
			l.token.Store(&a.token)
		}
		select {
		case <-ctx.Done():
		case <-time.After(secretRetry):
		}
	}
}
