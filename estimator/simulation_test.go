package estimator

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/simulate"
)

const licence = "example.com/licence"

// takers has a pod for each thing that pods use up. In roomyCluster, that thing is what stops the next of them.
var takers = map[string]podBuilder{
	"resources":     pod("large", 5),
	"quota":         pod("costly", 0).requests(licence, "1"),
	"port":          pod("server", 0).port(80),
	"anti-affinity": pod("shy", 0).avoids("shy", zone),
	"spread": pod("even", 0).with(`topologySpreadConstraints: [{maxSkew: 2, minDomains: 9, topologyKey: %s,
  whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: even}}}]`, zone),
	"attach slots": pod("disks", 0).with("volumes: [{name: data, ephemeral: {volumeClaimTemplate: {spec: {%s}}}}]", claimSpec("disks", "1Gi")),
	"devices":      pod("trainer", 0).requests(gpu, "1"),
}

// roomyCluster has three nodes in two zones, on each of which one pod of any taker fits.
func roomyCluster(t tester) *cluster {
	c := newCluster(t)
	c.apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disks}, provisioner: disks.example.com, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: shop, name: team}, spec: {hard: {requests.example.com/licence: 4}}}`)
	c.provides("gpus", gpu)
	for name, inZone := range map[string]string{"a": "east", "b": "east", "c": "west"} {
		c.devices(name, "nodeName: "+name, 2)
		c.put(node(name, 10).label(zone, inZone).has(licence, "99"))
		c.apply("{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: %s}, spec: {drivers: [{name: disks.example.com, allocatable: {count: 2}}]}}", name)
	}
	return c
}

// simulated is a simulation with some pods admitted to it.
type simulated struct {
	*simulate.Simulation
	t    tester
	pods map[string]*Replica
}

func (c *cluster) simulate(pods map[string]podBuilder) simulated {
	c.t.Helper()
	start, err := c.Simulate(c.t.Context(), Change{})
	s := simulated{start.Simulation, c.t, map[string]*Replica{}}
	for name, p := range pods {
		if err == nil {
			s.pods[name], err = c.AdmitSubmitted(c.t.Context(), s.Simulation, p.subject(), true)
		}
	}
	if err != nil {
		c.t.Fatalf("%v", err)
	}
	return s
}

func (s simulated) counts() map[string]int32 {
	counts := map[string]int32{}
	for name, r := range s.pods {
		counts[name] = s.Count(s.t.Context(), &r.Replica).Replicas
	}
	return counts
}

func (s simulated) place(name string, n int32) *simulate.Group {
	return s.Place(s.t.Context(), s.pods[name].Pods[0], n)
}

func TestAPlacedPodUsesUpWhatItsRuleIsAbout(t *testing.T) {
	s := roomyCluster(t).simulate(takers)
	want := map[string]int32{"resources": 6, "quota": 4, "port": 3, "anti-affinity": 2, "spread": 4, "attach slots": 6, "devices": 6}
	for rule := range takers {
		s.place(rule, 1)
		want[rule]--
		if got := s.counts(); !maps.Equal(got, want) {
			t.Fatalf("after a pod that takes %s: got %v, want %v", rule, got, want)
		}
	}
}

func TestRemovingWhatWasPlacedRestoresEveryCount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pods := maps.Clone(takers)
		pods["drawn"] = drawReplica(t)
		pods["shared disk"] = pod("sharer", 1).with("volumes: [{name: data, persistentVolumeClaim: {claimName: shared}}]")
		names := slices.Sorted(maps.Keys(pods))
		c := roomyCluster(t)
		c.apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: shared}, spec: {%s}}", claimSpec("disks", "1Gi"))
		c.put(pods[pick(t, "waiting", names...)])
		s := c.simulate(pods)

		var placed []*simulate.Group
		var before []map[string]int32
		for range rapid.IntRange(1, 3).Draw(t, "steps") {
			before = append(before, s.counts())
			placed = append(placed, s.place(pick(t, "pod", names...), rapid.Int32Range(1, 4).Draw(t, "replicas")))
		}
		for i, g := range slices.Backward(placed) {
			s.Remove(g, rapid.Int32Range(0, 2).Draw(t, "kept at first"))
			s.Remove(g, 0)
			if got := s.counts(); !maps.Equal(got, before[i]) {
				t.Fatalf("without step %d: got %v, want %v", i, got, before[i])
			}
		}
	})
}

// run binds a replica of a taker to a node, with the claims that it would have been given.
func (c *cluster) run(rule, on string) {
	p := deployment(takers[rule], 0).replica(int32(on[0])).on(on)
	switch rule {
	case "attach slots":
		c.apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: %s-data}, spec: {%s}}", p.Name, claimSpec("disks", "1Gi"))
	case "devices":
		c.apply(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {namespace: shop, name: %[1]s}, status: {reservedFor: [{resource: pods, name: %[1]s}],
  allocation: {devices: {results: [{request: one, driver: gpu.example.com, pool: %[2]s, device: d0}]}}}}`, p.Name, on)
	}
	c.put(p)
}

func TestAPodThatLeavesFreesAllThatItTook(t *testing.T) {
	for rule, taker := range takers {
		for keep, left := range [][]string{nil, {"a"}} {
			t.Run(fmt.Sprint(rule, ", keeping ", keep), func(t *testing.T) {
				c, without := roomyCluster(t), roomyCluster(t)
				c.run(rule, "a")
				c.run(rule, "c")
				for _, on := range left {
					without.run(rule, on)
				}
				s, want := c.simulate(takers), without.simulate(takers).counts()
				if maps.Equal(s.counts(), want) {
					t.Fatalf("the pods take nothing: %v", want)
				}

				var running []*simulate.Group
				if err := c.read(t.Context(), func(state member.State) {
					running = state.Placements.Running(state.View, s.Simulation, deployment(taker, 0).ref())
				}); err != nil {
					t.Fatal(err)
				}
				slices.SortFunc(running, func(a, b *simulate.Group) int { return int(a.Nodes[0] - b.Nodes[0]) })
				kept := int32(keep)
				for _, g := range running {
					s.Remove(g, kept)
					kept = max(0, kept-g.Len())
				}
				if got := s.counts(); !maps.Equal(got, want) {
					t.Errorf("got %v, want %v", got, want)
				}
			})
		}
	}
}
