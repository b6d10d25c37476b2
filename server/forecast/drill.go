// Package forecast works out what Karmada would decide.
//
// A drill takes a part of a fleet away, places all that it ran on what is left, and finds what would
// not run. docs/drill.md says what it assumes.
//
// A scenario (scenario.go) is one loss, with a private copy of each member that it touches. An attempt
// (attempt.go) plays it through once. The first attempt gives the result, and others show how far that can be
// trusted (doubts.go) and which nodes would mend it (remedy.go).
//
// A plan (plan.go) is a scenario with one workload that changes, and an outlook (outlook.go) one with refused bindings.
package forecast

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot/contain"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// workBudget bounds the other orders that a drill tries, and searchBudget its search for nodes. Their unit is a look at
// one node for one pod, and all of either takes some seconds. Any step takes stepWork, however few the nodes.
const workBudget, searchBudget, stepWork = 100_000_000, 150_000_000, 1000

// fewToDryRun is the most workloads that may be lost, or placed together, for their pods to get dry runs. More would use up
// the rate that Karmada's own questions need.
const fewToDryRun = 200

// ErrNoSuchNodes is a loss of nothing, which would pass any drill.
var ErrNoSuchNodes = errors.New("no node of any cluster matches")

// Loss is what one scenario takes away.
type Loss struct {
	Clusters []string
	// Nodes, if not nil, picks nodes in every member.
	Nodes labels.Selector
}

// Options vary a drill.
type Options struct {
	// NoEviction has a lost cluster only get its NoSchedule taint, as it does by default.
	NoEviction bool
	// NoModels says that karmada-scheduler's resource models are turned off.
	NoModels bool
	// Brief finds only the shortfall: no usage, no remedy, and no dry run.
	Brief bool
	// Pause, if not nil, is called between steps, and may hold the drill up.
	Pause func(context.Context)
}

// Drill has Karmada's bindings as they were when it began. It serves one goroutine.
type Drill struct {
	// Losses has one for each scenario.
	Losses []Loss

	Options
	fleet    *fleet.Fleet
	clusters []*karmada.Cluster
	bindings map[string][]*controlplane.Binding // by the clusters that they are assigned to
	// names has all members, whether or not they can be read, and unread says why some cannot.
	names  []string
	unread map[string]error
	// dryRuns lets the members make some.
	dryRuns bool
}

// NewDrill prepares to drill a loss or, if that is empty, the loss of each of the fleet's members in turn.
func NewDrill(ctx context.Context, f *fleet.Fleet, loss Loss, options Options) (*Drill, error) {
	d := &Drill{Options: options, fleet: f, bindings: map[string][]*controlplane.Binding{}, unread: map[string]error{}}
	var err error
	switch {
	case f.Karmada() != nil:
		err = d.readKarmada()
	case len(loss.Clusters) == 0 && loss.Nodes != nil:
		d.names = []string{f.Members()[0].Name}
	default:
		err = fleet.ErrNoFleet
	}
	if err != nil {
		return nil, err
	}
	members := f.Members()
	for i, status := range fleet.Statuses(ctx, members) {
		if cause := unreadCause(status); cause != nil {
			d.unread[members[i].Name] = cause
		}
	}
	err = d.listLosses(loss)
	moves := 0
	for _, each := range d.Losses {
		for _, lost := range each.Clusters {
			moves += len(d.bindings[lost])
		}
	}
	d.dryRuns = !d.Brief && moves <= fewToDryRun
	return d, err
}

func (d *Drill) readKarmada() error {
	clusters, bindings, err := d.fleet.Karmada().Scheduling()
	slices.SortFunc(bindings, func(a, b *controlplane.Binding) int { return a.Workload.Compare(b.Workload) })
	d.clusters = clusters
	for _, c := range clusters {
		d.names = append(d.names, c.Name)
		if d.fleet.Member(c.Name) == nil {
			d.unread[c.Name] = fleet.ErrNotServed
		}
	}
	for _, b := range bindings {
		if b.NothingToMove {
			continue
		}
		for _, share := range b.Shares {
			d.bindings[share.Cluster] = append(d.bindings[share.Cluster], b)
		}
	}
	return err
}

func (d *Drill) listLosses(loss Loss) error {
	for _, name := range loss.Clusters {
		if !slices.Contains(d.names, name) {
			return fmt.Errorf("%w %q: it has %s", fleet.ErrUnknownCluster, name, strings.Join(d.names, ", "))
		}
	}
	if len(loss.Clusters) > 0 || loss.Nodes != nil {
		loss.Clusters = slices.Compact(slices.Sorted(slices.Values(loss.Clusters)))
		d.Losses = []Loss{loss}
		return nil
	}
	for _, name := range d.names {
		d.Losses = append(d.Losses, Loss{Clusters: []string{name}})
	}
	return nil
}

// Unread is a member that cannot be read.
type Unread struct {
	Cluster string
	Cause   error
}

// unreadCause is nil for a member that is ready.
func unreadCause(status fleet.Status) error {
	if status.State == fleet.Ready {
		return nil
	}
	return cmp.Or(status.Failure, fmt.Errorf("its state is %s", status.State))
}

// Unread lists those so far, by name.
func (d *Drill) Unread() (all []Unread) {
	for _, name := range slices.Sorted(maps.Keys(d.unread)) {
		all = append(all, Unread{name, d.unread[name]})
	}
	return all
}

// Run drills one of the Losses.
func (d *Drill) Run(ctx context.Context, loss Loss) (*Report, error) {
	report, err := d.report(ctx, loss, (*scenario).takeAway)
	if err != nil || !d.NoEviction || len(loss.Clusters) == 0 {
		return report, err
	}
	report.Afresh, err = d.report(ctx, loss, func(s *scenario, ctx context.Context) error {
		s.afresh = true
		return s.takeAway(ctx)
	})
	if err == nil && report.Verdict != FallsShort && report.Afresh.Verdict != Survives {
		report.Verdict = report.Afresh.Verdict
	}
	return report, err
}

func (d *Drill) report(ctx context.Context, loss Loss, begin func(*scenario, context.Context) error) (*Report, error) {
	return play(ctx, d, loss, func(s *scenario) (*Report, error) {
		if err := begin(s, ctx); err != nil {
			return nil, err
		}
		return s.report(ctx), nil
	})
}

// play starts over whenever a member stops answering, since half of what was learnt of it may be missing.
func play[R any](ctx context.Context, d *Drill, loss Loss, run func(*scenario) (*R, error)) (result *R, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = contain.Logged(p)
		}
	}()
	for {
		unread := len(d.unread)
		result, err := run(
			&scenario{Drill: d, loss: loss, change: estimator.Change{Nodes: loss.Nodes, Lost: true}, sites: map[string]*site{}},
		)
		if ctx.Err() != nil || len(d.unread) == unread {
			return result, cmp.Or(ctx.Err(), err)
		}
	}
}

// proceed reports false once the caller has gone.
func (d *Drill) proceed(ctx context.Context) bool {
	if d.Pause != nil {
		d.Pause(ctx)
	}
	return ctx.Err() == nil
}
