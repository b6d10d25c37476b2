package snapshot

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"
)

func TestPruningChangesNothingThatIsKept(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0.3).NumElements(1, 2).Funcs(
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewQuantity(c.Int63n(8), resource.DecimalSI)
		},
		func(name *corev1.ResourceName, c randfill.Continue) {
			*name = []corev1.ResourceName{"cpu", "memory"}[c.Intn(2)]
		},
	)
	store := New().pods
	var wholeBytes, leanBytes int
	for i := range 300 {
		var whole corev1.Pod
		filler.Fill(&whole)
		whole.Name = "pod"
		for j := range whole.Spec.Volumes { // a volume has one source
			v := &whole.Spec.Volumes[j]
			v.VolumeSource = []corev1.VolumeSource{
				{PersistentVolumeClaim: v.PersistentVolumeClaim}, {Ephemeral: v.Ephemeral}, {Projected: v.Projected},
				{GCEPersistentDisk: v.GCEPersistentDisk}, {AWSElasticBlockStore: v.AWSElasticBlockStore}, {ISCSI: v.ISCSI}, {RBD: v.RBD},
			}[i%7]
		}
		if i%2 == 0 {
			whole.Spec.NodeName = ""
			whole.Spec.SchedulingGates = nil
			whole.DeletionTimestamp = nil // pending pods keep the most
		}
		data := encode(&whole)
		lean := &leanPod{}
		whole = corev1.Pod{}
		if err := errors.Join(whole.Unmarshal(data), lean.Unmarshal(data)); err != nil {
			t.Fatal(err)
		}
		wholeBytes += whole.Size()
		leanBytes += lean.Size()
		if want, got := store.Trim(&whole), store.Trim(lean); got != want {
			t.Fatalf("pod %d differs once pruned:\n%s", i, cmp.Diff(want.shape.Template.Decode(), got.shape.Template.Decode()))
		}
	}
	if leanBytes >= wholeBytes {
		t.Errorf("%d bytes of %d are left", leanBytes, wholeBytes)
	}
}

func TestPruningChangesNothingThatIsKeptOfANode(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0.1).NumElements(1, 2).Funcs(func(q *resource.Quantity, c randfill.Continue) {
		*q = *resource.NewQuantity(c.Int63n(8), resource.DecimalSI)
	})
	for i := range 100 {
		var whole corev1.Node
		filler.Fill(&whole)
		whole.Name = "node"
		lean := &leanNode{}
		if err := lean.Unmarshal(encode(&whole)); err != nil {
			t.Fatal(err)
		}
		if want, got := (&nodeStore{}).Trim(&whole), (&nodeStore{}).Trim(lean); !got.equal(want) || len(lean.Status.Images) > 0 {
			t.Fatalf("node %d once pruned: got %+v, want %+v", i, got, want)
		}
	}
}

func TestABookmarkKeepsItsAnnotations(t *testing.T) {
	bookmark := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"}}}
	lean := &leanPod{}
	if err := lean.Unmarshal(encode(bookmark)); err != nil || len(lean.Annotations) != 1 {
		t.Errorf("got %v and %v", lean.Annotations, err)
	}
}
