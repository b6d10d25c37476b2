package estimator

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/limits"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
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
		return answer, answer.err()
	}
	if err := q.check(); err != nil {
		return answer, err
	}
	c := count{e: e, deadline: e.deadline(ctx), forScheduler: q.FromScheduler}
	if q.FromScheduler && e.options.ControlPlane != nil {
		answer.Behind = !e.catchUp(ctx, c.deadline, &q)
	}

	state, err := e.stateFor(ctx, &q, halfwayTo(c.deadline))
	if err != nil {
		return answer, err
	}
	defer state.Close()
	// However long the waits above took, the count has half a budget.
	if least := halfwayTo(e.deadline(ctx)); c.deadline.Before(least) {
		c.deadline = least
	}
	if !q.FromScheduler && q.Components == nil {
		c.explainer = e.newExplainer(state, &q)
	}
	answer.TemplateSource, err = c.admit(state.View, &q)
	if err != nil {
		return answer, err
	}
	result, err := c.run(ctx, state, e.variation(state, &q))
	answer.Replicas = result.Replicas
	answer.Exact = result.Exact
	answer.Held = result.Held
	answer.Limit = limitOf(result.Limit)
	if c.explainer != nil {
		answer.Explanation = c.explainer.Explanation
	}
	return answer, err
}

// catchUp reads the scheduler's latest decisions, and reports whether that was done in time.
func (e *Estimator) catchUp(ctx context.Context, deadline time.Time, q *Question) bool {
	wait := min(controlPlaneWait, time.Until(deadline)*4/5)
	return e.options.ControlPlane.CatchUp(ctx, time.Now().Add(wait), q.Workload, func(cached *snapshot.Workload) bool {
		return q.Components == nil && (cached == nil || !template.Agrees(cached, q.Requirements))
	})
}

// stateFor waits only for the scheduler, and only for its own decisions.
func (e *Estimator) stateFor(ctx context.Context, q *Question, deadline time.Time) (*member.State, error) {
	if !q.FromScheduler {
		return e.member.Read(ctx, deadline), nil
	}
	state, err := e.member.ReadAfterDecisions(ctx, deadline)
	if err != nil {
		return nil, fmt.Errorf("%w before the scheduler's last decision was held: %w", ErrOutOfTime, err)
	}
	return state, nil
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
	return t, limits.CheckPod(&t.Pod.Spec)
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
func (e *Estimator) variation(state *member.State, q *Question) (v placement.Variation) {
	if !e.options.NoAssumedHolds {
		assumed := make([]holds.AssumedWorkload, len(q.Assumed))
		for i, w := range q.Assumed {
			assumed[i] = holds.AssumedWorkload(w)
		}
		v.Extra = state.Ledger.Assumed(state.View, assumed)
	}
	if q.UseReservations {
		v.Without = state.Ledger.ReservedFor(q.Workload)
	}
	if q.ExcludeNodes != nil {
		nodes := state.View.Nodes().List
		v.Excluded = make([]bool, len(nodes))
		for i, node := range nodes {
			v.Excluded[i] = q.ExcludeNodes.Matches(labels.Set(node.Labels))
		}
	}
	return v
}
