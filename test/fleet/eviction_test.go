package fleet

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

var fleets = flag.Int("fleets", 30, "fleets to draw, each of which loses a cluster")

// evictable is a whole Karmada with three members, and a fleet server that has the chart's rights.
type evictable struct {
	karmada
	members []member
	server  *harness.Server
}

// TestLosingACluster drills, and then has Karmada really evict the cluster.
func TestLosingACluster(t *testing.T) {
	needKarmada(t)
	f := evictable{karmada: startKarmada(t, sharedEtcd(t))}
	f.server = harness.ServeFleet(t, grant(t, f.Plane, "headroom-fleet", "home=fleet,part=control-plane"))
	for _, name := range []string{"m1", "m2", "m3"} {
		m := newMember(t, name, 1)
		m.StartControllers(t, "deployment", "replicaset", "statefulset", "garbagecollector", "resourcequota")
		m.StartScheduler(t)
		m.StartKubelets(t, nil)
		f.join(t, m, "", "")
		harness.Await(t, "the estimator of "+name, f.server.Address, func() string { return f.EstimatorOf(t, name) })
		f.server.AwaitState(t, name, "ready")
		f.members = append(f.members, m)
	}
	f.startControllers(t, f.members...)
	for _, m := range f.members {
		m.clear(t, "default")
	}
	results := &tally{byCode: map[string]int{}}
	for seed := *firstSeed; seed < *firstSeed+*fleets; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			d := newDice(t, seed)
			loss := &loss{evictable: f, dice: d, T: t, members: slices.Clone(f.members)}
			d.Shuffle(len(f.members), func(i, j int) { loss.members[i], loss.members[j] = loss.members[j], loss.members[i] })
			loss.run(results)
		})
	}
	t.Log(results)
	if results.plain < results.drills/2 {
		t.Error("most drills had a caveat")
	}
}

// loss is one seed's fleet, which loses the first of its members.
type loss struct {
	*testing.T
	evictable
	dice    dice
	members []member
	apps    []app
}

type app struct {
	workload, binding *harness.Object
	placement         string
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
	before, _ = l.calm(l.members)

	lost := l.members[0].name
	drilled := l.server.Drill(l.T, &headroompb.DrillRequest{Lose: []string{lost}})[0]
	dump := l.dump()
	if fromFiles := dump.drill(l.T); fromFiles.GetShortfall() != drilled.GetShortfall() {
		l.Errorf("from dumps the drill gives %v, and from the server %v", fromFiles.GetWorkloads(), drilled.GetWorkloads())
	}
	l.Patch(l.T, l.cluster(lost), "spec: {taints: [{key: lost, effect: NoExecute}]}")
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

// due is the pods that should run after the loss. A Duplicated workload is owed the copies that it has been
// assigned, and no fewer than its placement needs.
func (a app) due(before, assigned int) int {
	if strings.Contains(a.placement, "Divided") {
		return before
	}
	copies := 1 + strings.Count(a.placement, "minGroups: 2")
	return max(assigned, copies*replicasOf(a.workload))
}

func (l *loss) cluster(name string) *harness.Object {
	return harness.Parse(l.T, "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: %s}}", name)[0]
}

// build gives the members their nodes, and returns all their CPUs.
func (l *loss) build() (total int) {
	d := l.dice
	namespace := l.ApplyYAML(l.T, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", d.namespace)[0]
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

func (l *loss) fill(cpus int) {
	d := l.dice
	var names []string
	for _, m := range l.members {
		names = append(names, m.name)
	}
	for left := float64(cpus*d.between(35, 75)) / 100; left > 0; {
		w, size := d.workload(fmt.Sprint("app", len(l.apps)), false)
		placement, copies := d.placement(names)
		if d.percent(20) {
			l.Apply(l.T, harness.Override(l.T, w, "{clusterNames: ["+oneOf(d, names...)+"]}",
				`{operator: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: "`+oneOf(d, "500m", "2", "3")+`"}`))
		}
		l.apps = append(l.apps, app{w, l.awaitVerdict(l.T, l.propagate(l.T, w, placement)), placement})
		left -= size * float64(copies)
	}
}

// calm waits until only some members are assigned replicas, and they have done what they can. It returns each
// app's pods that run there, and those that are assigned.
func (l *loss) calm(members []member) (running, assigned map[string]int) {
	running = awaitCalm(l.T, 2500*time.Millisecond, func() (all map[string]int, settled bool) {
		all = map[string]int{}
		assigned = map[string]int{}
		settled = true
		for _, a := range l.apps {
			shares := map[string]int{}
			for _, c := range harness.FromObject[decided](l.T, l.Get(l.T, a.binding)).Spec.Clusters {
				shares[c.Name] = c.Replicas
			}
			assigned[a.workload.GetName()] = sum(shares)
			for _, m := range members {
				settled = settled && l.delivered(m, a.workload) == shares[m.name]
				delete(shares, m.name)
			}
			settled = settled && len(shares) == 0
		}
		for _, m := range members {
			byApp, done := m.running(l.T, l.dice.namespace)
			settled = settled && done
			for name, n := range byApp {
				all[name] += n
			}
		}
		return all, settled
	})
	return running, assigned
}

// delivered is the replicas of a member's copy of a workload.
func (l *loss) delivered(m member, w *harness.Object) int {
	stored, err := m.Client(l.T, w).Get(l.Context(), w.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return 0
	}
	harness.Check(l.T, err)
	return replicasOf(stored)
}

func (l *loss) clear() {
	for _, a := range l.apps {
		l.Delete(l.T, a.workload)
	}
	for _, m := range l.members {
		m.clear(l.T, l.dice.namespace)
	}
	l.Patch(l.T, l.cluster(l.members[0].name), "spec: {taints: null}")
}
