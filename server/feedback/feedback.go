// Package feedback has what Headroom writes to the Karmada control plane. Each write is small, can be turned off,
// and is harmless if Headroom vanishes.
//
// Karmada parks a binding that it has refused for minutes, and freed room wakes nothing. The waker (waker.go) keeps
// those bindings in classes (backlog.go), finds the ones that fit now (judge.go), and requeues them (patch.go).
//
// Karmada also takes the lower of our answer and its own estimate. The summaries (summary.go) are that estimate's input.
package feedback

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/dynamic"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Config says what to write.
type Config struct {
	// Karmada reaches the control plane. If it is nil, nothing is written.
	Karmada              *rest.Config
	Wake, PublishSummary bool
}

// Feedback writes for one fleet while it is Run.
type Feedback struct {
	// Each is nil if it is turned off.
	waker     *waker
	summaries *summaries
}

// New registers the metrics of what is turned on.
func New(f *fleet.Fleet, config Config, registry prometheus.Registerer) (*Feedback, error) {
	fb := &Feedback{}
	if config.Karmada == nil || f.ControlPlane() == nil {
		return fb, nil
	}
	karmada := rest.CopyConfig(config.Karmada)
	karmada.QPS = -1 // each writer bounds its own rate
	karmada.UserAgent = "headroom"
	karmada.Timeout = requestTimeout
	objects, err := dynamic.NewForConfig(karmada)
	if err != nil {
		return nil, err
	}
	reviews, err := authorizationclient.NewForConfig(karmada)
	if err != nil {
		return nil, err
	}
	to := writer{objects, reviews.SelfSubjectAccessReviews()}
	if config.PublishSummary {
		fb.summaries = newSummaries(f, to, clock.RealClock{}, registry)
	}
	if config.Wake {
		fb.waker = newWaker(f, to, fb.summaries, clock.RealClock{}, registry)
	}
	return fb, nil
}

// Run writes until ctx ends.
func (fb *Feedback) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	if fb.summaries != nil {
		running.Go(func() { fb.summaries.run(ctx) })
	}
	if fb.waker != nil {
		running.Go(func() { fb.waker.right.follow(ctx) })
		running.Go(func() { fb.waker.run(ctx) })
	}
}

// Wakes reports whether room in a cluster will wake a binding that is refused now. Just after the start, it waits a
// moment to find out.
func (fb *Feedback) Wakes(ctx context.Context, cluster string) bool {
	return fb.waker != nil && fb.waker.right.await(ctx) && fb.waker.news.Covers(cluster)
}

// HasBinding is for a Feedback that Wakes.
func (fb *Feedback) HasBinding(workload snapshot.Ref) bool { return fb.waker.news.HasBinding(workload) }
