package accuracy

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func TestUnschedulableReplicas(t *testing.T) {
	member := emptyMember(t)
	member.StartScheduler(t)
	member.StartControllers(t, "deployment", "replicaset", "statefulset", "job")
	server := serve(t, member.Kubeconfig)
	unschedulable := func(t *testing.T, o *harness.Object, threshold time.Duration) int {
		reply, err := server.Karmada.GetUnschedulableReplicas(t.Context(), &karmadapb.UnschedulableReplicasRequest{
			Cluster:                harness.Cluster,
			Resource:               &karmadapb.ObjectReference{ApiVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()},
			UnschedulableThreshold: int64(threshold),
		})
		harness.Check(t, err)
		return int(reply.GetUnschedulableReplicas())
	}
	await := func(t *testing.T, o *harness.Object, pods int) {
		harness.Await(t, "the number of unschedulable replicas", pods, func() int { return unschedulable(t, o, time.Nanosecond) })
	}
	// Each kind gets a node with room for two of its pods, and a count of its own.
	deploy := func(t *testing.T, w harness.Workload) *harness.Object {
		member.Apply(t, harness.Node(t, w.GetName(), "2"))
		return member.Apply(t, w.With(t, "nodeSelector: {kubernetes.io/hostname: "+w.GetName()+"}").Object)[0]
	}
	ofKind := func(kind, name string, replicas int) harness.Workload {
		w := harness.Deployment(t, "default", name, replicas, "1")
		w.SetKind(kind)
		return w
	}
	statefulSet := ofKind("StatefulSet", "db", 5)
	harness.Check(t, unstructured.SetNestedField(statefulSet.Object.Object, "Parallel", "spec", "podManagementPolicy"))

	for _, c := range []struct {
		workload harness.Workload
		pods     int
	}{
		{ofKind("Deployment", "web", 3), 1},
		{ofKind("ReplicaSet", "workers", 4), 2},
		{statefulSet, 3},
		{harness.Job(t, "default", "report", 6, "1"), 4},
	} {
		t.Run(c.workload.GetKind(), func(t *testing.T) {
			want(t, "before the member has the workload", unschedulable(t, c.workload.Object, 0), 0)
			stored := deploy(t, c.workload)
			await(t, stored, c.pods)
			want(t, "unschedulable for an hour", unschedulable(t, stored, time.Hour), 0)
		})
	}

	t.Run("only the newest ReplicaSet counts", func(t *testing.T) {
		stored := deploy(t, ofKind("Deployment", "rolling", 6))
		await(t, stored, 4)
		member.Patch(t, stored, `spec: {strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}, template: {metadata: {labels: {version: two}}}}`)
		await(t, stored, 1)
		harness.Stays(t, "the number of unschedulable replicas", time.Second, 1, func() int { return unschedulable(t, stored, time.Nanosecond) })
	})

	capped := func(t *testing.T, w harness.Workload) *harness.Object {
		member.ApplyYAML(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: %[1]s, name: team}, spec: {hard: {pods: "2"}}, status: {hard: {pods: "2"}, used: {pods: "0"}}}`,
			w.GetName())
		w.SetNamespace(w.GetName())
		return deploy(t, w)
	}
	t.Run("a Job's pods that quota refuses count too", func(t *testing.T) {
		stored := capped(t, harness.Job(t, "default", "capped-job", 7, "1m"))
		await(t, stored, 5)
		want(t, "refused for an hour", unschedulable(t, stored, time.Hour), 0)
	})
	t.Run("so do a Deployment's, but not beside an older revision", func(t *testing.T) {
		stored := capped(t, harness.Deployment(t, "default", "capped-web", 5, "1m"))
		await(t, stored, 3)
		want(t, "refused for an hour", unschedulable(t, stored, time.Hour), 0)
		member.Patch(t, stored, `spec: {strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}, template: {metadata: {labels: {version: two}}}}`)
		await(t, stored, 0)
		harness.Stays(t, "the number of unschedulable replicas", 2*time.Second, 0, func() int { return unschedulable(t, stored, time.Nanosecond) })
	})

	t.Run("an unsupported kind gets no opinion", func(t *testing.T) {
		want(t, "the answer", unschedulable(t, ofKind("DaemonSet", "agent", 1).Object, 0), -1)
	})
}
