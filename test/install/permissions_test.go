package install

import (
	"fmt"
	"testing"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	reservationv1alpha1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/test/faults/portrait"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// noPods keeps the chart's own pods, which nothing here would start, from holding room.
const noPods = "replicas=0"

// Each form of the chart is installed on three API servers, and its pod's own command line runs
// under its own service accounts.
func TestChartPermissionsAreExact(t *testing.T) {
	member := startAuditedPlane(t)
	karmada := startAuditedPlane(t)
	host := etcd(t).StartPlane(t, harness.PlaneOptions{})
	karmada.InstallKarmada(t)
	for _, form := range []struct {
		name, home string
		values     []string
		exercise   func(t *testing.T, s *harness.Server, member, karmada *harness.Plane)
	}{
		{"member", "member", nil, exerciseEverything},
		{"host", "host", nil, exerciseEverything},
		{"bindings-only", "member", []string{"templates=false", "quota=false", "holds={bindings}"}, exerciseBindings},
		{"templates-only", "member", []string{"quota=false", "holds=null"}, exerciseTemplates},
		{"fleet", "fleet", nil, exerciseEverything},
	} {
		t.Run(form.name, func(t *testing.T) {
			// A namespace of its own gives each form its own users in the audit logs.
			site := newSite(t, member, karmada, host, form.name, form.home)
			site.install(t, chart, append(form.values, leaveNothing)...)
			defer site.remove(t)
			s := site.run(t)
			defer s.Kill()

			form.exercise(t, s, member.Plane, karmada.Plane)
			if form.home != "fleet" {
				site.inMember.wantExactRole(t)
			}
			site.inKarmada.wantExactRole(t)
		})
	}
}

func exerciseEverything(t *testing.T, s *harness.Server, member, karmada *harness.Plane) {
	exerciseTemplates(t, s, member, karmada)
	exerciseBindings(t, s, member, karmada)
	exerciseReservations(t, s, member)
}

// exerciseTemplates asks about a workload that only the control plane has. Its host port allows
// one replica on each node.
func exerciseTemplates(t *testing.T, s *harness.Server, _, karmada *harness.Plane) {
	ported := harness.ParseWorkload(t, `
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: default, name: ported}
spec:
  selector: {matchLabels: {app: ported}}
  template:
    metadata: {labels: {app: ported}}
    spec:
      containers: [{name: main, image: app, ports: [{containerPort: 80, hostPort: 80}]}]
`)
	karmada.Submit(t, ported, 1)
	s.AwaitAnswer(t, ported, 2)
	// A workload that no watch has shown makes the server ask the control plane for it.
	for _, kind := range []string{"Deployment", "ReplicaSet", "StatefulSet", "Job", "CronJob", "Pod"} {
		if got := s.Call(t, "kind="+kind+", name=default/unknown", web(t).Requirements().Request(t, harness.New)); got != room {
			t.Errorf("the answer for an unknown %s is %d, want %d", kind, got, room)
		}
	}
}

func exerciseBindings(t *testing.T, s *harness.Server, _, karmada *harness.Plane) {
	decided := harness.Deployment(t, "default", "decided", 3, "1")
	binding := karmada.Submit(t, decided, 3)
	s.AwaitAnswer(t, decided, room)
	s.AwaitAnswer(t, web(t), room)
	karmada.Assign(t, binding, 3)
	s.AwaitAnswer(t, web(t), room-3)
	karmada.Delete(t, binding)
	s.AwaitAnswer(t, web(t), room)
}

// exerciseReservations grants, resizes, consumes and releases a reservation.
func exerciseReservations(t *testing.T, s *harness.Server, member *harness.Plane) {
	consumer := harness.ParseWorkload(t, `
apiVersion: apps/v1
kind: ReplicaSet
metadata: {namespace: default, name: consumer}
spec:
  replicas: 1
  selector: {matchLabels: {app: consumer}}
  template:
    metadata: {labels: {app: consumer}}
    spec:
      containers: [{name: main, image: app, resources: {requests: {cpu: "1"}}}]
`)
	for _, replicas := range []int32{2, 3} {
		harness.Eventually(t, func() error {
			_, err := s.API.Reserve(t.Context(), &headroompb.ReserveRequest{Name: "launch", Replicas: replicas, Workload: portrait.Manifest(t, consumer)})
			return err
		})
		s.AwaitAnswer(t, web(t), room-int(replicas))
	}
	member.Apply(t, consumer.Object)
	member.ApplyYAML(t, `
apiVersion: v1
kind: Pod
metadata:
  namespace: default
  name: consumer-0
  labels: {app: consumer}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: consumer, uid: replaced, controller: true}]
spec:
  nodeName: a
  containers: [{name: main, image: app, resources: {requests: {cpu: "1"}}}]
`)
	stored := harness.Parse(t, "{apiVersion: headroom-k8s.io/v1alpha1, kind: Reservation, metadata: {name: launch}}")[0]
	harness.Await(t, "the stored consumption", 1, func() int32 {
		return harness.FromObject[reservationv1alpha1.Reservation](t, member.Get(t, stored)).Status.Grant.Consumed
	})
	_, err := s.API.Release(t.Context(), &headroompb.ReleaseRequest{Name: "launch"})
	harness.Check(t, err)
	s.AwaitAnswer(t, web(t), room-1)
}

func TestGrowthNeedsOnlyTheChartsRole(t *testing.T) {
	member := etcd(t).StartPlane(t, harness.PlaneOptions{})
	member.Define(t, "Cluster", "karpenter.sh/v1", "NodePool", "nodepools")
	member.Define(t, "Cluster", "karpenter.sh/v1", "NodeClaim", "nodeclaims")
	member.Define(t, "Namespaced", "cluster.x-k8s.io/v1beta2", "MachineDeployment", "machinedeployments")
	addNodes(t, member)
	member.ApplyYAML(t, `
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: general}, spec: {limits: {cpu: 8}}, status: {conditions: [{type: Ready, status: "True"}]}}
---
{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: first, labels: {karpenter.sh/nodepool: general}},
  status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {namespace: default, name: big, annotations: {
  capacity.cluster-autoscaler.kubernetes.io/cpu: "10", capacity.cluster-autoscaler.kubernetes.io/memory: 32G}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: cluster-autoscaler-status},
  data: {status: "nodeGroups: [{name: MachineDeployment/default/big, health: {status: Healthy, maxSize: 2}}]"}}`)
	for namespace, test := range map[string]struct {
		value  string
		growth int32
	}{"granted": {"growth=true", 28}, "withheld": {"growth=false", 0}} {
		r := release{member, namespace}
		r.install(t, noPods, leaveNothing, "home=member", test.value)
		name := r.deployment(t, "headroom").Spec.Template.Spec.ServiceAccountName
		member.AwaitRole(t, name, "system:serviceaccount:"+namespace+":"+name)
		s := harness.Serve(t, "--kubeconfig="+member.ServiceAccountKubeconfig(t, namespace, name))
		harness.Await(t, "the room with "+test.value, fmt.Sprint(room, test.growth, true), func() string {
			reply, err := s.API.Estimate(t.Context(), &headroompb.EstimateRequest{Workload: portrait.Manifest(t, web(t))})
			harness.Check(t, err)
			return fmt.Sprint(reply.GetMaxReplicas(), reply.GetMade().GetGrowthReplicas(), reply.GetExact())
		})
		s.Kill()
		r.uninstall(t)
	}
}
