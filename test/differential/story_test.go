package differential

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// story is a cluster in which something is under way, and a workload that comes next.
type story struct {
	dice
	t     *testing.T
	nodes []*corev1.Node

	// settled is in place before the controllers are paused, and inFlight is created after that.
	settled, inFlight []*harness.Object
	// rolling, if not nil, is a settled workload whose pods then get the request rollsTo.
	rolling *harness.Object
	rollsTo resource.Quantity

	// workload has no replicas, and claims arrive with it.
	workload *harness.Object
	claims   []*harness.Object
}

func drawStory(t *testing.T, seed uint64) *story {
	s := &story{dice: newDice(seed), t: t}
	s.drawNodes()
	s.drawStorage()
	s.drawDevices()
	oneOf(s.dice, s.drawStatefulSet, s.drawStatefulSet, s.drawSharedClaim, s.drawDeviceClaim, s.drawPlain)()
	oneOf(s.dice, func() {}, func() {}, s.drawRollout, s.drawRollout, s.drawDaemonSet, s.drawOwed)()
	return s
}

func (s *story) objects(typed ...runtime.Object) (objects []*harness.Object) {
	for _, o := range typed {
		object := harness.ToObject(s.t, o)
		if object.GetKind() == "StatefulSet" {
			delete(object.Object, "status") // its zeros would be written over what the controller has counted
		}
		objects = append(objects, object)
	}
	return objects
}

func (s *story) settle(format string, args ...any) {
	s.settled = append(s.settled, harness.Parse(s.t, format, args...)...)
}

func (s *story) drawNodes() {
	for _, name := range []string{s.home, s.away} {
		s.settle("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", name)
	}
	for i := range s.between(2, 5) {
		node := s.node(fmt.Sprint("n", i))
		node.Labels[zone] = oneOf(s.dice, zones...)
		s.nodes = append(s.nodes, node)
		s.settled = append(s.settled, s.objects(node)...)
		pod := s.boundPod(fmt.Sprint("p", i), node.Name)
		pod.Spec.Volumes = nil
		s.settled = append(s.settled, s.objects(pod)...)
	}
	if s.percent(15) {
		s.settle(`{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: %s, name: team},
  spec: {hard: {%[2]s: "%[3]d"}}, status: {hard: {%[2]s: "%[3]d"}, used: {%[2]s: "0"}}}`, s.home, "persistentvolumeclaims", s.between(3, 6))
	}
}

// drawStorage makes three classes: "zonal" has no end, "metered" publishes its capacity, and "local" has only
// the volumes that there are.
func (s *story) drawStorage() {
	const class = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: %s, volumeBindingMode: WaitForFirstConsumer}"
	s.settle(class, "zonal", "zonal.example.com")
	s.settle(class, "metered", "metered.example.com")
	s.settle(class, "local", "kubernetes.io/no-provisioner")
	s.settle("{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: metered.example.com}, spec: {storageCapacity: true}}")
	for _, z := range zones {
		s.settle(`{apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {namespace: default, name: %[1]s},
  storageClassName: metered, nodeTopology: {matchLabels: {%[2]s: %[1]s}}, capacity: %[3]dGi}`, z, zone, s.between(1, 9))
	}
	for _, node := range s.nodes {
		s.settle(`{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: %[1]s}, spec: {drivers: [
  {name: zonal.example.com, nodeID: %[1]s, topologyKeys: [%[2]s], allocatable: {count: %[3]d}},
  {name: metered.example.com, nodeID: %[1]s, topologyKeys: [%[2]s]}]}}`, node.Name, zone, s.between(2, 8))
		for i := range s.between(0, 3) {
			s.settleVolume(fmt.Sprint(node.Name, "-", i), s.between(1, 4), host, node.Name, "storageClassName: local, local: {path: /disk}")
		}
	}
}

func (s *story) settleVolume(name string, size int, key, value, fields string) {
	s.settle(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {capacity: {storage: %dGi}, accessModes: [ReadWriteOnce],
  nodeAffinity: {required: %s}, %s}}`, name, size, harness.JSON(s.t, nodeSelector(key, corev1.NodeSelectorOpIn, value)), fields)
}

func (s *story) drawDevices() {
	s.settle("{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}")
	for _, node := range s.nodes {
		var devices string
		for i := range s.between(0, 4) {
			devices += fmt.Sprintf("{name: gpu-%d},", i)
		}
		s.settle(`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %[1]s},
  spec: {driver: gpu.example.com, nodeName: %[1]s, pool: {name: %[1]s, generation: 1, resourceSliceCount: 1}, devices: [%[2]s]}}`, node.Name, devices)
	}
	for _, namespace := range []string{s.home, s.away} {
		s.settle(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {namespace: %s, name: gpu},
  spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu, count: %d}}]}}}}`, namespace, oneOf(s.dice, 1, 1, 2))
	}
}

func (s *story) claim(name string) corev1.PersistentVolumeClaim {
	return corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: new(oneOf(s.dice, "zonal", "zonal", "zonal", "metered", "metered", "metered", "local", "local", "local", "absent")),
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: s.quantity(1, 3, "Gi")}},
	}}
}

// simple draws a Deployment with at most one rule between its replicas.
func (s *story) simple(namespace, name string, replicas int) *appsv1.Deployment {
	pod := corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app"}}}
	pod.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: s.quantity(6, 20, "00m")}
	own := &metav1.LabelSelector{MatchLabels: map[string]string{"workload": name}}
	repels := s.percent(15)
	switch {
	case repels:
		pod.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: host, LabelSelector: own}},
		}}
	case s.percent(15):
		pod.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{TopologyKey: zone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: own},
		}
	}
	deployment := s.deployment(name, pod)
	deployment.Namespace = namespace
	deployment.Spec.Replicas = new(int32(replicas))
	return deployment
}

func (s *story) statefulSet(like *appsv1.Deployment, claims ...corev1.PersistentVolumeClaim) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: like.ObjectMeta, Spec: appsv1.StatefulSetSpec{
		Replicas: like.Spec.Replicas, Selector: like.Spec.Selector, Template: like.Spec.Template, VolumeClaimTemplates: claims,
		PodManagementPolicy: oneOf(s.dice, appsv1.OrderedReadyPodManagement, appsv1.ParallelPodManagement),
	}}
}

func (s *story) drawStatefulSet() {
	claim := s.claim("data")
	s.workload = s.objects(s.statefulSet(s.simple(s.home, "next", 0), claim))[0]
	for ordinal := range oneOf(s.dice, 0, 0, 0, 2, 3) {
		if s.percent(20) {
			continue
		}
		kept := claim.DeepCopy()
		kept.Namespace = s.home
		kept.Name = fmt.Sprint("data-next-", ordinal)
		kept.Spec.VolumeName = kept.Name
		s.settleVolume(kept.Name, 3, zone, oneOf(s.dice, s.nodes...).Labels[zone], fmt.Sprintf(
			"storageClassName: %s, csi: {driver: zonal.example.com, volumeHandle: %[2]s}, claimRef: {namespace: %[3]s, name: %[2]s}",
			*claim.Spec.StorageClassName, kept.Name, s.home))
		s.settled = append(s.settled, s.objects(kept)...)
	}
}

func (s *story) drawSharedClaim() {
	claim := s.claim("shared")
	claim.Namespace = s.home
	deployment := s.simple(s.home, "next", 0)
	deployment.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
	}}}
	s.workload = s.objects(deployment)[0]
	s.claims = s.objects(&claim)
}

func withDevice(deployment *appsv1.Deployment) *appsv1.Deployment {
	deployment.Spec.Template.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("gpu")}}
	return deployment
}

func (s *story) drawDeviceClaim() { s.workload = s.objects(withDevice(s.simple(s.home, "next", 0)))[0] }

func (s *story) drawPlain() {
	deployment := s.dice.workload("next")
	deployment.Spec.Template.Spec.Volumes = nil
	s.workload = s.objects(deployment)[0]
}

func (s *story) drawRollout() {
	deployment := s.simple(s.away, "rolling", s.between(2, 4))
	deployment.Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = s.quantity(3, 8, "00m")
	deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{
		MaxSurge: new(intstr.FromInt(s.between(1, 2))), MaxUnavailable: new(intstr.FromInt(s.between(0, 1))),
	}
	s.rolling = s.objects(oneOf[runtime.Object](s.dice, deployment, deployment, s.statefulSet(deployment)))[0]
	s.rollsTo = s.quantity(3, 16, "00m")
	s.settled = append(s.settled, s.rolling)
}

func (s *story) drawDaemonSet() {
	like := s.simple(s.away, "agent", 0)
	pod := &like.Spec.Template.Spec
	pod.TopologySpreadConstraints = nil
	pod.NodeSelector = oneOf(s.dice, nil, map[string]string{"pool": "general"})
	s.inFlight = s.objects(&appsv1.DaemonSet{
		ObjectMeta: like.ObjectMeta, Spec: appsv1.DaemonSetSpec{Selector: like.Spec.Selector, Template: like.Spec.Template},
	})
}

func (s *story) drawOwed() {
	like := s.simple(s.away, "owed", s.between(1, 3))
	s.inFlight = s.objects(oneOf[runtime.Object](s.dice, like, withDevice(like.DeepCopy()), s.statefulSet(like, s.claim("data"))))
}

// usesClaims reports that pods will wait for more than kube-scheduler's first verdict.
func (s *story) usesClaims() bool {
	return len(s.claims) > 0 || slices.ContainsFunc(append([]*harness.Object{s.workload}, s.inFlight...), func(o *harness.Object) bool {
		return o.GetKind() == "StatefulSet" || len(harness.NewWorkload(s.t, o).Template.Spec.ResourceClaims) > 0
	})
}
