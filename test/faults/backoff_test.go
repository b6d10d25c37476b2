package faults

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// since has the requests that came after a time.
func since(proxy *harness.Proxy, when time.Time) []harness.Request {
	return slices.DeleteFunc(proxy.Requests(), func(r harness.Request) bool { return r.Time.Before(when) })
}

// inBothModes runs a test on a server of one member, and on one of a fleet. Both reach the member through the proxy.
func inBothModes(t *testing.T, member *harness.Plane, flags []string, test func(*testing.T, *harness.Server, *harness.Proxy)) {
	t.Run("member", func(t *testing.T) {
		t.Parallel()
		proxy := harness.StartProxy(t, member.Kubeconfig)
		test(t, serve(t, append(slices.Clip(flags), "--kubeconfig="+proxy.Kubeconfig)...), proxy)
	})
	t.Run("fleet", func(t *testing.T) {
		t.Parallel()
		proxy := harness.StartProxy(t, member.Kubeconfig)
		karmada := newControlPlane(t)
		karmada.ApplyYAML(t, "{apiVersion: v1, kind: Secret, metadata: {namespace: karmada-cluster, name: unused}, stringData: {token: any}}")
		karmada.Apply(t, harness.NewCluster(t, harness.Cluster, proxy.URL(), "unused"))
		s := launch(t, harness.ServerOptions{Fleet: true, Flags: append(slices.Clip(flags), "--karmada-kubeconfig="+karmada.Kubeconfig)})
		s.AwaitAnswers(t)
		test(t, s, proxy)
	})
}

func TestRetriesBackOffAndRecover(t *testing.T) {
	t.Parallel()
	inBothModes(t, steadyMember(t), []string{"--max-staleness=8s"}, func(t *testing.T, s *harness.Server, proxy *harness.Proxy) {
		proxy.Set(harness.Faults{Status: http.StatusServiceUnavailable})
		proxy.Disconnect()
		time.Sleep(30 * time.Second)
		began := time.Now()
		time.Sleep(10 * time.Second)
		if n := len(since(proxy, began)); n > 30 {
			t.Errorf("after half a minute there were still %d requests in 10 s", n)
		}
		wantNoOpinion(t, s)

		proxy.Set(harness.Faults{})
		began = time.Now()
		s.AwaitAnswer(t, web(t), room)
		harness.Await(t, "the caveats", "[request-only]", func() string {
			s.Ask(t, web(t))
			return fmt.Sprint(s.LastCaveats(t))
		})
		if took := time.Since(began); took > 30*time.Second {
			t.Errorf("recovery took %v", took)
		}
	})
}

func TestRetryAfterIsObeyed(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		proxy := harness.StartProxy(t, steadyMember(t).Kubeconfig)
		serve(t, "--kubeconfig="+proxy.Kubeconfig)
		proxy.Set(harness.Faults{Status: status, RetryAfter: "20", Only: "/nodes"})
		began := time.Now()
		proxy.Disconnect()
		time.Sleep(12 * time.Second)
		retries := slices.DeleteFunc(since(proxy, began), func(r harness.Request) bool { return r.Path != "/api/v1/nodes" })
		// The first may be a streamed list, which a plain one follows at once.
		if len(retries) == 0 || len(retries) > 2 {
			t.Errorf("status %d: %d requests within its Retry-After", status, len(retries))
		}
	}
}

func TestFailedReadsOfBindingsDoNotPileUp(t *testing.T) {
	t.Parallel()
	karmada := newControlPlane(t)
	proxy := harness.StartProxy(t, karmada.Kubeconfig)
	s := serve(t, "--kubeconfig="+steadyMember(t).Kubeconfig, "--karmada-kubeconfig="+proxy.Kubeconfig)
	proxy.Set(harness.Faults{Status: http.StatusInternalServerError, Only: "/resourcebindings/"})
	const calls = 100
	for i := range calls {
		s.Ask(t, harness.Deployment(t, "default", fmt.Sprint("new-", i), 1, "1"))
	}
	reads := slices.DeleteFunc(proxy.Requests(), func(r harness.Request) bool { return !strings.Contains(r.Path, "/resourcebindings/") })
	if len(reads) == 0 || len(reads) > calls/3 {
		t.Errorf("%d calls made %d reads", calls, len(reads))
	}
	proxy.Set(harness.Faults{})
	harness.Await(t, "the answers that go without the control plane", 0, func() float64 {
		before := s.Metric(t, "headroom_degraded_answers_total", "reason=control-plane")
		s.Ask(t, web(t))
		return s.Metric(t, "headroom_degraded_answers_total", "reason=control-plane") - before
	})
}

func TestAnAPIThatKeepsFailingIsACaveatWhereItMatters(t *testing.T) {
	t.Parallel()
	inBothModes(t, steadyMember(t), []string{"--max-staleness=8s"}, func(t *testing.T, s *harness.Server, proxy *harness.Proxy) {
		stale := func() bool {
			s.AwaitAnswer(t, web(t), room)
			return slices.Contains(s.LastCaveats(t), "stale")
		}
		for resource, matters := range map[string]bool{"resourcequotas": true, "resourceslices": false} {
			available := func() float64 { return s.Metric(t, "headroom_api_available", "cluster=member", "resource="+resource) }
			proxy.Set(harness.Faults{Status: http.StatusInternalServerError, Only: resource})
			proxy.Disconnect()
			harness.Await(t, "whether "+resource+" are available", 0, available)
			if got := stale(); got != matters {
				t.Errorf("without %s, whether there is a caveat is %v", resource, got)
			}
			proxy.Set(harness.Faults{})
			harness.Await(t, "whether "+resource+" are available", 1, available)
			harness.Await(t, "whether there is a caveat", false, stale)
		}
	})
}

// The restored cluster has fewer nodes, and its etcd has never reached the versions that the server has seen.
func TestEtcdIsRestored(t *testing.T) {
	t.Parallel()
	restored := harness.StartEtcd(t).StartPlane(t, harness.PlaneOptions{})
	restored.Apply(t, harness.Node(t, "a", "3"))
	member := harness.StartEtcd(t).StartPlane(t, harness.PlaneOptions{})
	node := member.Apply(t, harness.Node(t, "a", "4"), harness.Node(t, "b", "4"))[0]
	for i := range 500 {
		member.Patch(t, node, fmt.Sprintf("metadata: {labels: {step: s%d}}", i))
	}
	member.ApplyYAML(t, `{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: default, name: later},
  spec: {hard: {pods: "2"}}, status: {hard: {pods: "2"}, used: {pods: "0"}}}`)
	inBothModes(t, member, []string{"--max-staleness=8s"}, func(t *testing.T, s *harness.Server, proxy *harness.Proxy) {
		s.AwaitAnswer(t, web(t), 2)
		proxy.LeadTo(t, restored.Kubeconfig)
		s.AwaitAnswer(t, web(t), 3)
	})
}
