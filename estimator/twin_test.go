package estimator

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/parallelize"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeports"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeunschedulable"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/tainttoleration"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	"pgregory.net/rapid"
)

// twin is the slow way to count: kube-scheduler's plugins on its own whole snapshot, made afresh
// for every replica. Every shortcut must agree with it.
type twin struct {
	fwk.Handle
	t       *rapid.T
	objects informers.SharedInformerFactory
	nodes   []*corev1.Node
	cluster *cache.Snapshot
}

func (w *twin) SnapshotSharedLister() fwk.SharedLister                 { return w.cluster }
func (w *twin) SharedInformerFactory() informers.SharedInformerFactory { return w.objects }
func (w *twin) Parallelizer() fwk.Parallelizer                         { return parallelize.NewParallelizer(1) }
func (w *twin) SharedCSIManager() fwk.CSIManager {
	return nodevolumelimits.NewCSIManager(w.objects.Storage().V1().CSINodes().Lister())
}

// feasible lists the nodes that every plugin allows for a pod.
func (w *twin) feasible(existing []*corev1.Pod, next *corev1.Pod) (nodes []int) {
	ctx := w.t.Context()
	features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	w.cluster = cache.NewSnapshot(existing, w.nodes)
	infos, _ := w.cluster.NodeInfos().List()
	state := framework.NewCycleState()
	var filters []fwk.FilterPlugin
	add := func(plugin fwk.Plugin, err error) {
		if err != nil {
			w.t.Fatal(err)
		}
		if pre, ok := plugin.(fwk.PreFilterPlugin); ok {
			if _, status := pre.PreFilter(ctx, state, next, infos); status.IsSkip() {
				return
			}
		}
		filters = append(filters, plugin.(fwk.FilterPlugin))
	}
	add(nodeunschedulable.New(ctx, nil, w, features))
	add(tainttoleration.New(ctx, nil, w, features))
	add(nodeaffinity.New(ctx, &config.NodeAffinityArgs{}, w, features))
	add(nodeports.New(ctx, nil, w, features))
	add(nodevolumelimits.NewCSI(ctx, nil, w, features))
	add(interpodaffinity.New(ctx, &config.InterPodAffinityArgs{}, w, features))
	add(podtopologyspread.New(ctx, &config.PodTopologySpreadArgs{DefaultingType: config.ListDefaulting}, w, features))
	for i, node := range w.nodes {
		info, _ := w.cluster.Get(node.Name)
		if len(noderesources.Fits(next, info, nil, noderesources.ResourceRequestsOptions{})) == 0 &&
			!slices.ContainsFunc(filters, func(f fwk.FilterPlugin) bool { return !f.Filter(ctx, state, next, info).IsSuccess() }) {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

// totals tries every order of placement, and returns the lowest and the highest total.
func (w *twin) totals(existing []*corev1.Pod, replica func(i int) podBuilder) (lowest, highest int32) {
	lowest = 1 << 30
	seen := map[string]bool{}
	var explore func(pods []*corev1.Pod, onNode []byte)
	explore = func(pods []*corev1.Pod, onNode []byte) {
		if seen[string(onNode)] {
			return
		}
		seen[string(onNode)] = true
		n := len(pods) - len(existing)
		next := replica(n)
		choices := w.feasible(pods, &next.Pod)
		if len(choices) == 0 {
			lowest = min(lowest, int32(n))
			highest = max(highest, int32(n))
		}
		for _, i := range choices {
			after := slices.Clone(onNode)
			after[i]++
			explore(append(slices.Clip(pods), new(next.on(w.nodes[i].Name).Pod)), after)
		}
	}
	explore(existing, make([]byte, len(w.nodes)))
	return lowest, highest
}

// The plugins' parallelizer counts its goroutines.
func init() { metrics.Register() }

func oneIn(t *rapid.T, n int, what string) bool { return rapid.IntRange(1, n).Draw(t, what) == n }

func pick[T any](t *rapid.T, what string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, what)
}

func drawSelector(t *rapid.T) *metav1.LabelSelector {
	if oneIn(t, 8, "all") {
		return &metav1.LabelSelector{}
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pick(t, "app", "web", "web", "db")}}
}

func drawTerms(t *rapid.T, most int) (terms []corev1.PodAffinityTerm) {
	for range rapid.IntRange(1, most).Draw(t, "terms") {
		term := corev1.PodAffinityTerm{LabelSelector: drawSelector(t), TopologyKey: pick(t, "key", hostname, zone, "rack")}
		if oneIn(t, 4, "by label") {
			term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": pick(t, "team", "a", "b")}}
		} else if oneIn(t, 4, "by name") {
			term.Namespaces = []string{shop, "other"}
		}
		terms = append(terms, term)
	}
	return terms
}

func drawNodes(t *rapid.T) (nodes []nodeBuilder) {
	for i := range rapid.IntRange(2, 5).Draw(t, "nodes") {
		n := node(fmt.Sprint("n", i), rapid.Int64Range(1, 3).Draw(t, "cpu"))
		for _, key := range []string{zone, "rack"} {
			if value := pick(t, key, "a", "b", "c", "a", "b", ""); value != "" {
				n = n.label(key, value)
			}
		}
		if oneIn(t, 6, "tainted") {
			n = n.taint("dedicated", corev1.TaintEffectNoSchedule)
		}
		n.Spec.Unschedulable = oneIn(t, 8, "cordoned")
		if n.Spec.Unschedulable && oneIn(t, 2, "with its taint") {
			n = n.taint(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule)
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func drawReplica(t *rapid.T) podBuilder {
	p := pod("web", 1)
	p.Spec.Affinity = &corev1.Affinity{}
	if oneIn(t, 8, "port") {
		p = p.port(80)
	}
	if oneIn(t, 3, "tolerant") {
		p = p.with("tolerations: [{key: dedicated, operator: Exists}]")
	}
	if oneIn(t, 4, "node affinity") {
		p = p.with(`affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: %s, operator: NotIn, values: [a]}]}, {matchExpressions: [{key: rack, operator: In, values: [b]}]}]}}}`, zone)
	}
	if oneIn(t, 4, "attracted") {
		p.Spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: drawTerms(t, 2)}
	}
	if oneIn(t, 3, "repelled") {
		p.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: drawTerms(t, 2)}
	}
	policies := []*corev1.NodeInclusionPolicy{nil, new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore)}
	for _, key := range []string{zone, hostname, "rack"} {
		if oneIn(t, 3, "spread") {
			p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
				TopologyKey: key, LabelSelector: drawSelector(t), WhenUnsatisfiable: corev1.DoNotSchedule,
				MaxSkew: pick[int32](t, "skew", 1, 1, 2), MinDomains: pick(t, "minDomains", nil, nil, new(int32(3))),
				NodeAffinityPolicy: pick(t, "affinity policy", policies...), NodeTaintsPolicy: pick(t, "taints policy", policies...),
			})
		}
	}
	return p
}

func TestShortcutsAgreeWithThePlugins(t *testing.T) { rapid.Check(t, checkAgainstTwin) }

func checkAgainstTwin(t *rapid.T) {
	c := newCluster(t)
	w := &twin{t: t, objects: c.snapshot.Objects()}
	c.apply("{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: a}}}\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: other, labels: {team: b}}}")
	for _, n := range drawNodes(t) {
		c.put(n)
		w.nodes = append(w.nodes, &n.Node)
	}
	var existing []*corev1.Pod
	for i := range rapid.IntRange(0, 4).Draw(t, "pods") {
		p := pod(pick(t, "app", "web", "db"), pick[int64](t, "cpu", 0, 0, 1)).named(fmt.Sprint("old", i)).on(pick(t, "node", w.nodes...).Name)
		p.Namespace = pick(t, "namespace", shop, shop, "other")
		if oneIn(t, 6, "port") {
			p = p.port(80)
		}
		if oneIn(t, 6, "repels") {
			p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: drawTerms(t, 1)}}
		}
		if oneIn(t, 6, "terminating") {
			p = p.terminating()
		}
		c.put(p)
		existing = append(existing, &p.Pod)
	}
	replica := drawReplica(t)
	lowest, highest := w.totals(existing, func(i int) podBuilder { return replica.named(fmt.Sprint("new", i)) })
	got := c.estimate(replica)
	switch together := replica.Spec.Affinity.PodAffinity != nil && replica.Spec.Affinity.PodAntiAffinity == nil && len(replica.Spec.TopologySpreadConstraints) < 2; {
	case got.Replicas < lowest || got.Replicas > highest:
		t.Fatalf("%d replicas fit (%v), but the plugins place from %d to %d", got.Replicas, got.Limit, lowest, highest)
	case together && got.Replicas != lowest:
		t.Fatalf("%d replicas fit, but the smallest domain takes %d", got.Replicas, lowest)
	case lowest == highest && !got.Exact:
		t.Fatalf("every order places %d, but that is given as a lower bound", lowest)
	}
}

func TestAttachLimitsAgreeWithThePlugin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCluster(t)
		w := &twin{t: t, objects: c.snapshot.Objects()}
		c.apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disks}, provisioner: disks.example.com, volumeBindingMode: WaitForFirstConsumer}")
		claim := func(name string) string {
			c.apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: %s}, spec: {storageClassName: disks}}", name)
			return fmt.Sprintf("{name: %[1]s, persistentVolumeClaim: {claimName: %[1]s}},", name)
		}
		for i := range 2 {
			n := node(fmt.Sprint("n", i), 4)
			c.put(n)
			w.nodes = append(w.nodes, &n.Node)
			if limit := rapid.IntRange(-1, 5).Draw(t, "limit"); limit >= 0 {
				c.apply("{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: %s}, spec: {drivers: [{name: disks.example.com, allocatable: {count: %d}}]}}", n.Name, limit)
			}
		}
		var existing []*corev1.Pod
		for i := range rapid.IntRange(0, 3).Draw(t, "pods") {
			p := pod(fmt.Sprint("old", i), 0).on(pick(t, "node", "n0", "n1")).with("volumes: [%s]", claim(pick(t, "claim", "shared", "one", "two")))
			c.put(p)
			existing = append(existing, &p.Pod)
		}
		var shared, generated string
		if rapid.Bool().Draw(t, "shared") {
			shared = claim("shared")
		}
		each := rapid.IntRange(0, 2).Draw(t, "each")
		for i := range each {
			generated += fmt.Sprintf("{name: data%d, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: disks}}}},", i)
		}
		want, _ := w.totals(existing, func(n int) podBuilder {
			volumes := shared
			for i := range each {
				volumes += claim(fmt.Sprintf("data%d-%d", i, n))
			}
			return pod(fmt.Sprint("new", n), 1).with("volumes: [%s]", volumes)
		})
		c.wantFits(pod("web", 1).with("volumes: [%s]", shared+generated), want)
	})
}
