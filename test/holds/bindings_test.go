package holds

import (
	"fmt"
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func TestWhatABindingHolds(t *testing.T) {
	const (
		oneCPU   = `replicaRequirements: {resourceRequest: {cpu: "1"}}`
		assigned = oneCPU + ", replicas: 9, clusters: [{name: member1, replicas: 4}, {name: member2, replicas: 5}]"
	)
	w := newWorld(t)
	tainted := w.member.Apply(t, harness.Node(t, "tainted", "10"))[0]
	w.member.Patch(t, tainted, "spec: {taints: [{key: dedicated, effect: NoSchedule}]}")
	w.settlesAt(20)
	for _, c := range []struct {
		name, kind, spec string
		cpus             int
	}{
		{"this cluster's share", "ResourceBinding", assigned, 4},
		{"a cluster-scoped workload", "ClusterResourceBinding", assigned, 4},
		{"duplicated replicas", "ResourceBinding", oneCPU + `, replicas: 3, placement: {replicaScheduling: {replicaSchedulingType: Duplicated}},
  clusters: [{name: member1, replicas: 3}, {name: member2, replicas: 3}]`, 3},
		{"a whole set of components", "ResourceBinding", `clusters: [{name: member1}], components: [
  {name: manager, replicas: 1, replicaRequirements: {resourceRequest: {cpu: "2"}}}, {name: worker, replicas: 3, ` + oneCPU + `}]`, 5},
		{"another cluster's share", "ResourceBinding", oneCPU + ", replicas: 5, clusters: [{name: member2, replicas: 5}]", 0},
		{"no decision yet", "ResourceBinding", oneCPU + ", replicas: 5", 0},
		{"a dependency's parent", "ResourceBinding", oneCPU + ", requiredBy: [{namespace: default, name: parent, clusters: [{name: member1, replicas: 5}]}]", 0},
		{"another partition", "ResourceBinding", `replicas: 4, clusters: [{name: member1, replicas: 4}], replicaRequirements: {resourceRequest: {cpu: "1"},
  nodeClaim: {nodeSelector: {kubernetes.io/hostname: tainted}, tolerations: [{key: dedicated, operator: Exists}]}}`, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := world{t, w.member, w.karmada, w.server}
			namespace := "default"
			if c.kind == "ClusterResourceBinding" {
				namespace = ""
			}
			binding := w.karmada.ApplyYAML(t, `
apiVersion: work.karmada.io/v1alpha2
kind: %s
metadata: {namespace: %[2]q, name: stream-pipeline}
spec: {resource: {apiVersion: example.com/v1, kind: Pipeline, namespace: %[2]q, name: stream}, %s}
`, c.kind, namespace, c.spec)[0]
			w.settlesAt(20 - c.cpus)
			w.karmada.Delete(t, binding)
			harness.Await(t, "the room", 20, w.free)
		})
	}
}

func TestBindingHoldsPortsAndQuota(t *testing.T) {
	w := newWorld(t)
	w.member.ApplyYAML(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: capped}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {namespace: capped, name: team}
spec: {hard: {pods: "5"}}
status: {hard: {pods: "5"}, used: {pods: "0"}}
`)
	w.karmada.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: capped}}")
	const hostPort = "containers: [{name: main, ports: [{containerPort: 80, hostPort: 80}]}]"
	rival := w.app("rival", 1).With(t, hostPort)
	w.karmada.Submit(t, rival, 1)
	w.server.AwaitAnswer(t, rival, 2)

	w.assign(w.app("ingress", 1).With(t, hostPort), 1)
	w.server.AwaitAnswer(t, rival, 1)
	w.assign(harness.Deployment(t, "capped", "api", 3, "1"), 3)
	w.server.AwaitAnswer(t, harness.Deployment(t, "capped", "neighbour", 1, "1"), 2)
}

func TestWithdrawnDecisionEndsItsHold(t *testing.T) {
	w := newWorld(t)
	binding := w.assign(w.app("web", 6), 6)
	w.settlesAt(14)
	w.karmada.Assign(t, binding, 2)
	w.settlesAt(18)
	w.karmada.Assign(t, binding, 0)
	w.settlesAt(20)
	w.awaitEnded("binding", "withdrawn")
}

func TestHoldsExpireWithoutProgress(t *testing.T) {
	w := newWorld(t, "--hold-ttl=5s")
	for source, promise := range map[string]func(){
		"binding":    func() { w.assign(w.app("undelivered", 6), 6) },
		"controller": func() { w.member.Apply(t, w.app("stuck", 6).Object) },
	} {
		wantCourse := w.sample()
		promise()
		w.awaitEnded(source, "expired")
		w.settlesAt(20)
		wantCourse(20, 14, 20)
	}
}

func TestRestartKeepsRecentBindingsAndDropsOldOnes(t *testing.T) {
	w := newWorld(t)
	w.server.Kill()
	w.assign(w.app("recent", 3), 3)
	w.karmada.MarkScheduled(t, w.assign(w.app("old", 5), 5), time.Now().Add(-time.Hour))
	w.server.Restart(t)
	w.wantFree(17)
}

// The watch never delivers here, so only a read of the binding can show each decision.
func TestDecisionIsReadBeforeTheNextAnswer(t *testing.T) {
	proxy := harness.StartProxy(t, sharedKarmada(t).Kubeconfig)
	w := newWorld(t, "--karmada-kubeconfig="+proxy.Kubeconfig)
	proxy.Set(harness.Faults{FreezeWatches: true})

	web := w.app("web", 4)
	binding := w.karmada.Submit(t, web, 4)
	w.server.AwaitAnswer(t, web, 20)
	w.karmada.Assign(t, binding, 4)
	w.server.AwaitAnswer(t, web, 16) // The next call is about the same name.
	w.rescale(web, binding, 7)
	w.server.AwaitAnswer(t, w.app("next", 1), 13)

	// The late events are older than what was read, and undo nothing.
	wantCourse := w.sample()
	proxy.Set(harness.Faults{})
	w.assign(w.app("later", 1), 1)
	w.settlesAt(12)
	wantCourse(13, 12)
}

func TestHungControlPlaneDoesNotBlockAnswers(t *testing.T) {
	proxy := harness.StartProxy(t, sharedKarmada(t).Kubeconfig)
	w := newWorld(t, "--karmada-kubeconfig="+proxy.Kubeconfig)
	w.assign(w.app("known", 5), 5)
	w.settlesAt(15)

	proxy.Set(harness.Faults{FreezeWatches: true, Delay: time.Hour})
	for i := range 3 {
		if got := w.server.Ask(t, w.app(fmt.Sprint("app-", i), 1)); got != 15 {
			t.Errorf("the answer is %d, want 15 from what is known", got)
		}
	}
	if w.server.Metric(t, "headroom_degraded_answers_total", "reason=control-plane") == 0 {
		t.Error("no answer was counted as degraded")
	}
}
