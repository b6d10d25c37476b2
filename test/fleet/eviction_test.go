package fleet

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

var fleets = flag.Int("fleets", 60, "fleets to draw, each of which loses a cluster")

// evictable is a whole Karmada with three members, and a fleet server that has the chart's rights.
type evictable struct {
	karmada
	members []member
	server  *harness.Server
}

// startEvictable leaves Karmada's gates at their defaults, but for Failover. The members have no nodes.
func startEvictable(t *testing.T) evictable {
	needKarmada(t)
	f := evictable{karmada: startKarmada(t, sharedEtcd(t))}
	farm := harness.Parse(t, "{apiVersion: example.com/v1, kind: Farm}")[0]
	f.DefineKindOf(t, farm)
	f.server = harness.ServeFleet(t, grant(t, f.Plane, "headroom-fleet", "home=fleet,part=control-plane"))
	for _, name := range []string{"m1", "m2", "m3"} {
		m := newMember(t, name, 1)
		m.DefineKindOf(t, farm)
		m.StartControllers(t, "deployment", "replicaset", "statefulset", "job", "garbagecollector", "resourcequota", "persistentvolume-binder")
		m.StartScheduler(t)
		m.StartKubelets(t, nil)
		m.StartProvisioner(t)
		m.ApplyYAML(t, zonalClass)
		f.join(t, m, "", "")
		harness.Await(t, "the estimator of "+name, f.server.Address, func() string { return f.EstimatorOf(t, name) })
		f.server.AwaitState(t, name, "ready")
		f.members = append(f.members, m)
	}
	f.startControllersWith(t, "", "", f.members...)
	for _, m := range f.members {
		m.clear(t, "default")
	}
	return f
}

// draw returns a seed's fleet, with its members in a new order.
func (f evictable) draw(t *testing.T, seed int) *loss {
	l := &loss{evictable: f, dice: newDice(t, seed), T: t, members: slices.Clone(f.members)}
	l.dice.Shuffle(len(f.members), func(i, j int) { l.members[i], l.members[j] = l.members[j], l.members[i] })
	return l
}

// TestLosingACluster drills, and then has Karmada really evict the cluster.
func TestLosingACluster(t *testing.T) {
	f := startEvictable(t)
	results := &tally{byCode: map[string]int{}}
	for seed := *firstSeed; seed < *firstSeed+*fleets; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { f.draw(t, seed).run(results) })
	}
	t.Log(results)
	if results.plain < results.drills/2 || results.unknown > (results.drills+9)/10 {
		t.Error("most drills had a caveat, or more than one in ten was unknown")
	}
}

// loss is one seed's fleet, which loses the first of its members.
type loss struct {
	*testing.T
	evictable
	dice    dice
	members []member
	apps    []app
	// evicting says that the first member has its taint.
	evicting bool
}

func (l *loss) run(results *tally) {
	defer l.clear()
	l.fill(l.build())
	before, assigned := l.calm(l.members)
	l.apps = slices.DeleteFunc(l.apps, func(a app) bool {
		name := a.workload.GetName()
		partial := assigned[name] == 0 || before[name] < assigned[name]
		if partial {
			l.Delete(l.T, a.workload)
		}
		return partial
	})
	if len(l.apps) == 0 {
		l.Skip("no workload of this fleet runs")
	}
	before, _ = l.calm(l.members)

	lost := l.members[0].name
	drilled := l.server.Drill(l.T, &headroompb.DrillRequest{Lose: []string{lost}})[0]
	dump := l.dump()
	if fromFiles := dump.drill(l.T); fromFiles.GetShortfall() != drilled.GetShortfall() {
		l.Errorf("from dumps the drill gives %v, and from the server %v", fromFiles.GetWorkloads(), drilled.GetWorkloads())
	}
	// Without NoSchedule, which a real outage brings, Karmada sends back a copy that tolerates the other for a while.
	l.Patch(l.T, l.cluster(lost), "spec: {taints: [{key: lost, effect: NoExecute}, {key: lost, effect: NoSchedule}]}")
	l.evicting = true
	l.calm(l.members[1:])
	// A refused binding is tried again within five minutes, or at once when a cluster's labels change.
	for _, m := range l.members[1:] {
		l.Patch(l.T, l.cluster(m.name), "metadata: {labels: {round: "+l.dice.namespace+"}}")
	}
	after, assigned := l.calm(l.members[1:])

	missing := map[string]int{}
	for _, a := range l.apps {
		name := a.workload.GetName()
		missing[name] = a.due(before[name], assigned[name]) - after[name]
		l.Logf("%s: %d before, %d assigned, %d run; %s", name, before[name], assigned[name], after[name], a.placement)
	}
	if plain := results.add(l.T, drilled, missing); plain || l.Failed() {
		dump.record(l.T, l.dice.namespace, sum(missing))
	}
}

func (l *loss) cluster(name string) *harness.Object {
	return harness.Parse(l.T, "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: %s}}", name)[0]
}

// build gives the members their nodes, and returns all their CPUs.
func (l *loss) build() (total int) {
	d := l.dice
	namespace := l.ApplyYAML(l.T, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", d.namespace)[0]
	private := l.ApplyYAML(l.T, `{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {namespace.karmada.io/skip-auto-propagation: "true"}}}`,
		d.privateNamespace())[0]
	reached := l.members[:d.between(1, 3)]
	l.ApplyYAML(l.T, `{apiVersion: policy.karmada.io/v1alpha1, kind: ClusterPropagationPolicy, metadata: {name: %[1]s},
  spec: {resourceSelectors: [{apiVersion: v1, kind: Namespace, name: %[1]s}], placement: {%s}}}`, private.GetName(), only(reached...))
	for _, m := range reached {
		await(l.T, m.Plane, private)
	}
	for _, m := range l.members {
		nodes, cpus := d.nodes(d.between(2, 5))
		m.Apply(l.T, nodes...)
		total += cpus
		await(l.T, m.Plane, namespace)
		if d.percent(15) {
			m.ApplyYAML(l.T, "{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: %s, name: team}, spec: {hard: {pods: %d}}}", d.namespace, cpus/2)
		}
		harness.Await(l.T, "the CPUs in the summary of "+m.name, fmt.Sprint(cpus), func() string {
			seen, _, _ := unstructured.NestedString(l.Get(l.T, l.cluster(m.name)).Object, "status", "resourceSummary", "allocatable", "cpu")
			return seen
		})
	}
	return total
}

// calm waits until only some members are assigned replicas, and they have done what they can. It returns each
// app's pods that run there, and those that are assigned.
func (l *loss) calm(members []member) (running, assigned map[string]int) {
	var late *harness.Object
	defer func() {
		if running == nil && late != nil {
			l.Logf("the last binding that was not delivered: %s", harness.JSON(l.T, l.Get(l.T, late)))
		}
	}()
	running = awaitCalm(l.T, 2500*time.Millisecond, func() (all map[string]int, settled bool) {
		all = map[string]int{}
		assigned = map[string]int{}
		settled = true
		for _, a := range l.apps {
			pods, delivered := l.deliveries(a, members)
			assigned[a.workload.GetName()], settled = pods, settled && delivered
			if !delivered {
				late = a.binding
			}
		}
		for _, m := range members {
			byApp, done := m.running(l.T, "")
			settled = settled && done
			for name, n := range byApp {
				all[name] += n
			}
		}
		return all, settled
	})
	return running, assigned
}

func (l *loss) clear() {
	for _, a := range l.apps {
		l.Delete(l.T, a.workload)
	}
	for _, m := range l.members {
		m.clear(l.T, "")
	}
	l.Patch(l.T, l.cluster(l.members[0].name), "spec: {taints: null}")
}
