package accuracy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// hostPort limits a workload to one replica a node, and does not show in Karmada's request.
const hostPort = "containers: [{name: main, ports: [{containerPort: 80, hostPort: 80}]}]"

// threeNodes has room for 9 replicas of one CPU, or 3 with a host port.
func threeNodes(t *testing.T) *harness.Plane {
	member := emptyMember(t)
	member.Apply(t, harness.Node(t, "n1", "4"), harness.Node(t, "n2", "4"), harness.Node(t, "small", "1"))
	return member
}

// wantFrom asks about a workload, and checks the answer and the source that the metric names.
func wantFrom(t *testing.T, server *harness.Server, w harness.Workload, source string, fits int) {
	t.Helper()
	count := func() int { return int(server.Metric(t, "headroom_template_source_total", "source="+source)) }
	before := count()
	want(t, "the answer from "+source, server.Ask(t, w), fits)
	want(t, "answers counted for "+source, count()-before, 1)
}

func TestTemplateSources(t *testing.T) {
	member := threeNodes(t)
	karmada := emptyKarmada(t)
	both := harness.Deployment(t, "default", "both", 0, "1")
	local := harness.Deployment(t, "default", "local", 0, "1").With(t, hostPort)
	member.Apply(t, both.Object, local.Object)
	karmada.Submit(t, both.With(t, hostPort), 1)

	server := serve(t, member.Kubeconfig, "--karmada-kubeconfig="+karmada.Kubeconfig)
	wantFrom(t, server, both, "control-plane", 3)
	wantFrom(t, server, harness.Deployment(t, "default", "both", 0, "2"), "control-plane+request", 2)
	wantFrom(t, server, local, "member", 3)
	wantFrom(t, server, harness.Deployment(t, "default", "unknown", 0, "1"), "request", 9)
	wantFrom(t, server, harness.Deployment(t, "elsewhere", "local", 0, "1"), "request", 9)
	wantFrom(t, server, harness.Job(t, "default", "local", 1, "1"), "request", 9)

	server = serve(t, member.Kubeconfig, "--karmada-kubeconfig="+karmada.Kubeconfig, "--templates=false")
	wantFrom(t, server, both, "request", 9)
}

func TestRequestOverrulesStaleTemplate(t *testing.T) {
	member := threeNodes(t)
	tainted := member.Apply(t, harness.Node(t, "tainted", "4"))[0]
	member.Patch(t, tainted, "spec: {taints: [{key: dedicated, effect: NoSchedule}]}")
	member.ApplyYAML(t, "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}")
	stored := harness.Deployment(t, "default", "web", 0, "1").With(t, hostPort).With(t, "priorityClassName: high")
	member.Apply(t, stored.Object)
	server := serve(t, member.Kubeconfig)

	// The request has no namespace and no priority class, which is no difference.
	wantFrom(t, server, stored, "member", 3)
	// Each of these changes one thing. The template's host port still applies.
	wantFrom(t, server, stored.With(t, "containers: [{name: main, resources: {requests: {cpu: 2}}}]"), "member+request", 2)
	wantFrom(t, server, stored.With(t, "nodeSelector: {kubernetes.io/hostname: n1}"), "member+request", 1)
	wantFrom(t, server, stored.With(t, "tolerations: [{key: dedicated, operator: Exists}]"), "member+request", 4)
	wantFrom(t, server, stored.With(t, `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {
  nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: NotIn, values: [n1]}]}]}}}`), "member+request", 2)
}

func TestTemplateIsReadOnlyWhenTheWatchLags(t *testing.T) {
	member := threeNodes(t)
	karmada := emptyKarmada(t)
	web := harness.Deployment(t, "default", "web", 1, "1")
	binding := karmada.Submit(t, web, 1)
	proxy := harness.StartProxy(t, karmada.Kubeconfig)
	server := serve(t, member.Kubeconfig, "--karmada-kubeconfig="+proxy.Kubeconfig)
	reads := func() (n int) {
		for _, r := range proxy.Requests() {
			if r.Method == http.MethodGet && strings.HasSuffix(r.Path, "/deployments/web") {
				n++
			}
		}
		return n
	}
	wantFrom(t, server, web, "control-plane", 9)
	want(t, "reads of a template that is current", reads(), 0)

	proxy.Set(harness.Faults{FreezeWatches: true, Only: "/deployments"})
	changed := karmada.Patch(t, web.Object, fmt.Sprintf("spec: {template: %s}", harness.JSON(t, web.With(t, hostPort).Template)))
	karmada.Rebind(t, binding, changed, 1)
	server.AwaitAnswer(t, web, 3)
}

// karmada-scheduler's watch can be ahead of all of Headroom's.
func TestNewWorkloadIsReadWhenEveryWatchLags(t *testing.T) {
	member := threeNodes(t)
	karmada := emptyKarmada(t)
	proxy := harness.StartProxy(t, karmada.Kubeconfig)
	server := serve(t, member.Kubeconfig, "--karmada-kubeconfig="+proxy.Kubeconfig)

	proxy.Set(harness.Faults{FreezeWatches: true})
	web := harness.Deployment(t, "default", "web", 1, "1").With(t, hostPort)
	karmada.Submit(t, web, 1)
	server.AwaitAnswer(t, web, 3)
}
