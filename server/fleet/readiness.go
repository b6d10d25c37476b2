package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/estimator"
)

// maxSilence is how long the server stays unready for an only member that throttles it, or sends nothing.
const maxSilence = 25 * time.Second

// ErrReading is why a server is unready while nothing is wrong.
var ErrReading = errors.New("reading the cluster")

// AwaitReadiness returns once every member has been read or has had its chance, or ctx ends. Meanwhile it
// reports what it waits for.
//
// An answer of -1 harms Karmada far less than a Service without endpoints, so an API server that is down
// delays nothing. Credentials that are rejected do, so that a bad rollout leaves the working pods in place.
func (f *Fleet) AwaitReadiness(ctx context.Context, report func(error)) error {
	unready := f.fleetUnready
	if !f.FollowsClusters() {
		unready = memberUnready(f.Members()[0])
	}
	var logged bool
	return wait.PollUntilContextCancel(ctx, progressPoll, true, func(context.Context) (bool, error) {
		why := unready()
		if rejected(why) && !logged {
			logged = true
			klog.ErrorS(why, "Staying unready until the credentials are accepted")
		}
		if why != nil {
			report(why)
		}
		return why == nil, nil
	})
}

func rejected(err error) bool { return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) }

func (f *Fleet) fleetUnready() error {
	_, known := f.plane.Clusters()
	switch failure := f.plane.Failure(); {
	case !known && rejected(failure):
		return fmt.Errorf("the control plane rejects --karmada-kubeconfig: %w", failure)
	case !f.plane.Settled(), known && !f.listed.Load(), slices.ContainsFunc(f.Members(), func(m *Member) bool { return !m.tried.Load() }):
		return ErrReading
	case !known && failure == nil:
		klog.InfoS("The control plane has sent no Clusters yet; answering -1 until it does")
	}
	return nil
}

func memberUnready(m *Member) func() error {
	e := m.reading.Load().estimator
	progress := newProgress(e)
	return func() error {
		idle, failure := progress.check()
		switch {
		case e.Ready():
		case rejected(failure):
			return fmt.Errorf("the member rejects this server's credentials: %w", failure)
		case failure == nil && idle < maxSilence:
			return ErrReading
		case failure == nil:
			klog.InfoS(
				"The API server has sent nothing for a while; answering -1 until it does",
				"cluster",
				m.Name,
				"cause",
				e.Snapshot().Failure(),
			)
		}
		return nil
	}
}

// progress follows a member's first reading.
type progress struct {
	estimator *estimator.Estimator
	received  int
	grew      time.Time
}

func newProgress(e *estimator.Estimator) *progress { return &progress{estimator: e, grew: time.Now()} }

// check says how long nothing has arrived, and why the reading has failed, if it has.
func (p *progress) check() (idle time.Duration, failure error) {
	nodes, pods, failure := p.estimator.Snapshot().Progress()
	if nodes+pods > p.received {
		p.received = nodes + pods
		p.grew = time.Now()
	}
	return time.Since(p.grew), failure
}
