package storage

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumebinding"
	"pgregory.net/rapid"

	"github.com/headroom-k8s/headroom/estimator/internal/fixture"
	"github.com/headroom-k8s/headroom/internal/seed"
	"github.com/headroom-k8s/headroom/snapshot"
)

func TestMain(m *testing.M) {
	seed.Properties(300)
	m.Run()
}

func pick[T any](t *rapid.T, what string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, what)
}

type handle struct {
	fwk.Handle
	objects informers.SharedInformerFactory
}

func (h handle) SharedInformerFactory() informers.SharedInformerFactory { return h.objects }

func (handle) ClientSet() kubernetes.Interface { return nil }

type filter interface {
	fwk.PreFilterPlugin
	fwk.FilterPlugin
}

func drawVolume(t *rapid.T, name string) string {
	requirement := func() string {
		return pick(t, "requirement", "{key: zone, operator: In, values: [east]}", "{key: zone, operator: In, values: [east, west]}",
			"{key: zone, operator: NotIn, values: [east]}", "{key: kubernetes.io/hostname, operator: In, values: [a]}", "{key: kubernetes.io/hostname, operator: In, values: [c]}")
	}
	terms := pick(t, "terms", "", "{matchExpressions: [ONE]}", "{matchExpressions: [ONE, TWO]}", "{matchExpressions: [ONE]}, {matchExpressions: [TWO]}")
	if terms != "" {
		terms = "nodeAffinity: {required: {nodeSelectorTerms: [" + strings.NewReplacer("ONE", requirement(), "TWO", requirement()).Replace(terms) + "]}},"
	}
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, status: {phase: Available},
  spec: {%s %s storageClassName: %s, accessModes: [ReadWriteOnce], capacity: {storage: %d}}}`, name, terms,
		pick(t, "claim", "", "", "", "claimRef: {namespace: shop, name: data0},", "claimRef: {namespace: shop, name: other},"),
		pick(t, "class", "local", "local", "made"), rapid.IntRange(1, 3).Draw(t, "size"))
}

func TestTheFilterAgreesWithThePluginThatSeesEverything(t *testing.T) {
	features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	features.EnableStorageCapacityScoring = false
	rapid.Check(t, func(t *rapid.T) {
		s := snapshot.New()
		catalog := NewCatalog(s.Objects())
		const class = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: %s, volumeBindingMode: WaitForFirstConsumer}"
		fixture.Put(t, s, fmt.Sprintf(class, "local", "kubernetes.io/no-provisioner"), fmt.Sprintf(class, "made", "disks.example.com"),
			"{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: disks.example.com}, spec: {storageCapacity: true}}")
		setAside := false
		for i := range rapid.IntRange(0, 8).Draw(t, "volumes") {
			volume := fixture.Parse(t, drawVolume(t, fmt.Sprint("v", i))).(*corev1.PersistentVolume)
			// With two volumes for one claim, the plugin's verdict depends on the order of its list.
			if volume.Spec.ClaimRef == nil || !setAside {
				s.Put(volume)
			}
			setAside = setAside || volume.Spec.ClaimRef != nil
		}
		for i := range rapid.IntRange(0, 2).Draw(t, "capacities") {
			fixture.Put(t, s, fmt.Sprintf("{apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {name: c%d}, storageClassName: made, capacity: 2, nodeTopology: {%s}}",
				i, pick(t, "topology", "", "matchLabels: {zone: east}", "matchLabels: {zone: east, kubernetes.io/hostname: b}", "matchExpressions: [{key: zone, operator: In, values: [west]}]")))
		}
		pod := fixture.Parse(t, fixture.Pod{Name: "db"}.String()).(*corev1.Pod)
		var claims []*corev1.PersistentVolumeClaim
		for i := range rapid.IntRange(1, 2).Draw(t, "claims") {
			claim := fixture.Parse(t, fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: data%d},
  spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: %d}}}}`, i, pick(t, "class", "local", "made"), 1+i)).(*corev1.PersistentVolumeClaim)
			s.Put(claim)
			claims = append(claims, claim)
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: source})
		}

		plugin, err := volumebinding.New(t.Context(), &config.VolumeBindingArgs{}, handle{objects: s.Objects()}, features)
		if err != nil {
			t.Fatal(err)
		}
		verdicts := func(f filter) (allowed []bool) {
			state := framework.NewCycleState()
			f.PreFilter(t.Context(), state, pod, nil)
			for _, text := range []string{fixture.Node("a", 1, "zone: east"), fixture.Node("b", 1, "zone: east"), fixture.Node("c", 1, "zone: west")} {
				node := framework.NewNodeInfo()
				node.SetNode(fixture.Parse(t, text).(*corev1.Node))
				allowed = append(allowed, f.Filter(t.Context(), state, pod, node).IsSuccess())
			}
			return allowed
		}
		if got, want := verdicts(catalog.NewBindingFilter(features, claims)), verdicts(plugin.(filter)); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("the nodes are allowed as %v, and by the plugin as %v", got, want)
		}
	})
}

func TestANodeIsShownOnlyTheVolumesThatCouldServeIt(t *testing.T) {
	s := snapshot.New()
	catalog := NewCatalog(s.Objects())
	const volume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, status: {phase: Available}, spec: {%s storageClassName: local,
  capacity: {storage: 1}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}}}`
	for i := range 100 {
		fixture.Put(t, s,
			fmt.Sprintf(volume, fmt.Sprint("local", i), "", corev1.LabelHostname, fmt.Sprint("n", i)),
			fmt.Sprintf(volume, fmt.Sprint("zonal", i), "", "zone", "east"),
			fmt.Sprintf(volume, fmt.Sprint("bound", i), "claimRef: {namespace: shop, name: other},", "zone", "east"))
	}
	claim := fixture.Parse(t, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: data}, spec: {storageClassName: local}}")
	f := catalog.NewBindingFilter(feature.Features{}, []*corev1.PersistentVolumeClaim{claim.(*corev1.PersistentVolumeClaim)})
	f.node = fixture.Parse(t, fixture.Node("n7", 1, "zone: east")).(*corev1.Node)
	if got := len(f.volumes("local")); got != 2 {
		t.Errorf("the plugin is shown %d of 300 volumes, want the node's own and one of its zone", got)
	}
}
