// Package bench measures Headroom, as ratios from one run. `make bench` runs it, and
// docs/contributing/benchmarks.md explains each figure.
package bench

import (
	"flag"
	"fmt"
	"iter"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

var (
	nodeCount = flag.Int("nodes", 5000, "nodes in the cluster; it has 30 pods and one Deployment for each")
	peer      = flag.String("peer", "", "the command of another estimator to measure; it gets the stock flags")
)

const (
	replicas   = 30 // of each app
	namespaces = 100
	revision   = "7c9f8d6b54"
	zone       = corev1.LabelTopologyZone
)

// cluster is a made-up member, the same for the same size. Its nodes are in five pools and three
// zones. Every namespace has a quota, and every tenth app has anti-affinity or a spread.
type cluster struct {
	nodes int
	// taint is the key of a node's taint, or empty.
	taint func(node int) string
}

func fivePools(node int) string {
	if node%5 == 0 {
		return ""
	}
	return fmt.Sprint("taint", node%5)
}

func (c cluster) objects() iter.Seq[runtime.Object] { return c.withApps(c.nodes) }

func (c cluster) withApps(apps int) iter.Seq[runtime.Object] {
	return func(yield func(runtime.Object) bool) {
		for i := range namespaces {
			if !yield(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespaceOf(i)}}) || !yield(quota(i)) {
				return
			}
		}
		for i := range c.nodes {
			if !yield(c.node(i)) {
				return
			}
		}
		for app := range apps {
			d := deployment(appName(app), app, replicas)
			if !yield(d) || !yield(replicaSet(d)) {
				return
			}
			for i := range replicas {
				if !yield(c.pod(app, i)) {
					return
				}
			}
		}
	}
}

func namespaceOf(app int) string { return fmt.Sprint("team-", app%namespaces) }

func appName(app int) string { return fmt.Sprint("app-", app) }

func nodeName(i int) string { return fmt.Sprintf("node-%05d", i) }

func meta(kind, namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(fmt.Sprintf("%036s", kind+"-"+name)), CreationTimestamp: metav1.Unix(1_700_000_000, 0)}
}

func quota(i int) *corev1.ResourceQuota {
	hard := corev1.ResourceList{"requests.cpu": resource.MustParse("1M"), "requests.memory": resource.MustParse("4Pi"), "pods": resource.MustParse("2M")}
	used := corev1.ResourceList{"requests.cpu": resource.MustParse("800"), "requests.memory": resource.MustParse("2Ti"), "pods": resource.MustParse("1500")}
	return &corev1.ResourceQuota{ObjectMeta: meta("quota", namespaceOf(i), "team"), Spec: corev1.ResourceQuotaSpec{Hard: hard}, Status: corev1.ResourceQuotaStatus{Hard: hard, Used: used}}
}

func (c cluster) node(i int) *corev1.Node {
	cores := int64(32 << (i / 15 % 3))
	size := corev1.ResourceList{
		"cpu": *resource.NewQuantity(cores, resource.DecimalSI), "memory": *resource.NewQuantity(cores*4<<30, resource.BinarySI),
		"ephemeral-storage": resource.MustParse("500Gi"), "pods": resource.MustParse("110"),
	}
	n := &corev1.Node{ObjectMeta: meta("node", "", nodeName(i)), Status: corev1.NodeStatus{Capacity: size, Allocatable: size}}
	n.Labels = map[string]string{corev1.LabelHostname: n.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64", zone: fmt.Sprint("zone-", i/5%3)}
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	for image := range 25 {
		n.Status.Images = append(n.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("app-%d@sha256:%064x", image, image)}, SizeBytes: 200 << 20})
	}
	if key := c.taint(i); key != "" {
		n.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
	}
	return n
}

func template(name string, app int) corev1.PodTemplateSpec {
	main := corev1.Container{Name: "main", Image: name + ":2.4.1", Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}}}
	main.Resources.Requests = corev1.ResourceList{
		"cpu": *resource.NewMilliQuantity(int64(100+app*7%17*50), resource.DecimalSI), "memory": *resource.NewQuantity(int64(1+app*5%23)<<27, resource.BinarySI),
	}
	main.VolumeMounts = []corev1.VolumeMount{{Name: "settings", MountPath: "/settings"}}
	for i := range 8 {
		main.Env = append(main.Env, corev1.EnvVar{Name: fmt.Sprint("OPTION_", i), Value: strings.Repeat("x", 20)})
	}
	t := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name, "tier": "backend"}}}
	t.Spec.Containers = []corev1.Container{main}
	t.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	t.Spec.Volumes = []corev1.Volume{{Name: "settings", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}}}
	switch (app + app/namespaces) % 20 { // evenly over any size and every namespace
	case 9:
		avoidItself(&t)
	case 19:
		spread(&t, zone)
	}
	return t
}

func own(t *corev1.PodTemplateSpec) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": t.Labels["app"]}}
}

func avoidItself(t *corev1.PodTemplateSpec) {
	t.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: own(t)}},
	}}
}

func spread(t *corev1.PodTemplateSpec, key string) {
	t.Spec.TopologySpreadConstraints = append(t.Spec.TopologySpreadConstraints,
		corev1.TopologySpreadConstraint{TopologyKey: key, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: own(t)})
}

func deployment(name string, app int, replicas int32) *appsv1.Deployment {
	t := template(name, app)
	return &appsv1.Deployment{ObjectMeta: meta("deployment", namespaceOf(app), name), Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: own(&t), Template: t}}
}

func controlledBy(kind string, owner metav1.ObjectMeta) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: owner.Name, UID: owner.UID, Controller: new(true)}}
}

func replicaSet(d *appsv1.Deployment) *appsv1.ReplicaSet {
	set := &appsv1.ReplicaSet{ObjectMeta: meta("set", d.Namespace, d.Name+"-"+revision)}
	set.OwnerReferences = controlledBy("Deployment", d.ObjectMeta)
	set.Spec = appsv1.ReplicaSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: *d.Spec.Template.DeepCopy()}
	set.Spec.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = revision
	return set
}

// pod is a running replica. Those of one app are on different nodes.
func (c cluster) pod(app, i int) *corev1.Pod {
	t := template(appName(app), app)
	set := meta("set", namespaceOf(app), appName(app)+"-"+revision)
	p := &corev1.Pod{ObjectMeta: meta("pod", set.Namespace, fmt.Sprint(set.Name, "-", i)), Spec: t.Spec}
	p.Labels = t.Labels
	p.OwnerReferences = controlledBy("ReplicaSet", set)
	p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = revision
	p.Spec.NodeName = nodeName((app*replicas + i) * 7919 % c.nodes)

	main := p.Spec.Containers[0]
	started := p.CreationTimestamp
	p.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &started, ContainerStatuses: []corev1.ContainerStatus{{
		Name: main.Name, Ready: true, Image: main.Image, ImageID: fmt.Sprintf("sha256:%064x", app), ContainerID: fmt.Sprintf("containerd://%032x%032x", app, i),
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}, AllocatedResources: main.Resources.Requests, Resources: &main.Resources,
	}}}
	for _, condition := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: started})
	}
	return p
}

// requests never repeats, so that no estimator can remember an answer. A quarter tolerate nothing,
// a quarter one taint, a quarter all, and a quarter two taints within one zone.
func requests(i int) *corev1.PodSpec {
	pod := &corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
		"cpu": *resource.NewMilliQuantity(int64(250+i%1500), resource.DecimalSI), "memory": *resource.NewQuantity(int64(300<<20+i), resource.BinarySI),
	}}}}}
	for _, key := range [][]string{nil, {"taint1"}, {""}, {"taint2", "taint3"}}[i%4] {
		pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
	if i%4 == 3 {
		pod.NodeSelector = map[string]string{zone: "zone-2"}
	}
	return pod
}
