package forecast

import (
	"context"
	"fmt"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// Decider is whose estimate Karmada goes by. The names are part of the API.
type Decider string

// Karmada takes the lower of the two.
const (
	Neither  Decider = ""
	Headroom Decider = "headroom"
	Karmada  Decider = "karmada"
	// Models is Karmada's as well, unless its scheduler's resource models are off. That cannot be seen.
	Models Decider = "karmada-models"
)

// Prospect is one cluster's.
type Prospect struct {
	Cluster  string
	Assigned int32
	// Exclusion is the zero value for a candidate. Only that has the rest.
	Exclusion karmada.Exclusion
	// BySummary and ByModels are Karmada's own estimates. Either may be nil.
	BySummary, ByModels *int32
	// Ours is nil if Karmada gets no opinion. Failure is why there is no count.
	Ours      *estimator.Answer
	Failure   error
	DecidedBy Decider
}

// Explain goes by the clusters as they are now.
func Explain(ctx context.Context, f *fleet.Fleet, workload snapshot.Ref) (*controlplane.Binding, []Prospect, error) {
	if f.Karmada() == nil {
		return nil, nil, fleet.ErrNoFleet
	}
	clusters, b, err := f.Karmada().BindingOf(workload)
	if err != nil {
		return nil, nil, err
	}
	if b == nil {
		return nil, nil, fmt.Errorf("a binding for %s %q in namespace %q: %w",
			workload.FullKind(), workload.Name, workload.Namespace, estimator.ErrNotFound)
	}
	verdicts := make([]Prospect, len(clusters))
	for i, c := range clusters {
		v := &verdicts[i]
		*v = Prospect{Cluster: c.Name, Assigned: b.Shares.Of(c.Name), Exclusion: b.Exclusion(c)}
		if v.Exclusion == (karmada.Exclusion{}) && b.Estimated {
			v.estimate(ctx, f.Member(c.Name), c, b)
		}
	}
	return b, verdicts, ctx.Err()
}

// estimate takes nil for a member that is not served here.
func (v *Prospect) estimate(ctx context.Context, m *fleet.Member, c *karmada.Cluster, b *controlplane.Binding) {
	coarse := c.BySummary(b.Request(), nil)
	if coarse != karmada.Unlimited {
		v.BySummary = &coarse
	}
	if c.HasModels() {
		v.ByModels = new(c.ByModels(b.Request(), nil))
	}
	v.Ours, v.Failure = ours(ctx, m, b)
	lower := coarse
	if v.Ours != nil {
		lower = min(lower, v.Ours.Replicas)
	}
	switch {
	case !b.GoesByRoom():
	case v.ByModels != nil && *v.ByModels < lower:
		v.DecidedBy = Models
	case v.Ours != nil && v.Ours.Replicas == lower:
		v.DecidedBy = Headroom
	default:
		v.DecidedBy = Karmada
	}
}

func ours(ctx context.Context, m *fleet.Member, b *controlplane.Binding) (*estimator.Answer, error) {
	if m == nil {
		return nil, fleet.ErrNotServed
	} else if m.Lost() {
		return &estimator.Answer{Limit: fleet.LostLimit}, fleet.ErrLost
	}
	q := estimator.Question{Subject: estimator.Subject{Workload: b.Workload}, UseReservations: true}
	q.Requirements, q.Components = b.Asked()
	answer, err := fleet.Ask(ctx, m, func(e *estimator.Estimator) (estimator.Answer, error) { return e.Estimate(ctx, q) })
	switch {
	case err != nil:
		return nil, err
	case answer.Stale:
		return nil, estimator.ErrStale
	}
	return &answer, nil
}
