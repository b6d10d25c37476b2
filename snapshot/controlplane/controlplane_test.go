package controlplane

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// fixture is a control plane whose watch the test plays by hand, and whose reads reach a fake.
type fixture struct {
	*ControlPlane
	t     *testing.T
	clock *clocktesting.FakeClock

	mu     sync.Mutex
	stored map[string][]byte
	reads  int
	down   bool
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, clock: clocktesting.NewFakeClock(time.Now()), stored: map[string][]byte{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.reads++
		w.Header().Set("Content-Type", "application/json")
		if f.down {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if body := f.stored[path.Base(r.URL.Path)]; body != nil {
			fmt.Fprint(w, string(body))
		} else {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	r, err := newReading(&rest.Config{Host: server.URL}, Options{Cluster: "member1", Assignments: true}, f.clock)
	if err != nil {
		t.Fatal(err)
	}
	f.ControlPlane = r.join("member1")
	f.bindings.namespaced.Replace(nil, "1")
	return f
}

// write stores the binding of the Deployment "web", and returns the event that the watch will bring.
func (f *fixture) write(version int, spec, status string) (event func()) {
	text := fmt.Appendf(nil, `{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding,
  metadata: {namespace: shop, name: %[1]s-deployment, uid: %[1]s, resourceVersion: "%[2]d", generation: %[2]d},
  spec: {resource: {kind: Deployment, namespace: shop, name: %[1]s}, %[3]s}, status: {%[4]s}}`, "web", version, spec, status)
	body, err := yaml.YAMLToJSON(text)
	wire := &karmada.BindingObject{}
	if err == nil {
		err = yaml.Unmarshal(body, wire)
	}
	if err != nil {
		f.t.Fatal(err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stored[wire.Name] = body
	return func() { f.bindings.namespaced.Put(mirror.ItemOf(f.bindings.namespaced, wire)) }
}

func deployment(name string) snapshot.Ref {
	return snapshot.Ref{Kind: "Deployment", Namespace: "shop", Name: name}
}

func (f *fixture) ask(name string) {
	f.CatchUp(f.t.Context(), time.Now().Add(time.Minute), deployment(name), nil)
}

// wantChanges takes the changes, as each workload's replicas.
func (f *fixture) wantChanges(want map[string][]int32) {
	f.t.Helper()
	got := map[string][]int32{}
	for ref, a := range f.TakeChanges() {
		got[ref.Name] = nil
		for i := 0; a != nil && i < len(a.Components); i++ {
			got[ref.Name] = append(got[ref.Name], a.Components[i].Replicas)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("-want +got:\n%s", diff)
	}
}

func (f *fixture) wantReads(want int) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reads != want {
		f.t.Errorf("%d reads, want %d", f.reads, want)
	}
}

func assigned(replicas int) string {
	return fmt.Sprintf("clusters: [{name: member1, replicas: %d}, {name: member2, replicas: 7}]", replicas)
}

func TestWhatABindingAssigns(t *testing.T) {
	const two = "components: [{name: a, replicas: 1}, {name: b, replicas: 4}], "
	for name, c := range map[string]struct {
		spec string
		want []int32
	}{
		"this cluster's share":       {assigned(3), []int32{3}},
		"no share":                   {assigned(0), nil},
		"the whole set":              {two + "clusters: [{name: member1}]", []int32{1, 4}},
		"a set that has been scaled": {two + "clusters: [{name: member1, components: [{name: b, replicas: 2}]}]", []int32{1, 4}},
		"an eviction":                {"gracefulEvictionTasks: [{fromCluster: member1, replicas: 3}]", nil},
		"a parent's counts":          {"requiredBy: [{name: parent, clusters: [{name: member1, replicas: 3}]}]", nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.write(2, c.spec, "")()
			want := map[string][]int32{}
			if c.want != nil {
				want["web"] = c.want
			}
			f.wantChanges(want)
		})
	}
}

func TestADecisionIsReadBeforeTheNextAnswer(t *testing.T) {
	f := newFixture(t)
	f.write(2, "", "")()
	f.ask("web")
	earlier := f.write(3, assigned(5), "")
	f.write(4, assigned(9), "")
	f.ask("web")
	f.wantChanges(map[string][]int32{"web": {9}})

	earlier()
	f.wantChanges(map[string][]int32{})
}

func TestADecisionThatTheWatchHasShownIsNotRead(t *testing.T) {
	f := newFixture(t)
	f.write(2, "", "")()
	f.ask("web")
	f.write(3, assigned(5), "")()
	f.ask("api")
	f.wantReads(0)
}

func TestALateEditIsNotTakenForTheDecision(t *testing.T) {
	f := newFixture(t)
	f.write(2, assigned(5), "schedulerObservedGeneration: 2")()
	edit := f.write(3, assigned(5), "schedulerObservedGeneration: 2")
	f.ask("web")
	edit()
	f.write(4, assigned(8), "schedulerObservedGeneration: 4")
	f.ask("api")
	f.wantChanges(map[string][]int32{"web": {8}})
}

func TestQuestionsWithoutDecisionsDoNotPileUp(t *testing.T) {
	f := newFixture(t)
	for i := range 3 * maxUndecided {
		f.CatchUp(t.Context(), time.Now(), deployment(fmt.Sprint("app-", i)), nil) // no time to read
	}
	if len(f.reader.undecided) != maxUndecided {
		t.Errorf("%d workloads wait, want %d", len(f.reader.undecided), maxUndecided)
	}
}

func TestAControlPlaneThatFailsIsSparedForAWhile(t *testing.T) {
	f := newFixture(t)
	f.down = true
	for range 10 {
		f.ask("web")
	}
	f.wantReads(toleratedFailures + 1)

	f.clock.Step(time.Second)
	f.ask("web")
	f.wantReads(toleratedFailures + 2)
}

func TestMembersShareAReadingUntilTheSchedulerStopsWaiting(t *testing.T) {
	f := newFixture(t)
	askAs := func(cluster string) {
		f.join(cluster).CatchUp(t.Context(), time.Now().Add(time.Minute), deployment("web"), nil)
	}
	askAs("member1")
	askAs("member2")
	f.wantReads(0)

	f.clock.Step(schedulerDeadline + time.Second)
	askAs("member3")
	f.wantReads(1)
}
