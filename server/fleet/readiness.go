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
	var arrivals arrivals
	return func() error {
		nodes, pods, failure := e.Snapshot().Progress()
		switch {
		case e.Ready():
		case rejected(failure):
			return fmt.Errorf("the member rejects this server's credentials: %w", failure)
		case failure == nil && arrivals.silence(nodes+pods) < maxSilence:
			return ErrReading
		case failure == nil:
			cause := e.Snapshot().Failure()
			klog.InfoS("The API server has sent nothing for a while; answering -1 until it does", "cluster", m.Name, "cause", cause)
		}
		return nil
	}
}

// AwaitReading is for a command, which asks once. It returns when every member has been read or has failed, or when the
// API servers have sent nothing for the length of patience, unless that is 0. Meanwhile it reports what has arrived.
func (f *Fleet) AwaitReading(ctx context.Context, patience time.Duration, report func(Size)) error {
	var arrivals arrivals
	return wait.PollUntilContextCancel(ctx, progressPoll, true, func(context.Context) (bool, error) {
		listed := f.listed.Load()
		if failure := f.Failure(); !listed && failure != nil {
			return false, fmt.Errorf("reading Karmada's Clusters: %w", failure)
		}
		awaited := !listed || f.FollowsClusters() && !f.plane.Settled()
		var size Size
		for _, m := range *f.members.Load() {
			r := m.reading.Load()
			if r.estimator == nil {
				awaited = awaited || r.failure == nil
				continue
			}
			ready := r.estimator.Ready()
			if !ready && !r.estimator.Snapshot().Live() {
				return false, nil // a dump is not silent, only large
			}
			nodes, pods, failure := r.estimator.Snapshot().Progress()
			size = Size{size.Nodes + nodes, size.Pods + pods}
			awaited = awaited || !ready && failure == nil && !m.Lost()
		}
		report(size)
		return !awaited || patience > 0 && arrivals.silence(size.Nodes+size.Pods) > patience, nil
	})
}

// arrivals follows a first reading.
type arrivals struct {
	received int
	grew     time.Time
}

// silence takes the number of objects so far, and returns how long it is since that grew, or since the first call.
func (a *arrivals) silence(received int) time.Duration {
	if received > a.received || a.grew.IsZero() {
		a.received = received
		a.grew = time.Now()
	}
	return time.Since(a.grew)
}
