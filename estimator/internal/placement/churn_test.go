package placement

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/fixture"
	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
)

func pick[T any](t *rapid.T, what string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, what)
}

const ownVolume = "volumes: [{name: own, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: disks}}}}]"

// rules are those that only ever shut a node out for a replica. Spreads and affinity also open them.
var (
	rules = []string{
		"", "", "nodeSelector: {zone: east}", "nodeSelector: {disk: fast}", "tolerations: [{key: batch, operator: Exists}]",
		fixture.Avoids("app: web", hostname), fixture.Avoids("app: web", zone), fixture.Avoids("app: db", zone),
		fixture.Mounts("data0"), fixture.Mounts("data1"), ownVolume,
		"resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]", "resourceClaims: [{name: gpu, resourceClaimName: shared}]",
	}
	openingRules = []string{fixture.Spreads("app: web", zone), fixture.Spreads("app: web", hostname), fixture.Follows("app: db", zone)}
)

func drawPod(t *rapid.T, name string) fixture.Pod {
	return fixture.Pod{
		Name: name, CPU: pick(t, "cpu", 0, 1, 1, 2), Labels: "app: " + pick(t, "app", "web", "db"),
		Spec:      pick(t, "rule", slices.Concat(rules, openingRules)...),
		Container: pick(t, "port", "", "", "", "ports: [{containerPort: 80, hostPort: 80}]"),
	}
}

// drawObject draws from a few names of each kind, so that objects are often changed.
func drawObject(t *rapid.T) string {
	node := pick(t, "node", "a", "b", "c")
	i := rapid.IntRange(0, 3).Draw(t, "i")
	switch pick(t, "kind", "node", "labels", "labels", "bound", "bound", "pending", "pending", "pending", "workload", "replica", "storage", "devices", "policy") {
	case "node":
		return fixture.TaintedNode(node, 1+i, pick(t, "taint", "", "", "batch"), "zone: "+pick(t, "zone", "east", "west"))
	case "labels":
		return fixture.Node(node, 3, "zone: "+pick(t, "zone", "east", "west"), "disk: "+pick(t, "disk", "fast", "slow"))
	case "bound":
		return drawPod(t, fmt.Sprint("pod", i)).On(node).String()
	case "pending":
		pod := drawPod(t, fmt.Sprint("pod", rapid.IntRange(0, 7).Draw(t, "j")))
		pod.Owner = fixture.Ref(snapshot.KindJob, pod.Name)
		return pod.String()
	case "workload":
		return drawPod(t, pick(t, "name", "one", "two")).Workload(snapshot.KindStatefulSet, i)
	case "replica":
		pod := fixture.Pod{Name: fmt.Sprint("one-", i), CPU: 1, Labels: "app: web", Owner: fixture.Ref(snapshot.KindStatefulSet, "one")}
		return pod.On(pick(t, "bound", "", node)).String()
	case "storage":
		return pick(t, "storage", disks, claim(fmt.Sprint("data", i%2)),
			fmt.Sprintf("{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: %s}, spec: {drivers: [{name: disks.example.com, allocatable: {count: %d}}]}}", node, i),
			fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: data1, annotations: {pv.kubernetes.io/bind-completed: "yes"}},
  spec: {volumeName: v%d}, status: {phase: Bound}}`, i%2),
			fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: v%[1]d}, spec: {csi: {driver: disks.example.com, volumeHandle: v%[1]d},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [%[2]s]}]}]}}}}`, i%2, pick(t, "zone", "east", "west")),
			fmt.Sprintf("{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: on-%[1]s}, spec: {attacher: disks.example.com, nodeName: %[1]s, source: {persistentVolumeName: v0}}}", node))
	case "devices":
		return pick(t, "devices", deviceObjects[0], deviceObjects[1], deviceObjects[2],
			fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %[1]s},
  spec: {driver: gpu.example.com, nodeName: %[1]s, pool: {name: %[1]s, resourceSliceCount: 1}, devices: [%[2]s]}}`, node, pick(t, "list", "{name: d0}", "{name: d0}, {name: d1}")),
			fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {namespace: shop, name: on-%[1]s}, spec: {%[2]s},
  status: {allocation: {devices: {results: [{request: one, driver: gpu.example.com, pool: %[1]s, device: d0}]}}}}`, node, oneDevice))
	}
	return fixture.Quota(2*i, 0)
}

const oneDevice = "devices: {requests: [{name: one, exactly: {deviceClassName: gpus}}]}"

var deviceObjects = []string{
	"{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpus}}",
	"{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {namespace: shop, name: gpu}, spec: {spec: {" + oneDevice + "}}}",
	"{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {namespace: shop, name: shared}, spec: {" + oneDevice + "}}",
}

// churn applies random batches to a small cluster, and calls check when each has been placed.
func churn(t *rapid.T, check func(*world, snapshot.View)) {
	w := newWorld(t, append([]string{fixture.Node("a", 3, "zone: east"), fixture.Node("b", 3, "zone: west"), disks, claim("data0")}, deviceObjects...)...)
	for range 25 {
		for range rapid.IntRange(1, 3).Draw(t, "batch") {
			object := drawObject(t)
			deleted := pick(t, "delete", false, false, false, true)
			t.Logf("deleted %t: %s", deleted, object)
			if deleted {
				fixture.Delete(t, w.snapshot, object)
			} else {
				fixture.Put(t, w.snapshot, object)
			}
		}
		w.update()
		w.placeAll()
		t.Log("layout", w.layout())
		w.change(func(view snapshot.View) { check(w, view) })
	}
}

// A class is woken by whatever may let it in, and by little else. This shows that nothing is missed.
func TestNoWaitingReplicaFitsAnywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		churn(t, func(w *world, view snapshot.View) {
			for key, p := range w.byKey {
				admitted := w.config.admit(view, p.hold)
				if admitted.Replica == nil || p.missing() == 0 {
					continue
				}
				if o := w.tryOne(view, p, admitted, nil, w.borrow()); len(o.Replicas) > 0 {
					t.Fatalf("%v waits, but fits on %s", key.Workload, view.Nodes().List[o.Replicas[0].Node].Name)
				}
			}
		})
	})
}

// Refused bindings are counted again only after a gain that may meet their need. This shows that none is missed.
func TestACountRisesOnlyAfterAGainThatMayMeetItsNeed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		probe := drawPod(t, "probe")
		t.Log(probe)
		var last *fit.Result
		var need Need
		churn(t, func(w *world, view snapshot.View) {
			gain := w.TakeGain()
			now, replica := w.countIn(view, probe)
			if last == nil || gain.MayMeet(need) {
				last, need = &now, NeedOf("shop", replica, now.Limit)
			} else if now.Replicas > last.Replicas {
				t.Fatalf("%d fit (%v) and now %d, with the gain %+v", last.Replicas, last.Limit, now.Replicas, gain)
			}
		})
	})
}

func (w *world) tryOne(view snapshot.View, p *placement, admitted *pod, only []int32, s *simulate.Simulation) simulate.Outcome {
	r := admitted.request(p.hold, 1)
	r.Pod.Charges = admitted.chargesAfter(p.placed())
	r.Only = only
	return w.try(context.Background(), view, s, r)
}

// Spreads and affinity are left out, since a replica may rest on others that were placed before it.
func TestEveryPlacedReplicaCouldBeWhereItIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		churn(t, func(w *world, view snapshot.View) {
			for key, p := range w.byKey {
				if p.placed() == 0 || p.pod.NodesDependOnEachOther() {
					continue
				}
				admitted := w.config.admit(view, p.hold)
				if admitted.Replica == nil {
					t.Fatalf("%v takes room, but is refused: %v", key.Workload, admitted.Refusal)
				}
				admitted.Charges = nil // an overdrawn quota is given time
				for node := range (occupant{placement: p}).nodes {
					without := w.borrow()
					w.lift(without, p)
					if o := w.tryOne(view, p, admitted, []int32{node}, without); len(o.Replicas) == 0 {
						t.Fatalf("%v is on %s, where it does not fit", key.Workload, view.Nodes().List[node].Name)
					}
				}
			}
		})
	})
}

func TestWhatIsTakenAddsUpAsOnAFreshStart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		churn(t, func(w *world, view snapshot.View) {
			fresh := New(w.config, view)
			s := fresh.begin(view, w.now)
			for _, old := range w.byKey {
				var replicas []fit.Placed
				for _, r := range old.replicas {
					replicas = append(replicas, fit.Placed{Node: r.node.index, Devices: r.devices})
				}
				fresh.occupancy.add(s.carryOver(old, old.pod), replicas, old.sharedDevices)
			}
			if diff := cmp.Diff(describe(fresh.occupancy), describe(w.occupancy), cmpopts.EquateEmpty()); diff != "" {
				t.Fatalf("-fresh +followed:\n%s", diff)
			}
		})
	})
}

// describe lists what is left on each node, of resources, attach slots and devices.
func describe(o *occupancy) map[string][]string {
	state := map[string][]string{"quota": {fmt.Sprint(o.quota)}}
	slots := o.attachments.Slots().For(storage.Demands{{Driver: "disks.example.com", Each: 1}}, nil, o.Nodes)[0]
	for i, node := range o.Nodes.List {
		for _, name := range slices.Sorted(maps.Keys(o.Free)) {
			state[node.Name] = append(state[node.Name], fmt.Sprint(name, o.Left(name, int32(i))))
		}
		state[node.Name] = append(state[node.Name], fmt.Sprint("slots ", slots.Allows(int32(i), 100, fit.Max), " no devices ", o.pools.Exhausted(node.Name)))
	}
	return state
}

// Only new holds come in this test: a change of the cluster may also move those that are placed.
func TestACountBeforePlacingIsNoHigherThanAfter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, append([]string{disks, claim("data0"), claim("data1")}, deviceObjects...)...)
		put := func(object string) {
			t.Log(object)
			w.put(object)
		}
		for range 15 {
			put(drawObject(t))
		}
		w.placeAll()
		for i := range rapid.IntRange(1, 3).Draw(t, "holds") {
			put(drawPod(t, fmt.Sprint("new", i)).Workload(snapshot.KindJob, rapid.IntRange(1, 3).Draw(t, "replicas")))
		}
		probe := drawPod(t, "probe")
		t.Log(probe)
		before := w.count(probe)
		w.placeAll()
		if after := w.count(probe); before.Replicas > after.Replicas {
			t.Fatalf("%d fit before the holds were placed (%v), and %d after (%v)", before.Replicas, before.Limit, after.Replicas, after.Limit)
		}
	})
}
