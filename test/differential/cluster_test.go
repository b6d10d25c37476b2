package differential

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	volumehelpers "k8s.io/component-helpers/storage/volume"
)

const (
	host   = corev1.LabelHostname
	zone   = corev1.LabelTopologyZone
	rack   = "example.com/rack" // cuts across zones
	gpu    = corev1.ResourceName("example.com/gpu")
	driver = "disk.example.com"
)

var (
	zones  = []string{"a", "b", "c"}
	taints = []corev1.Taint{
		{Key: "dedicated", Value: "batch", Effect: corev1.TaintEffectNoSchedule},
		{Key: "dedicated", Value: "ml", Effect: corev1.TaintEffectNoSchedule},
		{Key: "maintenance", Effect: corev1.TaintEffectNoExecute},
		{Key: "spot", Effect: corev1.TaintEffectPreferNoSchedule},
		{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoExecute},
	}
)

// cluster draws objects in the order in which to create them, and the names of the nodes.
func (d dice) cluster() (objects []runtime.Object, nodes []string) {
	objects = []runtime.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: d.home, Labels: map[string]string{"tier": "front"}}},
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: d.away, Labels: map[string]string{"tier": "back"}}},
	}
	for i := range d.between(3, 8) {
		node := d.node(fmt.Sprint("n", i))
		objects = append(objects, node)
		nodes = append(nodes, node.Name)
		if d.percent(40) {
			objects = append(objects, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: storagev1.CSINodeSpec{
				Drivers: []storagev1.CSINodeDriver{{
					Name: driver, NodeID: node.Name, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(d.between(1, 2)))},
				}},
			}})
		}
	}
	objects = slices.Concat(objects,
		d.boundClaim("anywhere", corev1.ReadWriteMany, ""),
		d.boundClaim("zonal", corev1.ReadWriteMany, oneOf(d, zones[:2]...)),
		d.boundClaim("single", corev1.ReadWriteOncePod, ""))
	for i := range d.between(0, oneOf(d, 1, 2)*len(nodes)) {
		objects = append(objects, d.boundPod(fmt.Sprint("p", i), oneOf(d, nodes...)))
	}
	if d.percent(25) {
		objects = append(objects, d.limitRange())
	}
	if d.percent(25) {
		objects = append(objects, d.quota())
	}
	return objects, nodes
}

func (d dice) node(name string) *corev1.Node {
	size := corev1.ResourceList{
		corev1.ResourceCPU:    d.quantity(2, 7, ""),
		corev1.ResourceMemory: d.quantity(4, 16, "Gi"),
		corev1.ResourcePods:   d.quantity(4, 12, ""),
	}
	if d.uniform {
		size[corev1.ResourceCPU] = resource.MustParse("4")
		size[corev1.ResourceMemory] = resource.MustParse("8Gi")
	}
	if d.percent(50) {
		size[gpu] = d.quantity(1, 4, "")
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			host: name, rack: oneOf(d, "r1", "r2"), "pool": oneOf(d, "general", "general", "fast"),
		}},
		Spec:   corev1.NodeSpec{Unschedulable: d.percent(5)},
		Status: corev1.NodeStatus{Capacity: size, Allocatable: size},
	}
	if d.percent(92) {
		node.Labels[zone] = oneOf(d, zones...)
	}
	if d.percent(20) {
		node.Spec.Taints = []corev1.Taint{oneOf(d, taints...)}
	}
	return node
}

func (d dice) boundClaim(name string, mode corev1.PersistentVolumeAccessMode, inZone string) []runtime.Object {
	modes := []corev1.PersistentVolumeAccessMode{mode}
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	volume := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes: modes, Capacity: size, ClaimRef: &corev1.ObjectReference{Namespace: d.home, Name: name},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
	}
	volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}
	if inZone != "" {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: nodeSelector(zone, corev1.NodeSelectorOpIn, inZone)}
	}
	return []runtime.Object{volume, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: d.home, Name: name, Annotations: map[string]string{volumehelpers.AnnBindCompleted: "yes"}},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}, VolumeName: name,
		},
		Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound},
	}}
}

// boundPod pays no heed to the scheduler's rules, as pods in an old cluster need not.
func (d dice) boundPod(name, node string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: oneOf(d, d.home, d.home, d.away), Name: name,
			Labels: map[string]string{"app": oneOf(d, "web", "cache", "cache", "db"), "track": oneOf(d, "stable", "canary")},
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{
			Name: "main", Image: "app",
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceCPU: d.quantity(1, 12, "00m"), corev1.ResourceMemory: d.quantity(1, 20, "00Mi"),
			}},
		}}},
	}
	if d.percent(25) {
		pod.Spec.Containers[0].Ports = d.hostPort()
	}
	if d.percent(10) {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{d.term("web", oneOf(d, host, host, zone))},
		}}
	}
	if pod.Namespace == d.home && d.percent(25) {
		pod.Spec.Volumes = []corev1.Volume{d.volume()}
	}
	if d.percent(7) {
		pod.Status.Phase = corev1.PodSucceeded
	} else if d.percent(7) {
		pod.DeletionTimestamp = new(metav1.Unix(1, 0))
	}
	return pod
}

func (d dice) limitRange() *corev1.LimitRange {
	item := corev1.LimitRangeItem{
		Type:           corev1.LimitTypeContainer,
		DefaultRequest: corev1.ResourceList{corev1.ResourceCPU: d.quantity(4, 15, "00m"), corev1.ResourceMemory: d.quantity(1, 3, "Gi")},
	}
	if d.percent(50) {
		item.Default = corev1.ResourceList{corev1.ResourceCPU: d.quantity(15, 30, "00m")}
	}
	if d.percent(30) {
		item.Max = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("3Gi")}
	}
	return &corev1.LimitRange{
		ObjectMeta: metav1.ObjectMeta{Namespace: d.home, Name: "limits"},
		Spec:       corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}},
	}
}

func (d dice) quota() *corev1.ResourceQuota {
	name := oneOf(d, corev1.ResourcePods, corev1.ResourceRequestsCPU, corev1.ResourceRequestsCPU, corev1.ResourceLimitsCPU)
	hard := corev1.ResourceList{name: d.quantity(4, 14, "")}
	return &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: d.home, Name: "team"},
		Spec: corev1.ResourceQuotaSpec{Hard: hard, Scopes: oneOf(d, nil, nil,
			[]corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeNotBestEffort},
			[]corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeNotTerminating})},
		Status: corev1.ResourceQuotaStatus{Hard: hard, Used: corev1.ResourceList{name: d.quantity(0, 3, "")}},
	}
}
