package snapshot

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/headroom-k8s/headroom/internal/seed"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

func TestMain(m *testing.M) {
	seed.Properties(100)
	m.Run()
}

// world is the cluster kept whole, to be recounted naively.
type world struct {
	nodes map[string]*corev1.Node
	pods  map[string]*corev1.Pod
}

// nodeFacts is all that a snapshot says of a node.
type nodeFacts struct {
	Taints, Zone         string
	CPU, GPUs, Slots     int64
	PortUsers, Repellers int
}

var (
	anyNodeName = rapid.SampledFrom([]string{"a", "b", "c", "d"})
	anyPodName  = rapid.SampledFrom([]string{"p", "q", "r", "s", "t", "u"})
)

func drawNode(t *rapid.T) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: anyNodeName.Draw(t, "node")}}
	node.Labels = map[string]string{"zone": rapid.SampledFrom([]string{"x", "y"}).Draw(t, "zone")}
	node.Spec.Unschedulable = rapid.IntRange(0, 4).Draw(t, "cordon") == 0
	node.Spec.Taints = rapid.SliceOfNDistinct(rapid.SampledFrom([]corev1.Taint{
		{Key: "one", Effect: corev1.TaintEffectNoSchedule}, {Key: "two", Effect: corev1.TaintEffectNoExecute},
		{Key: "soft", Effect: corev1.TaintEffectPreferNoSchedule}, {Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule},
	}), 0, 3, func(t corev1.Taint) string { return t.Key }).Draw(t, "taints")
	node.Status.Allocatable = corev1.ResourceList{"cpu": *resource.NewQuantity(rapid.Int64Range(1, 4).Draw(t, "cpu"), resource.DecimalSI), "pods": resource.MustParse("3")}
	if rapid.Bool().Draw(t, "gpu") {
		node.Status.Allocatable["example.com/gpu"] = resource.MustParse("2")
	}
	return node
}

func drawPod(t *rapid.T) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: anyPodName.Draw(t, "pod")}}
	container := corev1.Container{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
		"cpu":             *resource.NewQuantity(rapid.Int64Range(0, 3).Draw(t, "cpu"), resource.DecimalSI),
		"example.com/gpu": *resource.NewQuantity(rapid.Int64Range(0, 1).Draw(t, "gpu"), resource.DecimalSI),
	}}}
	if rapid.Bool().Draw(t, "port") {
		container.Ports = []corev1.ContainerPort{{HostPort: 80}}
	}
	pod.Spec.Containers = []corev1.Container{container}
	if rapid.Bool().Draw(t, "repels") {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: "zone", LabelSelector: &metav1.LabelSelector{}}},
		}}
	}
	if rapid.IntRange(0, 4).Draw(t, "bound") > 0 {
		pod.Spec.NodeName = anyNodeName.Draw(t, "node")
	}
	pod.Status.Phase = rapid.SampledFrom([]corev1.PodPhase{corev1.PodRunning, corev1.PodRunning, corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed}).Draw(t, "phase")
	if rapid.IntRange(0, 4).Draw(t, "deleted") == 0 {
		pod.DeletionTimestamp = &metav1.Time{}
	}
	return pod
}

func (w world) recount() map[string]nodeFacts {
	facts := map[string]nodeFacts{}
	for name, node := range w.nodes {
		taints := sets.New[string]()
		for _, t := range node.Spec.Taints {
			if t.Effect != corev1.TaintEffectPreferNoSchedule {
				taints.Insert(t.Key)
			}
		}
		if node.Spec.Unschedulable {
			taints.Insert(corev1.TaintNodeUnschedulable)
		}
		gpus := node.Status.Allocatable["example.com/gpu"]
		f := nodeFacts{Taints: strings.Join(sets.List(taints), ","), Zone: node.Labels["zone"], CPU: node.Status.Allocatable.Cpu().MilliValue(), GPUs: gpus.Value(), Slots: 3}
		for _, pod := range w.pods {
			if pod.Spec.NodeName == name && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
				c := pod.Spec.Containers[0]
				gpus := c.Resources.Requests["example.com/gpu"]
				f.CPU -= c.Resources.Requests.Cpu().MilliValue()
				f.GPUs -= gpus.Value()
				f.Slots--
				f.PortUsers += len(c.Ports)
				if pod.Spec.Affinity != nil {
					f.Repellers++
				}
			}
		}
		f.GPUs = max(f.GPUs, 0) // a resource that no node offers has no column
		facts[name] = f
	}
	return facts
}

func read(t *rapid.T, s *Snapshot) map[string]nodeFacts {
	view := s.View()
	defer view.Close()
	nodes := view.Nodes()
	free := view.Free()
	list := make([]nodeFacts, len(nodes.List))
	taintSets := sets.New[string]()
	for _, p := range nodes.Partitions {
		var keys []string
		for _, taint := range p.Taints {
			keys = append(keys, taint.Key)
		}
		taints := strings.Join(keys, ",")
		zones := nodes.Domains("zone")
		if taintSets.Has(taints) {
			t.Fatalf("two partitions have the taints %q", taints)
		}
		taintSets.Insert(taints)
		for i := p.From; i < p.To; i++ {
			list[i] = nodeFacts{Taints: taints, Zone: zones.Values[zones.Of[i]], CPU: free["cpu"][i], Slots: free["pods"][i]}
			if gpus := free["example.com/gpu"]; gpus != nil {
				list[i].GPUs = max(gpus[i], 0)
			}
		}
	}
	for g := range view.Groups("shop") {
		for node := range g.Nodes() {
			list[node].PortUsers += len(g.Ports)
			list[node].Repellers += len(g.Repels)
		}
	}
	facts := map[string]nodeFacts{}
	for i, node := range nodes.List {
		facts[node.Name] = list[i]
		if found, _ := nodes.Index(node.Name); found != int32(i) {
			t.Fatalf("node %s is number %d, but is found as %d", node.Name, i, found)
		}
	}
	if diff := cmp.Diff((&Nodes{List: nodes.List}).Domains("zone"), nodes.Domains("zone"), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("-fresh +inherited domains:\n%s", diff)
	}
	return facts
}

func relist[T any, O runtime.Object](store mirror.Store[T], objects map[string]O) {
	var items []*mirror.Item[T]
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		items = append(items, mirror.ItemOf(store, objects[name].DeepCopyObject()))
	}
	store.Replace(items, "1")
}

func TestAnyEventsLeaveWhatARecountFinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := New()
		w := world{map[string]*corev1.Node{}, map[string]*corev1.Pod{}}
		t.Repeat(map[string]func(*rapid.T){
			"put node": func(t *rapid.T) {
				node := drawNode(t)
				w.nodes[node.Name] = node
				s.Put(node.DeepCopy())
			},
			"put pod": func(t *rapid.T) {
				pod := drawPod(t)
				w.pods[pod.Name] = pod
				s.Put(pod.DeepCopy())
			},
			// A deletion's last state need not be the one that we have.
			"delete node": func(t *rapid.T) {
				node := drawNode(t)
				delete(w.nodes, node.Name)
				s.Delete(node)
			},
			"delete pod": func(t *rapid.T) {
				pod := drawPod(t)
				delete(w.pods, pod.Name)
				s.Delete(pod)
			},
			"relist after missed events": func(t *rapid.T) {
				node := drawNode(t)
				pod := drawPod(t)
				w.nodes[node.Name] = node
				w.pods[pod.Name] = pod
				delete(w.nodes, anyNodeName.Draw(t, "gone"))
				delete(w.pods, anyPodName.Draw(t, "gone"))
				relist(s.pods, w.pods)
				relist(s.nodes, w.nodes)
			},
			"compare": func(t *rapid.T) {
				if diff := cmp.Diff(w.recount(), read(t, s)); diff != "" {
					t.Fatalf("-recount +snapshot:\n%s", diff)
				}
			},
		})
		if diff := cmp.Diff(w.recount(), read(t, s)); diff != "" {
			t.Fatalf("-recount +snapshot:\n%s", diff)
		}

		s.pods.Replace(nil, "2")
		s.nodes.Replace(nil, "2")
		if left := len(s.nodes.byName) + len(s.pods.namespaces) + len(s.pods.owned) + len(s.pods.priorities); left > 0 {
			t.Fatalf("%d index entries outlive the last object", left)
		}
	})
}

func load(t *testing.T, format string, args ...any) *Snapshot {
	t.Helper()
	s := New()
	if err := s.Load("test", strings.NewReader(fmt.Sprintf(format, args...)), func(runtime.Object) error { return nil }); err != nil {
		t.Fatal(err)
	}
	return s
}

func freeCPU(s *Snapshot) int64 {
	view := s.View()
	defer view.Close()
	return view.Free()["cpu"][0]
}

const tenCores = `{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: "10", pods: "110"}}}`

func TestPodCost(t *testing.T) {
	const (
		one     = `{name: main, resources: {requests: {cpu: "1"}}}`
		sidecar = `{name: sidecar, restartPolicy: Always, resources: {requests: {cpu: "2"}}}`
		setup   = `{name: setup, resources: {requests: {cpu: "4"}}}`
		hasTwo  = `containerStatuses: [{name: main, allocatedResources: {cpu: "2"}, resources: {requests: {cpu: "2"}}}]`
		wants6  = `containers: [{name: main, resources: {requests: {cpu: "6"}}}]`
	)
	for name, c := range map[string]struct {
		spec, status string
		cores        int64
	}{
		"a limit stands for a request":       {spec: `containers: [{name: main, resources: {limits: {cpu: "3"}}}]`, cores: 3},
		"a sidecar runs beside":              {spec: `containers: [` + one + `], initContainers: [` + sidecar + `]`, cores: 3},
		"an init container before a sidecar": {spec: `containers: [` + one + `], initContainers: [` + setup + `,` + sidecar + `]`, cores: 4},
		"an init container after a sidecar":  {spec: `containers: [` + one + `], initContainers: [` + sidecar + `,` + setup + `]`, cores: 6},
		"overhead":                           {spec: `containers: [` + one + `], overhead: {cpu: "1"}`, cores: 2},
		"pod-level requests":                 {spec: `containers: [` + one + `], resources: {requests: {cpu: "5"}}`, cores: 5},
		"a pod-level limit alone":            {spec: `containers: [{name: main}], resources: {limits: {cpu: "5"}}`, cores: 5},
		"a shrink under way":                 {spec: `containers: [` + one + `]`, status: hasTwo, cores: 2},
		"a growth under way":                 {spec: wants6, status: hasTwo, cores: 6},
		"an infeasible growth":               {spec: wants6, status: hasTwo + `, conditions: [{type: PodResizePending, status: "True", reason: Infeasible}]`, cores: 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := load(t, "%s\n---\n{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: n1, %s}, status: {%s}}", tenCores, c.spec, c.status)
			if got := 10_000 - freeCPU(s); got != c.cores*1000 {
				t.Errorf("the pod takes %dm, want %d cores", got, c.cores)
			}
		})
	}
}

func TestAbsurdPodsLeaveNoTrace(t *testing.T) {
	s := load(t, tenCores)
	var pods []*corev1.Pod
	for i := range 9 {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("p", i)}, Spec: corev1.PodSpec{NodeName: "n1", Containers: []corev1.Container{
			{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("9E")}}},
		}}}
		pods = append(pods, pod)
		s.Put(pod)
		if freeCPU(s) >= 0 {
			t.Fatalf("%dm are free after %d absurd pods", freeCPU(s), i+1)
		}
	}
	for _, pod := range pods {
		s.Delete(pod)
	}
	if got := freeCPU(s); got != 10_000 {
		t.Errorf("%dm are free, want 10000m", got)
	}
}

func TestAHeartbeatChangesNothing(t *testing.T) {
	s := load(t, tenCores)
	before := s.View()
	nodes := before.Nodes()
	version := before.Version()
	before.Close()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1", Annotations: map[string]string{"new": "yes"}}}
	node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("10"), "pods": resource.MustParse("110")}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, LastHeartbeatTime: metav1.Now()}}
	s.Put(node)
	after := s.View()
	defer after.Close()
	if after.Nodes() != nodes || after.Version() != version {
		t.Error("the nodes were arranged again")
	}
}

func TestAnObjectWithoutANameIsReported(t *testing.T) {
	err := New().Load("dump.yaml", strings.NewReader("{apiVersion: v1, kind: Node, metadata: {}}"), func(runtime.Object) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "dump.yaml") || !strings.Contains(err.Error(), "metadata.name") {
		t.Errorf("got %v, want the file and the field", err)
	}
}

func TestAPodWithANegativeRequestIsReported(t *testing.T) {
	for _, spec := range []string{
		"containers: [{resources: {requests: {cpu: 5}}}, {resources: {requests: {cpu: -5}}}]",
		"initContainers: [{resources: {limits: {cpu: -5}}}]",
		"resources: {requests: {cpu: -5}}",
		"overhead: {cpu: -5}",
	} {
		dump := "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {" + spec + "}}"
		err := New().Load("dump.yaml", strings.NewReader(dump), func(runtime.Object) error { return nil })
		if err == nil || !strings.Contains(err.Error(), "dump.yaml: Pod web") || !strings.Contains(err.Error(), "cpu is negative") {
			t.Errorf("%s: got %v, want an error that names the file, the pod and the resource", spec, err)
		}
	}
}

func TestALoneContainerIsScoredAsKubeSchedulerWould(t *testing.T) {
	one := resource.MustParse("1")
	for _, requests := range []corev1.ResourceList{nil, {"cpu": one}, {"memory": one}, {"cpu": {}}, {"cpu": one, "memory": one}} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}}}
		got := UnrequestedOf(pod)
		pod.Spec.Overhead = corev1.ResourceList{"cpu": {}} // which rules the shortcut out
		if want := UnrequestedOf(pod); !slices.Equal(got, want) {
			t.Errorf("for %v, got %v, want %v", requests, got, want)
		}
	}
}
