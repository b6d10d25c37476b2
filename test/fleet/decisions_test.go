package fleet

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// submit stores a workload and its binding for the length of a test.
func (r registry) submit(t *testing.T, w harness.Workload, replicas int) *harness.Object {
	binding := r.Bind(t, r.keep(t, w.Object), replicas)
	t.Cleanup(func() { r.Delete(t, binding) })
	return binding
}

// send stores an object, with a policy that sends it to every cluster, for the length of a test.
func (r registry) send(t *testing.T, o *harness.Object) {
	r.keep(t, harness.Parse(t, `{apiVersion: policy.karmada.io/v1alpha1, kind: ClusterPropagationPolicy, metadata: {name: %[1]s},
  spec: {resourceSelectors: [{apiVersion: %s, kind: %s, name: %[1]s}], placement: {}}}`, o.GetName(), o.GetAPIVersion(), o.GetKind())[0])
	r.keep(t, o)
}

func (r registry) assign(t *testing.T, binding *harness.Object, cluster string, replicas int) {
	r.MarkScheduled(t, r.Patch(t, binding, fmt.Sprintf("spec: {clusters: [{name: %s, replicas: %d}]}", cluster, replicas)), time.Now())
}

func TestADecisionIsReadBackOnceForAllMembers(t *testing.T) {
	r := sharedRegistry(t)
	const members, decisions = 8, 16
	for i := range members {
		r.register(t, fmt.Sprint("c", i), r.small)
	}
	var workloads []harness.Workload
	var bindings []*harness.Object
	for i := range decisions {
		workloads = append(workloads, harness.Deployment(t, "default", fmt.Sprint("app-", i), 10, "1"))
		bindings = append(bindings, r.submit(t, workloads[i], 10))
	}
	proxy := harness.StartProxy(t, r.kubeconfig)
	s := harness.ServeFleet(t, proxy.Kubeconfig, "--work-budget=10s")
	proxy.Set(harness.Faults{FreezeWatches: true, Only: "resourcebindings"})

	room := slices.Repeat([]int{20}, members)
	for i, w := range workloads {
		answers := make([]int, members)
		var asking sync.WaitGroup
		for c := range members {
			asking.Go(func() { answers[c] = s.For(fmt.Sprint("c", c)).Ask(t, w) })
		}
		asking.Wait()
		if !slices.Equal(answers, room) {
			t.Fatalf("after %d decisions the answers are %v, want %v", i, answers, room)
		}
		r.assign(t, bindings[i], fmt.Sprint("c", i%members), 10)
		room[i%members] -= 10
	}
	reads := slices.DeleteFunc(proxy.Requests(), func(r harness.Request) bool { return !strings.Contains(r.Path, "/resourcebindings/") })
	if len(reads) > decisions {
		t.Errorf("%d decisions took %d reads", decisions, len(reads))
	}
}

func TestAnAnswerThatKarmadaIgnoresIsNoticedInBothModes(t *testing.T) {
	r := sharedRegistry(t)
	r.register(t, harness.Cluster, r.small)
	const static = "spec: {placement: {replicaScheduling: {replicaDivisionPreference: Weighted}}}"
	for name, test := range map[string]struct {
		patch    string
		assigned int
		ignored  bool
	}{"obeyed": {"{}", 20, false}, "ignored": {"{}", 21, true}, "static": {static, 21, false}} {
		t.Run(name, func(t *testing.T) {
			web := harness.Deployment(t, "default", name, test.assigned, "1")
			binding := r.Patch(t, r.submit(t, web, test.assigned), test.patch)
			servers := []*harness.Server{
				harness.ServeFleet(t, r.kubeconfig), harness.Serve(t, "--kubeconfig="+r.small.Kubeconfig, "--karmada-kubeconfig="+r.Kubeconfig),
			}
			for _, s := range servers {
				s.AwaitAnswer(t, web, 20)
			}
			r.assign(t, binding, harness.Cluster, test.assigned)
			for _, s := range servers {
				harness.Await(t, "the decision", fmt.Sprint(test.assigned, test.ignored), func() string {
					recent, err := s.API.ListRecentEstimates(t.Context(), &headroompb.ListRecentEstimatesRequest{PageSize: 1})
					harness.Check(t, err)
					d := recent.GetEstimates()[0].GetDecision()
					return fmt.Sprint(d.GetAssignedReplicas(), d.GetIgnoredAnswer())
				})
				counted := s.Metric(t, "headroom_ignored_answers_total") == 1
				if logged := strings.Contains(s.Log(), "discarding estimates"); counted != test.ignored || logged != test.ignored {
					t.Errorf("counted: %v, logged: %v, want both to be %v", counted, logged, test.ignored)
				}
			}
		})
	}
}

func TestAFleetKnowsWhatIsOnItsWay(t *testing.T) {
	r := sharedRegistry(t)
	r.register(t, "large", r.large)
	r.register(t, "small", r.small)
	const (
		claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: default, name: data},
  spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`
		class = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: gold}, value: 1}"
	)
	s := harness.ServeFleet(t, r.kubeconfig, "--arrival-grace=1h").For("small")
	for name, test := range map[string]struct{ field, object string }{
		"claim": {"volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]", claim},
		"class": {"priorityClassName: gold", class},
	} {
		t.Run(name, func(t *testing.T) {
			web := harness.Deployment(t, "default", name, 1, "1").With(t, test.field)
			r.submit(t, web, 1)
			harness.Await(t, "while nobody has it, the answer", "20 [arriving]", func() string { return fmt.Sprint(s.Ask(t, web), s.LastCaveats(t)) })
			story{T: t}.apply(r.large.Plane, harness.Parse(t, "%s", test.object)[0])
			s.AwaitAnswer(t, web, 0)
			r.send(t, harness.Parse(t, "%s", test.object)[0])
			s.AwaitAnswer(t, web, 20)
		})
	}
}
