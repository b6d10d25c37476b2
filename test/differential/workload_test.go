package differential

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// workload draws a Deployment with no replicas. Its pods are labelled app=web, as are some of the
// cluster's.
func (d dice) workload(name string) *appsv1.Deployment {
	pod := corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app", Resources: d.resources()}}}
	if d.percent(15) {
		pod.InitContainers = []corev1.Container{{
			Name: "first", Image: "app", Resources: d.resources(), RestartPolicy: oneOf(d, nil, new(corev1.ContainerRestartPolicyAlways)),
		}}
	}
	if d.percent(18) {
		pod.Containers[0].Ports = d.hostPort()
	}
	if d.percent(18) {
		pod.Volumes = []corev1.Volume{d.volume()}
	}
	if d.percent(15) {
		pod.NodeSelector = map[string]string{"pool": "general"}
	}
	if d.percent(35) {
		pod.Tolerations = []corev1.Toleration{oneOf(d,
			corev1.Toleration{Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: "dedicated", Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: "dedicated", Value: "ml", Effect: corev1.TaintEffectNoSchedule},
			corev1.Toleration{Key: "maintenance", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute})}
	}
	pod.Affinity = d.affinity()
	if d.percent(45) {
		for _, key := range oneOf(d, [][]string{{zone}, {zone}, {host}, {rack}, {zone, host}, {zone, host}, {zone, rack}}...) {
			pod.TopologySpreadConstraints = append(pod.TopologySpreadConstraints, d.spread(key))
		}
	}
	return d.deployment(name, pod)
}

// tangledWorkload draws rules over topologies that cross, where one replica's node can decide how
// many follow it.
func (d dice) tangledWorkload(name string) *appsv1.Deployment {
	pod := corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app", Resources: d.resources()}}}
	apart := &corev1.PodAntiAffinity{}
	pod.Affinity = &corev1.Affinity{PodAntiAffinity: apart}
	own := &metav1.LabelSelector{MatchLabels: map[string]string{"workload": name}}
	for _, key := range oneOf(d, [][]string{{zone, rack}, {zone, rack}, {zone, host}, {rack, host}, {zone, rack, host}}...) {
		if d.percent(30) {
			apart.RequiredDuringSchedulingIgnoredDuringExecution = append(apart.RequiredDuringSchedulingIgnoredDuringExecution,
				corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: own})
			continue
		}
		spread := d.spread(key)
		spread.LabelSelector = own
		pod.TopologySpreadConstraints = append(pod.TopologySpreadConstraints, spread)
	}
	return d.deployment(name, pod)
}

func (d dice) deployment(name string, pod corev1.PodSpec) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: d.home, Name: name}, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(0)),
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"workload": name}},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"workload": name, "app": "web", "track": "stable"}},
			Spec:       pod,
		},
	}}
}

func (d dice) resources() corev1.ResourceRequirements {
	r := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	if d.percent(88) {
		r.Requests[corev1.ResourceCPU] = d.quantity(5, 16, "00m")
	}
	if d.percent(35) {
		r.Limits[corev1.ResourceCPU] = d.quantity(16, 25, "00m")
	}
	if d.percent(50) {
		r.Requests[corev1.ResourceMemory] = d.quantity(5, 33, "00Mi")
	}
	if d.percent(8) {
		r.Limits[gpu] = d.quantity(1, 2, "")
	}
	return r
}

func (d dice) hostPort() []corev1.ContainerPort {
	port := oneOf[int32](d, 80, 80, 443)
	return []corev1.ContainerPort{{
		ContainerPort: port, HostPort: port,
		Protocol: oneOf(d, corev1.ProtocolTCP, corev1.ProtocolTCP, corev1.ProtocolUDP),
		HostIP:   oneOf(d, "", "", "192.0.2.1", "192.0.2.2"),
	}}
}

func (d dice) volume() corev1.Volume {
	return corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: oneOf(d, "anywhere", "anywhere", "zonal", "zonal", "single")},
	}}
}

func (d dice) affinity() *corev1.Affinity {
	a := &corev1.Affinity{}
	if d.percent(15) {
		a.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: nodeSelector(
			zone, oneOf(d, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), oneOf(d, zones[:1], zones[:2])...)}
	}
	if d.percent(20) {
		a.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			d.term(oneOf(d, "cache", "web"), oneOf(d, zone, zone, rack, host)),
		}}
	}
	if d.percent(35) {
		a.PodAntiAffinity = &corev1.PodAntiAffinity{}
		terms := &a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		for range oneOf(d, 1, 1, 2) {
			*terms = append(*terms, d.term(oneOf(d, "web", "web", "db"), oneOf(d, host, host, host, zone, zone, rack)))
		}
	}
	return a
}

func (d dice) term(app, key string) corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}}
	switch {
	case d.percent(12):
		term.Namespaces = []string{d.home, d.away}
	case d.percent(15):
		term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: oneOf(d, nil, map[string]string{"tier": "front"}, map[string]string{"tier": "back"})}
	}
	if d.percent(15) {
		term.MatchLabelKeys = []string{"track"}
	}
	return term
}

func (d dice) spread(key string) corev1.TopologySpreadConstraint {
	policy := func() *corev1.NodeInclusionPolicy {
		return oneOf(d, nil, new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore))
	}
	c := corev1.TopologySpreadConstraint{
		TopologyKey: key, MaxSkew: oneOf[int32](d, 1, 1, 2, 3), WhenUnsatisfiable: corev1.DoNotSchedule,
		LabelSelector:      &metav1.LabelSelector{MatchLabels: map[string]string{"app": oneOf(d, "web", "web", "web", "web", "cache")}},
		NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
	}
	switch {
	case d.percent(10):
		c.WhenUnsatisfiable = corev1.ScheduleAnyway
	case d.percent(15):
		c.MinDomains = new(int32(d.between(2, 4)))
	}
	if d.percent(20) {
		c.MatchLabelKeys = []string{oneOf(d, "track", appsv1.DefaultDeploymentUniqueLabelKey)}
	}
	return c
}

func nodeSelector(key string, operator corev1.NodeSelectorOperator, values ...string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}},
	}}}
}

// attractsItself says whether a drawn pod requires the company of pods labelled like itself.
func attractsItself(pod *corev1.PodSpec) bool {
	return pod.Affinity.PodAffinity != nil && slices.ContainsFunc(pod.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
		func(term corev1.PodAffinityTerm) bool { return term.LabelSelector.MatchLabels["app"] == "web" })
}
