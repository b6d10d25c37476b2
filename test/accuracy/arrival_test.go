package accuracy

import (
	"fmt"
	"testing"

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

func TestAStorageClassOfTheControlPlaneIsTakenToArrive(t *testing.T) {
	karmada := emptyKarmada(t)
	server := serveWithGrace(t, threeNodes(t), karmada)
	withClass := func(name, class string) harness.Workload {
		w := harness.Deployment(t, "default", name, 1, "1").With(t,
			"volumes: [{name: data, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, "+class+"}}}}]")
		karmada.Submit(t, w, 1)
		return w
	}
	named := withClass("named", "storageClassName: fast")
	unnamed := withClass("unnamed", "")
	awaitWithCaveats(t, server, named, "0 []")
	class := karmada.ApplyYAML(t, "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: disk.example.com}")[0]
	awaitWithCaveats(t, server, named, "9 [arriving]")
	awaitWithCaveats(t, server, unnamed, "0 []")
	karmada.Patch(t, class, `metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}`)
	awaitWithCaveats(t, server, unnamed, "9 [arriving]")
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
