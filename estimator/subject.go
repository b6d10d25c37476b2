package estimator

import (
	"context"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// controlPlaneWait is the longest that the scheduler waits for a read.
const controlPlaneWait = 200 * time.Millisecond

// subject is a question whose workload has been looked up, as far as that takes no View.
type subject struct {
	*Question
	// submitted is the Manifest after overrides.
	submitted template.Found
	// behind says that the control plane could not be read in time.
	behind bool
	// whole asks about all that a member gets of a workload, as one set.
	whole bool
	// like, if not nil, stands for the workload's templates.
	like Sample
	// local rules out dry runs.
	local bool
}

// lookUp does the reading and patching that must not happen under a lock. It completes the question's Workload.
func (e *Estimator) lookUp(ctx context.Context, deadline time.Time, q *Question) subject {
	s := subject{Question: q}
	if q.Manifest != nil && q.Components == nil {
		s.submitted = e.intake.resolver.Submitted(q.Manifest, q.Object)
		e.intake.resolver.Prepare(&s.submitted.Delivery)
		return s
	}
	until := mostOfTheWayTo(deadline)
	if limit := time.Now().Add(controlPlaneWait); q.FromScheduler && limit.Before(until) {
		until = limit
	}
	var delivery *controlplane.Delivery
	if plane := e.options.ControlPlane; plane != nil {
		s.behind = !readControlPlane(ctx, until, plane, q)
		q.Workload = plane.Identify(q.Workload)
		delivery = plane.Patching().Delivery(q.Workload)
		e.intake.resolver.Prepare(delivery)
	}
	if !e.options.NoTemplates && q.Workload.Namespace != "" && (delivery == nil || delivery.Unknown != nil) {
		e.snapshot.AwaitKind(ctx, until, q.Workload)
	}
	return s
}

// readControlPlane reports whether it was done in time. For the scheduler, it also reads the latest decisions.
func readControlPlane(ctx context.Context, deadline time.Time, plane *controlplane.ControlPlane, q *Question) bool {
	if q.FromScheduler && !q.Onlooker {
		return plane.CatchUp(ctx, deadline, q.Workload, func(cached *snapshot.Workload) bool {
			return cached == nil || q.Components == nil && cached.Custom == nil && !template.Agrees(cached, q.Requirements)
		})
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	_ = plane.ReadWhole(ctx, plane.Identify(q.Workload)) // the answer says if overrides are missing
	return true
}

// mostOfTheWayTo leaves a little time for what follows.
func mostOfTheWayTo(deadline time.Time) time.Time { return deadline.Add(-time.Until(deadline) / 5) }
