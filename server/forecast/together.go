package forecast

import (
	"context"
	"fmt"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/server/fleet"
)

// Submission is some new replicas of a workload. The number means nothing for a pod that runs on each node.
type Submission struct {
	estimator.Subject
	Replicas int32
}

// Together places several workloads in one member, as a drill places displaced pods, and reports on them all.
func Together(
	ctx context.Context,
	f *fleet.Fleet,
	m *fleet.Member,
	all []Submission,
	change estimator.Change,
	options Options,
) (*Report, error) {
	d := &Drill{Options: options, Losses: []Loss{{}}, fleet: f, names: []string{m.Name}, unread: map[string]error{}}
	return d.report(ctx, Loss{}, func(s *scenario, ctx context.Context) error {
		s.change = change
		s.listsAll = true
		at := s.site(ctx, m.Name)
		if at == nil {
			return s.unread[m.Name]
		}
		at.Means = simulate.Means{} // like an estimate, it is about free room
		for _, submitted := range all {
			replica, err := ask(ctx, s, m, func() (*estimator.Replica, error) {
				return at.estimator.AdmitSubmitted(ctx, at.Simulation, submitted.Subject, len(all) <= fewToDryRun)
			})
			if err != nil {
				return fmt.Errorf("%v: %w", submitted.Workload, err)
			}
			replicas := submitted.Replicas
			if replica.Count >= 0 {
				replicas = replica.Count
			}
			s.addInPlace(submitted.Workload, at, replica, replicas)
		}
		s.sortDemands()
		return nil
	})
}
