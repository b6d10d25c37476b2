// Package burst queues bindings for three times what a member holds, and checks that a scheduler
// that asks Headroom hands out exactly the member's room.
package burst

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headroom-k8s/headroom/test/internal/backlog"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const (
	room     = 100 // replicas of one CPU, on the untainted nodes
	replicas = 5   // in each binding

	// Bindings is how many a burst submits.
	Bindings = 3 * room / replicas
)

// Variant is one way for a burst to go.
type Variant struct {
	Name string
	// Lag is how late Headroom's watches on the control plane deliver.
	Lag time.Duration
	// Settle lets the pods of the first ten bindings get nodes, not yet ready, before the rest come.
	Settle bool
}

// Variants are the ways that every scheduler is tried in.
var Variants = []Variant{{Name: "plain"}, {Name: "lag", Lag: 100 * time.Millisecond}, {Name: "settle", Settle: true}}

// Entry is a workload in the queue.
type Entry struct {
	Workload harness.Workload
	Binding  *harness.Object
	Replicas int
}

// Burst is a member with room for 100 replicas, and Headroom serving it.
type Burst struct {
	Server *harness.Server

	variant         Variant
	member, karmada *harness.Plane
}

// New fills two empty planes and starts Headroom with the options, which name no kubeconfig.
func New(t *testing.T, variant Variant, member, karmada *harness.Plane, options harness.ServerOptions) *Burst {
	t.Helper()
	for i := range 12 {
		node := member.Apply(t, harness.Node(t, fmt.Sprint("n", i), "10"))[0]
		if i >= room/10 {
			member.Patch(t, node, "spec: {taints: [{key: dedicated, effect: NoSchedule}]}")
		}
	}
	proxy := harness.StartProxy(t, karmada.Kubeconfig)
	proxy.Set(harness.Faults{WatchLag: variant.Lag})
	options.Flags = append(options.Flags, "--kubeconfig="+member.Kubeconfig, "--karmada-kubeconfig="+proxy.Kubeconfig)
	b := &Burst{Server: harness.Launch(t, options), variant: variant, member: member, karmada: karmada}
	b.Server.AwaitAnswers(t)
	return b
}

// NewBusy is New for a member of its own that has a large backlog in a tainted pool, and keeps
// changing. Headroom has only just started, so it may still be placing that backlog.
func NewBusy(t *testing.T, etcd *harness.Etcd, karmada *harness.Plane, options harness.ServerOptions) *Burst {
	t.Helper()
	member := etcd.StartPlane(t, harness.PlaneOptions{})
	store := etcd.Store(t, member)
	member.StopAPIServer()
	store.PutAll(t, backlog.Mixed())
	member.StartAPIServer(t)
	t.Cleanup(backlog.Disturb(t, store, 20))
	return New(t, Variant{Lag: 100 * time.Millisecond}, member, karmada, options)
}

// Run submits the bindings in waves. schedule must return once each of a wave has a verdict.
func (b *Burst) Run(t *testing.T, schedule func([]Entry)) {
	t.Helper()
	var queue []Entry
	wave := func(size int) {
		from := len(queue)
		for i := from; i < from+size; i++ {
			w := harness.Deployment(t, "default", fmt.Sprint("app-", i), replicas, "1")
			queue = append(queue, Entry{w, b.karmada.Submit(t, w, replicas), replicas})
		}
		schedule(queue[from:])
	}
	if b.variant.Settle {
		wave(10)
		b.land(t, queue)
	}
	wave(Bindings - len(queue))

	assigned := 0
	for _, entry := range queue {
		assigned += Assigned(t, b.karmada.Get(t, entry.Binding))
	}
	if assigned != room {
		t.Errorf("%d replicas were assigned to a cluster with room for %d; %v answers went without the control plane",
			assigned, room, b.Server.Metric(t, "headroom_degraded_answers_total", "reason=control-plane"))
	}
}

func (b *Burst) land(t *testing.T, entries []Entry) {
	t.Helper()
	b.member.StartScheduler(t)
	b.member.StartControllers(t, "deployment", "replicaset")
	for _, entry := range entries {
		b.member.Apply(t, entry.Workload.Delivered())
	}
	harness.Await(t, "the number of bound pods", len(entries)*replicas, func() int {
		pods, err := b.member.Kube.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName!="})
		harness.Check(t, err)
		return len(pods.Items)
	})
}

// Assigned returns the replicas that a binding gives to all its clusters.
func Assigned(t *testing.T, binding *harness.Object) (sum int) {
	t.Helper()
	spec, _, err := unstructured.NestedMap(binding.Object, "spec")
	harness.Check(t, err)
	type decision struct {
		Clusters []struct {
			Replicas int `json:"replicas"`
		} `json:"clusters"`
	}
	for _, cluster := range harness.FromObject[decision](t, &harness.Object{Object: spec}).Clusters {
		sum += cluster.Replicas
	}
	return sum
}
