package fleet

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// schedulersTime is how long a server leaves the room to a binding that it has woken.
const schedulersTime = time.Second

// waiting is a stand-in control plane with one member of 20 CPUs, which two pods fill. The test is its scheduler.
type waiting struct {
	*testing.T
	registry
	cluster *harness.Object
	fillers []*harness.Object
	// link has the chart's rights, and records what the servers write.
	link *harness.Proxy
}

var sharedWaiting = harness.Shared(func(t testing.TB) registry {
	r := registry{Plane: sharedEtcd(t).StartPlane(t, harness.PlaneOptions{}), small: newMember(t, "small", 0)}
	r.small.InstallReservations(t)
	r.InstallKarmada(t)
	r.kubeconfig = grant(t, r.Plane, "headroom-fleet", "home=fleet,part=control-plane,publishSummary=true")
	return r
})

func newWaiting(t *testing.T) waiting {
	w := waiting{T: t, registry: sharedWaiting(t)}
	w.link = harness.StartProxy(t, w.kubeconfig)
	w.cluster = w.Patch(t, w.register(t, harness.Cluster, w.small), `status: {
  conditions: [{type: Ready, status: "True"}],
  apiEnablements: [{groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]}]}`, "status")
	secret := w.StoreCredentials(t, "small", w.small.Plane)
	t.Cleanup(func() {
		w.small.Wipe(t)
		w.Delete(t, secret)
	})
	w.small.Apply(t, harness.Node(t, "n0", "10"), harness.Node(t, "n1", "10"))
	w.fillers = []*harness.Object{w.small.runPod(t, "filler-0", "n0", 10), w.small.runPod(t, "filler-1", "n1", 10)}
	return w
}

func (w waiting) serve(flags ...string) *harness.Server {
	s := harness.ServeFleet(w, w.link.Kubeconfig, append(flags, "--arrival-grace=0")...)
	s.AwaitAnswers(w)
	return s
}

// refuse submits replicas of one CPU each, which have been refused for so many minutes.
func (w waiting) refuse(name string, replicas, minutes int) *harness.Object {
	return w.refuseWorkload(harness.Deployment(w, "default", name, replicas, "1"), replicas, minutes)
}

func (w waiting) refuseWorkload(workload harness.Workload, replicas, minutes int) *harness.Object {
	return w.Refuse(w, w.submit(w.T, workload, replicas), time.Now().Add(-time.Duration(minutes)*time.Minute))
}

// writes returns the patches of a resource so far.
func (w waiting) writes(resource string) []harness.Request {
	return slices.DeleteFunc(w.link.Requests(), func(r harness.Request) bool {
		return r.Method != http.MethodPatch || !strings.Contains(r.Path, resource+"/")
	})
}

// wantWoken checks the first wakes. Any other must come only after the scheduler has had its time for those.
func (w waiting) wantWoken(names ...string) {
	w.Helper()
	harness.Await(w, "whether there are enough wakes", true, func() bool { return len(w.writes("resourcebindings")) >= len(names) })
	time.Sleep(schedulersTime / 2)
	var woken []string
	wakes := w.writes("resourcebindings")
	for i, wake := range wakes {
		if i < len(names) || wake.Time.Sub(wakes[0].Time) < schedulersTime {
			woken = append(woken, strings.TrimSuffix(path.Base(wake.Path), "-deployment"))
		}
	}
	if !slices.Equal(woken, names) {
		w.Errorf("%v were woken, want %v", woken, names)
	}
}

func (w waiting) wantNoWake() {
	w.Helper()
	harness.Stays(w, "the number of wakes", moment, 0, func() int { return len(w.writes("resourcebindings")) })
}

func (w waiting) awaitWaiting(s *harness.Server, bindings float64) {
	w.Helper()
	harness.Await(w, "the waiting bindings", bindings, func() float64 { return s.Metric(w, "headroom_waiting_bindings") })
}

func TestBindingsAreWokenByPriorityAndAgeAsFarAsTheyFit(t *testing.T) {
	w := newWaiting(t)
	w.refuse("huge", 11, 9)
	w.refuse("old", 4, 8)
	w.refuse("crowded-out", 3, 7)
	w.refuse("small", 2, 6)
	w.refuse("late", 1, 5)
	w.Patch(t, w.refuse("urgent", 4, 1), "spec: {schedulePriority: {priority: 10}}")
	s := w.serve()
	w.awaitWaiting(s, 6)
	w.wantNoWake()
	if waited := s.Metric(t, "headroom_longest_wait_seconds"); waited < 9*60 {
		t.Errorf("the longest wait is %v s, want nine minutes or more", waited)
	}

	w.small.Delete(t, w.fillers[0])
	w.wantWoken("urgent", "old", "small")
	if counted, logged := s.Metric(t, "headroom_wakes_total"), strings.Count(s.Log(), "Woke a refused binding"); counted < 3 || logged < 3 {
		t.Errorf("%v wakes were counted and %d logged, want three or more", counted, logged)
	}
}

func TestAnythingThatMakesRoomWakes(t *testing.T) {
	// Each leaves no room for web, and returns what makes some.
	for name, block := range map[string]func(w waiting, s *harness.Server, web *harness.Workload) (unblock func()){
		"a pod finishes": func(w waiting, _ *harness.Server, _ *harness.Workload) func() {
			return func() { w.small.Patch(w, w.fillers[0], "status: {phase: Succeeded}", "status") }
		},
		"a node joins": func(w waiting, _ *harness.Server, _ *harness.Workload) func() {
			return func() { w.small.Apply(w, harness.Node(w, "n2", "10")) }
		},
		"a node loses a taint": func(w waiting, _ *harness.Server, _ *harness.Workload) func() {
			node := w.small.Patch(w, harness.Node(w, "n0", "10"), "spec: {taints: [{key: repair, effect: NoSchedule}]}")
			w.small.Delete(w, w.fillers[0])
			return func() { w.small.Patch(w, node, "spec: {taints: null}") }
		},
		"the cluster loses a taint": func(w waiting, _ *harness.Server, _ *harness.Workload) func() {
			w.Patch(w, w.cluster, "spec: {taints: [{key: repair, effect: NoSchedule}]}")
			w.small.Delete(w, w.fillers[0])
			return func() { w.Patch(w, w.cluster, "spec: {taints: null}") }
		},
		"a quota grows": func(w waiting, _ *harness.Server, _ *harness.Workload) func() {
			w.small.Delete(w, w.fillers...)
			quota := w.small.ApplyYAML(w, `{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: default, name: q},
  spec: {hard: {pods: 1}}, status: {hard: {pods: 1}, used: {pods: 0}}}`)[0]
			return func() {
				w.small.Patch(w, quota, "spec: {hard: {pods: 9}}")
				w.small.Patch(w, quota, "status: {hard: {pods: 9}}", "status")
			}
		},
		"a reservation is released": func(w waiting, s *harness.Server, _ *harness.Workload) func() {
			w.small.Delete(w, w.fillers[0])
			s.AwaitAnswer(w, stranger(w), 10)
			_, err := s.API.Reserve(w.Context(), &headroompb.ReserveRequest{
				Cluster: harness.Cluster, Name: "all", Replicas: 10, Ttl: durationpb.New(time.Hour),
				Workload: &headroompb.Workload{Source: &headroompb.Workload_Manifest{Manifest: harness.JSON(w, stranger(w).Object)}},
			})
			harness.Check(w, err)
			return func() {
				_, err := s.API.Release(w.Context(), &headroompb.ReleaseRequest{Cluster: harness.Cluster, Name: "all"})
				harness.Check(w, err)
			}
		},
		"another binding is scaled down": func(w waiting, _ *harness.Server, _ *harness.Workload) func() {
			w.small.Delete(w, w.fillers[0])
			other := w.Assign(w, w.submit(w.T, harness.Deployment(w, "default", "other", 10, "1"), 10), 10)
			return func() { w.Assign(w, w.Patch(w, other, "spec: {replicas: 1}"), 1) }
		},
		"a claim arrives": func(w waiting, _ *harness.Server, web *harness.Workload) func() {
			w.small.Delete(w, w.fillers[0])
			w.small.ApplyYAML(w, `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: shared},
  provisioner: example.com/files, volumeBindingMode: WaitForFirstConsumer}`)
			*web = web.With(w, "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")
			return func() {
				w.send(w.T, harness.Parse(w, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: default, name: data},
  spec: {storageClassName: shared, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`)[0])
			}
		},
		"a class arrives": func(w waiting, _ *harness.Server, web *harness.Workload) func() {
			w.small.Delete(w, w.fillers[0])
			*web = web.With(w, "priorityClassName: gold")
			return func() {
				w.small.ApplyYAML(w, "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: gold}, value: 0}")
			}
		},
		"the summary is newer": func(w waiting, _ *harness.Server, _ *harness.Workload) func() {
			const summary = "status: {kubernetesVersion: v1.36.0, resourceSummary: {allocatable: {cpu: 20, pods: 500}, allocated: {cpu: %d}}}"
			w.Patch(w, w.cluster, fmt.Sprintf(summary, 20), "status")
			w.small.Delete(w, w.fillers[0])
			return func() { w.Patch(w, w.cluster, fmt.Sprintf(summary, 10), "status") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWaiting(t)
			s := w.serve()
			web := harness.Deployment(t, "default", "web", 5, "1")
			unblock := block(w, s, &web)
			time.Sleep(moment) // the server sees the block before the binding
			w.refuseWorkload(web, 5, 1)
			w.awaitWaiting(s, 1)
			w.wantNoWake()
			unblock()
			harness.Await(t, "whether it was woken", true, func() bool { return s.Metric(t, "headroom_wakes_total") > 0 })
		})
	}
}

func TestAHoldThatExpiresWakes(t *testing.T) {
	w := newWaiting(t)
	w.small.Delete(t, w.fillers[0])
	s := w.serve("--hold-ttl=3s")
	w.Assign(t, w.submit(t, harness.Deployment(t, "default", "undelivered", 10, "1"), 10), 10)
	harness.Await(t, "the held replicas", 10, func() float64 { return s.Metric(t, "headroom_held_replicas") })
	w.refuse("web", 5, 1)
	w.wantWoken("web")
	if expired := s.Metric(t, "headroom_holds_ended_total", "reason=expired"); expired != 1 {
		t.Errorf("%v holds had expired by the wake, want 1", expired)
	}
}

func TestAWakeAsksForNoFreshDivision(t *testing.T) {
	w := newWaiting(t)
	scaleUp := func(name string) *harness.Object {
		assigned := w.Assign(t, w.submit(t, harness.Deployment(t, "default", name, 3, "1"), 1), 1)
		return w.Refuse(t, w.Patch(t, assigned, "spec: {replicas: 3}"), time.Now())
	}
	grown := scaleUp("grown")
	w.Patch(t, scaleUp("rebalanced"), fmt.Sprintf("spec: {rescheduleTriggeredAt: %q}", time.Now().Add(time.Minute).UTC().Format(time.RFC3339)))
	w.Patch(t, w.refuse("suspended", 1, 1), "spec: {suspension: {scheduling: true}}")
	w.small.Delete(t, w.fillers...)
	w.serve()
	w.wantWoken("grown")

	woken := harness.FromObject[struct {
		Spec struct {
			Trigger time.Time `json:"rescheduleTriggeredAt"`
		} `json:"spec"`
	}](t, w.Get(t, grown))
	if trigger := woken.Spec.Trigger; trigger.IsZero() || !trigger.Before(grown.GetCreationTimestamp().Time) {
		t.Errorf("the trigger is %v, want one before the binding was created at %v", trigger, grown.GetCreationTimestamp())
	}
}

func TestAClusterResourceBindingIsWoken(t *testing.T) {
	w := newWaiting(t)
	w.Refuse(t, w.keep(t, harness.Parse(t, `
{apiVersion: work.karmada.io/v1alpha2, kind: ClusterResourceBinding, metadata: {name: wide}, spec: {
  resource: {apiVersion: apps/v1, kind: Deployment, name: wide}, replicas: 2, replicaRequirements: {resourceRequest: {cpu: "1"}},
  placement: {%s}}}`, byRoom)[0]), time.Now())
	w.awaitWaiting(w.serve(), 1)
	w.wantNoWake()
	w.small.Delete(t, w.fillers[0])
	w.wantWoken("wide")
}

func TestAServerGoesByItsOwnClustersRoom(t *testing.T) {
	for name, serve := range map[string]func(waiting) *harness.Server{
		"a shard": func(w waiting) *harness.Server { return w.serve("--cluster-selector=!foreign") },
		"a server for one member": func(w waiting) *harness.Server {
			return harness.Serve(w, "--kubeconfig="+w.small.Kubeconfig, "--karmada-kubeconfig="+w.link.Kubeconfig)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWaiting(t)
			other := w.Patch(t, w.register(t, "other", w.small), "metadata: {labels: {foreign: yes-indeed}}")
			w.Patch(t, other, "status: "+harness.JSON(t, w.cluster.Object["status"]), "status")
			w.refuse("needs-both", 15, 2)
			w.refuse("needs-one", 5, 1)
			w.awaitWaiting(serve(w), 2)
			w.small.Delete(t, w.fillers[0])
			w.wantWoken("needs-one")
		})
	}
}

func TestAnEvictedShareIsWoken(t *testing.T) {
	w := newWaiting(t)
	binding := w.Assign(t, w.submit(t, harness.Deployment(t, "default", "web", 6, "1"), 2), 2)
	w.Refuse(t, w.Patch(t, binding, "spec: {replicas: 6, gracefulEvictionTasks: [{fromCluster: lost, replicas: 4}]}"), time.Now())
	w.awaitWaiting(w.serve(), 1)
	w.wantNoWake()
	w.small.Apply(t, harness.Node(t, "n2", "6"))
	w.wantWoken("web")
}

// Nothing assigns the binding here, so every wake fails.
func TestTwoServersWakeAsOneAndBackOff(t *testing.T) {
	w := newWaiting(t)
	web := w.refuse("web", 5, 1)
	w.awaitWaiting(w.serve(), 1)
	w.awaitWaiting(w.serve(), 1)
	began := time.Now()
	w.small.Delete(t, w.fillers[0])
	const wakes, rests = 4, (250 + 500 + 1000) * time.Millisecond
	harness.Await(t, "whether it was woken often enough", true, func() bool { return w.Get(t, web).GetGeneration() >= web.GetGeneration()+wakes })
	if took, least := time.Since(began), (wakes-1)*schedulersTime+rests; took < least {
		t.Errorf("%d wakes took %v, want %v or more", wakes, took, least)
	}
}

func TestWakingIsOffWithoutTheRightAndTheDoctorSaysSo(t *testing.T) {
	t.Parallel()
	r := registry{Plane: sharedEtcd(t).StartPlane(t, harness.PlaneOptions{}), small: sharedRegistry(t).small}
	r.InstallKarmada(t)
	r.StoreCredentials(t, "unwoken", r.small.Plane)
	r.Apply(t, harness.NewCluster(t, harness.Cluster, r.small.Config.Host, "unwoken"))
	r.kubeconfig = grant(t, r.Plane, "headroom-fleet", "home=fleet,part=control-plane,wake=false")
	awaitFindings := func(want string) {
		t.Helper()
		harness.Await(t, "the findings", want, func() string { return r.findings(t, "not-waking", "not-publishing") })
	}

	s := harness.ServeFleet(t, r.kubeconfig, "--publish-summary")
	awaitFindings("not-waking not-publishing")
	s.AwaitAnswer(t, stranger(t), 20)
	if waking := s.Metric(t, "headroom_waking"); waking != 0 {
		t.Errorf("headroom_waking is %v", waking)
	}
	s.Kill()
	harness.ServeFleet(t, r.kubeconfig, "--wake=false")
	awaitFindings("")
}

// findings returns those of some codes that the doctor reports.
func (r registry) findings(t *testing.T, codes ...string) string {
	out, _ := headroom(t, "doctor --kubeconfig "+r.Kubeconfig)
	return strings.Join(slices.DeleteFunc(codes, func(code string) bool { return !strings.Contains(out, code+":") }), " ")
}

func TestAMemberThatIsBeingReadGetsZeroAndThenWakes(t *testing.T) {
	w := newWaiting(t)
	w.small.Delete(t, w.fillers[0])
	slow := harness.StartProxy(t, w.small.Kubeconfig)
	slow.Set(harness.Faults{FreezeWatches: true, Only: "pods"})
	w.Patch(t, w.cluster, fmt.Sprintf("spec: {apiEndpoint: %q}", slow.URL()))
	w.refuse("web", 5, 1)
	for flag, want := range map[string]int{"--wake=true": 0, "--wake=false": -1} {
		s := harness.Launch(t, harness.ServerOptions{Fleet: true, Flags: []string{"--karmada-kubeconfig=" + w.link.Kubeconfig, flag}})
		s.AwaitState(t, harness.Cluster, "reading")
		if want == 0 {
			w.awaitWaiting(s, 1)
		}
		s.AwaitAnswer(t, stranger(t), want)
		nothing := harness.Requirements{}.Request(t, harness.New)
		if probe, bound := s.Call(t, "", nothing), s.Call(t, "kind=Deployment, name=default/web", nothing); probe != -1 || bound != want {
			t.Errorf("with %s and no requests, a probe gets %d and a workload with a binding %d", flag, probe, bound)
		}
	}
	w.wantNoWake()
	slow.Set(harness.Faults{})
	w.wantWoken("web")
}
