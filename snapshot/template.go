package snapshot

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/runtime"

	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// Template is the part of a pod template that admission and scheduling read. It is kept encoded,
// which takes a tenth of the memory and makes templates comparable. The zero Template is none.
type Template string

// Decode returns a copy that the caller may change.
func (t Template) Decode() *corev1.PodTemplateSpec {
	template := &corev1.PodTemplateSpec{}
	runtime.Must(template.Unmarshal([]byte(t)))
	return template
}

func newTemplate(labels map[string]string, spec *corev1.PodSpec) Template {
	return Template(encode(&corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: trimSpec(spec)}))
}

func trimSpec(spec *corev1.PodSpec) corev1.PodSpec {
	scheduler := spec.SchedulerName
	if scheduler == corev1.DefaultSchedulerName {
		scheduler = ""
	}
	return corev1.PodSpec{
		SchedulerName:             scheduler,
		Containers:                trimContainers(spec.Containers, spec.HostNetwork),
		InitContainers:            trimContainers(spec.InitContainers, spec.HostNetwork),
		Volumes:                   scheduledVolumes(spec.Volumes),
		Resources:                 spec.Resources,
		ResourceClaims:            spec.ResourceClaims,
		Overhead:                  spec.Overhead,
		RuntimeClassName:          spec.RuntimeClassName,
		Priority:                  spec.Priority,
		PreemptionPolicy:          spec.PreemptionPolicy,
		PriorityClassName:         spec.PriorityClassName,
		ActiveDeadlineSeconds:     spec.ActiveDeadlineSeconds,
		HostNetwork:               spec.HostNetwork,
		NodeName:                  spec.NodeName,
		NodeSelector:              spec.NodeSelector,
		Affinity:                  spec.Affinity,
		Tolerations:               spec.Tolerations,
		TopologySpreadConstraints: spec.TopologySpreadConstraints,
		SchedulingGates:           spec.SchedulingGates,
	}
}

func trimContainers(containers []corev1.Container, hostNetwork bool) []corev1.Container {
	kept := make([]corev1.Container, len(containers))
	for i := range containers {
		c := &containers[i]
		kept[i] = corev1.Container{Name: c.Name, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
		for _, port := range c.Ports {
			if port.HostPort > 0 || hostNetwork {
				kept[i].Ports = append(kept[i].Ports, port)
			}
		}
	}
	return kept
}

// scheduledVolumes keeps the volumes that bear on where a pod can run.
func scheduledVolumes(volumes []corev1.Volume) (kept []corev1.Volume) {
	for i := range volumes {
		if v := &volumes[i]; limits.IsScheduled(v) {
			kept = append(kept, *v)
		}
	}
	return slices.Clip(kept)
}

// encode serializes a Kubernetes value, the same way every time. That fails for no value.
func encode(value interface{ Marshal() ([]byte, error) }) []byte {
	data, err := value.Marshal()
	runtime.Must(err)
	return data
}
