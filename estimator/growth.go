package estimator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/autoscaling"
)

// This file keeps the pools that the member's autoscalers may grow.

const (
	// DefaultUnlimitedNodes is how many nodes a pool without a limit is taken to have left.
	DefaultUnlimitedNodes = 20
	// poolsLast is how long the pools are used before they are worked out again, if neither nodes nor autoscalers change.
	poolsLast = time.Second
	// distrustLasts is how long a pool that has let pods wait in vain offers nothing, unless it gets a node sooner.
	distrustLasts = 15 * time.Minute
)

// growth is safe for concurrent use.
type growth struct {
	declared       []autoscaling.DeclaredPool
	unlimitedNodes int32
	live           bool

	mu     sync.Mutex
	memory autoscaling.Memory
	// supplies were worked out at a time, from these nodes and this version of the autoscalers' objects. They also have
	// the pools that offer nothing.
	supplies   []*simulate.Supply
	autoscaler *simulate.Autoscaler
	at         time.Time
	nodes      *snapshot.Nodes
	version    uint64
	distrusted map[string]distrust
}

// distrust lasts until a time, or until the pool has more nodes than it had.
type distrust struct {
	until time.Time
	size  int
}

// exists takes a nil growth, which is turned off.
func (g *growth) exists(view snapshot.View) bool {
	return g != nil && (view.HasAutoscaler() || len(g.declared) > 0)
}

// current returns all pools, and an Autoscaler for those that offer something, or nil. Unless it is to be fresh,
// time alone changes nothing.
func (g *growth) current(state member.State, fresh bool) ([]*simulate.Supply, *simulate.Autoscaler) {
	view := state.View
	if !g.exists(view) {
		return nil, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.nodes != view.Nodes() || g.version != view.AutoscalersVersion() || fresh && time.Since(g.at) > poolsLast {
		g.nodes, g.version, g.at = view.Nodes(), view.AutoscalersVersion(), time.Now()
		g.supplies, g.autoscaler = g.read(state), nil
		offering := slices.DeleteFunc(slices.Clone(g.supplies), func(s *simulate.Supply) bool { return s.Problem != "" })
		if len(offering) > 0 {
			g.autoscaler = simulate.NewAutoscaler(offering)
		}
	}
	return g.supplies, g.autoscaler
}

func (g *growth) read(state member.State) (supplies []*simulate.Supply) {
	nodes := state.View.Nodes()
	m := &autoscaling.Member{Objects: state.View.Autoscalers(), Declared: g.declared}
	for _, node := range nodes.List {
		m.Nodes = append(m.Nodes, autoscaling.Node{Name: node.Name, Labels: node, Taints: node.Taints})
	}
	m.Object = func(node int) *corev1.Node {
		list := corev1.ResourceList{}
		for name, column := range nodes.Allocatable {
			if column[node] > 0 {
				list[name] = resource.MustParse(snapshot.Amount{Name: name, Value: column[node]}.String())
			}
		}
		object := nodes.List[node].Object()
		object.Status.Allocatable = list
		return object
	}
	if g.live {
		m.Now = g.at
	}
	daemons := state.Ledger.Daemons(state.View)
	for _, pool := range g.memory.Pools(m) {
		if d := g.distrusted[pool.Name]; g.at.Before(d.until) && pool.Size <= d.size {
			pool.Problem = cmp.Or(pool.Problem, "pods have waited for its nodes, which have not come in time")
		} else {
			delete(g.distrusted, pool.Name)
		}
		supplies = append(supplies, g.supplyOf(state.View, pool, daemons))
	}
	return supplies
}

func (g *growth) supplyOf(view snapshot.View, pool *autoscaling.Pool, daemons []holds.Daemon) *simulate.Supply {
	supply := &simulate.Supply{Pool: pool, Limits: maps.Clone(pool.Left)}
	byKind := map[*autoscaling.Kind]*simulate.Pool{}
	nodesOf := func(k *autoscaling.Kind) *simulate.Pool {
		if byKind[k] == nil {
			byKind[k] = &simulate.Pool{
				Name:        pool.Name,
				Like:        k.Node,
				Allocatable: snapshot.AmountsOf(k.Allocatable),
				Capacity:    autoscaling.Amounts(k.Capacity),
			}
			addDaemons(view, byKind[k], daemons)
		}
		return byKind[k]
	}
	unlimited := len(pool.Left) == 0
	for _, k := range slices.SortedStableFunc(slices.Values(pool.Kinds), func(a, b *autoscaling.Kind) int { return autoscaling.CompareSizes(b, a) }) {
		supply.Nodes = append(supply.Nodes, nodesOf(k))
		unlimited = unlimited || supply.MostNodes(nodesOf(k)) == fit.Max
	}
	if unlimited {
		supply.Limits = map[corev1.ResourceName]int64{autoscaling.NodeCount: max(0, int64(g.unlimitedNodes)-int64(len(pool.Coming)))}
		maps.Copy(supply.Limits, pool.Left)
	}
	for _, k := range pool.Coming {
		supply.OnTheirWay = append(supply.OnTheirWay, simulate.Growth{Pool: nodesOf(k), Nodes: 1})
	}
	return supply
}

// distrust has a pool offer nothing for a while, even once the pods that waited for it are gone.
func (g *growth) distrust(pool *autoscaling.Pool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.distrusted[pool.Name] = distrust{time.Now().Add(distrustLasts), pool.Size}
	g.nodes = nil
}

// watchPools has the kinds of node remembered that a pool has for a while, whether or not anybody asks meanwhile.
func (e *Estimator) watchPools(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		_ = e.read(ctx, func(state member.State) { e.growth.current(state, false) }) // until the member is read, it has none
	}, poolsLast)
}

// NodePool is one that an autoscaler may grow.
type NodePool = simulate.Supply

// Means is how room can be made in the cluster, whatever the pod.
type Means struct {
	Pools []*NodePool
	// Expendable is what the expendable pods take.
	Expendable snapshot.Amounts
	// Margin is the share that is kept free.
	Margin float64
}

// Means leaves out what is turned off.
func (e *Estimator) Means(ctx context.Context) (m Means, err error) {
	err = e.read(ctx, func(state member.State) { m = e.meansOf(state) })
	return m, err
}

func (e *Estimator) meansOf(state member.State) Means {
	settings := e.settings()
	m := Means{Margin: settings.margin}
	if !settings.NoGrowth {
		m.Pools, _ = e.growth.current(state, true)
	}
	for g := range state.View.RunningBelow(settings.threshold) {
		for range g.Nodes() {
			m.Expendable = plus(m.Expendable, g.Cost, 1)
		}
	}
	return m
}
