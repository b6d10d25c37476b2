// Package demo has a small made-up fleet, which has two workloads stuck, and does not survive the loss of its
// largest cluster.
package demo

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// cluster has nodes of 8 CPUs in three zones, of which the last few are tainted for their GPUs.
type cluster struct {
	name            string
	nodes, gpuNodes int
}

var clusters = []cluster{{"east", 9, 2}, {"north", 4, 0}, {"west", 7, 1}}

const (
	byRoom  = "replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}"
	equally = "replicaScheduling: {replicaSchedulingType: Divided}"
	patient = ", clusterTolerations: [{key: cluster.karmada.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]"
)

// app is a Deployment, with its replicas in each of the clusters.
type app struct {
	name      string
	cpus      int
	gpu       bool
	placement string
	replicas  [3]int
	// unassigned is the replicas that have no cluster.
	unassigned int
}

var apps = []app{
	{"web", 1, false, byRoom, [3]int{14, 5, 7}, 0},
	{"search", 2, false, equally + ", clusterAffinity: {exclude: [north]}" + patient, [3]int{4, 0, 4}, 0},
	{"checkout", 1, false, byRoom, [3]int{6, 3, 3}, 0},
	{"ranker", 4, true, byRoom, [3]int{3, 0, 1}, 0},
	{"gateway", 1, false, "", [3]int{2, 2, 2}, 0},
}

// stuck has a workload that Karmada has refused, on the control plane, and one that is Pending, for a member.
func stuck(now time.Time) (refused, pending []string) {
	ago := func(minutes time.Duration) string { return now.Add(-minutes * time.Minute).UTC().Format(time.RFC3339) }
	trainer := app{name: "trainer", cpus: 4, gpu: true, placement: byRoom, unassigned: 6}
	verdict := fmt.Sprintf(`, status: {conditions: [{type: Scheduled, status: "False", reason: Unschedulable, lastTransitionTime: %q,
  message: "Clusters available replicas 2 are not enough to schedule."}]}}`, ago(42))
	refused = []string{trainer.deployment(), strings.TrimSuffix(trainer.binding(), "}") + verdict}
	report := app{name: "report", cpus: 12}
	return refused, []string{fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {%s}, metadata: {namespace: finance, name: report-0,
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: report, controller: true}]},
  status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, lastTransitionTime: %q,
    message: "0/4 nodes are available: 4 Insufficient cpu."}]}}`, report.pod(), ago(17))}
}

// Fleet returns the control plane, and the members.
func Fleet() (plane *controlplane.Fleet, members map[string]*snapshot.Snapshot, err error) {
	documents, pending := stuck(time.Now())
	members = map[string]*snapshot.Snapshot{}
	for i, c := range clusters {
		documents = append(documents, fmt.Sprintf("{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: %s}}", c.name))
		members[c.name] = snapshot.New()
		objects := c.objects(i)
		if c.name == "north" {
			objects = append(objects, pending...)
		}
		err = cmp.Or(err, members[c.name].Load(c.name, joined(objects), func(runtime.Object) error { return nil }))
	}
	for _, a := range apps {
		documents = append(documents, a.deployment(), a.binding())
	}
	var objects []runtime.Object
	err = cmp.Or(err, manifest.Read("demo", joined(documents), func(object runtime.Object) error {
		objects = append(objects, object)
		return nil
	}))
	if err != nil {
		return nil, nil, err
	}
	plane, err = controlplane.LoadFleet(objects, nil)
	return plane, members, err
}

func joined(documents []string) *strings.Reader {
	return strings.NewReader("---\n" + strings.Join(documents, "\n---\n"))
}

// objects deals each app's pods out over the nodes of their pool.
func (c cluster) objects(index int) (documents []string) {
	general := c.nodes - c.gpuNodes
	for i := range c.nodes {
		pool, taints, gpus := "general", "", 0
		if i >= general {
			pool, taints, gpus = "gpu", "{key: gpu, effect: NoSchedule}", 2
		}
		documents = append(documents, fmt.Sprintf(`{apiVersion: v1, kind: Node, spec: {taints: [%s]},
  metadata: {name: %[2]s-%[3]d, labels: {kubernetes.io/hostname: %[2]s-%[3]d, topology.kubernetes.io/zone: %c, pool: %s}},
  status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110, nvidia.com/gpu: %d}}}`, taints, c.name, i, 'a'+i%3, pool, gpus))
	}
	next := 0
	for _, a := range apps {
		for i := range a.replicas[index] {
			node := next % general
			next++
			if a.gpu {
				node = general + i%c.gpuNodes
			}
			documents = append(documents, fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {nodeName: %s-%d, %s}, metadata: {
  namespace: shop, name: %[4]s-%[5]d, labels: {app: %[4]s, pod-template-hash: v1},
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: %[4]s-v1, controller: true}]}}`, c.name, node, a.pod(), a.name, i))
		}
	}
	return documents
}

func (a app) requests() string {
	requests := fmt.Sprintf("cpu: %d, memory: %dGi", a.cpus, 2*a.cpus)
	if a.gpu {
		requests += ", nvidia.com/gpu: 1"
	}
	return "{" + requests + "}"
}

func (a app) tolerations() string {
	if a.gpu {
		return "tolerations: [{key: gpu, operator: Exists}]"
	}
	return "tolerations: []"
}

func (a app) pod() string {
	return fmt.Sprintf("%s, containers: [{name: main, image: %s, resources: {limits: %s}}]", a.tolerations(), a.name, a.requests())
}

// total is the replicas of a divided app, or of one copy.
func (a app) total() int {
	if a.placement == "" {
		return a.replicas[0]
	}
	return a.replicas[0] + a.replicas[1] + a.replicas[2] + a.unassigned
}

func (a app) deployment() string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: %[1]s},
  spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {%[3]s}}}}`,
		a.name, a.total(), a.pod())
}

func (a app) binding() string {
	var shares []string
	for i, c := range clusters {
		if a.replicas[i] > 0 {
			shares = append(shares, fmt.Sprintf("{name: %s, replicas: %d}", c.name, a.replicas[i]))
		}
	}
	return fmt.Sprintf(`{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, metadata: {namespace: shop, name: %[1]s-deployment},
  spec: {resource: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, replicas: %d, clusters: [%s], placement: {%s},
    replicaRequirements: {resourceRequest: %s, nodeClaim: {%s}}}}`,
		a.name, a.total(), strings.Join(shares, ", "), a.placement, a.requests(), a.tolerations())
}
