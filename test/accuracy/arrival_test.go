package accuracy

import (
	"fmt"
	"testing"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/faults/portrait"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// These run at the default settings, with the arrival grace.

func serveWithGrace(t *testing.T, member, karmada *harness.Plane) *harness.Server {
	return harness.Serve(t, "--kubeconfig="+member.Kubeconfig, "--karmada-kubeconfig="+karmada.Kubeconfig)
}

func awaitWithCaveats(t *testing.T, server *harness.Server, w harness.Workload, want string) {
	t.Helper()
	harness.Await(t, "the answer", want, func() string { return fmt.Sprint(server.Ask(t, w), server.LastCaveats(t)) })
}

func TestEvidenceEndsTheGrace(t *testing.T) {
	member := threeNodes(t)
	karmada := emptyKarmada(t)
	server := serveWithGrace(t, member, karmada)
	web := harness.Deployment(t, "default", "web", 1, "1").With(t, `affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
  {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}]}}`)
	binding := karmada.Submit(t, web, 1)
	awaitWithCaveats(t, server, web, "9 [arriving]")

	partner := karmada.Submit(t, harness.Deployment(t, "default", "cache", 1, "1"), 1)
	awaitWithCaveats(t, server, web, "9 [arriving]")
	karmada.Patch(t, partner, "spec: {clusters: [{name: elsewhere, replicas: 1}]}")
	awaitWithCaveats(t, server, web, "0 []")
	karmada.Delete(t, partner)
	awaitWithCaveats(t, server, web, "9 [arriving]")

	karmada.Patch(t, binding, "status: {aggregatedStatus: [{clusterName: elsewhere, status: {readyReplicas: 1}}]}", "status")
	awaitWithCaveats(t, server, web, "0 []")
	if got := server.Metric(t, "headroom_caveats_total", "code=arriving"); got < 3 {
		t.Errorf("the metric has counted %v such answers, want at least 3", got)
	}
}

func TestAClassIsOnItsWayOnlyIfSomethingSendsIt(t *testing.T) {
	karmada := emptyKarmada(t)
	server := serve(t, threeNodes(t).Kubeconfig, "--karmada-kubeconfig="+karmada.Kubeconfig)
	const volume = "volumes: [{name: data, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, %s}}}}]"
	const disk = "apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: disk.example.com, metadata: "
	for name, test := range map[string]struct{ spec, class string }{
		"named":    {fmt.Sprintf(volume, "storageClassName: named"), disk + "{name: named}"},
		"default":  {fmt.Sprintf(volume, ""), disk + `{name: default, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}`},
		"priority": {"priorityClassName: priority", "apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: priority}, value: 1"},
		"runtime":  {"runtimeClassName: runtime", "apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: runtime}, handler: vm"},
	} {
		w := harness.Deployment(t, "default", name, 1, "1").With(t, test.spec)
		class := karmada.ApplyYAML(t, "{%s}", test.class)[0]
		karmada.Submit(t, w, 1)
		server.AwaitAnswer(t, w, 0)
		policy := karmada.ApplyYAML(t, `{apiVersion: policy.karmada.io/v1alpha1, kind: ClusterPropagationPolicy, metadata: {name: %[1]s},
  spec: {resourceSelectors: [{apiVersion: %s, kind: %s, name: %[1]s}], placement: {}}}`, name, class.GetAPIVersion(), class.GetKind())[0]
		server.AwaitAnswer(t, w, 9)
		karmada.Patch(t, policy, "spec: {placement: {clusterAffinity: {clusterNames: [elsewhere]}}}")
		server.AwaitAnswer(t, w, 0)
	}
}

func TestACallersManifestHasWhatKarmadaAddsBeforeOverrides(t *testing.T) {
	karmada := emptyKarmada(t)
	w := harness.Deployment(t, "default", "web", 1, "1")
	karmada.Apply(t, harness.Override(t, w.Object, "{}",
		"{operator: add, path: /metadata/annotations/team, value: a}", "{operator: add, path: /metadata/labels/team, value: a}"))
	server := serveWithGrace(t, threeNodes(t), karmada)
	reply, err := server.API.Estimate(t.Context(), &headroompb.EstimateRequest{Workload: portrait.Manifest(t, w)})
	harness.Check(t, err)
	want(t, "the answer", int(reply.GetMaxReplicas()), 9)
	want(t, "the policies that were applied", len(reply.GetOverrides()), 1)
}

func TestARolloutIsHeldBeforeItReachesTheMember(t *testing.T) {
	member := emptyMember(t)
	member.Apply(t, harness.Node(t, "n1", "20"))
	member.StartControllers(t, "deployment", "replicaset")
	member.StartScheduler(t)
	karmada := emptyKarmada(t)
	server := serveWithGrace(t, member, karmada)
	web := harness.Deployment(t, "default", "web", 4, "1")
	karmada.Assign(t, karmada.Submit(t, web, 4), 4)
	member.Apply(t, web.Object)
	harness.Await(t, "the held replicas", 0, func() int { return int(server.Metric(t, "headroom_held_replicas")) })
	stranger := harness.Deployment(t, "default", "stranger", 0, "1")
	server.AwaitAnswer(t, stranger, 16)
	karmada.Patch(t, web.Object, `spec: {template: {spec: {containers: [{name: main, image: app, resources: {requests: {cpu: "3"}}}]}}}`)
	server.AwaitAnswer(t, stranger, 8)
}
