package bench

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const (
	overriddenWorkloads = 10_000
	policyCount         = 1_000
)

// policy is the i-th of a mix. Each kind of selector is there, and the first three apply to app 0.
func policy(b *testing.B, i int) *harness.Object {
	kind, namespace := "OverridePolicy", namespaceOf(i/4)
	selector := "name: " + appName(i/4)
	overriders := `plaintext: [{operator: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: "2"}]`
	switch i % 4 {
	case 1:
		selector = "labelSelector: {matchExpressions: [{key: tier, operator: DoesNotExist}]}"
		overriders = fmt.Sprintf("annotationsOverrider: [{operator: add, value: {note-%d: seen}}]", i)
	case 2:
		kind, namespace = "ClusterOverridePolicy", ""
		overriders = "imageOverrider: [{component: Registry, operator: replace, value: mirror.example}]"
	case 3:
		kind, namespace = "ClusterOverridePolicy", ""
		selector = fmt.Sprintf("labelSelector: {matchLabels: {team: team-%d}}", i)
	}
	return harness.Parse(b, `{apiVersion: policy.karmada.io/v1alpha1, kind: %s, metadata: {namespace: %q, name: policy-%d},
  spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, %s}], overrideRules: [{targetCluster: {clusterNames: [%s]}, overriders: {%s}}]}}`,
		kind, namespace, i, selector, harness.Cluster, overriders)[0]
}

// BenchmarkOverrides asks two servers in turn about one workload. Their control planes differ only
// in their policies.
func BenchmarkOverrides(b *testing.B) {
	etcd := harness.StartEtcd(b)
	c := cluster{*nodeCount, fivePools}
	member := etcd.StartPlane(b, harness.PlaneOptions{})
	etcd.Store(b, member).PutAll(b, func(yield func(runtime.Object) bool) {
		for i := 0; i < c.nodes && yield(c.node(i)); i++ {
		}
	})
	fmt.Printf("\n%d bindings, and %d nodes\n", overriddenWorkloads, c.nodes)
	w := harness.NewWorkload(b, harness.ToObject(b, deployment(appName(0), 0, replicas)))
	request := w.Requirements().Request(b, harness.New)

	var subjects []*subject
	var repeated []call
	var lastStore harness.Store
	fits := make([]int32, 2)
	for i, policies := range []int{0, policyCount} {
		karmada := etcd.StartPlane(b, harness.PlaneOptions{})
		karmada.InstallKarmada(b)
		karmada.StopAPIServer()
		lastStore = etcd.Store(b, karmada)
		lastStore.PutAll(b, func(yield func(runtime.Object) bool) {
			for app := range overriddenWorkloads {
				d := deployment(appName(app), app, replicas)
				if !yield(d) || !yield(landedBinding(b, d)) || app < policies && !yield(policy(b, app)) {
					return
				}
			}
		})
		karmada.StartAPIServer(b)
		flags := []string{"--kubeconfig=" + member.Kubeconfig, "--karmada-kubeconfig=" + karmada.Kubeconfig}
		startHeadroom(b, flags...).Kill() // the API server's first reader waits for its caches
		s := startHeadroom(b, flags...)
		subjects = append(subjects, s)
		repeated = append(repeated, func(int) func() error {
			return func() (err error) {
				fits[i], err = s.ask(w.Metadata(), request)
				return err
			}
		})
	}
	report := func(what string) {
		times := alternate(b, repeated...)
		row(what, "%v, %s the %v with none", micro(times[1].median()), ratio(times[1].median(), times[0].median()), micro(times[0].median()))
	}
	report("repeated call with 1,000 policies")
	if fits[0] == fits[1] {
		b.Fatalf("%d replicas fit with and without the policies", fits[0])
	}
	stop := rewrite(b, lastStore, policy(b, 7))
	report("the same while a policy changes 10 times a second")
	stop()
	row("start to first answer", "%v; %v with none", micro(subjects[1].ready), micro(subjects[0].ready))
	row("peak memory", "%.0f MB; %.0f MB with none", subjects[1].PeakMegabytes(b), subjects[0].PeakMegabytes(b))
}

// rewrite stores an object again ten times a second, until the function that it returns is called.
func rewrite(b *testing.B, store harness.Store, object runtime.Object) (stop func()) {
	put, _ := store.Ops(b, object)
	ctx, cancel := context.WithCancel(b.Context())
	var writing sync.WaitGroup
	writing.Go(func() {
		wait.UntilWithContext(ctx, func(context.Context) {
			if err := store.Commit(put); err != nil {
				b.Error(err)
			}
		}, 100*time.Millisecond)
	})
	return func() {
		cancel()
		writing.Wait()
	}
}
