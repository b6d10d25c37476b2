package estimator

import (
	"maps"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

var probe = pod("probe", 1)

// running puts a workload and all its pods on the node "a".
func (c *cluster) running(w workload) {
	c.put(w)
	if w.kind == snapshot.KindDeployment {
		c.put(w.replicaSet())
	}
	for i := range w.replicas {
		c.put(w.replica(i).on("a"))
	}
}

func TestScalingUpHoldsOnlyTheIncrease(t *testing.T) {
	c := newCluster(t, node("a", 110))
	web := deployment(pod("web", 1), 100)
	c.running(web)
	c.assign(web.scaled(101), time.Now())
	c.wantFits(probe, 9)
}

func TestARolloutHoldsItsSurgeAndNoMore(t *testing.T) {
	c := newCluster(t, node("a", 10))
	old := deployment(pod("web", 1), 3)
	c.running(old)
	next := old.revised("two")
	c.put(next)
	c.wantFits(probe, 6)
	c.put(next.scaled(1).replicaSet(), next.replica(0).on("a"))
	c.wantFits(probe, 6)
	c.put(old.replica(0).on("a").terminating()) // it keeps its room, and its successor is owed
	c.wantFits(probe, 5)
	c.delete(old.replica(0), old.replica(1), old.replica(2))
	c.wantFits(probe, 7)
}

func TestAMembersOwnScalingLeavesNoHold(t *testing.T) {
	c := newCluster(t, node("a", 10))
	web := deployment(pod("web", 1), 6)
	c.assign(web, time.Now())
	c.put(web)
	c.wantFits(probe, 4)
	c.put(web.scaled(2))
	c.wantFits(probe, 8)
}

func TestAJobOwesWhatIsLeftToRun(t *testing.T) {
	c := newCluster(t, node("a", 10))
	job := workload{kind: snapshot.KindJob, pod: pod("batch", 1), replicas: 4}
	c.running(job)
	c.put(job.replica(0).on("a").phase(corev1.PodSucceeded)) // before the Job's status says so
	c.wantFits(probe, 7)
	c.put(job.replica(1).on("a").phase(corev1.PodFailed))
	c.wantFits(probe, 7)

	failed := job.object().(*batchv1.Job)
	failed.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue}}
	c.snapshot.Put(failed)
	c.assign(job.scaled(9), time.Now())
	c.wantFits(probe, 8)
}

func TestComponentsLandAsTheirPodsAppear(t *testing.T) {
	c := newCluster(t, node("a", 20))
	owner := snapshot.Ref{Kind: "FlinkDeployment", Namespace: shop, Name: "flink"}
	components := []karmada.Component{component(pod("manager", 1), 1), component(pod("worker", 3), 2)}
	c.decisions.assign(owner, &controlplane.Assignment{Components: components, Decided: time.Now()})
	for _, p := range []podBuilder{pod("worker-0", 3), pod("manager", 1), pod("worker-1", 3)} {
		c.wantFits(probe, 13)
		if got := c.ask(Question{Subject: probe.subject(), Assumed: []AssumedWorkload{{Namespace: shop, Components: components}}}).Replicas; got != 13 {
			t.Fatalf("%d replicas fit when the set is also assumed, want 13", got)
		}
		p.OwnerReferences = ownedBy(owner)
		c.put(p.on("a"))
	}
	c.wantFits(probe, 13)
	if ended := c.HoldsEnded(); ended[HoldEnding{Source: "binding", Reason: "landed"}] != 2 || len(ended) != 1 {
		t.Errorf("holds ended as %v, want both components landed", ended)
	}
}

func TestHoldsTakePortsAndSlotsAndQuota(t *testing.T) {
	c := newCluster(t, node("a", 8), node("b", 8), node("c", 8))
	c.put(deployment(pod("edge", 0).port(80), 2), deployment(pod("db", 0).avoids("web", hostname), 1))
	c.wantFits(probe.port(80), 1)
	c.wantFits(pod("web", 1), 16)
	c.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: shop, name: team}, spec: {hard: {pods: "5"}}, status: {hard: {pods: "5"}, used: {pods: "0"}}}`)
	c.wantFits(probe, 2)
}

func TestAQuotaThatIsAheadOfThePodsFreesNoRoom(t *testing.T) {
	inMadeUpTime(t, func(c *cluster) {
		const quota = `{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: shop, name: team}, spec: {hard: {pods: "6"}}, status: {hard: {pods: "6"}, used: {pods: "%d"}}}`
		web := deployment(pod("web", 1), 6)
		elsewhere := probe
		elsewhere.Namespace = "other"
		c.apply(quota, 0)
		c.put(node("a", 10), web)
		c.wantFits(elsewhere, 4)
		c.apply(quota, 3)
		c.put(web.replica(0))
		c.wantFits(elsewhere, 4)

		// If the pods never come, it was others that used the quota.
		time.Sleep(2 * time.Second)
		c.wantFits(elsewhere, 6)
	})
}

func TestHoldsExpireWithoutProgress(t *testing.T) {
	inMadeUpTime(t, func(c *cluster) {
		web := deployment(pod("web", 1), 3)
		c.put(node("a", 10))
		c.assign(deployment(pod("old", 1), 4), time.Now().Add(-time.Hour))
		c.assign(deployment(pod("api", 1), 2), time.Now())
		c.put(web)
		time.Sleep(4 * time.Minute)
		c.wantFits(probe, 5)
		time.Sleep(2 * time.Minute)
		want := map[HoldEnding]int64{{Source: "binding", Reason: "expired"}: 1, {Source: "controller", Reason: "expired"}: 1}
		if ended := c.HoldsEnded(); !maps.Equal(ended, want) {
			c.t.Fatalf("with nobody asking, holds ended as %v, want %v", ended, want)
		}
		c.wantFits(probe, 10)
		c.put(web.replica(0).on("a"))
		c.wantFits(probe, 7)
	})
}

func TestAPodThatHasWaitedLongTakesRoomThatComesFree(t *testing.T) {
	waiting := pod("waiting", 3)
	waiting.CreationTimestamp = metav1.NewTime(time.Now().Add(-time.Hour))
	blocker := pod("blocker", 4).on("a")
	c := newClusterWith(t, Options{HoldTTL: DefaultHoldTTL, WorkBudget: time.Minute}, node("a", 4), blocker, waiting)
	c.wantFits(probe, 0)
	c.delete(blocker)
	c.wantFits(probe, 1)
}

func TestAPodThatHadRoomAllAlongHasExpiredAtTheStart(t *testing.T) {
	ignored := pod("ignored", 3)
	ignored.CreationTimestamp = metav1.NewTime(time.Now().Add(-time.Hour))
	c := newClusterWith(t, Options{HoldTTL: DefaultHoldTTL, WorkBudget: time.Minute}, node("a", 4), ignored)
	c.wantFits(probe, 4)
}

func TestHoldsAreSpreadAsKubeSchedulerWould(t *testing.T) {
	// Pods without a controller go to the emptiest node; a Deployment's avoid each other first.
	c := newCluster(t, node("large", 16), node("small", 4), pod("one", 1), pod("two", 1))
	c.wantFits(pod("whole", 4), 4)
	c = newCluster(t, node("large", 16), node("small", 4), deployment(pod("web", 1), 2))
	c.wantFits(pod("whole", 4), 3)
}

func TestHoldsMoveOffExcludedNodes(t *testing.T) {
	c := newCluster(t, node("a", 4), node("b", 4), deployment(pod("web", 1), 3))
	answer := c.ask(Question{Subject: probe.subject(), ExcludeNodes: labels.SelectorFromSet(labels.Set{hostname: "a"})})
	if answer.Replicas != 1 || answer.Held != 3 {
		t.Errorf("%d replicas fit beside %d held, want 1 and 3", answer.Replicas, answer.Held)
	}
	c.wantFits(probe, 5)
}

func TestReservedRoomOutlastsABindingThatNeverLands(t *testing.T) {
	inMadeUpTime(t, func(c *cluster) {
		web := deployment(pod("web", 1), 6)
		c.put(node("a", 10))
		c.wantGrant("launch", web)
		c.assign(web, time.Now())
		time.Sleep(10 * time.Minute)
		c.wantFits(probe, 4)
		time.Sleep(time.Hour)
		c.wantFits(probe, 10)
	})
}

func TestARecreatedWorkloadIsHeldWhileItsPredecessorLeaves(t *testing.T) {
	c := newCluster(t, node("a", 10))
	web := deployment(pod("web", 1), 6)
	c.put(web)
	c.assign(web, time.Now())
	c.wantFits(probe, 4)
	c.delete(web)
	c.wantFits(probe, 4)
}

func TestAHoldThatIsTooHardToPlaceStillTakesRoom(t *testing.T) {
	objects := []builder{node("a", 4).label(zone, "x"), node("b", 4).label(zone, "x"), deployment(pod("web", 1).avoids("web", zone), 3)}
	newCluster(t, objects...).wantFits(probe, 7)
	c := newClusterWith(t, Options{WorkBudget: -time.Second}, objects...)
	if got := c.schedulerAsks(deployment(probe, 0), probe.requirements()); got.Replicas != 5 || got.Exact {
		t.Errorf("got %+v, want a lower bound of 5", got)
	}
}

func TestAnUnplacedHoldCostsOnlyWhatIsScarce(t *testing.T) {
	for replicas, want := range map[int32]int32{3: 8, 200: 0} { // they request no CPU, and a node has 110 pod slots
		tenant := deployment(pod("web", 0).avoids("other", zone), replicas)
		c := newClusterWith(t, Options{WorkBudget: -time.Second}, node("a", 8).label(zone, "x"), tenant)
		if got := c.schedulerAsks(deployment(probe, 0), probe.requirements()); got.Replicas != want {
			t.Errorf("beside %d replicas, got %+v, want %d", replicas, got, want)
		}
	}
}

func TestAPodHoldsRoomWhileItsVolumeIsBeingMade(t *testing.T) {
	const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: data, annotations: {%s}}, spec: {storageClassName: disks}}"
	c := newCluster(t, node("a", 8), pod("db", 3).with("volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"))
	c.apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disks}, provisioner: disks.example.com}")
	c.apply(claim, "")
	c.wantFits(probe, 8)
	c.apply(claim, "volume.kubernetes.io/storage-provisioner: disks.example.com")
	c.wantFits(probe, 5)
}
