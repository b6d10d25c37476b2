package faults

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/faults/portrait"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const podFormat = `
apiVersion: v1
kind: Pod
metadata: {namespace: default, name: %s, labels: {app: web}}
spec:
  nodeName: %q
  containers: [{name: main, image: app, resources: {requests: {cpu: %q}}}]
`

// The server misses deletions, and etcd then forgets them, so that only a new list can show them.
func TestWatchExpiresAfterMissedDeletions(t *testing.T) {
	t.Parallel()
	store := harness.StartEtcd(t)
	// With no cache of its own, the API server can replay only what etcd remembers.
	member := store.StartPlane(t, harness.PlaneOptions{Flags: []string{"--watch-cache=false"}})
	member.InstallReservations(t)
	nodes := member.Apply(t, harness.Node(t, "a", "4"), harness.Node(t, "b", "4"), harness.Node(t, "gone", "4"))
	member.ApplyYAML(t, podFormat, "stays", "a", "1")
	member.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: tight}}")
	doomed := slices.Concat(
		nodes[2:],
		member.ApplyYAML(t, podFormat, "bound", "b", "1"),
		member.ApplyYAML(t, podFormat, "on-gone", "gone", "1"),
		member.ApplyYAML(t, podFormat, "pending", "", "1"),
		member.ApplyYAML(t, podFormat, "reborn", "b", "2"),
		member.Apply(t, harness.Deployment(t, "default", "owed", 1, "1").Object),
		member.ApplyYAML(t, `
apiVersion: v1
kind: ResourceQuota
metadata: {namespace: tight, name: pods}
spec: {hard: {pods: "1"}}
status: {hard: {pods: "1"}, used: {pods: "0"}}
`),
	)
	tight := harness.Deployment(t, "tight", "tight", 1, "1")
	shy := harness.ParseWorkload(t, `
apiVersion: v1
kind: Pod
metadata: {namespace: default, name: shy}
spec:
  containers: [{name: main, image: app, resources: {requests: {cpu: "1"}}}]
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
`)
	proxy := harness.StartProxy(t, member.Kubeconfig)
	s := serve(t, "--kubeconfig="+proxy.Kubeconfig)
	other := serve(t, "--kubeconfig="+member.Kubeconfig)
	harness.Check(t, reserve(t, other, "doomed"))
	s.AwaitAnswer(t, web(t), 12-5-3) // five CPUs in bound pods, three held
	s.AwaitAnswer(t, tight, 1)
	wantNoLeak := watchGoroutines(t, s)

	proxy.Set(harness.Faults{FreezeWatches: true})
	member.Delete(t, doomed...)
	_, err := other.API.Release(t.Context(), &headroompb.ReleaseRequest{Name: "doomed"})
	harness.Check(t, err)
	member.ApplyYAML(t, podFormat, "reborn", "a", "1")
	compact(t, store, member.Patch(t, nodes[0], "metadata: {labels: {touched: 'yes'}}").GetResourceVersion())
	before := len(proxy.Requests())
	proxy.Disconnect()
	proxy.Set(harness.Faults{})

	s.AwaitAnswer(t, web(t), 8-2)
	s.AwaitAnswer(t, tight, 8-2)
	if !slices.ContainsFunc(proxy.Requests()[before:], func(r harness.Request) bool {
		return r.Path == "/api/v1/pods" && (!r.IsWatch() || r.Query.Has("sendInitialEvents"))
	}) {
		t.Error("the server caught up without listing pods again, so its watch had not expired")
	}
	portrait.AwaitEqual(t, serve(t, "--kubeconfig="+member.Kubeconfig), s, web(t), tight, shy)
	wantNoLeak()
}

// compact makes etcd forget its history up to a revision.
func compact(t *testing.T, store *harness.Etcd, revision string) {
	t.Helper()
	response, err := http.Post(store.Endpoint+"/v3/kv/compaction", "application/json",
		strings.NewReader(fmt.Sprintf(`{"revision": %q, "physical": true}`, revision)))
	harness.Check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("compacting etcd: %s", response.Status)
	}
}
