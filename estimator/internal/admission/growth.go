package admission

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
)

// admitGrowth makes what an admitted pod needs beyond the pod that it replaces. That can be wherever the
// pod can run. The old pod has its ports, volumes and place among other pods already.
func (c *creation) admitGrowth() Pod {
	spec := &c.Pod.Spec
	growth := &corev1.Pod{Spec: corev1.PodSpec{
		Containers:            []corev1.Container{{Resources: *c.Growth}},
		NodeSelector:          spec.NodeSelector,
		Tolerations:           spec.Tolerations,
		PriorityClassName:     spec.PriorityClassName,
		ActiveDeadlineSeconds: spec.ActiveDeadlineSeconds,
	}}
	growth.Namespace = c.Namespace
	if spec.Affinity != nil {
		growth.Spec.Affinity = &corev1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	replica, err := c.admitter.cluster.NewReplica(growth, fit.Claims{}, nil)
	if err != nil {
		return refused(fit.Admission, err)
	}
	admitted := Pod{Replica: replica}
	if c.admitter.applyQuota {
		charges, _ := c.chargesOf(replica, template.Overruled) // only a Whole pod is refused
		admitted.Charges = slices.DeleteFunc(charges, func(charge Charge) bool {
			return charge.Resource == corev1.ResourcePods || strings.HasPrefix(string(charge.Resource), "count/")
		})
	}
	return admitted
}
