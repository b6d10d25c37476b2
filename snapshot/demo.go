package snapshot

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	demoNodes = 5000
	demoPools = 5
	demoApps  = 200
)

// Demo returns a made-up cluster, the same every time: 5,000 partly used nodes in three zones and
// five pools. The pool "general" has no taint, and "pool1" to "pool4" have "taint1" to "taint4".
func Demo() *Snapshot {
	s := New()
	random := rand.New(rand.NewPCG(1, 2))
	for i := range demoNodes {
		node := demoNode(i)
		pool := i % demoPools
		cores := node.Status.Allocatable.Cpu().MilliValue()
		s.Put(node)
		// Each pool is fuller than the one before, and no two nodes are alike.
		for left, n := cores*int64(10+10*pool+random.IntN(45))/100, 0; ; n++ {
			pod := demoPod(random.IntN(demoApps))
			left -= pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
			if left < 0 {
				break
			}
			pod.Name = fmt.Sprintf("%s-%d-%d", pod.Labels["app"], i, n)
			pod.Spec.NodeName = node.Name
			s.Put(pod)
		}
	}
	return s
}

func demoNode(i int) *corev1.Node {
	name := fmt.Sprintf("node-%04d", i)
	cores := int64(16 << (i / 15 % 3))
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		corev1.LabelHostname:     name,
		corev1.LabelTopologyZone: "zone-" + string(rune('a'+i/demoPools%3)),
		"pool":                   "general",
	}}}
	if pool := i % demoPools; pool > 0 {
		node.Labels["pool"] = fmt.Sprint("pool", pool)
		node.Spec.Taints = []corev1.Taint{{Key: fmt.Sprint("taint", pool), Effect: corev1.TaintEffectNoSchedule}}
	}
	node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(cores, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(cores*4<<30, resource.BinarySI),
		corev1.ResourcePods:   *resource.NewQuantity(110, resource.DecimalSI),
	}
	return node
}

func demoPod(app int) *corev1.Pod {
	name := fmt.Sprint("app-", app)
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       fmt.Sprint("team-", app%10),
			Labels:          map[string]string{"app": name},
			OwnerReferences: []metav1.OwnerReference{{Kind: KindReplicaSet, Name: name, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "main", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(500*(1+app%6)), resource.DecimalSI),
				corev1.ResourceMemory: *resource.NewQuantity(int64(1+app%7)<<30, resource.BinarySI),
			}}}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
}
