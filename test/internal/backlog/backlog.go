// Package backlog makes a busy member: a tainted pool of nodes, pods that wait for it in several
// ways, and small changes that go on meanwhile. None of it touches an untainted node.
package backlog

import (
	"fmt"
	"iter"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Namespace has the waiting pods and their claims.
const Namespace = "batch"

const (
	pool           = "batch"
	diskDriver     = "disks.example.com"
	deviceDriver   = "gpu.example.com"
	devicesPerNode = 4
	volumesPerNode = 5
)

// Kind is one way for pods to wait.
type Kind struct {
	Name string
	// Waiting returns the objects that make the i-th pod wait.
	Waiting func(i int) []runtime.Object
}

// The kinds. Each pod of Unfit, Repelling and the two with devices is a Job of its own.
var (
	Unfit     = Kind{"Jobs that fit nowhere", unfit}
	Indexed   = Kind{"one Indexed Job", indexed}
	Repelling = Kind{"pods that repel each other", repelling}
	Volumes   = Kind{"pods that wait for a volume", waitingForVolume}
	Spread    = Kind{"one Deployment with a zone spread", spread}
	Devices   = Kind{"device claims from a template", deviceFromTemplate}
	OwnDevice = Kind{"a named device claim for each pod", namedDevice}

	Kinds = []Kind{Unfit, Indexed, Repelling, Volumes, Spread, Devices, OwnDevice}
)

// Pods yields what makes so many pods wait.
func (k Kind) Pods(n int) iter.Seq[runtime.Object] {
	return func(yield func(runtime.Object) bool) {
		for i := range n {
			for _, object := range k.Waiting(i) {
				if !yield(object) {
					return
				}
			}
		}
	}
}

// Mixed is a pool of a thousand nodes with some 12,000 replicas waiting, of every kind.
func Mixed() iter.Seq[runtime.Object] {
	objects := Pool(1000)
	for _, part := range []struct {
		kind Kind
		pods int
	}{{Unfit, 5000}, {Indexed, 2000}, {Repelling, 500}, {Volumes, 100}, {Devices, 100}, {OwnDevice, 100}} {
		objects = slices.AppendSeq(objects, part.kind.Pods(part.pods))
	}
	return slices.Values(append(objects, spreadDeployment(5000)))
}

func meta(kind, namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(kind + "-" + name), CreationTimestamp: metav1.Now()}
}

func nodeName(i int) string { return fmt.Sprintf("batch-%05d", i) }

// Pool is so many nodes of 32 CPUs in three zones, with their devices and a few running pods that have volumes.
func Pool(nodes int) []runtime.Object {
	objects := []runtime.Object{
		&corev1.Namespace{ObjectMeta: meta("namespace", "", Namespace)},
		&storagev1.StorageClass{
			ObjectMeta:        meta("class", "", "disks"),
			Provisioner:       diskDriver,
			VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		},
		&resourcev1.DeviceClass{ObjectMeta: meta("class", "", "gpus")},
		&resourcev1.ResourceClaimTemplate{
			ObjectMeta: meta("template", Namespace, "gpu"),
			Spec:       resourcev1.ResourceClaimTemplateSpec{Spec: oneDevice()},
		},
	}
	for i := range nodes {
		objects = append(objects, Node(i), csiNode(i), deviceSlice(i))
		for j := range volumesPerNode {
			objects = append(objects, runningWithVolume(fmt.Sprint("stored-", i, "-", j), nodeName(i))...)
		}
	}
	return objects
}

// Node is one of the pool's.
func Node(i int) *corev1.Node {
	n := &corev1.Node{ObjectMeta: meta("node", "", nodeName(i))}
	n.Labels = map[string]string{corev1.LabelHostname: n.Name, corev1.LabelTopologyZone: fmt.Sprint("zone-", i%3), "pool": pool}
	n.Spec.Taints = []corev1.Taint{{Key: pool, Effect: corev1.TaintEffectNoSchedule}}
	n.Status.Allocatable = corev1.ResourceList{
		"cpu":    resource.MustParse("32"),
		"memory": resource.MustParse("128Gi"),
		"pods":   resource.MustParse("110"),
	}
	n.Status.Capacity = n.Status.Allocatable
	return n
}

func csiNode(i int) *storagev1.CSINode {
	driver := storagev1.CSINodeDriver{
		Name:        diskDriver,
		NodeID:      nodeName(i),
		Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(25))},
	}
	return &storagev1.CSINode{
		ObjectMeta: meta("csinode", "", nodeName(i)),
		Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{driver}},
	}
}

func deviceSlice(i int) *resourcev1.ResourceSlice {
	name := nodeName(i)
	slice := &resourcev1.ResourceSlice{ObjectMeta: meta("slice", "", name)}
	slice.Spec = resourcev1.ResourceSliceSpec{
		Driver:   deviceDriver,
		NodeName: &name,
		Pool:     resourcev1.ResourcePool{Name: name, ResourceSliceCount: 1},
	}
	for j := range devicesPerNode {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{Name: fmt.Sprint("gpu-", j)})
	}
	return slice
}

func runningWithVolume(name, node string) []runtime.Object {
	bound := Claim(name)
	bound.Annotations = map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
	bound.Spec.VolumeName = name
	bound.Status.Phase = corev1.ClaimBound
	volume := &corev1.PersistentVolume{
		ObjectMeta: meta("volume", "", name),
		Status:     corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
	}
	volume.Spec = corev1.PersistentVolumeSpec{
		Capacity:         bound.Spec.Resources.Requests,
		AccessModes:      bound.Spec.AccessModes,
		StorageClassName: "disks",
		ClaimRef:         &corev1.ObjectReference{Namespace: Namespace, Name: name, UID: bound.UID},
		PersistentVolumeSource: corev1.PersistentVolumeSource{
			CSI: &corev1.CSIPersistentVolumeSource{Driver: diskDriver, VolumeHandle: name},
		},
	}
	pod := Running(name, node)
	pod.Spec.Volumes = mounts(name)
	return []runtime.Object{volume, bound, pod}
}

// Running is a small pod on a node.
func Running(name, node string) *corev1.Pod {
	p := pod(name, "StatefulSet", name, "100m")
	p.Spec.NodeName = node
	p.Status.Phase = corev1.PodRunning
	return p
}

// Claim has no volume yet.
func Claim(name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: meta("claim", Namespace, name), Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: new("disks"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
	}}
}

func mounts(claim string) []corev1.Volume {
	return []corev1.Volume{
		{
			Name:         "data",
			VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}},
		},
	}
}

// Spec is a pod that asks for some CPU in the pool.
func Spec(cpu string) corev1.PodSpec {
	return corev1.PodSpec{
		NodeSelector: map[string]string{"pool": pool},
		Tolerations:  []corev1.Toleration{{Key: pool, Operator: corev1.TolerationOpExists}},
		Containers: []corev1.Container{{Name: "main", Image: "app", Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)},
		}}},
	}
}

func pod(name, ownerKind, owner, cpu string) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: meta("pod", Namespace, name), Spec: Spec(cpu), Status: corev1.PodStatus{Phase: corev1.PodPending}}
	p.Labels = map[string]string{"owner": owner}
	version := map[string]string{"Job": "batch/v1", "StatefulSet": "apps/v1"}[ownerKind]
	p.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: version, Kind: ownerKind, Name: owner, UID: types.UID(owner), Controller: new(true)},
	}
	return p
}

func jobPod(prefix string, i int, cpu string) *corev1.Pod {
	name := fmt.Sprint(prefix, "-", i)
	return pod(name, "Job", name, cpu)
}

func unfit(i int) []runtime.Object { return []runtime.Object{jobPod("unfit", i, "100")} }

func indexed(i int) []runtime.Object {
	p := pod(fmt.Sprint("indexed-", i), "Job", "indexed", "1")
	p.Labels["batch.kubernetes.io/job-completion-index"] = fmt.Sprint(i)
	return []runtime.Object{p}
}

func repelling(i int) []runtime.Object {
	p := jobPod("repelling", i, "1")
	p.Labels["queue"] = "alone"
	term := corev1.PodAffinityTerm{
		TopologyKey:   corev1.LabelHostname,
		LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"queue": "alone"}},
	}
	p.Spec.Affinity = &corev1.Affinity{
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}},
	}
	return []runtime.Object{p}
}

func waitingForVolume(i int) []runtime.Object {
	name := fmt.Sprint("db-", i)
	p := pod(name, "StatefulSet", fmt.Sprint("db", i/3), "100m")
	p.Spec.Volumes = mounts(name)
	return []runtime.Object{Claim(name), p}
}

// spread is the same Deployment each time, one replica larger.
func spread(i int) []runtime.Object { return []runtime.Object{spreadDeployment(int32(i + 1))} }

func spreadDeployment(replicas int32) *appsv1.Deployment {
	own := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "wide"}}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: own.MatchLabels}, Spec: Spec("500m")}
	template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: own},
	}
	return &appsv1.Deployment{
		ObjectMeta: meta("deployment", Namespace, "wide"),
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: own, Template: template},
	}
}

func oneDevice() resourcev1.ResourceClaimSpec {
	request := resourcev1.DeviceRequest{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: "gpus", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1,
	}}
	return resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{request}}}
}

func deviceFromTemplate(i int) []runtime.Object {
	p := jobPod("trainer", i, "1")
	p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("gpu")}}
	return []runtime.Object{p}
}

func namedDevice(i int) []runtime.Object {
	p := jobPod("notebook", i, "1")
	p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new(p.Name)}}
	return []runtime.Object{&resourcev1.ResourceClaim{ObjectMeta: meta("devices", Namespace, p.Name), Spec: oneDevice()}, p}
}
