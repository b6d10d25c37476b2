package placement

import (
	"context"
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/fixture"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/internal/seed"
	"github.com/headroom-k8s/headroom/snapshot"
)

func TestMain(m *testing.M) {
	seed.Properties(300)
	m.Run()
}

const (
	hostname = "kubernetes.io/hostname"
	zone     = "zone"
)

// world plays the writer, one step at a time.
type world struct {
	*Placements
	t        fixture.T
	snapshot *snapshot.Snapshot
	ledger   *holds.Ledger
	version  uint64
	now      time.Time
}

// newWorld has placed the holds of its first objects.
func newWorld(t fixture.T, objects ...string) *world {
	w := &world{t: t, snapshot: snapshot.New(), ledger: holds.NewLedger(template.Resolver{}, true), now: time.Now()}
	w.change(func(view snapshot.View) {
		w.Placements = New(Config{Admitter: admission.New(w.snapshot, admission.Config{ApplyQuota: true}), Ended: func(holds.Source, holds.Ending) {}}, view)
	})
	w.put(objects...)
	w.placeAll()
	return w
}

func (w *world) change(f func(snapshot.View)) {
	view := w.snapshot.View()
	defer view.Close()
	f(view)
}

// put follows its change, and places nothing.
func (w *world) put(objects ...string) {
	fixture.Put(w.t, w.snapshot, objects...)
	w.update()
}

func (w *world) update() {
	w.change(func(view snapshot.View) {
		changes, known := view.ChangesSince(w.version)
		if !known {
			w.t.Fatalf("the batch is too large for the journal")
		}
		w.ledger.Follow(view, changes)
		held, _ := w.ledger.Update(view, w.now)
		w.Update(view, Changes{Cluster: changes, Holds: held, Decisions: true}, w.now)
		w.version = view.Version()
	})
}

// placeAll returns how many plans that took.
func (w *world) placeAll() (plans int) {
	w.change(func(view snapshot.View) {
		for ; w.Busy(); plans++ {
			if plans > 10_000 {
				w.t.Fatalf("placing does not end")
			}
			w.Commit(view, w.Plan(context.Background(), view), false, w.now)
		}
	})
	return plans
}

// layout counts the replicas of each workload on each node.
func (w *world) layout() map[string]map[string]int {
	layout := map[string]map[string]int{}
	for key, p := range w.byKey {
		for _, r := range p.replicas {
			if layout[key.Workload.Name] == nil {
				layout[key.Workload.Name] = map[string]int{}
			}
			layout[key.Workload.Name][r.node.name]++
		}
	}
	return layout
}

func (w *world) held() (replicas int32) {
	for held := range w.All() {
		replicas += held.Placed
	}
	return replicas
}

func (w *world) count(probe fixture.Pod) (result fit.Result) {
	w.change(func(view snapshot.View) { result, _ = w.countIn(view, probe) })
	return result
}

func (w *world) countIn(view snapshot.View, probe fixture.Pod) (fit.Result, *fit.Replica) {
	workload := snapshot.WorkloadOf(fixture.Parse(w.t, probe.String()))
	r := w.config.Admitter.Admit(view, template.Resolver{}.Of(view, workload, template.Caller)).Replica
	if r == nil {
		return fit.Result{}, nil
	}
	s := w.Simulate(view, Setup{})
	pod := &simulate.Pod{Pod: admission.Pod{Replica: r}, Each: 1, Around: w.Survey(view, s, r, false)}
	return s.Count(context.Background(), pod.Alone()), r
}

func (w *world) wantCount(probe fixture.Pod, replicas int32, exact bool) {
	w.t.Helper()
	if got := w.count(probe); got.Replicas != replicas || got.Exact != exact {
		w.t.Fatalf("%d fit (exact: %t, %v), want %d (exact: %t)", got.Replicas, got.Exact, got.Limit, replicas, exact)
	}
}
