package forecast

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
)

var (
	web = app{name: "web", cpus: 1}
	api = app{name: "api", cpus: 2}
)

func TestWorkloadsThatFitAloneMayNotFitTogether(t *testing.T) {
	w := newWorld(t).member("a", node("n1", 6, "a")).with(web.bound(4, "x=4", byRoom))
	w.want(losingX, "survives")
	r := w.with(api.bound(2, "x=2", byRoom)).want(losingX, "falls-short api=2(resource) web=0() +1 a/n1 ?order")
	if r.Shortfall != 2 || r.Unknown != 2 {
		t.Errorf("got %d and up to %d more, want 2 to 4", r.Shortfall, r.Unknown)
	}
}

func TestStaticWeightsIgnoreRoom(t *testing.T) {
	w := newWorld(t).member("a", node("n1", 2, "a")).member("b", node("n2", 50, "a"))
	r := w.with(web.bound(12, "x=12", equally)).want(losingX, "falls-short web=4(resource) +2 a/n1")
	if got := r.Workloads[0]; got.Cluster != "a" || got.Displaced != 12 || got.Refusal != "" {
		t.Errorf("got %+v", got)
	}
}

func TestEachMemberGetsItsOwnPod(t *testing.T) {
	w := newWorld(t).member("a", node("n1", 8, "a")).member("b", node("n2", 8, "a")).with(web.bound(8, "x=8", equally))
	w.want(losingX, "survives")
	w.with(`{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {name: larger}, spec: {overrideRules: [{targetCluster: {clusterNames: [b]},
  overriders: {plaintext: [{operator: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: "4"}]}}]}}`)
	w.want(losingX, "falls-short web=2(resource) +1 b/n2")
}

func TestPriorityComesBeforeSize(t *testing.T) {
	const class = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 10}"
	vital := app{"vital", 1, "priorityClassName: high"}
	w := newWorld(t).member("a", node("n1", 3, "a"), class).with(vital.bound(2, "x=2", byRoom), api.bound(1, "x=1", byRoom))
	w.want(losingX, "falls-short api=1(resource) vital=0() +1 a/n1 ?order")
}

func TestAFallbackFreesTheRoomThatItLeaves(t *testing.T) {
	const groups = ", clusterAffinities: [{affinityName: main, clusterNames: [x, a]}, {affinityName: spare, clusterNames: [b]}]"
	w := newWorld(t).member("a", node("n1", 4, "a"), web.on("n1", "n1", "n1", "n1")).member("b", node("n2", 6, "a"))
	w.with(web.bound(6, "x=2 a=4", byRoom+groups), api.bound(2, "x=2", byRoom+", clusterAffinity: {clusterNames: [x, a]}"))
	w.want(losingX, "survives")
}

func TestAFallbackFreesTheQuotaThatItLeaves(t *testing.T) {
	const fallback = "clusterAffinities: [{affinityName: first, clusterNames: [x, a]}, {affinityName: second, clusterNames: [b]}], " + byRoom
	const quota = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: 2}}, status: {hard: {pods: 2}, used: {pods: 2}}}"
	w := newWorld(t).member("a", node("n1", 9, "a"), web.on("n1", "n1"), quota).member("b", node("n1", 9, "a"))
	w.with(web.bound(4, "x=2 a=2", fallback), api.bound(2, "x=2", "clusterAffinity: {clusterNames: [x, a]}, "+byRoom)).want(losingX, "survives")
}

func TestDuplicatedWorkloadsNeedTheirLeastCopies(t *testing.T) {
	for placement, want := range map[string]string{
		"": "survives",
		"spreadConstraints: [{minGroups: 2, maxGroups: 2}]": "falls-short web=3(cluster-spread)",
		"clusterAffinity: {clusterNames: [x]}":              "falls-short web=3(no-cluster)",
	} {
		w := newWorld(t).member("a", node("n1", 4, "a"), web.on("n1", "n1", "n1")).with(web.bound(3, "x=3 a=3", placement))
		if r := w.want(losingX, want); placement == "" && r.Dropped != 3 {
			t.Errorf("%d replicas are dropped, want 3", r.Dropped)
		}
	}
}

func TestWhatIsMissingAlreadyIsNoShortfall(t *testing.T) {
	w := newWorld(t).member("a", node("n1", 4, "a"))
	w.with(web.bound(50, "x=3", byRoom), api.bound(9, "", byRoom)).want(losingX, "falls-short web=3(resource) +12 a/n1")
}

func TestKarmadasOwnEstimateCapsOurs(t *testing.T) {
	const status = "status: {resourceSummary: {allocatable: {cpu: 9, pods: 110}, "
	w := newWorld(t).member("a", node("n1", 9, "a")).with(web.bound(6, "x=6", byRoom))
	w.with(cluster("a", status+"allocating: {cpu: 5}}}")).want(losingX, "falls-short web=6(karmada-estimate) +1 a/n1")
	w.with(cluster("a", status+"allocatableModelings: [{grade: 1, count: 1}]}}, spec: {resourceModels: [{grade: 1, ranges: [{name: cpu, min: 4}]}]}"))
	w.want(losingX, "falls-short web=6(karmada-estimate) +1 a/n1 ?resource-models")
	if got := w.drill(losingX, Options{NoModels: true}).Verdict; got != "survives" {
		t.Errorf("without models the verdict is %s", got)
	}
}

func TestWhatIsNotPlacedDoesNotSurvive(t *testing.T) {
	w := newWorld(t).member("a", node("n1", 9, "a"))
	w.with(web.bound(2, "x=2", byRoom+", workloadAffinity: {antiAffinity: {groupByLabelKey: app}}")).want(losingX, "unknown web=0() ?placement")
	w.with(web.bound(2, "x=2", byRoom+"}, failover: {cluster: {purgeMode: Directly}")).want(losingX, "falls-short web=2(purge)")
}

func TestTolerationsThatHoldUpAnEvictionAreListed(t *testing.T) {
	const tolerations = `, clusterTolerations: [{key: old, operator: Exists, effect: NoSchedule}, {key: now, operator: Exists, effect: NoExecute, tolerationSeconds: 0},
  {key: later, operator: Exists, effect: NoExecute, tolerationSeconds: 60}, {key: never, operator: Exists}]`
	w := newWorld(t).member("a", node("n1", 9, "a")).with(web.bound(2, "x=2", byRoom+tolerations), api.bound(1, "x=1", byRoom))
	got := w.want(losingX, "unknown web=0()").Tolerant
	if len(got) != 1 || len(got[0].Tolerations) != 2 || got[0].Tolerations[0].Key != "later" || got[0].Tolerations[1].Key != "never" {
		t.Errorf("got %+v", got)
	}

	const applied = `, annotations: {policy.karmada.io/applied-placement: '{"clusterTolerations": [{"key": "earlier", "operator": "Exists"}]}'}`
	w.with(strings.Replace(web.bound(2, "x=2", byRoom+tolerations), "web-deployment", "web-deployment"+applied, 1))
	if got := w.want(losingX, "unknown web=0()").Tolerant; len(got) != 1 || got[0].Tolerations[0].Key != "earlier" {
		t.Errorf("by the applied placement: got %+v", got)
	}
}

func TestAMemberThatCannotBeReadIsNeitherEmptyNorFull(t *testing.T) {
	for _, placement := range []string{byRoom, equally} {
		w := newWorld(t).member("a", node("n1", 4, "a")).with(cluster("dark", ""), web.bound(6, "x=6", placement))
		if r := w.want(losingX, "unknown web=0()"); r.Shortfall != 0 || r.Unknown < 3 {
			t.Errorf("got %+v", r)
		}
		w.with(api.bound(3, "x=3", byRoom+", clusterAffinity: {exclude: [dark]}"))
		if r := w.drill(losingX, Options{}); r.Verdict != FallsShort || r.Workloads[0].Name != "api" {
			t.Errorf("got %+v", r)
		}
	}
	newWorld(t).member("a", node("n1", 4, "a")).with(cluster("dark", "")).want(losingZone, "unknown")
}

func TestTheRemedyHasTheFewestNodes(t *testing.T) {
	const agent = "{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}"
	w := newWorld(t).member("a", node("small", 2, "a"), node("large", 9, "a"), app{name: "agent", cpus: 1}.ownedOn(agent, "small", "large"))
	w.with(web.bound(26, "x=26", equally)).want(losingX, "falls-short web=17(resource) +3 a/large")

	lonely := app{"lonely", 1, "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: lonely}}}]}}"}
	newWorld(t).member("a", node("n1", 50, "a")).with(lonely.bound(8, "x=8", byRoom)).want(losingX, "falls-short lonely=8(pod-anti-affinity) +7 a/n1")

	const quota = "{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: default, name: team}, spec: {hard: {pods: 5}}, status: {hard: {pods: 5}, used: {pods: 0}}}"
	w = newWorld(t).member("a", node("n1", 2, "a"), quota).with(web.bound(8, "x=8", equally))
	if r := w.want(losingX, "falls-short web=6(resource) +2 a/n1"); r.Remedy.Left != 3 {
		t.Errorf("quota leaves %d, want 3", r.Remedy.Left)
	}
}

// TestNodesMayChangeDuringADrill adds a node that sorts first, between the copy of a member and the look at a pod's neighbours.
func TestNodesMayChangeDuringADrill(t *testing.T) {
	shy := app{"shy", 1, "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}"}
	w := newWorld(t).member("a", node("n1", 9, "a"), node("n2", 2, "a"), web.on("n1")).with(api.bound(1, "x=1", equally), shy.bound(4, "x=4", equally))
	pauses := 0
	r := w.drill(losingX, Options{Brief: true, Pause: func(context.Context) {
		if pauses++; pauses == 2 {
			w.put("a", node("n0", 9, "a"))
		}
	}})
	if got := r.short(); !strings.HasPrefix(got, "falls-short shy=2") {
		t.Errorf("got %s", got)
	}
}

func TestADrillStopsWithItsCaller(t *testing.T) {
	w := newWorld(t).member("a", node("n1", 9, "a")).with(web.bound(20, "x=20", byRoom), api.bound(1, "x=1", byRoom))
	ctx, cancel := context.WithCancel(t.Context())
	d, err := NewDrill(ctx, w.fleet(), losingX, Options{Pause: func(context.Context) { cancel() }})
	check(t, err)
	if _, err := d.Run(ctx, losingX); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestWorkloadsOfSeveralPodSetsMoveWhole(t *testing.T) {
	const binding = `{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, metadata: {name: %[1]s-%[2]s},
  spec: {resource: {apiVersion: %[3]s, kind: %[4]s, name: %[1]s}, clusters: [{name: x}], placement: {spreadConstraints: [{maxGroups: 1}]}, %[5]s}}`
	bind := func(name, version, kind, fields string) string {
		return fmt.Sprintf(binding, name, strings.ToLower(kind), version, kind, fields)
	}
	ray := fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: ray}, spec: {headGroupSpec: {template: {spec: {%s}}},
  workerGroupSpecs: [{groupName: workers, replicas: 3, template: {spec: {%s}}}]}}`, web.pod(), api.pod())
	const components = `components: [{name: ray-head, replicas: 1, replicaRequirements: {resourceRequest: {cpu: 1}}},
  {name: workers, replicas: 3, replicaRequirements: {resourceRequest: {cpu: 2}}}]`
	others := []string{bind("agent", "apps/v1", "DaemonSet", ""), bind("nightly", "batch/v1", "CronJob", ""), bind("settings", "v1", "ConfigMap", "")}

	w := newWorld(t).member("a", node("n1", 5, "a")).member("b", node("n2", 7, "a")).with(others...).with(ray)
	if r := w.with(bind("ray", "ray.io/v1", "RayCluster", components)).want(losingX, "survives"); r.Displaced != 4 {
		t.Errorf("%d pods are displaced, want 4", r.Displaced)
	}
	// Without components Karmada asks nobody, and takes the first cluster by name.
	w.with(bind("ray", "ray.io/v1", "RayCluster", "")).want(losingX, "falls-short ray=1(resource) +1 a/n1")
}
