package snapshot

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
)

// When it scores nodes, kube-scheduler takes a container that requests no CPU or memory to use a
// little. These name that use. No node offers them, so their Free columns are never positive.
const (
	UnrequestedCPU    corev1.ResourceName = "unrequested cpu"
	UnrequestedMemory corev1.ResourceName = "unrequested memory"
)

// CostOf is what kube-scheduler charges a node for a pod.
func CostOf(pod *corev1.Pod) Amounts {
	cost := append(make(Amounts, 0, 3), Amount{corev1.ResourcePods, 1})
	for name, q := range requestsOf(pod) {
		if value := AmountOf(name, q); value > 0 && isNodeResource(name) {
			cost = append(cost, Amount{name, value})
		}
	}
	slices.SortFunc(cost, Amount.Compare)
	return cost
}

// requestsOf must not be modified.
func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	resized := mayBeResized(pod)
	if hasOneContainerOnly(&pod.Spec) && !resized {
		return pod.Spec.Containers[0].Resources.Requests
	}
	return resourcehelper.PodRequests(
		pod,
		resourcehelper.PodResourcesOptions{UseStatusResources: resized, InPlacePodLevelResourcesVerticalScalingEnabled: true},
	)
}

// hasOneContainerOnly reports that there is nothing to add up, which takes Kubernetes' helpers
// longer than all else that is done with a pod.
func hasOneContainerOnly(spec *corev1.PodSpec) bool {
	return len(spec.Containers) == 1 && len(spec.InitContainers)+len(spec.Overhead) == 0 && spec.Resources == nil
}

func isNodeResource(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage ||
		schedutil.IsScalarResourceName(name)
}

// mayBeResized says whether the status could change a pod's cost, which takes thrice the work to
// find out. It cannot if it only repeats the spec.
func mayBeResized(pod *corev1.Pod) bool {
	differ := func(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
		for i := range statuses {
			status := &statuses[i]
			if status.Resources == nil && status.AllocatedResources == nil {
				continue
			}
			j := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == status.Name })
			if j < 0 || status.Resources == nil || !quota.Equals(status.Resources.Requests, containers[j].Resources.Requests) ||
				!quota.Equals(status.AllocatedResources, containers[j].Resources.Requests) {
				return true
			}
		}
		return false
	}
	status := &pod.Status
	return differ(pod.Spec.Containers, status.ContainerStatuses) || differ(pod.Spec.InitContainers, status.InitContainerStatuses) ||
		resourcehelper.IsPodResizeInfeasible(pod) || status.Resources != nil || status.AllocatedResources != nil
}

// UnrequestedOf is nil for a pod whose containers all request CPU and memory.
func UnrequestedOf(pod *corev1.Pod) (amounts Amounts) {
	lacks := func(c corev1.Container) bool {
		_, cpu := c.Resources.Requests[corev1.ResourceCPU]
		_, memory := c.Resources.Requests[corev1.ResourceMemory]
		return !cpu || !memory
	}
	if !slices.ContainsFunc(pod.Spec.Containers, lacks) && !slices.ContainsFunc(pod.Spec.InitContainers, lacks) {
		return nil
	}
	if hasOneContainerOnly(&pod.Spec) && !mayBeResized(pod) {
		requests := pod.Spec.Containers[0].Resources.Requests
		if _, requested := requests[corev1.ResourceCPU]; !requested {
			amounts = append(amounts, Amount{UnrequestedCPU, schedutil.DefaultMilliCPURequest})
		}
		if _, requested := requests[corev1.ResourceMemory]; !requested {
			amounts = append(amounts, Amount{UnrequestedMemory, schedutil.DefaultMemoryRequest})
		}
		return amounts
	}
	scored := (&framework.PodInfo{Pod: pod}).CalculateResource()
	cpu := Amount{UnrequestedCPU, scored.Non0CPU - scored.Resource.GetMilliCPU()}
	memory := Amount{UnrequestedMemory, scored.Non0Mem - scored.Resource.GetMemory()}
	for _, a := range [...]Amount{cpu, memory} {
		if a.Value > 0 && a.Value < 1<<40 { // anything else is an absurd request's overflow
			amounts = append(amounts, a)
		}
	}
	return amounts
}

func limitsOf(pod *corev1.Pod) Amounts {
	limited := pod.Spec.Resources != nil
	for i := range pod.Spec.Containers {
		limited = limited || len(pod.Spec.Containers[i].Resources.Limits) > 0
	}
	if !limited {
		return nil
	}
	return AmountsOf(resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}))
}
