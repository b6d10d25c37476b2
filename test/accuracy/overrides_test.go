package accuracy

import (
	"slices"
	"strings"
	"testing"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/faults/portrait"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const twoCPUs = `{operator: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: "2"}`

func explain(t *testing.T, server *harness.Server, workload *headroompb.Workload) *headroompb.EstimateResponse {
	t.Helper()
	reply, err := server.API.Estimate(t.Context(), &headroompb.EstimateRequest{Workload: workload})
	harness.Check(t, err)
	return reply
}

func byName(w harness.Workload) *headroompb.Workload {
	name := &headroompb.WorkloadReference{Kind: w.GetKind(), Namespace: w.GetNamespace(), Name: w.GetName()}
	return &headroompb.Workload{Source: &headroompb.Workload_Reference{Reference: name}}
}

func hasNote(e *headroompb.EstimateResponse, code string) bool {
	return slices.ContainsFunc(e.GetNotes(), func(n *headroompb.Note) bool { return n.GetCode() == code })
}

func TestAnswersAndHoldsFollowThePolicies(t *testing.T) {
	member := threeNodes(t)
	karmada := emptyKarmada(t)
	web := harness.Deployment(t, "default", "web", 2, "1")
	stranger := harness.Deployment(t, "elsewhere", "stranger", 0, "1")
	binding := karmada.Submit(t, web, 2)
	server := serve(t, member.Kubeconfig, "--karmada-kubeconfig="+karmada.Kubeconfig)
	cluster := karmada.ApplyYAML(t, "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: %s}}", harness.Cluster)[0]
	policy := karmada.Apply(t, harness.Override(t, web.Object, "{labelSelector: {matchLabels: {size: large}}}", twoCPUs))[0]
	server.AwaitAnswer(t, web, 9)
	karmada.Patch(t, cluster, "metadata: {labels: {size: large}}")
	server.AwaitAnswer(t, web, 4)
	wantFrom(t, server, web, "control-plane", 4)
	// A request that is ahead of the template wins, except where the override has the last word.
	wantFrom(t, server, harness.Deployment(t, "default", "web", 2, "3").With(t, "nodeSelector: {kubernetes.io/hostname: n1}"), "control-plane+request", 2)
	for _, asked := range []*headroompb.Workload{byName(web), portrait.Manifest(t, web)} {
		if e := explain(t, server, asked); e.GetMaxReplicas() != 4 || !slices.Equal(e.GetOverrides(), []string{"OverridePolicy default/web"}) {
			t.Errorf("the estimate is %d after %q", e.GetMaxReplicas(), e.GetOverrides())
		}
	}

	karmada.Assign(t, binding, 2)
	server.AwaitAnswer(t, stranger, 5)
	karmada.Patch(t, policy, "spec: {overrideRules: [{overriders: {plaintext: [{operator: remove, path: /spec/absent}]}}]}")
	server.AwaitAnswer(t, stranger, 9)
	want(t, "the answer after a patch that fails", server.Ask(t, web), 0)
	if limit := explain(t, server, byName(web)).GetLimit(); limit.GetRule() != "override" || !strings.Contains(limit.GetDetail(), "OverridePolicy default/web") {
		t.Errorf("the limit is %v, want it to name the policy", limit)
	}
	karmada.Delete(t, policy)
	server.AwaitAnswer(t, stranger, 7)
}

// The watch keeps little of a workload that has no binding yet. Nobody asks before a static decision.
func TestAHoldIsOverriddenWithoutAQuestion(t *testing.T) {
	member := threeNodes(t)
	karmada := emptyKarmada(t)
	web := harness.Deployment(t, "default", "web", 2, "1")
	stored := karmada.Apply(t, web.Object, harness.Override(t, web.Object, "{}", twoCPUs))[0]
	server := serve(t, member.Kubeconfig, "--karmada-kubeconfig="+karmada.Kubeconfig)
	karmada.Assign(t, karmada.Bind(t, stored, 2), 2)
	server.AwaitAnswer(t, harness.Deployment(t, "elsewhere", "stranger", 0, "1"), 5)
}

func TestWhatAPodNamesIsOverriddenToo(t *testing.T) {
	member := threeNodes(t)
	karmada := emptyKarmada(t)
	member.ApplyYAML(t, `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: disk.example.com,
  volumeBindingMode: WaitForFirstConsumer, allowedTopologies: [{matchLabelExpressions: [{key: kubernetes.io/hostname, values: [n1]}]}]}`)
	claim := karmada.ApplyYAML(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: default, name: data},
  spec: {storageClassName: cloud, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`)[0]
	karmada.Apply(t, harness.Override(t, claim, "{}", "{operator: replace, path: /spec/storageClassName, value: local}"))
	karmada.ApplyYAML(t, `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: fleet}, value: 1}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: vm}, handler: vm, overhead: {podFixed: {cpu: "1"}}}
---
{apiVersion: policy.karmada.io/v1alpha1, kind: ClusterPropagationPolicy, metadata: {name: named}, spec: {placement: {}, resourceSelectors: [
  {apiVersion: v1, kind: PersistentVolumeClaim, namespace: default, name: data},
  {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, name: fleet}, {apiVersion: node.k8s.io/v1, kind: RuntimeClass, name: vm}]}}`)
	server := serve(t, member.Kubeconfig, "--karmada-kubeconfig="+karmada.Kubeconfig)
	for name, c := range map[string]struct {
		spec string
		fits int
	}{
		"claim":    {"volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]", 4},
		"priority": {"priorityClassName: fleet", 9},
		"runtime":  {"runtimeClassName: vm", 4},
		"nowhere":  {"runtimeClassName: wasm", 0},
	} {
		w := harness.Deployment(t, "default", name, 1, "1").With(t, c.spec)
		karmada.Submit(t, w, 1)
		want(t, name, server.Ask(t, w), c.fits)
	}
}

// The first release's role cannot read policies, classes or webhooks.
func TestWithoutPoliciesTheMembersObjectIsPreferred(t *testing.T) {
	member := threeNodes(t)
	karmada := emptyKarmada(t)
	karmada.ApplyYAML(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: released}
rules:
- {apiGroups: [work.karmada.io, apps, batch, ""], verbs: [get, list, watch],
   resources: [resourcebindings, clusterresourcebindings, deployments, replicasets, statefulsets, jobs, cronjobs, pods, persistentvolumeclaims]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: released}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: released}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: released}]`)
	karmada.AwaitRole(t, "released", "released")
	web := harness.Deployment(t, "default", "web", 0, "1")
	named := harness.Deployment(t, "default", "named", 0, "1").
		With(t, "{priorityClassName: site, volumes: [{name: data, persistentVolumeClaim: {claimName: placeholder}}]}")
	binding := karmada.Submit(t, web, 1)
	karmada.Submit(t, named, 1)
	delivered := harness.Deployment(t, "default", "web", 0, "2").Delivered()
	delivered.SetAnnotations(map[string]string{"resourcetemplate.karmada.io/generation": "1"})
	member.Apply(t, delivered)

	server := serve(t, member.Kubeconfig, "--karmada-kubeconfig="+karmada.UserKubeconfig(t, "released"))
	if !hasNote(explain(t, server, byName(web)), "overrides") {
		t.Error("the estimate does not say that overrides are missing")
	}
	wantFrom(t, server, web, "member", 4)
	wantFrom(t, server, named, "control-plane", 9)

	// Scaling leaves the member's pod as it is. A new pod outdates it.
	karmada.Rebind(t, binding, karmada.Patch(t, web.Object, "spec: {replicas: 5}"), 5)
	wantFrom(t, server, web, "member", 4)
	larger := harness.Deployment(t, "default", "web", 5, "4")
	karmada.Rebind(t, binding, karmada.Patch(t, web.Object, "spec: {template: "+harness.JSON(t, larger.Template)+"}"), 5)
	wantFrom(t, server, larger, "control-plane", 2)
}
