package harness

import (
	"context"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	volumehelpers "k8s.io/component-helpers/storage/volume"
)

// This file stands in for what runs on nodes. A step that fails is tried again a moment later.

// followAll calls handle for each version of each object of a core resource, until the test ends.
func followAll[T runtime.Object](t testing.TB, p *Plane, resource string, example T, handle func(context.Context, T)) {
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(stop)
	each := func(object any) { handle(ctx, object.(T).DeepCopyObject().(T)) }
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(p.Kube.CoreV1().RESTClient(), resource, metav1.NamespaceAll, fields.Everything()),
		ObjectType:    example,
		ResyncPeriod:  time.Second,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: each, UpdateFunc: func(_, object any) { each(object) }},
	})
	go informer.RunWithContext(ctx)
}

// StartKubelets makes the pods that have a controller ready once they are bound, and ends them when they are
// deleted, or have run for as long as [RunsFor] says. If ready is not nil, it picks the pods that may become ready.
func (p *Plane) StartKubelets(t testing.TB, ready func(*corev1.Pod) bool) {
	followAll(t, p, "pods", &corev1.Pod{}, func(ctx context.Context, pod *corev1.Pod) {
		pods := p.Kube.CoreV1().Pods(pod.Namespace)
		switch {
		case pod.Spec.NodeName == "" || metav1.GetControllerOf(pod) == nil:
		case pod.DeletionTimestamp != nil && p.isDark(ctx, pod.Spec.NodeName):
		case pod.DeletionTimestamp != nil:
			_ = pods.Delete(
				ctx,
				pod.Name,
				metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}},
			)
		case pod.Status.Phase == corev1.PodPending && (ready == nil || ready(pod)):
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = append(pod.Status.Conditions,
				corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()})
			_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
			if span, endless := time.ParseDuration(pod.Annotations[RunsFor]); err == nil && endless == nil {
				time.AfterFunc(span, func() {
					_, _ = pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(succeeded), metav1.PatchOptions{}, "status")
				})
			}
		}
	})
}

func (p *Plane) isDark(ctx context.Context, name string) bool {
	node, err := p.Kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	return err == nil && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == Dark })
}

const (
	// Dark is the key of a taint for a node whose kubelet has stopped, so that its pods stay Terminating.
	Dark = "test/dark"
	// RunsFor is an annotation for a pod that succeeds after a time, such as 15s.
	RunsFor   = "test/runs-for"
	succeeded = `{"status": {"phase": "Succeeded", "conditions": []}}`
)

// StartProvisioner gives a claim that kube-scheduler has picked a node for a volume in that node's zone, out
// of the capacity that is published for it, if any is.
func (p *Plane) StartProvisioner(t testing.TB) {
	core := p.Kube.CoreV1()
	followAll(
		t,
		p,
		"persistentvolumeclaims",
		&corev1.PersistentVolumeClaim{},
		func(ctx context.Context, claim *corev1.PersistentVolumeClaim) {
			selected := claim.Annotations[volumehelpers.AnnSelectedNode]
			if selected == "" || claim.Spec.VolumeName != "" {
				return
			}
			class, err := p.Kube.StorageV1().
				StorageClasses().
				Get(ctx, volumehelpers.GetPersistentVolumeClaimClass(claim), metav1.GetOptions{})
			if err != nil {
				return
			}
			node, err := core.Nodes().Get(ctx, selected, metav1.GetOptions{})
			if _, missing := core.PersistentVolumes().Get(ctx, string(claim.UID), metav1.GetOptions{}); err != nil || missing == nil {
				return
			}
			if !p.takeCapacity(ctx, claim, node) {
				delete(claim.Annotations, volumehelpers.AnnSelectedNode) // which has kube-scheduler pick again
				_, _ = core.PersistentVolumeClaims(claim.Namespace).Update(ctx, claim, metav1.UpdateOptions{})
				return
			}
			_, _ = core.PersistentVolumes().Create(ctx, volumeFor(claim, node, class.Provisioner), metav1.CreateOptions{})
		},
	)
}

// takeCapacity reports false if too little is left.
func (p *Plane) takeCapacity(ctx context.Context, claim *corev1.PersistentVolumeClaim, node *corev1.Node) bool {
	all, err := p.Kube.StorageV1().CSIStorageCapacities("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return false
	}
	serves := func(c *storagev1.CSIStorageCapacity) bool {
		selector, err := metav1.LabelSelectorAsSelector(c.NodeTopology)
		return err == nil && c.StorageClassName == volumehelpers.GetPersistentVolumeClaimClass(claim) &&
			selector.Matches(labels.Set(node.Labels))
	}
	for _, c := range all.Items {
		if !serves(&c) {
			continue
		}
		c.Capacity.Sub(*claim.Spec.Resources.Requests.Storage())
		if c.Capacity.Sign() < 0 {
			return false
		}
		_, err := p.Kube.StorageV1().CSIStorageCapacities(c.Namespace).Update(ctx, &c, metav1.UpdateOptions{})
		return err == nil
	}
	return true
}

func volumeFor(claim *corev1.PersistentVolumeClaim, node *corev1.Node, driver string) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: string(claim.UID)}, Spec: corev1.PersistentVolumeSpec{
		AccessModes:               claim.Spec.AccessModes,
		Capacity:                  claim.Spec.Resources.Requests,
		StorageClassName:          volumehelpers.GetPersistentVolumeClaimClass(claim),
		VolumeAttributesClassName: claim.Spec.VolumeAttributesClassName,
		ClaimRef:                  &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
	}}
	volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: volume.Name}
	if zone, ok := node.Labels[corev1.LabelTopologyZone]; ok {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
			{
				MatchExpressions: []corev1.NodeSelectorRequirement{
					{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}},
				},
			},
		}}}
	}
	return volume
}
