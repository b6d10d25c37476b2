package fleet

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/test/faults/portrait"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// registry is a stand-in control plane for fleet servers, with the Secrets of two members. The large one has
// 40 CPUs, and the small one 20. Any number of Clusters may lead to each.
type registry struct {
	*harness.Plane
	large, small member
	// kubeconfig has the chart's rights.
	kubeconfig string
}

var sharedRegistry = harness.Shared(func(t testing.TB) registry {
	r := registry{Plane: sharedEtcd(t).StartPlane(t, harness.PlaneOptions{}), large: newMember(t, "large", 4), small: newMember(t, "small", 2)}
	r.InstallKarmada(t)
	r.kubeconfig = grant(t, r.Plane, "headroom-fleet", "home=fleet,part=control-plane")
	r.StoreCredentials(t, "large", r.large.Plane)
	r.StoreCredentials(t, "small", r.small.Plane)
	return r
})

// register adds a Cluster until the test ends.
func (r registry) register(t *testing.T, name string, m member) *harness.Object {
	return r.keep(t, harness.NewCluster(t, name, m.Config.Host, m.name))
}

// keep creates an object for the length of a test.
func (r registry) keep(t *testing.T, o *harness.Object) *harness.Object {
	return story{T: t}.apply(r.Plane, o)
}

func (r registry) awaitEstimator(t *testing.T, cluster, want string) {
	t.Helper()
	harness.Await(t, "the estimator of "+cluster, want, func() string { return r.EstimatorOf(t, cluster) })
}

func TestClustersJoinChangeAndLeave(t *testing.T) {
	r := sharedRegistry(t)
	s := harness.ServeFleet(t, r.kubeconfig)
	s.For("east").AwaitAnswer(t, stranger(t), -1)

	east := r.Apply(t, harness.NewCluster(t, "east", r.large.Config.Host, "large"))[0]
	r.awaitEstimator(t, "east", s.Address)
	s.For("east").AwaitAnswer(t, stranger(t), 40)

	r.Patch(t, east, fmt.Sprintf("spec: {apiEndpoint: %q, secretRef: {name: small}}", r.small.Config.Host))
	s.For("east").AwaitAnswer(t, stranger(t), 20)

	r.Delete(t, east)
	r.awaitEstimator(t, "east", "")
	s.For("east").AwaitAnswer(t, stranger(t), -1)
}

func TestAServiceOfAnothersIsLeftAlone(t *testing.T) {
	r := sharedRegistry(t)
	r.keep(t, harness.Parse(t, `{apiVersion: v1, kind: Service, metadata: {namespace: karmada-system, name: karmada-scheduler-estimator-own},
  spec: {type: ExternalName, externalName: localhost, ports: [{port: 10352, targetPort: 1}]}}`)[0])
	own := r.Apply(t, harness.NewCluster(t, "own", r.small.Config.Host, "small"))[0]
	s := harness.ServeFleet(t, r.kubeconfig)
	harness.Await(t, "whether the server says so", true, func() bool { return strings.Contains(s.Status(t, "own").GetServiceProblem(), "left alone") })
	r.Delete(t, own)
	s.AwaitState(t, "own", "")
	harness.Stays(t, "its estimator", moment, "localhost:1", func() string { return r.EstimatorOf(t, "own") })
}

func TestBadMembersKeepNeitherTheServerUnreadyNorOthersWaiting(t *testing.T) {
	t.Parallel()
	r := registry{Plane: sharedEtcd(t).StartPlane(t, harness.PlaneOptions{}), small: sharedRegistry(t).small}
	r.InstallKarmada(t)
	r.StoreCredentials(t, "for-bad-members", r.small.Plane)
	silent := harness.StartProxy(t, r.small.Kubeconfig)
	silent.Set(harness.Faults{FreezeWatches: true})
	garbage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintln(w, `{"type": "ADDED", "object": {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a", "resourceVersion": "1"}}}`)
	}))
	defer garbage.Close()
	endpoints := map[string]string{"refusing": "https://" + harness.FreeAddress(t), "garbage": garbage.URL, "nowhere": "", "sound": r.small.Config.Host}
	for i := range 5 {
		endpoints[fmt.Sprint("silent-", i)] = silent.URL()
	}
	for name, endpoint := range endpoints {
		r.Apply(t, harness.NewCluster(t, name, endpoint, "for-bad-members"))
	}
	r.Apply(t, harness.NewCluster(t, "secretless", r.small.Config.Host, "absent"))

	s := harness.ServeFleet(t, r.Kubeconfig)
	for cluster, cause := range map[string]string{
		"refusing": "connection refused", "garbage": "", "nowhere": "no apiEndpoint", "secretless": `"absent" not found`, "silent-0": "",
	} {
		if got, status := s.For(cluster).Ask(t, stranger(t)), s.Status(t, cluster); got != -1 || !strings.Contains(status.GetFailure(), cause) {
			t.Errorf("%s answers %d and is {%v}, want -1 and the cause %q", cluster, got, status, cause)
		}
	}
	if got := s.For("sound").Ask(t, stranger(t)); got != 20 {
		t.Errorf("the sound member answers %d, want 20", got)
	}
}

func TestALostMemberGetsZeroInBothModes(t *testing.T) {
	r := sharedRegistry(t)
	path := harness.StartProxy(t, r.small.Kubeconfig)
	cluster := r.keep(t, harness.NewCluster(t, harness.Cluster, path.URL(), "small"))
	servers := []*harness.Server{
		harness.ServeFleet(t, r.kubeconfig, "--max-staleness=4s"),
		harness.Serve(t, "--kubeconfig="+path.Kubeconfig, "--karmada-kubeconfig="+r.Kubeconfig, "--max-staleness=4s"),
	}
	want := func(answer int, state string) {
		t.Helper()
		for _, s := range servers {
			s.AwaitAnswer(t, stranger(t), answer)
			s.AwaitState(t, harness.Cluster, state)
		}
	}
	setReady := func(status string) {
		r.Patch(t, cluster, fmt.Sprintf("status: {conditions: [{type: Ready, status: %q}]}", status), "status")
	}
	setReady("False")
	want(20, "ready")
	setReady("True")
	path.Set(harness.Faults{Status: http.StatusBadGateway})
	path.Disconnect()
	want(-1, "stale")
	setReady("Unknown")
	want(0, "lost")
	path.Set(harness.Faults{})
	want(20, "ready")
}

// The member takes requests and answers none, so only asking it can tell. It would not be stale for two minutes.
func TestASilentMemberIsLostAsSoonAsKarmadaSaysSo(t *testing.T) {
	r := sharedRegistry(t)
	path := harness.StartProxy(t, r.small.Kubeconfig)
	cluster := r.keep(t, harness.NewCluster(t, harness.Cluster, path.URL(), "small"))
	servers := []*harness.Server{
		harness.ServeFleet(t, r.kubeconfig),
		harness.Serve(t, "--kubeconfig="+path.Kubeconfig, "--karmada-kubeconfig="+r.Kubeconfig),
	}
	servers[0].AwaitAnswer(t, stranger(t), 20)
	path.Set(harness.Faults{Delay: time.Hour, FreezeWatches: true})
	r.Patch(t, cluster, `status: {conditions: [{type: Ready, status: "False"}]}`, "status")
	for _, s := range servers {
		s.AwaitAnswer(t, stranger(t), 0)
		if status := s.Status(t, harness.Cluster); status.GetState() != "lost" || status.GetFreshness().GetStale() {
			t.Errorf("the member is {%v}, want it lost before it is stale", status)
		}
	}
}

func TestARotatedTokenIsFollowed(t *testing.T) {
	r := sharedRegistry(t)
	secret := r.StoreCredentials(t, "rotated", r.small.Plane)
	r.keep(t, harness.NewCluster(t, "rotating", r.small.Config.Host, "rotated"))
	s := harness.ServeFleet(t, r.kubeconfig, "--max-staleness=4s").For("rotating")
	s.AwaitAnswer(t, stranger(t), 20)
	r.small.Delete(t, harness.Parse(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: kube-system, name: rotated}}")...)
	s.AwaitAnswer(t, stranger(t), -1)
	r.Patch(t, secret, fmt.Sprintf("stringData: {token: %q}", r.small.AdminToken(t, "rotated-again")))
	s.AwaitAnswer(t, stranger(t), 20)
}

func TestAMemberBehindAProxy(t *testing.T) {
	r := sharedRegistry(t)
	// Only the tunnel knows where the member is.
	tunnel := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodConnect || !slices.Equal(request.Header["X-Tunnel"], []string{"a", "b"}) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		member, err := net.Dial("tcp", strings.TrimPrefix(r.small.Config.Host, "https://"))
		if err != nil {
			return
		}
		if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			go splice(client, member)
		}
	}))
	defer tunnel.Close()
	cluster := r.keep(t, harness.NewCluster(t, "hidden", "https://"+harness.FreeAddress(t), "small"))
	r.Patch(t, cluster, fmt.Sprintf("spec: {proxyURL: %q}", tunnel.URL))
	s := harness.ServeFleet(t, r.kubeconfig)
	s.AwaitState(t, "hidden", "failed")
	r.Patch(t, cluster, `spec: {proxyHeader: {x-tunnel: "a,b"}}`)
	s.For("hidden").AwaitAnswer(t, stranger(t), 20)
}

func TestJoiningAndLeavingLeaksNothing(t *testing.T) {
	r := sharedRegistry(t)
	profiles := harness.FreeAddress(t)
	s := harness.ServeFleet(t, r.kubeconfig, "--enable-pprof", "--profiling-bind-address="+profiles)
	cycle := func(prefix string, times int) {
		for i := range times {
			name := fmt.Sprint(prefix, i)
			cluster := r.Apply(t, harness.NewCluster(t, name, r.small.Config.Host, "small"))
			s.For(name).AwaitAnswer(t, stranger(t), 20)
			r.Delete(t, cluster...)
			s.AwaitState(t, name, "")
		}
	}
	usage := func() map[string]float64 {
		heap := portrait.LiveHeap(t, profiles)
		metrics := s.Metrics(t)
		series := 0
		for _, family := range metrics {
			series += len(family.GetMetric())
		}
		return map[string]float64{
			"goroutines": metrics.Sum("go_goroutines"), "open files": metrics.Sum("process_open_fds"), "series": float64(series), "bytes": heap,
		}
	}
	cycle("warm-", 5)
	before := usage()
	cycle("member-", 100)
	// HTTP/2 keeps a closed connection's buffers until its idle timer fires, which takes as long as our patience.
	time.Sleep(harness.Patience / 3)
	slack := map[string]float64{"goroutines": 6, "open files": 3, "bytes": 1 << 20}
	harness.Eventually(t, func() error {
		for what, now := range usage() {
			if now > before[what]+slack[what] {
				return fmt.Errorf("the server has %.0f %s, and had %.0f", now, what, before[what])
			}
		}
		return nil
	})
}
