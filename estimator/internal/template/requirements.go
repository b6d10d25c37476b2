package template

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	quota "k8s.io/apiserver/pkg/quota/v1"
	coreconversion "k8s.io/kubernetes/pkg/apis/core/v1"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// OfRequirements makes a pod with one container. Nil requirements are a pod that asks for nothing.
func OfRequirements(namespace string, r *karmada.Requirements) Template {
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

// Agrees reports whether Karmada would make these requirements of a workload that has one pod.
func Agrees(w *snapshot.Workload, r *karmada.Requirements) bool {
	if r == nil {
		return true
	}
	if w.Template == "" {
		return false
	}
	t := &Template{Pod: &corev1.Pod{Spec: *w.AsWritten()}}
	return !t.overrule(&t.Pod.Spec, completed(r, w, &t.Pod.Spec))
}

// completed fills in what a request for a custom kind leaves out: that depends on a script, and says
// nothing. A kind with no row must at least confirm its resources.
func completed(r *karmada.Requirements, w *snapshot.Workload, pod *corev1.PodSpec) *karmada.Requirements {
	if w.Custom == nil {
		return r
	}
	r = new(*r)
	if len(r.Requests) == 0 && !w.Custom.Kind.Guessed() {
		r.Requests = karmadaRequests(pod)
	}
	if len(r.NodeSelector) == 0 {
		r.NodeSelector = pod.NodeSelector
	}
	if len(r.Tolerations) == 0 {
		r.Tolerations = pod.Tolerations
	}
	r.NodeAffinity = cmp.Or(r.NodeAffinity, nodeAffinityOf(pod))
	return r
}

func (t *Template) overruleBy(p Part) bool {
	original := &t.Pod.Spec
	if w := p.original; w.Template != "" && (w.Template != p.set.Template || w.Custom != nil) {
		original = w.AsWritten()
	}
	return t.overrule(original, completed(p.requirements, p.set, original))
}

// overrule reports whether the requirements differ from the pod that Karmada made them of. Where they
// do, it changes the template, unless an override has the last word on that point.
func (t *Template) overrule(original *corev1.PodSpec, r *karmada.Requirements) (differs bool) {
	pod := &t.Pod.Spec
	same := equality.Semantic.DeepEqual
	if !maps.Equal(original.NodeSelector, r.NodeSelector) {
		differs = true
		if maps.Equal(original.NodeSelector, pod.NodeSelector) {
			pod.NodeSelector = maps.Clone(r.NodeSelector)
		}
	}
	if len(original.Tolerations)+len(r.Tolerations) > 0 && !same(original.Tolerations, r.Tolerations) {
		differs = true
		if same(original.Tolerations, pod.Tolerations) {
			pod.Tolerations = r.Tolerations
		}
	}
	if required := nodeAffinityOf(original); required != r.NodeAffinity && !same(required, r.NodeAffinity) {
		differs = true
		if same(required, nodeAffinityOf(pod)) {
			setNodeAffinity(pod, r.NodeAffinity)
		}
	}
	if r.PriorityClassName != "" && r.PriorityClassName != original.PriorityClassName {
		differs = true
		if original.PriorityClassName == pod.PriorityClassName {
			pod.PriorityClassName = r.PriorityClassName
		}
	}
	return t.overruleRequests(original, r.Requests) || differs
}

func (t *Template) overruleRequests(original *corev1.PodSpec, requests corev1.ResourceList) (differs bool) {
	pod := &t.Pod.Spec
	before := karmadaRequests(original)
	var after corev1.ResourceList
	for _, list := range [...]corev1.ResourceList{before, requests} {
		for name := range list {
			amount := snapshot.AmountOf(name, before[name])
			// Each container may have been rounded up by one unit, which not every client does.
			if excess := amount - snapshot.AmountOf(name, requests[name]); excess >= 0 && excess <= roundingOf(original, name) {
				continue
			}
			if !differs {
				after = karmadaRequests(pod)
			}
			differs = true
			if snapshot.AmountOf(name, after[name]) == amount {
				setRequest(pod, name, requests[name])
				t.Fidelity = Overruled
			}
		}
	}
	return differs
}

// roundingOf is how far apart two ways to sum a resource can be. Only bytes come in fractions.
func roundingOf(pod *corev1.PodSpec, name corev1.ResourceName) int64 {
	if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
		return int64(max(0, len(pod.Containers)-1))
	}
	return 0
}

func nodeAffinityOf(pod *corev1.PodSpec) *corev1.NodeSelector {
	if pod.Affinity == nil || pod.Affinity.NodeAffinity == nil {
		return nil
	}
	return pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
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

// karmadaRequests is a pod's cost as Karmada sees it: limits stand in for missing requests, each
// container is rounded up by itself, and a sidecar is taken for an ordinary init container.
func karmadaRequests(pod *corev1.PodSpec) corev1.ResourceList {
	requests := func(c *corev1.Container) corev1.ResourceList {
		list := corev1.ResourceList{}
		maps.Copy(list, c.Resources.Limits)
		maps.Copy(list, c.Resources.Requests)
		for name, quantity := range list {
			if name != corev1.ResourceCPU && !quantity.RoundUp(0) {
				list[name] = quantity
			}
		}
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

// RequestOf is what Karmada would take one of a workload's replicas to need, if that is one pod.
func RequestOf(w *snapshot.Workload) corev1.ResourceList {
	if w.Template == "" {
		return nil
	}
	return karmadaRequests(w.AsWritten())
}

// Cost is what Karmada would take one of a workload's pods to cost, with its pod slot.
func Cost(w *snapshot.Workload) snapshot.Amounts { return karmadaCost(&w.Template.Decode().Spec) }

// Cost is the same for a template that admission has not used up.
func (t *Template) Cost() snapshot.Amounts { return karmadaCost(&t.Pod.Spec) }

func karmadaCost(pod *corev1.PodSpec) snapshot.Amounts {
	return snapshot.CostOf(OfRequirements("", &karmada.Requirements{Requests: karmadaRequests(pod)}).Pod)
}

// Footprint is that of ShapeOf.
func Footprint(spec *corev1.PodSpec) snapshot.Amounts { return ShapeOf(spec).Footprint() }

// ShapeOf is that of a pod, before admission. It uses up the spec.
func ShapeOf(spec *corev1.PodSpec) *snapshot.Shape {
	pod := &corev1.Pod{Spec: *spec}
	coreconversion.SetObjectDefaults_Pod(pod)
	return snapshot.ShapeOf(pod)
}
