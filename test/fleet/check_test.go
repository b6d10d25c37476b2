package fleet

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const evenly = "replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}"

// checking is a stand-in control plane with the chart's commit check. The test is its scheduler.
// The cluster m1 has room for 40 replicas, and m2 for 20.
type checking struct {
	*testing.T
	checkedPlane
	// link has the chart's rights.
	link    *harness.Proxy
	servers []*harness.Server
}

type checkedPlane struct {
	registry
	// replicas are where the API server's calls go in turn.
	replicas []string
}

var sharedChecked = harness.Shared(func(t testing.TB) checkedPlane {
	shared := sharedRegistry(t)
	c := checkedPlane{registry{Plane: sharedEtcd(t).StartPlane(t, harness.PlaneOptions{}), large: shared.large, small: shared.small}, nil}
	c.InstallKarmada(t)
	c.replicas = []string{harness.FreeAddress(t), harness.FreeAddress(t)}
	c.kubeconfig = grant(t, c.Plane, "headroom-fleet", "home=fleet,part=control-plane,"+c.CheckValues(spreadCalls(t, c.Plane, c.replicas...)))
	for name, m := range map[string]member{"m1": c.large, "m2": c.small} {
		c.StoreCredentials(t, "checked-"+name, m.Plane)
		c.Apply(t, harness.NewCluster(t, name, m.Config.Host, "checked-"+name))
	}
	return c
})

// spreadCalls returns an address that passes each call to the next replica that listens, as a Service would each connection.
func spreadCalls(t testing.TB, plane *harness.Plane, replicas ...string) string {
	var calls atomic.Int32
	front := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Transport: &http.Transport{TLSClientConfig: plane.CA.ClientTLS()},
		Rewrite: func(r *httputil.ProxyRequest) {
			listening := slices.DeleteFunc(slices.Clone(replicas), func(address string) bool { return !listens(address) })
			listening = append(listening, replicas[0])
			r.Out.URL.Scheme, r.Out.URL.Host = "https", listening[int(calls.Add(1))%max(1, len(listening)-1)]
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	front.TLS = plane.CA.ClientTLS(plane.CA.Issue(t, harness.Subject{Name: "front"}))
	front.StartTLS()
	t.Cleanup(front.Close)
	return front.Listener.Addr().String()
}

func listens(address string) bool {
	conn, err := net.Dial("tcp", address)
	return err == nil && conn.Close() == nil
}

func newChecking(t *testing.T, replicas int, flags ...string) checking {
	c := checking{T: t, checkedPlane: sharedChecked(t)}
	c.link = harness.StartProxy(t, c.kubeconfig)
	for _, address := range c.replicas[:replicas] {
		s := harness.ServeFleet(t, c.link.Kubeconfig, slices.Concat(c.CheckFlags(t, address), []string{"--arrival-grace=0"}, flags)...)
		t.Cleanup(func() { stop(t, s) })
		s.For("m1").AwaitAnswer(t, stranger(t), 40)
		s.For("m2").AwaitAnswer(t, stranger(t), 20)
		c.servers = append(c.servers, s)
		harness.Await(t, "whether the first replica leads", 1, func() float64 { return c.servers[0].Metric(t, "headroom_check_leader") })
	}
	return c
}

// stop lets a server give up its Lease.
func stop(t *testing.T, s *harness.Server) {
	if !s.Exited() {
		s.Signal(t, syscall.SIGTERM)
		s.Wait(t)
	}
}

// bind submits replicas of one CPU each.
func (c checking) bind(name string, replicas int, placement string) *harness.Object {
	binding := c.submit(c.T, harness.Deployment(c, "default", name, replicas, "1"), replicas)
	return c.Patch(c, c.Patch(c, binding, "spec: {placement: null}"), "spec: {placement: {"+placement+"}}")
}

// decide writes a division such as "m1=3 m2=3". It returns the one that was stored, or the API server's refusal.
func (c checking) decide(binding *harness.Object, division string, dryRun ...string) string {
	var targets []string
	for word := range strings.FieldsSeq(division) {
		targets = append(targets, "{name: "+strings.Replace(word, "=", ", replicas: ", 1)+"}")
	}
	patch, err := yaml.YAMLToJSON([]byte("spec: {clusters: [" + strings.Join(targets, ", ") + "]}"))
	harness.Check(c, err)
	c.awaitCached(binding)
	stored, err := c.Client(c, binding).Patch(c.Context(), binding.GetName(), types.MergePatchType, patch, metav1.PatchOptions{DryRun: dryRun})
	if err != nil {
		return err.Error()
	}
	return divisionOf(c, stored)
}

// awaitCached waits for the API server's cache. A patch is tried on the copy there first, and is checked again if that was stale.
func (c checking) awaitCached(binding *harness.Object) {
	notOlder := metav1.GetOptions{ResourceVersion: c.Get(c, binding).GetResourceVersion()}
	_, err := c.Client(c, binding).Get(c.Context(), binding.GetName(), notOlder)
	harness.Check(c, err)
}

func divisionOf(t testing.TB, binding *harness.Object) string {
	var words []string
	for _, target := range harness.FromObject[decided](t, binding).Spec.Clusters {
		words = append(words, fmt.Sprint(target.Name, "=", target.Replicas))
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

// want takes a whole division, or the end of a refusal.
func (c checking) want(binding *harness.Object, division, want string) {
	c.Helper()
	if got := c.decide(binding, division); got != want && (!strings.Contains(got, "denied") || !strings.HasSuffix(got, want)) {
		c.Fatalf("%s became %q, want %q", division, got, want)
	}
}

func (c checking) awaitEvent(binding *harness.Object, want string) {
	c.Helper()
	harness.Await(c, "the event", want, func() string {
		events, err := c.Kube.CoreV1().Events("").List(c.Context(), metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(binding.GetUID())})
		harness.Check(c, err)
		var words []string
		for _, e := range events.Items {
			words = append(words, e.Reason+": "+e.Message)
		}
		return strings.Join(words, "\n")
	})
}

func (c checking) wantOutput(line string, parts ...string) {
	c.Helper()
	harness.Eventually(c, func() error {
		out, _ := headroom(c.T, strings.Replace(line, "SERVER", "--plaintext --server "+c.servers[0].Address, 1))
		for _, part := range parts {
			if !strings.Contains(out, part) {
				return fmt.Errorf("%s lacks %q: %s", line, part, out)
			}
		}
		return nil
	})
}

func TestTheCheckUnderEachStrategy(t *testing.T) {
	c := newChecking(t, 1)
	c.link.Set(harness.Faults{FreezeWatches: true, Only: "resourcebindings"})

	c.want(c.bind("fits", 20, byRoom), "m1=10 m2=10", "m1=10 m2=10")
	grown := c.bind("grown", 2, byRoom)
	c.want(grown, "m2=2", "m2=2")
	c.want(c.Patch(t, grown, "spec: {replicas: 21}"), "m2=21", "m1=15 m2=6")
	c.awaitEvent(grown, "Redivided: wrote m1=15, m2=6 in place of m2=21, since m2 has no room for 11 (resource: cpu)")
	c.want(c.bind("huge", 20, byRoom), "m1=10 m2=10", "needs room for 20 more, and its clusters have room for 19; the limit is resource: cpu in m1")

	weighted := c.bind("weighted", 12, evenly)
	c.want(weighted, "m1=6 m2=6", "m1=6 m2=6")
	c.awaitEvent(weighted, "Overcommitted: m2 has no room for 2 (resource: cpu)")
	c.want(c.bind("copied", 10, ""), "m1=10 m2=10", "m1=10 m2=10")
	t.Log("the fleet is over-full, and a scale-down and an eviction pass")
	c.want(c.Patch(t, grown, "spec: {replicas: 20}"), "m1=14 m2=6", "m1=14 m2=6")
	c.want(grown, "m1=14", "m1=14")

	metrics := c.servers[0].Metrics(t)
	for outcome, want := range map[string]float64{"fits": 2, "redivided": 1, "denied": 1, "overcommitted": 2, "unchecked": 0} {
		if got := metrics.Sum("headroom_checks_total", "outcome="+outcome); got != want {
			t.Errorf("%v writes count as %s, want %v", got, outcome, want)
		}
	}
}

func TestAClusterResourceBindingIsChecked(t *testing.T) {
	c := newChecking(t, 1)
	c.want(c.keep(t, harness.Parse(t, `
{apiVersion: work.karmada.io/v1alpha2, kind: ClusterResourceBinding, metadata: {name: wide-deployment}, spec: {
  resource: {apiVersion: apps/v1, kind: Deployment, name: wide}, replicas: 30, replicaRequirements: {resourceRequest: {cpu: "1"}},
  placement: {%s}}}`, byRoom)[0]), "m2=30", "m1=20 m2=10")
}

func TestSpilledWeightsShowInEveryCommand(t *testing.T) {
	c := newChecking(t, 1, "--spill-static-weights")
	web := c.bind("web", 50, evenly)
	c.wantOutput("plan deployment/web --replicas 50 SERVER", "50 replicas would run", "spilled: the commit check changes the scheduler's 25")
	c.want(web, "m1=25 m2=25", "m1=30 m2=20")
	t.Log("a scheduler that has not seen that writes the same again")
	written := c.Get(t, web).GetResourceVersion()
	if c.want(web, "m1=25 m2=25", "m1=30 m2=20"); c.Get(t, web).GetResourceVersion() != written {
		t.Error("the binding was written again")
	}
	const change = "check: spilled: the scheduler gave it 25, and it has 20"
	c.wantOutput("why deployment/web SERVER", "on, and it spills", change)
	c.wantOutput("recent --workload web SERVER", "method: CommitCheck", change)
	c.wantOutput("drill --lose m2 SERVER", "needs room for 20 more, and its clusters have room for 10")
	c.wantOutput("doctor --kubeconfig "+c.Kubeconfig, "commit check ok")

	t.Log("what is denied is woken once it fits")
	late := c.bind("late", 12, evenly)
	denial := c.decide(late, "m1=6 m2=6")
	c.Patch(t, late, fmt.Sprintf(`status: {conditions: [{type: Scheduled, status: "False", reason: SchedulerError, message: %q}]}`, denial), "status")
	wakes := func() float64 { return min(1, c.servers[0].Metric(t, "headroom_wakes_total")) }
	harness.Stays(t, "the wakes", moment, 0, wakes)
	c.want(c.Patch(t, web, "spec: {replicas: 40}"), "m1=20 m2=20", "m1=20 m2=20")
	harness.Await(t, "the wakes", 1, wakes)
	c.want(late, "m1=6 m2=6", "m1=12")
}

func TestAPolicyHasTheLastWordOnSpilling(t *testing.T) {
	for flag, want := range map[bool]string{false: "m1=30 m2=20", true: "m1=25 m2=25"} {
		t.Run(fmt.Sprint("flag=", flag), func(t *testing.T) {
			sharedChecked(t).keep(t, harness.Parse(t, `{apiVersion: policy.karmada.io/v1alpha1, kind: ClusterPropagationPolicy,
  metadata: {name: own, annotations: {headroom-k8s.io/spill-static-weights: "%t"}}, spec: {placement: {%s}}}`, !flag, evenly)[0])
			c := newChecking(t, 1, fmt.Sprint("--spill-static-weights=", flag))
			c.want(c.Patch(t, c.bind("web", 50, evenly), "metadata: {annotations: {clusterpropagationpolicy.karmada.io/name: own}}"), "m1=25 m2=25", want)
		})
	}
}

func TestOnlyAWriteThatIsStoredKeepsItsRoom(t *testing.T) {
	c := newChecking(t, 1)
	m2, web := c.servers[0].For("m2"), c.bind("web", 15, byRoom)
	if got, left := c.decide(web, "m2=15", metav1.DryRunAll), m2.Ask(t, stranger(t)); got != "m2=15" || left != 20 {
		t.Errorf("a dry run gave %q, and left room for %d", got, left)
	}

	for _, o := range harness.Parse(t, `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: frozen}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [work.karmada.io], apiVersions: ["*"], resources: [resourcebindings], operations: [UPDATE], resourceNames: [frozen-deployment]}]},
  validations: [{expression: "!has(object.spec.clusters)", message: it is frozen}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: frozen}, spec: {policyName: frozen, validationActions: [Deny]}}`) {
		c.keep(t, o)
	}
	frozen := c.bind("frozen", 15, byRoom)
	harness.Await(t, "whether the policy is in force", true, func() bool { return strings.Contains(c.decide(frozen, "m2=15", metav1.DryRunAll), "frozen") })
	c.want(frozen, "m2=15", "it is frozen")
	m2.AwaitAnswer(t, stranger(t), 20)

	c.link.Set(harness.Faults{FreezeWatches: true, Only: "resourcebindings"})
	c.want(web, "m2=15", "m2=15")
	harness.Stays(t, "the room", 6*time.Second, 5, func() int { return m2.Ask(t, stranger(t)) })
}

func TestAWriteThatIsTriedTwiceTakesItsRoomOnce(t *testing.T) {
	c := newChecking(t, 1)
	web := c.bind("web", 15, byRoom)
	var overtake atomic.Bool
	c.onUpdate(web, func() {
		if overtake.Swap(false) {
			_, err := c.Client(t, web).Patch(t.Context(), web.GetName(), types.MergePatchType,
				[]byte(`{"status": {"schedulerObservedGeneration": 1}}`), metav1.PatchOptions{}, "status")
			if err != nil {
				t.Error(err)
			}
		}
	})
	c.link.Set(harness.Faults{FreezeWatches: true, Only: "resourcebindings"})

	overtake.Store(true)
	c.want(web, "m2=15", "m2=15")
	fits, left := c.servers[0].Metric(t, "headroom_checks_total", "outcome=fits"), c.servers[0].For("m2").Ask(t, stranger(t))
	if fits != 2 || left != 5 {
		t.Errorf("%v tries fit and left room for %d, want both and 5", fits, left)
	}
}

// onUpdate has the API server call a function when an update of the binding has passed the check, and is not stored yet.
func (c checking) onUpdate(binding *harness.Object, then func()) {
	var inForce atomic.Bool
	hook := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		inForce.Store(true)
		then()
		w.WriteHeader(http.StatusNotImplemented) // which is ignored
	}))
	hook.TLS = c.CA.ClientTLS(c.CA.Issue(c, harness.Subject{Name: "hook"}))
	hook.StartTLS()
	c.Cleanup(hook.Close)
	c.keep(c.T, harness.Parse(c, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: later},
  webhooks: [{name: later.example.com, clientConfig: {url: %q, caBundle: %s}, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Ignore,
  rules: [{apiGroups: [work.karmada.io], apiVersions: ["*"], resources: [resourcebindings], operations: [UPDATE]}]}]}`,
		hook.URL, harness.JSON(c, c.CA.CertPEM))[0])
	harness.Await(c, "whether the webhook is in force", true, func() bool {
		c.decide(binding, "m2=1", metav1.DryRunAll)
		return inForce.Load()
	})
}

func TestTwoReplicasAllowNoRoomTwice(t *testing.T) {
	c := newChecking(t, 2)
	var bindings []*harness.Object
	for i := range 20 {
		bindings = append(bindings, c.bind(fmt.Sprint("app-", i), 6, byRoom))
	}
	c.link.Set(harness.Faults{FreezeWatches: true, Only: "resourcebindings"})
	var writing sync.WaitGroup
	for some := range slices.Chunk(bindings, 5) {
		writing.Go(func() {
			for _, b := range some {
				c.decide(b, "m1=3 m2=3")
			}
		})
	}
	writing.Wait()
	karmada{Plane: c.Plane}.wantAssigned(t, "map[m1:40 m2:20]", bindings...)

	t.Log("the other replica takes over")
	c.link.Set(harness.Faults{})
	c.servers[0].Kill()
	c.servers[1].For("m1").AwaitAnswer(t, stranger(t), 0)
	c.want(c.bind("late", 1, byRoom), "m1=1", "have room for 0; the limit is resource: cpu in m1")
	harness.Await(t, "whether it leads", 1, func() float64 { return c.servers[1].Metric(t, "headroom_check_leader") })
}

func TestTheCheckFailsOpen(t *testing.T) {
	c := newChecking(t, 1)
	c.keep(t, harness.NewCluster(t, "unread", "https://"+harness.FreeAddress(t), "checked-m1"))
	c.servers[0].AwaitState(t, "unread", "failed")
	c.want(c.bind("unread", 100, byRoom), "unread=100", "unread=100")
	web := c.bind("web", 100, byRoom+", clusterAffinity: {clusterNames: [m1]}")
	c.want(web, "m1=100", "the limit is resource: cpu in m1")

	c.servers[0].Signal(t, syscall.SIGSTOP)
	c.want(web, "m1=100", "m1=100")
	c.servers[0].Signal(t, syscall.SIGCONT)
	stop(t, c.servers[0])
	c.want(c.Patch(t, web, "spec: {replicas: 200}"), "m1=200", "m1=200")
	c.wantOutput("doctor --kubeconfig "+c.Kubeconfig, "commit check broken")
}

func TestOnlyTheAPIServerMakesTheCheckHoldRoom(t *testing.T) {
	c := newChecking(t, 1)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: c.CA.ClientTLS()}}
	defer client.CloseIdleConnections()
	reviewOf := func(before *harness.Object) string {
		after := before.DeepCopy()
		harness.Check(t, unstructured.SetNestedSlice(after.Object, []any{map[string]any{"name": "m2", "replicas": int64(20)}}, "spec", "clusters"))
		return fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "operation": "UPDATE",
			"kind": {"group": "work.karmada.io", "version": "v1alpha2", "kind": "ResourceBinding"}, "oldObject": %s, "object": %s}}`,
			harness.JSON(t, before), harness.JSON(t, after))
	}
	stored := c.bind("web", 20, byRoom)
	madeUp := stored.DeepCopy()
	madeUp.SetUID("another")
	const keyed = "/bindings/" + harness.CheckKey
	for _, test := range []struct{ path, body, want string }{
		{"/bindings", reviewOf(stored), "403 this is not the path"},
		{keyed + "x", reviewOf(stored), "403 this is not the path"},
		{keyed, reviewOf(madeUp), `200 {"kind":"AdmissionReview"`},
		{keyed, "{]", "400 the request is not an AdmissionReview"},
		{keyed, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}`, "request.uid is missing"},
		{keyed, strings.Repeat(" ", 7<<20+1), "413 the request is larger than 7 MiB"},
	} {
		response, err := client.Post("https://"+c.replicas[0]+test.path, "application/json", strings.NewReader(test.body))
		harness.Check(t, err)
		body, err := io.ReadAll(response.Body)
		harness.Check(t, errors.Join(err, response.Body.Close()))
		if got, left := fmt.Sprintf("%d %s", response.StatusCode, body), c.servers[0].For("m2").Ask(t, stranger(t)); !strings.Contains(got, test.want) || left != 20 {
			t.Errorf("%.40q at %s got %q and left room for %d, want %q", test.body, test.path, got, left, test.want)
		}
	}
}

func TestTheCheckNeedsNeitherMatchConditionsNorAKeyOnLoopback(t *testing.T) {
	r := sharedRegistry(t)
	r.register(t, "m2", r.small)
	address := harness.FreeAddress(t)
	r.keep(t, harness.Parse(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: by-hand}, webhooks: [{
  name: check.example.com, clientConfig: {url: "https://%s/bindings", caBundle: %s}, admissionReviewVersions: [v1], sideEffects: NoneOnDryRun,
  failurePolicy: Ignore, rules: [{apiGroups: [work.karmada.io], apiVersions: ["*"], resources: ["*/*"], operations: ["*"]}]}]}`,
		address, harness.JSON(t, r.CA.CertPEM))[0])
	s := harness.ServeFleet(t, r.kubeconfig, r.CheckFlags(t, address)...)
	defer stop(t, s)
	s.For("m2").AwaitAnswer(t, stranger(t), 20)
	c := checking{T: t, checkedPlane: checkedPlane{registry: r}}
	web := c.bind("web", 20, byRoom)
	c.want(web, "m2=20", "m2=20")
	r.MarkScheduled(t, r.Patch(t, web, "spec: {replicas: 21}"), time.Now())
	c.want(web, "m2=21", "have room for 0; the limit is resource: cpu in m2")
	if checked := s.Metric(t, "headroom_checks_total"); checked != 2 {
		t.Errorf("%v writes were checked, want the two that add replicas", checked)
	}
}
