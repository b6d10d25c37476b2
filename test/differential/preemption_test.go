package differential

import (
	"fmt"
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/harness"
	"github.com/headroom-k8s/headroom/test/internal/oracle"
)

// Only pods of negative priority have less than the workload, so kube-scheduler preempts exactly those that are expendable.
func TestExpendableRoomIsWhatIsPreempted(t *testing.T) {
	member := harness.StartEtcd(t).StartPlane(t, harness.PlaneOptions{})
	var made int32
	for seed := *firstSeed; seed < *firstSeed+*clusters; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			t.Cleanup(func() { member.Wipe(t) })
			w := newDice(seed).withPlaceholders(t, member)
			member.StartScheduler(t)
			reply := estimate(t, harness.Serve(t, "--kubeconfig="+member.Kubeconfig, "--work-budget=10s"), w)
			free, expendable := reply.GetMaxReplicas(), reply.GetMade().GetExpendableReplicas()
			if placed := (oracle.Trial{Plane: member, Workload: w}).Count(t); int(free+expendable) != placed {
				t.Errorf("Headroom says %d free and %d expendable, and kube-scheduler placed %d", free, expendable, placed)
			}
			made += expendable
		})
	}
	if t.Logf("%d replicas preempted others.", made); made == 0 {
		t.Error("nothing was tested")
	}
}

// withPlaceholders fills a member, and returns a workload for it.
func (d dice) withPlaceholders(t *testing.T, member *harness.Plane) harness.Workload {
	member.ApplyYAML(t, `
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: pause}, value: -10}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: batch}, value: -1}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: polite}, value: 0, preemptionPolicy: Never}`)
	for i := range d.between(2, 5) {
		node := d.node(fmt.Sprint("n", i))
		member.Apply(t, harness.ToObject(t, node))
		left := int(node.Status.Allocatable.Cpu().MilliValue() / 100)
		for j := 0; j < 4 && left > 0; j++ {
			cpu := d.between(1, left)
			left -= cpu
			member.ApplyYAML(t, `{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: p%d-%d}, spec: {
  nodeName: %s, priorityClassName: %q, terminationGracePeriodSeconds: 0,
  containers: [{name: main, image: app, resources: {requests: {cpu: %d00m}}}]}}`, i, j, node.Name, oneOf(d, "", "pause", "pause", "batch"), cpu)
		}
	}
	w := harness.Deployment(t, "default", "web", 0, fmt.Sprint(d.between(5, 20), "00m"))
	return w.With(t, fmt.Sprintf("{priorityClassName: %q, nodeSelector: {%s}}", oneOf(d, "", "", "", "batch", "polite"), oneOf(d, "", "", "pool: general")))
}
