package placement

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom-k8s/headroom/estimator/internal/fixture"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

var probe = fixture.Pod{Name: "probe", CPU: 1}

const inPool = "nodeSelector: {pool: batch}, tolerations: [{key: batch, operator: Exists}]"

func poolNode(i int) string {
	return fixture.TaintedNode(fmt.Sprint("b", i), 8, "batch", "pool: batch", fmt.Sprint("zone: z", i%2))
}

// jobPod is the one pod of a Job of its own.
func jobPod(name string, cpu int, spec string) fixture.Pod {
	return fixture.Pod{Name: name, CPU: cpu, Labels: "queue: " + name[:1] + ", job: " + name, Spec: inPool + ", " + spec, Owner: fixture.Ref(snapshot.KindJob, name)}
}

func claim(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: %s}, spec: {storageClassName: disks}}", name)
}

const disks = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disks}, provisioner: disks.example.com, volumeBindingMode: WaitForFirstConsumer}"

// backlog has four pool nodes, and each kind of waiting pod: hopeless, repelling, with a volume and spread.
func backlog(t *testing.T) *world {
	objects := []string{fixture.Node("plain", 8, "zone: z0"), disks, poolNode(0), poolNode(1), poolNode(2), poolNode(3)}
	for i := range 50 {
		objects = append(objects, jobPod(fmt.Sprint("huge", i), 99, "").String(), jobPod(fmt.Sprint("lone", i), 1, fixture.Avoids("queue: l", hostname)).String())
	}
	for i := range 3 {
		objects = append(objects, claim(fmt.Sprint("data", i)), jobPod(fmt.Sprint("db", i), 1, fixture.Mounts(fmt.Sprint("data", i))).String())
	}
	wide := fixture.Pod{Name: "wide", CPU: 1, Labels: "app: wide", Spec: inPool + ", " + fixture.Spreads("app: wide", zone)}
	return newWorld(t, append(objects, wide.Workload(snapshot.KindDeployment, 10))...)
}

func TestAChangeThatAffectsNoHoldCostsNoPlan(t *testing.T) {
	for name, object := range map[string]string{
		"a namespace":                  "{apiVersion: v1, kind: Namespace, metadata: {name: new}}",
		"the holds' own namespace":     "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {kubernetes.io/metadata.name: shop}}}",
		"a claim":                      claim("unrelated"),
		"a node in another pool":       fixture.Node("new", 8, "zone: z0"),
		"a label of a node elsewhere":  fixture.Node("plain", 8, "zone: z0", "checked: today"),
		"a label that nothing reads":   fixture.TaintedNode("b0", 8, "batch", "pool: batch", "zone: z0", "checked: today"),
		"a pod elsewhere":              probe.On("plain").String(),
		"another pod that cannot fit":  jobPod("huge-too", 99, "").String(),
		"another pod that is repelled": jobPod("lone-too", 1, fixture.Avoids("queue: l", hostname)).String(),
	} {
		t.Run(name, func(t *testing.T) {
			w := backlog(t)
			before := w.layout()
			w.put(object)
			if plans := w.placeAll(); plans != 0 {
				t.Errorf("it took %d plans", plans)
			}
			if diff := cmp.Diff(before, w.layout()); diff != "" {
				t.Errorf("holds moved (-before +after):\n%s", diff)
			}
		})
	}
}

func TestANewNodeIsTriedOnceForEachClass(t *testing.T) {
	w := backlog(t)
	want := w.layout()
	want["lone12"] = map[string]int{"b4": 1}
	w.put(poolNode(4))
	if plans := w.placeAll(); plans != 2 {
		t.Errorf("it took %d plans, want one for the pod that fits and one for the next", plans)
	}
	if diff := cmp.Diff(want, w.layout()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestIdenticalPodsThatFitNowhereAreTriedOnce(t *testing.T) {
	w := newWorld(t, poolNode(0), disks)
	for i := range 200 {
		w.put(claim(fmt.Sprint("data", i)), jobPod(fmt.Sprint("huge", i), 99, fixture.Mounts(fmt.Sprint("data", i))).String())
	}
	if plans := w.placeAll(); plans != 1 {
		t.Errorf("200 pods, each with a Job and a claim of its own, took %d plans", plans)
	}
}

func TestManyIdenticalPodsArePlacedTogether(t *testing.T) {
	w := newWorld(t)
	for i := range 100 {
		w.put(poolNode(i))
	}
	for i := range 1000 {
		w.put(jobPod(fmt.Sprint("job", i), 1, "").String())
	}
	if plans := w.placeAll(); plans > 2*inTurn || w.held() != 800 {
		t.Errorf("%d plans placed %d pods, want a few dozen for 800", plans, w.held())
	}
}

// defaultTolerations are what the API server gives every pod.
const defaultTolerations = `{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 60},
  {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}`

func TestAScaleUpKeepsItsNodesFromTheDecisionToTheLastPod(t *testing.T) {
	const replicas = 12
	job := fixture.Pod{Name: "train", CPU: 2, Labels: "app: train", Spec: inPool + ", " + fixture.Spreads("app: train", zone)}
	w := newWorld(t, poolNode(0), poolNode(1), poolNode(2), poolNode(3), job.Workload(snapshot.KindJob, 0))
	ref := fixture.Ref(snapshot.KindJob, job.Name)
	w.ledger.Assign(ref, &controlplane.Assignment{Components: []karmada.Component{{Replicas: replicas}}, Decided: w.now})
	w.update()
	w.placeAll()
	want := w.layout()
	unmoved := func(stage string) {
		t.Helper()
		if diff := cmp.Diff(want, w.layout()); diff != "" || w.Busy() {
			t.Fatalf("%s: busy is %t; -want +got:\n%s", stage, w.Busy(), diff)
		}
	}

	w.put(job.Workload(snapshot.KindJob, replicas))
	unmoved("delivered")
	pods := make([]fixture.Pod, replicas)
	for i := range pods {
		pods[i] = job.Named(fmt.Sprint("train-", i))
		pods[i].Owner = ref
		pods[i].Spec = strings.Replace(job.Spec, "Exists}]", "Exists}, "+defaultTolerations+"]", 1)
		pods[i].Labels += fmt.Sprintf(`, batch.kubernetes.io/job-completion-index: "%d"`, i)
		w.put(pods[i].String())
		unmoved("created")
	}
	if len(w.byKey) != 1 {
		t.Fatalf("the pods of an Indexed Job are %d holds", len(w.byKey))
	}
	for i, pod := range pods[:4] {
		node := fmt.Sprint("b", i)
		w.put(pod.On(node).String())
		want["train"][node]--
		unmoved("bound")
	}
}

func TestDecisionsGoFirst(t *testing.T) {
	w := newWorld(t, fixture.Node("a", 4))
	w.put(fixture.Pod{Name: "early", CPU: 1}.String())
	if w.PlacingDecisions() {
		t.Error("a pending pod counts as a decision")
	}
	w.ledger.Assign(fixture.Ref(snapshot.KindJob, "late"), &controlplane.Assignment{Components: []karmada.Component{{Replicas: 2}}, Decided: w.now})
	w.update()
	if !w.PlacingDecisions() {
		t.Fatal("the decision is not waited for")
	}
	w.change(func(view snapshot.View) { w.Commit(view, w.Plan(t.Context(), view), false, w.now) })
	if diff := cmp.Diff(map[string]map[string]int{"late": {"a": 2}}, w.layout()); diff != "" || w.PlacingDecisions() {
		t.Errorf("after one plan, -want +got:\n%s", diff)
	}
}

func TestARecheckedHoldKeepsItsRoomMeanwhile(t *testing.T) {
	w := newWorld(t, fixture.Node("a", 8), fixture.Pod{Name: "web", CPU: 2}.Workload(snapshot.KindDeployment, 2))
	w.put("{apiVersion: v1, kind: LimitRange, metadata: {namespace: shop, name: small}, spec: {limits: [{type: Container, min: {cpu: 3}}]}}")
	elsewhere := func() int32 { return 8 - 2*w.held() }
	if !w.Busy() || elsewhere() != 4 {
		t.Fatalf("before the recheck, %d CPUs are free", elsewhere())
	}
	w.placeAll()
	if elsewhere() != 8 {
		t.Errorf("%d CPUs are free, although the pods would be refused", elsewhere())
	}
}

func TestUnplacedHoldsAreCountedAtTheirWorstWhereTheyReach(t *testing.T) {
	w := newWorld(t, fixture.Node("plain", 8), poolNode(0), poolNode(1))
	pooled := fixture.Pod{Name: "probe", CPU: 3, Spec: inPool}
	w.wantCount(pooled, 4, true)

	refused := jobPod("refused", 1, "")
	refused.Status = fixture.Unschedulable
	w.put(refused.String(), jobPod("huge", 99, "").String())
	w.wantCount(pooled, 4, true)

	w.put(jobPod("small", 1, "").String())
	w.wantCount(pooled, 3, false)
	w.wantCount(probe, 8, true)

	w.placeAll()
	w.wantCount(pooled, 4, true)
}

func TestAPodThatWaitsForAnUnplacedPartnerIsCountedToo(t *testing.T) {
	follower := fixture.Pod{Name: "cache", CPU: 2, Spec: fixture.Follows("app: db", hostname)}
	w := newWorld(t, fixture.Node("a", 8), follower.String())
	w.wantCount(probe, 8, true)
	w.put(fixture.Pod{Name: "db", CPU: 1, Labels: "app: db"}.String())
	w.wantCount(probe, 5, false)
	w.placeAll()
	w.wantCount(probe, 5, true)
}

func TestAPodThatIsPickedByItsIndexIsStillSeen(t *testing.T) {
	w := newWorld(t, fixture.Node("a", 8), fixture.Node("b", 8), fixture.Node("c", 8))
	for i := range 2 {
		labels := fmt.Sprintf("app: db, statefulset.kubernetes.io/pod-name: db-%d", i)
		w.put(fixture.Pod{Name: fmt.Sprint("db-", i), CPU: 8, Labels: labels, Owner: fixture.Ref(snapshot.KindStatefulSet, "db")}.String())
	}
	w.placeAll()
	w.wantCount(fixture.Pod{Name: "probe", Spec: fixture.Avoids("statefulset.kubernetes.io/pod-name: db-0", hostname)}, 110+109, true)
}

func TestALargeSpreadIsNotPiledOnAFewNodes(t *testing.T) {
	w := newWorld(t)
	for i := range 120 {
		w.put(poolNode(i))
	}
	w.put(fixture.Pod{Name: "wide", CPU: 1, Labels: "app: wide", Spec: inPool + ", " + fixture.Spreads("app: wide", zone)}.Workload(snapshot.KindDeployment, 240))
	w.placeAll()
	w.wantCount(fixture.Pod{Name: "probe", CPU: 6, Spec: inPool}, 120, true)
	w.wantCount(fixture.Pod{Name: "probe", CPU: 7, Spec: inPool}, 0, true)
}

// In a large cluster, the plugins and the attach limits are asked only about the nodes that are picked.
func TestRulesHoldInALargeCluster(t *testing.T) {
	w := newWorld(t, disks)
	const csiNode = "{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: b%d}, spec: {drivers: [{name: disks.example.com, allocatable: {count: %d}}]}}"
	for i := range 150 {
		w.put(poolNode(i), fmt.Sprintf(csiNode, i, i%3))
		if i%5 != 0 {
			w.put(fixture.Pod{Name: fmt.Sprint("old", i), Labels: "app: old"}.On(fmt.Sprint("b", i)).String())
		}
	}
	w.put(fixture.Pod{Name: "db", CPU: 1, Spec: inPool + ", " + ownVolume + ", " + fixture.Avoids("app: old", hostname)}.Workload(snapshot.KindJob, 100))
	w.placeAll()
	want := map[string]int{}
	for i := 0; i < 150; i += 5 {
		if i%3 > 0 {
			want[fmt.Sprint("b", i)] = i % 3
		}
	}
	if diff := cmp.Diff(want, w.layout()["db"]); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAHoldThatOutlastsTheBudgetIsSetAsideAndTriedAgain(t *testing.T) {
	w := newWorld(t, fixture.Node("a", 4), fixture.Node("b", 4))
	w.put(fixture.Pod{Name: "web", CPU: 1, Labels: "app: web", Spec: fixture.Avoids("app: web", hostname)}.Workload(snapshot.KindDeployment, 3))
	outOfTime, cancel := context.WithCancel(t.Context())
	cancel()
	for _, wantBusy := range []bool{true, false} {
		w.change(func(view snapshot.View) { w.Commit(view, w.Plan(outOfTime, view), true, w.now) })
		if w.Busy() != wantBusy || w.Stalled() == wantBusy {
			t.Fatalf("busy is %t and stalled %t, want busy to be %t", w.Busy(), w.Stalled(), wantBusy)
		}
	}
	w.wantCount(probe, 5, false)
	w.change(func(view snapshot.View) { w.RunTimers(view, w.now.Add(stallRetry)) })
	w.placeAll()
	w.wantCount(probe, 6, true)
}
