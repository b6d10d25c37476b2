package fleet

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// The fleet has 60 free CPUs, and m2 a pool of up to five nodes that take 7 replicas each. It has one of them already.
func TestNodesAreBoughtOnlyWhenFreeRoomRunsOut(t *testing.T) {
	if needKarmada(t); !harness.Isolate(t) {
		return
	}
	p := startPool(t, setup{publish: true, prepare: func(members []member) {
		members[1].StartKarpenter(t)
		members[1].AddPool(t, harness.NodePool{Name: "general", Machines: "s-8x-amd64-linux", Zones: "test-zone-a", Limits: "cpu: 40"})
	}})
	m2 := p.members[1]
	poolNodes := func() int {
		nodes, err := m2.Kube.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: "karpenter.sh/nodepool"})
		harness.Check(t, err)
		return len(nodes.Items)
	}
	submit := func(name string, replicas int) *harness.Object {
		return p.Apply(t, harness.Deployment(t, "default", name, replicas, "1").Object)[0]
	}
	harness.Await(t, "the pool's nodes", 1, poolNodes)

	submit("fits", 60)
	p.awaitPods(t, "fits", 60)
	harness.Stays(t, "the pool's nodes", moment, 1, poolNodes)

	submit("grows", 14)
	p.awaitPods(t, "grows", 14)
	harness.Stays(t, "the pool's nodes", moment, 2, poolNodes)

	p.awaitRefusal(t, submit("too-large", 22))

	// Three of these fit in the 21 that are left.
	for i := range 6 {
		submit(fmt.Sprint("burst-", i), 7)
	}
	p.awaitPods(t, "", 95)
	harness.Stays(t, "the pods", 5*moment, "95 running, 0 pending", func() string { return p.count(t, "") })
}
