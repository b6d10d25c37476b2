package doctor

import (
	"fmt"
	"testing"
	"time"
)

func TestTolerationSeconds(t *testing.T) {
	tolerating := func(name, toleration string) string { return policyDoc(name, "clusterTolerations: [{"+toleration+"}]") }
	wantDetails(t, "toleration-seconds", dump(
		clusterDoc("a", "spec: {taints: [{key: gpu, effect: NoSchedule}, {key: drain, effect: NoExecute}]}"),
		tolerating("plain", "key: gpu, effect: NoSchedule"),
		tolerating("evicted", "key: drain, effect: NoExecute, tolerationSeconds: 0"),
		tolerating("delayed", "key: drain, tolerationSeconds: 300"),
		tolerating("zero", "key: gpu, effect: NoSchedule, tolerationSeconds: 0"),
		tolerating("minute", "key: other, effect: NoSchedule, tolerationSeconds: 60"),
		tolerating("any-effect", "key: drain, tolerationSeconds: 0"),
		tolerating("any-key", "operator: Exists, effect: NoSchedule, tolerationSeconds: 0"),
	), map[string]string{
		"zero":       "tolerates gpu:NoSchedule despite tolerationSeconds: 0; tainted now: a",
		"minute":     "tolerates other:NoSchedule despite tolerationSeconds: 60",
		"any-effect": "tolerates drain:NoSchedule despite tolerationSeconds: 0",
		"any-key":    "tolerates *:NoSchedule despite tolerationSeconds: 0; tainted now: a",
	})
}

func evictingDoc(name, spec, status string) string {
	return fmt.Sprintf("apiVersion: work.karmada.io/v1alpha2\nkind: ClusterResourceBinding\nmetadata: {name: %s, generation: 3}\nspec: {%s}\nstatus: {%s}", name, spec, status)
}

func TestStuckEvictions(t *testing.T) {
	task := func(age time.Duration) string {
		return fmt.Sprintf("gracefulEvictionTasks: [{fromCluster: a, replicas: 2, creationTimestamp: %q}]", time.Now().Add(-age).Format(time.RFC3339))
	}
	const behind, stuck = "schedulerObservedGeneration: 2", "a keeps 2 replicas; the scheduler has observed generation 2 of 3"
	wantDetails(t, "stuck-eviction", dump(
		evictingDoc("observed", task(time.Hour), "schedulerObservedGeneration: 3"),
		evictingDoc("new", task(0), behind),
		evictingDoc("no-task", "", behind),
		evictingDoc("old", task(time.Hour)+", schedulerName: default-scheduler", behind),
		evictingDoc("suspended", task(time.Hour)+", suspension: {scheduling: true}", behind),
		evictingDoc("foreign", task(time.Hour)+", schedulerName: mine", behind),
		evictingDoc("failing", task(time.Hour), behind+`, conditions: [{type: Scheduled, status: "False", message: no room}]`),
		evictingDoc("purged", "gracefulEvictionTasks: [{fromCluster: b, purgeMode: Directly}]", behind),
		evictingDoc("kept", "gracefulEvictionTasks: [{fromCluster: b, suppressDeletion: true}]", ""),
	), map[string]string{
		"old":       stuck,
		"suspended": stuck + "; scheduling is suspended",
		"foreign":   stuck + "; it waits for the scheduler named mine",
		"failing":   stuck + "; scheduling fails: no room",
		"kept":      "b keeps its replicas (suppressDeletion is set, so no timeout applies); the scheduler has observed generation 0 of 3",
	})
}

func TestResourceModels(t *testing.T) {
	const models = "spec: {resourceModels: [{grade: 0, ranges: [{name: cpu, min: 0}]}, {grade: 1, ranges: [{name: cpu, min: 1500m}]}]}\n"
	fleet := dump(
		clusterDoc("none", "status: {kubernetesVersion: v1, resourceSummary: {allocatable: {cpu: 8}}}"),
		clusterDoc("uncounted", models+"status: {kubernetesVersion: v1, resourceSummary: {allocatable: {cpu: 8}}}"),
		clusterDoc("joining", models),
		clusterDoc("blind", models+"status: {kubernetesVersion: v1}"),
		clusterDoc("capped", models+`status: {resourceSummary: {
  allocatable: {cpu: 16, pods: 110, a.example/gpu: 4, b.example/gpu: 0}, allocated: {cpu: 3}, allocating: {cpu: 1},
  allocatableModelings: [{grade: 0, count: 5}, {grade: 1, count: 3}]}}`),
	)
	wantDetails(t, "resource-models", fleet, map[string]string{
		"joining": "its models will apply once its status has been collected",
		"capped":  "the models see 4.5 of 12 free CPUs, and no a.example/gpu",
	})
	wantDetails(t, "no-resource-summary", fleet, map[string]string{"blind": "has no resource summary"})
	wantDetails(t, "resource-models", fleet, nil, "--skip", "resource-models")
}

func TestEstimatorServices(t *testing.T) {
	const external = "type: ExternalName, externalName: host.example, "
	docs := []string{}
	add := func(namespace, cluster, spec string) {
		docs = append(docs, fmt.Sprintf("apiVersion: v1\nkind: Service\nmetadata: {namespace: %s, name: e-%s}\nspec: {%s}", namespace, cluster, spec))
		if cluster != "typo" {
			docs = append(docs, clusterDoc(cluster, ""))
		}
	}
	add("system", "good", external+"ports: [{port: 80}, {port: 9000, targetPort: 30000}]")
	add("system", "defaulted", external+"ports: [{port: 9000}]")
	add("other", "good", external+"ports: []")
	add("other", "unrelated", "ports: [{port: 80}]")
	add("other", "misplaced", external+"ports: [{port: 9000}]")
	add("system", "typo", external+"ports: [{port: 9000}]")
	add("system", "inner", "ports: [{port: 9000}]")
	add("system", "portless", external+"ports: [{port: 30000}]")
	add("system", "named", "type: ExternalName, ports: [{port: 9000, targetPort: grpc}]")
	wantDetails(t, "estimator-service", dump(docs...), nil)
	wantDetails(t, "estimator-service", dump(docs...), map[string]string{
		"e-misplaced": "the scheduler looks only in the namespace system",
		"e-typo":      "no Cluster is named typo",
		"e-inner":     "its type is ClusterIP, not ExternalName",
		"e-portless":  "it has no port 9000",
		"e-named":     `it has no externalName; its targetPort is the name "grpc", not a number`,
	}, "--service-namespace=system", "--service-prefix=e", "--service-port=9000")
}

func TestShards(t *testing.T) {
	published := func(cluster, annotations string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {namespace: karmada-system, name: karmada-scheduler-estimator-%s,
  labels: {app.kubernetes.io/managed-by: headroom}, annotations: {headroom-k8s.io/server: "eu:1", %s}}}`, cluster, annotations)
	}
	clusters := dump(clusterDoc("served", ""), clusterDoc("own", ""), clusterDoc("bare", ""), clusterDoc("moved", ""), clusterDoc("both", ""),
		"{apiVersion: v1, kind: Service, metadata: {namespace: karmada-system, name: karmada-scheduler-estimator-own}}")
	wantDetails(t, "no-shard", clusters, nil)
	fleet := dump(clusters, published("served", ""), published("moved", "headroom-k8s.io/cluster-selector: region=eu"),
		published("both", `headroom-k8s.io/also-selected-by: "us:1"`))
	wantDetails(t, "no-shard", fleet, map[string]string{
		"bare":  "it has no Service",
		"moved": "its Service leads to eu:1, which no longer selects it and answers -1",
	})
	wantDetails(t, "two-shards", fleet, map[string]string{"both": "claimed by eu:1 and by us:1"})
}

func TestHopelessPods(t *testing.T) {
	summary := func(name, allocated, allocating string) string {
		return clusterDoc(name, fmt.Sprintf("status: {resourceSummary: {allocatable: {cpu: 40, memory: 64Gi, pods: 110}, allocated: {%s}, allocating: {%s}}}",
			allocated, allocating))
	}
	wantDetails(t, "hopeless-pods", dump(
		summary("calm", "cpu: 10", ""),
		summary("starting", "cpu: 10", "cpu: 30, pods: 3"),
		summary("full", "cpu: 40", "cpu: 5"),
		summary("giant", "cpu: 10", "cpu: 100, memory: 1Ti, pods: 1"),
		summary("no-gpus", "cpu: 10", "cpu: 8, a.example/gpu: 2"),
	), map[string]string{
		"giant":   "pending pods ask for 100 cpu, and 30 is free; 1Ti memory, and 64Gi is free",
		"no-gpus": "pending pods ask for 2 a.example/gpu, and 0 is free",
	})
}

func TestUnusedFallbacks(t *testing.T) {
	const groups = "clusterAffinities: [{affinityName: first}, {affinityName: spill}]"
	const want = "every replica goes to first, however full, and none to spill"
	wantDetails(t, "unused-fallback", dump(
		policyDoc("default", groups),
		policyDoc("duplicated", groups+", replicaScheduling: {replicaSchedulingType: Duplicated}"),
		policyDoc("divided", groups+", replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}"),
		policyDoc("alone", "clusterAffinities: [{affinityName: first}]"),
		`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: settings},
  spec: {resourceSelectors: [{apiVersion: v1, kind: ConfigMap}], placement: {`+groups+`}}}`,
	), map[string]string{"default": want, "duplicated": want})
}
