package estimator

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// controlPlaneWait is the longest that a question waits for the control plane.
const controlPlaneWait = 200 * time.Millisecond

// Estimate answers a question. Beside an error, the Answer has what was known by then.
func (e *Estimator) Estimate(ctx context.Context, q Question) (Answer, error) {
	if !e.Ready() {
		return Answer{}, ErrNotSynced
	}
	answer := Answer{Freshness: e.freshness()}
	if answer.Stale && q.FromScheduler {
		return answer, fmt.Errorf("%w: last confirmed %s ago", ErrStale, answer.Age.Round(time.Second))
	}
	if err := checkQuestion(&q); err != nil {
		return answer, err
	}
	c := count{e: e, deadline: e.deadline(ctx), forScheduler: q.FromScheduler}
	if q.FromScheduler && e.options.ControlPlane != nil {
		answer.Behind = !e.catchUp(ctx, c.deadline, &q)
	}

	v, err := e.enter(ctx, c.deadline)
	if err != nil {
		return answer, err
	}
	defer v.leave()
	if !q.FromScheduler && q.Components == nil {
		c.explanation = e.newExplanation(v.View, &q)
	}
	if answer.TemplateSource, err = c.admit(v.View, &q); err != nil {
		return answer, err
	}
	result, err := c.run(ctx, v, e.variation(v.View, &q))
	answer.Replicas, answer.Exact, answer.Held = result.Replicas, result.Exact, result.Held
	answer.Limit, answer.Explanation = limitOf(result.Limit), c.explanation
	return answer, err
}

func (e *Estimator) catchUp(ctx context.Context, deadline time.Time, q *Question) bool {
	wait := min(controlPlaneWait, time.Until(deadline)*4/5)
	return e.options.ControlPlane.CatchUp(ctx, time.Now().Add(wait), q.Workload, func(cached *snapshot.Workload) bool {
		return q.Components == nil && (cached == nil || !template.Agrees(cached, q.Requirements))
	})
}

// resolve finds a subject's template. Unless lenient, a workload that cannot be found is an error.
func (e *Estimator) resolve(view snapshot.View, s *Subject, lenient bool) (t template.Template, err error) {
	switch {
	case s.Manifest != nil:
		t = e.resolver.Of(view, s.Manifest, template.Caller)
		t.Bring(claimsOf(s))
	case lenient || s.Requirements != nil:
		t = e.resolver.Resolve(view, s.Workload, s.Namespace, s.Requirements)
		if !lenient && t.Source == template.Request {
			t.Source = template.Caller
		}
	default:
		w, source := e.resolver.Find(view, s.Workload)
		if w == nil {
			return t, fmt.Errorf("%s %q in namespace %q: %w", s.Workload.Kind, s.Workload.Name, s.Workload.Namespace, ErrNotFound)
		}
		t = e.resolver.Of(view, w, source)
	}
	return t, checkPod(&t.Pod.Spec)
}

func claimsOf(s *Subject) (claims template.Claims) {
	for _, object := range s.Claims {
		switch o := object.(type) {
		case *corev1.PersistentVolumeClaim:
			claims.Volumes = append(claims.Volumes, *o)
		case *resourcev1.ResourceClaim:
			claims.Devices = append(claims.Devices, *o)
		case *resourcev1.ResourceClaimTemplate:
			claims.DeviceTemplates = append(claims.DeviceTemplates, *o)
		}
	}
	return claims
}

// variation is how a question sees the holds.
func (e *Estimator) variation(view snapshot.View, q *Question) (v holds.Variation) {
	if !e.options.NoAssumedHolds {
		for _, w := range q.Assumed {
			v.Assumed = append(v.Assumed, holds.AssumedWorkload(w))
		}
	}
	if workload := q.Workload; q.UseReservations && workload.Name != "" && e.board.HasReservations(workload) {
		v.Without = func(h *holds.Hold) bool { return h.Source == holds.Reservation && h.Workload == workload }
	}
	if q.ExcludeNodes != nil {
		v.Excluded = make([]bool, len(view.Nodes().List))
		for i, node := range view.Nodes().List {
			v.Excluded[i] = q.ExcludeNodes.Matches(labels.Set(node.Labels))
		}
	}
	return v
}
