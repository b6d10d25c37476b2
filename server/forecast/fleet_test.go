package forecast

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

const (
	byRoom  = "replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}"
	equally = "replicaScheduling: {replicaSchedulingType: Divided}"
)

// world is a control plane and its members, as YAML. The cluster "x" is there to be lost.
type world struct {
	t       *testing.T
	karmada []string
	members map[string]*snapshot.Snapshot
	stop    func()
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, members: map[string]*snapshot.Snapshot{}, stop: func() {}}
	return w.member("x")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) read(documents []string, each func(runtime.Object)) {
	w.t.Helper()
	check(w.t, manifest.Read("test", strings.NewReader("---\n"+strings.Join(documents, "\n---\n")), func(o runtime.Object) error {
		each(o)
		return nil
	}))
}

func (w *world) with(documents ...string) *world {
	w.karmada = append(w.karmada, documents...)
	return w
}

func cluster(name, fields string) string {
	return fmt.Sprintf("{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: %s}, %s}", name, fields)
}

func (w *world) member(name string, objects ...string) *world {
	w.members[name] = snapshot.New()
	w.put(name, append(objects, "{apiVersion: v1, kind: Pod, metadata: {name: done}, status: {phase: Succeeded}}")...)
	return w.with(cluster(name, ""))
}

func (w *world) put(member string, objects ...string) {
	w.read(objects, func(o runtime.Object) { w.members[member].Put(o) })
}

func node(name string, cpus int, zone string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %[1]s, labels: {kubernetes.io/hostname: %[1]s, zone: %[3]s}},
  status: {allocatable: {cpu: %[2]d, pods: 110}}}`, name, cpus, zone)
}

// app is a Deployment. More has further fields of its pod.
type app struct {
	name string
	cpus int
	more string
}

func (a app) pod() string {
	return fmt.Sprintf("containers: [{name: main, image: app, resources: {requests: {cpu: %d}}}], %s", a.cpus, a.more)
}

// on has a pod for each node that is named.
func (a app) on(nodes ...string) string {
	return a.ownedOn("{apiVersion: apps/v1, kind: ReplicaSet, name: "+a.name+"-v1, controller: true}", nodes...)
}

func (a app) ownedOn(owner string, nodes ...string) string {
	var pods []string
	for i, n := range nodes {
		pods = append(pods, fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {nodeName: %[1]s, %[2]s}, metadata: {namespace: default, name: %[3]s-%[4]d,
  labels: {app: %[3]s, pod-template-hash: v1, statefulset.kubernetes.io/pod-name: %[3]s-%[4]d}, ownerReferences: [%[5]s]}}`, n, a.pod(), a.name, i, owner))
	}
	return strings.Join(pods, "\n---\n")
}

// bound is the app on the control plane, with its shares as in "x=3 a=1".
func (a app) bound(replicas int, shares, placement string) string {
	var clusters []string
	for share := range strings.FieldsSeq(shares) {
		name, count, _ := strings.Cut(share, "=")
		clusters = append(clusters, fmt.Sprintf("{name: %s, replicas: %s}", name, count))
	}
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s},
  spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {%[3]s}}}}
---
{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, metadata: {name: %[1]s-deployment},
  spec: {resource: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, replicas: %[2]d, clusters: [%[4]s], placement: {%[5]s},
    replicaRequirements: {resourceRequest: {cpu: %[6]d}, priorityClassName: %[7]q}}}`,
		a.name, replicas, a.pod(), strings.Join(clusters, ", "), placement, a.cpus, a.priorityClass())
}

func (a app) priorityClass() string {
	if class, has := strings.CutPrefix(a.more, "priorityClassName: "); has {
		return class
	}
	return ""
}

// fleet runs the world as it is now, in place of any earlier one.
func (w *world) fleet() *fleet.Fleet {
	w.stop()
	var objects []runtime.Object
	w.read(w.karmada, func(o runtime.Object) { objects = append(objects, o) })
	plane, err := controlplane.LoadFleet(objects, nil)
	check(w.t, err)
	estimators := map[string]*estimator.Estimator{}
	for name, s := range w.members {
		estimators[name] = estimator.New(s, estimator.Options{ControlPlane: plane.Join(name)})
	}
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	for _, e := range estimators {
		running.Go(func() { e.Run(ctx) })
	}
	w.stop = func() {
		cancel()
		running.Wait()
	}
	w.t.Cleanup(w.stop)
	return fleet.Fixed(plane, estimators)
}

func (w *world) drill(loss Loss, options Options) *Report {
	w.t.Helper()
	d, err := NewDrill(w.t.Context(), w.fleet(), loss, options)
	check(w.t, err)
	r, err := d.Run(w.t.Context(), d.Losses[0])
	check(w.t, err)
	return r
}

var (
	losingX    = Loss{Clusters: []string{"x"}}
	losingZone = Loss{Nodes: labels.SelectorFromSet(labels.Set{"zone": "lost"})}
)

// want takes a report in short, such as "falls-short web=2(resource) +1 a/n1 ?order".
func (w *world) want(loss Loss, want string) *Report {
	w.t.Helper()
	r := w.drill(loss, Options{})
	if got := r.short(); got != want {
		w.t.Errorf("got %q, want %q: %+v", got, want, r)
	}
	return r
}

func (r *Report) short() string {
	words := []string{string(r.Verdict)}
	for _, w := range r.Workloads {
		words = append(words, fmt.Sprintf("%s=%d(%s)", w.Name, w.Shortfall, w.Limit.Rule))
	}
	for i := 0; r.Remedy != nil && i < len(r.Remedy.Growth); i++ {
		g := r.Remedy.Growth[i]
		words = append(words, fmt.Sprintf("+%d %s/%s", g.Nodes, g.Cluster, g.Like.Name))
	}
	for _, code := range r.Caveats.Codes() {
		words = append(words, "?"+code)
	}
	return strings.Join(words, " ")
}
