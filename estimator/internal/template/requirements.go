package template

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// OfRequirements makes a pod with one container. Nil requirements are a pod that asks for nothing.
func OfRequirements(namespace string, r *controlplane.Requirements) Template {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}}
	if r != nil {
		pod.Spec.Containers[0].Resources.Requests = r.Requests
		pod.Spec.NodeSelector = r.NodeSelector
		pod.Spec.Tolerations = r.Tolerations
		pod.Spec.PriorityClassName = r.PriorityClassName
		setNodeAffinity(&pod.Spec, r.NodeAffinity)
	}
	return Template{Namespace: namespace, Pod: pod, Fidelity: Bare, Source: Request}
}

// Agrees reports whether Karmada would make these requirements of a workload.
func Agrees(w *snapshot.Workload, r *controlplane.Requirements) bool {
	return r == nil || !(&Template{Pod: podOf(w.Template.Decode())}).overrule(r)
}

// overrule changes whatever differs from the requirements, and reports whether anything did.
func (t *Template) overrule(r *controlplane.Requirements) (differs bool) {
	pod := &t.Pod.Spec
	if !maps.Equal(pod.NodeSelector, r.NodeSelector) {
		pod.NodeSelector = maps.Clone(r.NodeSelector)
		differs = true
	}
	if len(pod.Tolerations)+len(r.Tolerations) > 0 && !equality.Semantic.DeepEqual(pod.Tolerations, r.Tolerations) {
		pod.Tolerations = r.Tolerations
		differs = true
	}
	var required *corev1.NodeSelector
	if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil {
		required = pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if required != r.NodeAffinity && !equality.Semantic.DeepEqual(required, r.NodeAffinity) {
		setNodeAffinity(pod, r.NodeAffinity)
		differs = true
	}
	if r.PriorityClassName != "" && r.PriorityClassName != pod.PriorityClassName {
		pod.PriorityClassName = r.PriorityClassName
		differs = true
	}

	reduced := karmadaRequests(pod)
	for _, list := range [...]corev1.ResourceList{reduced, r.Requests} {
		for name := range list {
			if snapshot.AmountOf(name, reduced[name]) != snapshot.AmountOf(name, r.Requests[name]) {
				setRequest(pod, name, r.Requests[name])
				t.Fidelity = Overruled
				differs = true
			}
		}
	}
	return differs
}

func setNodeAffinity(pod *corev1.PodSpec, required *corev1.NodeSelector) {
	if pod.Affinity == nil && required == nil {
		return
	}
	if pod.Affinity == nil {
		pod.Affinity = &corev1.Affinity{}
	}
	if pod.Affinity.NodeAffinity == nil {
		pod.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = required
}

// karmadaRequests is a pod's cost as Karmada sees it: limits stand in for missing requests, and a
// sidecar is taken for an ordinary init container.
func karmadaRequests(pod *corev1.PodSpec) corev1.ResourceList {
	requests := func(c *corev1.Container) corev1.ResourceList {
		if len(c.Resources.Limits) == 0 {
			return c.Resources.Requests
		}
		list := maps.Clone(c.Resources.Limits)
		maps.Copy(list, c.Resources.Requests)
		return list
	}
	var total corev1.ResourceList
	for i := range pod.Containers {
		total = quota.Add(total, requests(&pod.Containers[i]))
	}
	for i := range pod.InitContainers {
		total = quota.Max(total, requests(&pod.InitContainers[i]))
	}
	if len(pod.Overhead) > 0 {
		total = quota.Add(total, pod.Overhead)
	}
	return total
}

// setRequest makes karmadaRequests give a total for one resource. The first container takes it all.
// Sidecars and pod-level resources, of which the total says nothing, stay as far as they can.
func setRequest(pod *corev1.PodSpec, name corev1.ResourceName, total resource.Quantity) {
	total = total.DeepCopy()
	total.Sub(pod.Overhead[name])
	if total.Sign() < 0 {
		total = resource.Quantity{}
	}
	for i := range pod.Containers {
		share := total
		if i > 0 {
			share = resource.Quantity{}
		}
		setResource(&pod.Containers[i].Resources, name, share, total.IsZero())
	}
	for i := range pod.InitContainers {
		if resources := &pod.InitContainers[i].Resources; total.Cmp(requestOrLimit(resources, name)) < 0 {
			setResource(resources, name, total, total.IsZero())
		}
	}
	if pod.Resources != nil {
		if own := requestOrLimit(pod.Resources, name); !own.IsZero() && total.Cmp(own) > 0 {
			setResource(pod.Resources, name, total, false)
		}
	}
}

func requestOrLimit(resources *corev1.ResourceRequirements, name corev1.ResourceName) resource.Quantity {
	if request, ok := resources.Requests[name]; ok {
		return request
	}
	return resources.Limits[name]
}

func setResource(resources *corev1.ResourceRequirements, name corev1.ResourceName, request resource.Quantity, unset bool) {
	if unset {
		delete(resources.Requests, name)
		delete(resources.Limits, name)
		return
	}
	if resources.Requests == nil {
		resources.Requests = corev1.ResourceList{}
	}
	resources.Requests[name] = request
	if limit, ok := resources.Limits[name]; ok && limit.Cmp(request) < 0 {
		resources.Limits[name] = request
	}
}

// Cost is what Karmada would take one of a workload's pods to cost, with its pod slot.
func Cost(w *snapshot.Workload) snapshot.Amounts {
	return snapshot.CostOf(OfRequirements("", &controlplane.Requirements{Requests: karmadaRequests(&w.Template.Decode().Spec)}).Pod)
}
