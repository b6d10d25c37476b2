package forecast

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// scenario is one loss, and what all attempts at it share.
type scenario struct {
	*Drill
	loss Loss
	// change is made to every member.
	change estimator.Change
	// sites has the members that have been needed so far.
	sites map[string]*site
	// demands are in the order of the first attempt.
	demands []*demand
	// listsAll has the report list workloads that do not fall short as well.
	listsAll bool
	// afresh has each of the lost clusters' workloads deleted and created again, in place of an eviction.
	afresh bool
}

// site is a private copy of one member.
type site struct {
	estimator.Start
	estimator *estimator.Estimator
	member    *fleet.Member
	// replicas has nil for a workload that the member cannot count.
	replicas map[*demand]*estimator.Replica
}

// demand is some replicas of one workload that need room. Either it has a move, or they stay in one site.
type demand struct {
	workload snapshot.Ref
	replicas int32
	*move

	site    *site
	replica *estimator.Replica
	// after, if not nil, must run whole before these are created.
	after *demand

	priority int32
	// cost is what Karmada takes a replica to request or, without a move, that of its largest pod.
	cost snapshot.Amounts
	// caveats bear on the total shortfall, and ownCaveats only on whose it is.
	caveats, ownCaveats caveat.List
	// fault is why a member that can be read cannot count it, or nil.
	fault error
}

// takeAway finds the demands that the loss makes.
func (s *scenario) takeAway(ctx context.Context) error {
	if s.loss.Nodes != nil {
		if err := s.displace(ctx); err != nil {
			return err
		}
	}
	moved := sets.Set[*controlplane.Binding]{}
	for _, lost := range s.loss.Clusters {
		for _, b := range s.bindings[lost] {
			if !moved.Has(b) && s.proceed(ctx) {
				moved.Insert(b)
				s.evict(ctx, b)
			}
		}
	}
	s.sortDemands()
	return nil
}

func (s *scenario) survives(cluster string) bool { return !slices.Contains(s.loss.Clusters, cluster) }

// displace adds the pods of the lost nodes.
func (s *scenario) displace(ctx context.Context) error {
	matched := len(s.unread) > 0
	for _, name := range s.names {
		at := s.site(ctx, name)
		if at == nil {
			continue
		}
		matched = matched || at.Excluded != nil
		byPods := map[*estimator.Displaced]*demand{}
		for i := 0; i < len(at.Displaced) && s.survives(name) && s.proceed(ctx); i++ {
			pods := at.Displaced[i]
			replica, _ := ask(ctx, s, at.member, func() (*estimator.Replica, error) {
				return at.estimator.AdmitReplacement(ctx, at.Simulation, pods)
			})
			if replica == nil {
				break
			}
			byPods[pods] = s.addInPlace(pods.Workload, at, replica, pods.Replicas)
			byPods[pods].after = byPods[pods.After]
		}
	}
	if !matched {
		return fmt.Errorf("%w %s", ErrNoSuchNodes, s.loss.Nodes)
	}
	return nil
}

func (s *scenario) addInPlace(workload snapshot.Ref, at *site, replica *estimator.Replica, replicas int32) *demand {
	d := &demand{workload: workload, replicas: replicas, site: at, replica: replica, caveats: replica.Caveats}
	for _, pod := range replica.Pods {
		if compareCosts(pod.Cost, d.cost) >= 0 {
			d.cost = pod.Cost
			d.priority = pod.Priority.Value
		}
	}
	s.demands = append(s.demands, d)
	return d
}

// sortDemands goes by priority and then puts the largest first. Pods that stay in their member do not wait for Karmada.
func (s *scenario) sortDemands() {
	queued := func(d *demand) int64 {
		if d.move == nil {
			return math.MaxInt64
		}
		return int64(d.binding.Priority)
	}
	slices.SortStableFunc(s.demands, func(a, b *demand) int {
		return cmp.Or(
			cmp.Compare(queued(b), queued(a)),
			cmp.Compare(b.priority, a.priority),
			compareCosts(b.cost, a.cost),
			cmp.Compare(b.replicas, a.replicas),
		)
	})
}

func compareCosts(a, b snapshot.Amounts) int {
	return cmp.Or(
		cmp.Compare(a.Of(corev1.ResourceCPU), b.Of(corev1.ResourceCPU)),
		cmp.Compare(a.Of(corev1.ResourceMemory), b.Of(corev1.ResourceMemory)),
	)
}

// site is nil for a member that cannot be read.
func (s *scenario) site(ctx context.Context, name string) *site {
	if s.unread[name] != nil {
		return nil
	}
	if s.sites[name] != nil {
		return s.sites[name]
	}
	m := s.fleet.Member(name)
	if m == nil {
		s.unread[name] = fleet.ErrNotServed
		return nil
	}
	at, err := fleet.Ask(ctx, m, func(e *estimator.Estimator) (*site, error) {
		if _, stale := e.Snapshot().Age(); stale {
			return nil, estimator.ErrStale
		}
		start, err := e.Simulate(ctx, s.change)
		return &site{Start: start, estimator: e, member: m, replicas: map[*demand]*estimator.Replica{}}, err
	})
	if err != nil {
		s.unread[name] = err
		return nil
	}
	s.sites[name] = at
	return at
}

// canMakeRoom is false for a member that has not been looked at.
func (s *scenario) canMakeRoom(cluster string) bool {
	return s.sites[cluster] != nil && s.sites[cluster].Any()
}

// made is the room that can be made for a demand's replica, on the site's simulation or on a fork of it.
func (at *site) made(ctx context.Context, on *simulate.Simulation, d *demand, r *simulate.Replica, free int32) estimator.Made {
	made := on.CountMade(ctx, r, free)
	if !at.MayGrowFor(d.workload) {
		made.Growth, made.Nodes = 0, nil
	}
	return made
}

// replicaIn is a move's pod as one member would get it, or nil if that member cannot say.
func (s *scenario) replicaIn(ctx context.Context, d *demand, cluster string) *estimator.Replica {
	at := s.site(ctx, cluster)
	if at == nil || d.unsized {
		return nil
	}
	replica, known := at.replicas[d]
	if known {
		return replica
	}
	replica, err := ask(ctx, s, at.member, func() (*estimator.Replica, error) {
		assigned := estimator.Assigned{
			Binding: d.binding,
			Like:    d.sample,
			DryRuns: s.dryRuns,
			Evicted: len(s.loss.Clusters) > 0 && !s.afresh,
		}
		if d.change != nil {
			assigned.Manifest = d.change.manifest
		}
		return at.estimator.AdmitAssigned(ctx, at.Simulation, assigned)
	})
	if err == nil {
		d.caveats.Merge(replica.Caveats)
	} else if s.unread[cluster] == nil {
		d.fault = err
		d.caveats.Add(caveat.Unmodelled, "a pod past Headroom's limits", d.workload.String())
	}
	at.replicas[d] = replica
	return replica
}

// ask takes a look at a member. If that fails through no fault of the question's, the member counts as unread.
func ask[T any](ctx context.Context, s *scenario, m *fleet.Member, look func() (T, error)) (T, error) {
	value, err := fleet.Ask(ctx, m, func(*estimator.Estimator) (T, error) { return look() })
	if err != nil && !errors.Is(err, estimator.ErrTooLarge) && !errors.Is(err, estimator.ErrUnsupportedKind) &&
		!errors.Is(err, estimator.ErrNotFound) {
		s.unread[m.Name] = err
	}
	return value, err
}

func saturated(n int64) int32 { return int32(min(n, math.MaxInt32)) }
