package estimator

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/headroom-k8s/headroom/estimator/internal/fixture"
	"github.com/headroom-k8s/headroom/snapshot"
)

// statefulSet has a claim template named data.
type statefulSet struct {
	workload
	class, size string
	parallel    bool
}

func stateful(name string, replicas int32, class, size string) statefulSet {
	return statefulSet{workload: workload{snapshot.KindStatefulSet, pod(name, 1), replicas, "one"}, class: class, size: size}
}

func (s statefulSet) object() runtime.Object {
	set := s.workload.object().(*appsv1.StatefulSet)
	claims := fmt.Sprintf("[{metadata: {name: data}, spec: {%s}}]", claimSpec(s.class, s.size))
	if err := yaml.Unmarshal([]byte(claims), &set.Spec.VolumeClaimTemplates); err != nil {
		panic(err)
	}
	if s.parallel {
		set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
	}
	return set
}

func claimSpec(class, size string) string {
	if class != "" {
		class = "storageClassName: " + class
	}
	return fmt.Sprintf("accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}, %s", size, class)
}

func (c *cluster) wantSet(s statefulSet, want int32, rule Rule) {
	c.t.Helper()
	got := c.ask(Question{Subject: Subject{Manifest: snapshot.WorkloadOf(s.object()), Workload: s.ref()}})
	if got.Replicas != want || got.Limit.Rule != rule {
		c.t.Fatalf("%d replicas fit (%v), want %d (%s)", got.Replicas, got.Limit, want, rule)
	}
}

// twoZones has two nodes of 4 CPUs, a in the east and b in the west, and a class of each sort.
func twoZones(t tester) *cluster {
	c := newCluster(t, node("a", 4).label(zone, "east"), node("b", 4).label(zone, "west"))
	const class = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: %s, volumeBindingMode: WaitForFirstConsumer}"
	c.apply(class, "local", "kubernetes.io/no-provisioner")
	c.apply(class, "metered", "metered.example.com")
	c.apply(class, "zonal", "zonal.example.com")
	c.apply("{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: metered.example.com}, spec: {storageCapacity: true}}")
	c.volume("unrelated", "1Gi", "east", "storageClassName: other")
	return c
}

func (c *cluster) volume(name, size, inZone, fields string) {
	c.t.Helper()
	c.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, status: {phase: Available}, spec: {capacity: {storage: %s}, accessModes: [ReadWriteOnce],
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}, %s}}`, name, size, zone, inZone, fields)
}

func (c *cluster) keptClaim(name, inZone string) {
	c.t.Helper()
	c.volume(name, "1Gi", inZone, "storageClassName: zonal, claimRef: {namespace: shop, name: "+name+", uid: u}")
	c.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: %[1]s, annotations: {pv.kubernetes.io/bind-completed: "yes"}},
  spec: {volumeName: %[1]s, %s}, status: {phase: Bound}}`, name, claimSpec("zonal", "1Gi"))
}

func TestAClaimNeedsAClassOrAFreeVolume(t *testing.T) {
	c := twoZones(t)
	c.wantSet(stateful("db", 0, "absent", "1Gi"), 0, "volume")
	c.wantSet(stateful("db", 0, "", "1Gi"), 0, "volume")
	c.volume("spare", "1Gi", "east", "storageClassName: absent")
	c.wantSet(stateful("db", 0, "absent", "1Gi"), 1, "volume")
	c.apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: any.example.com,
  metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`)
	c.wantSet(stateful("db", 0, "", "1Gi"), 8, "resource")
}

func TestStaticVolumesRunOutAndAreHeld(t *testing.T) {
	c := twoZones(t)
	for i, size := range []string{"1Gi", "2Gi", "2Gi"} {
		c.volume(fmt.Sprint("east", i), size, "east", "storageClassName: local")
	}
	c.volume("west", "2Gi", "west", "storageClassName: local")
	c.wantSet(stateful("db", 0, "local", "1Gi"), 4, "volume")
	c.wantSet(stateful("db", 0, "local", "2Gi"), 3, "volume")

	// Replicas that get no volume take no CPU, until a volume turns up.
	c.put(stateful("queue", 6, "local", "2Gi"))
	c.wantSet(stateful("db", 0, "local", "1Gi"), 1, "volume")
	c.wantFits(probe, 5)
	c.volume("more", "2Gi", "west", "storageClassName: local")
	c.wantFits(probe, 4)
	c.volume("more", "2Gi", "west", "storageClassName: local, claimRef: {namespace: shop, name: other, uid: u}")
	c.wantFits(probe, 5)
}

func TestPublishedCapacityRunsOut(t *testing.T) {
	c := twoZones(t)
	const capacity = `{apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {namespace: shop, name: %[1]s},
  storageClassName: metered, nodeTopology: {matchLabels: {topology.kubernetes.io/zone: %[1]s}}, %s}`
	c.apply(capacity, "east", "capacity: 25Gi")
	c.apply(capacity, "west", "capacity: 100Gi, maximumVolumeSize: 10Gi")
	c.wantSet(stateful("db", 0, "metered", "10Gi"), 6, "volume")
	c.wantSet(stateful("db", 0, "metered", "11Gi"), 2, "volume")
	c.put(stateful("queue", 1, "metered", "20Gi"))
	c.wantSet(stateful("db", 0, "metered", "11Gi"), 0, "volume")
}

func TestAnArrivingClaimTiesTheReplicasTogether(t *testing.T) {
	c := twoZones(t)
	c.volume("seen", "1Gi", "east", "storageClassName: zonal, claimRef: {namespace: shop, name: other, uid: u}")
	ask := func(fields string) int32 {
		subject := pod("web", 1).with(fixture.Mounts("shared")).subject()
		subject.Brought = []runtime.Object{fixture.Parse(t, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: shared}, spec: {"+fields+"}}")}
		return c.ask(Question{Subject: subject}).Replicas
	}
	c.put(pod("busy", 1).on("a"))
	c.volume("named", "1Gi", "west", "storageClassName: local")
	if inAnyZone, named := ask(claimSpec("zonal", "1Gi")), ask(claimSpec("local", "1Gi")+", volumeName: named"); inAnyZone != 3 || named != 4 {
		t.Errorf("%d replicas fit with a new volume and %d with a named one, want the smaller zone's 3 and the west's 4", inAnyZone, named)
	}
}

func TestKeptClaimsPinTheirReplicas(t *testing.T) {
	c := twoZones(t)
	db := stateful("db", 0, "zonal", "1Gi")
	for ordinal := range 3 {
		c.keptClaim(fmt.Sprint("data-db-", ordinal), "east")
	}
	c.wantSet(db, 8, "resource")
	c.put(pod("busy", 2).on("a"))
	c.wantSet(db, 2, "volume")
	c.wantSet(stateful("other", 0, "zonal", "1Gi"), 6, "resource")
	c.delete(pod("busy", 2))

	c.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: shop, name: team}, spec: {hard: {persistentvolumeclaims: "4"}},
  status: {hard: {persistentvolumeclaims: "4"}, used: {persistentvolumeclaims: "3"}}}`)
	c.wantSet(db, 4, "quota")
}

func TestAnOrderedSetHoldsNothingAfterAPodThatCannotStart(t *testing.T) {
	c := twoZones(t)
	db := stateful("db", 4, "zonal", "1Gi")
	c.keptClaim("data-db-0", "west")
	c.keptClaim("data-db-1", "east")
	busy := pod("busy", 4).on("a")
	c.put(busy, db)
	c.wantFits(probe, 3)
	c.wantSet(db, 0, "ordered")
	c.delete(busy)
	c.wantFits(probe, 4)

	db.parallel = true
	c.delete(db)
	c.wantFits(probe, 8)
	c.put(busy, db)
	c.wantFits(probe, 1)
}

func TestAnAssignedReplicaIsHeldWhereItsKeptClaimIs(t *testing.T) {
	c := twoZones(t)
	db := stateful("db", 0, "zonal", "1Gi")
	c.put(db)
	for ordinal := range 3 {
		c.keptClaim(fmt.Sprint("data-db-", ordinal), "east")
	}
	c.assign(db.scaled(3), time.Now())
	c.wantFits(probe.with("nodeSelector: {%s: east}", corev1.LabelTopologyZone), 1)
}
