package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/core"
	coreconversion "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/apis/core/validation"
	podregistry "k8s.io/kubernetes/pkg/registry/core/pod"
	"k8s.io/kubernetes/plugin/pkg/admission/defaulttolerationseconds"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
)

// plugins gives a pod the API server's defaults, and what its limit ranges and classes add.
type plugins struct {
	*request
	classes *classes
}

// complete follows the order of the API server. It changes nothing that the API server has seen already.
func (p plugins) complete() error {
	pod := p.Pod
	pod.Spec.PriorityClassName = cmp.Or(pod.Spec.PriorityClassName, p.policy.DefaultPriorityClass)
	pod.Spec.Tolerations = withDefaultTolerations(pod.Spec.Tolerations)
	switch {
	case len(pod.Spec.Containers) == 0:
		return errors.New("the pod has no container")
	case p.Fidelity == template.Bare && len(p.policy.LimitRanges) == 0:
		return nil // nothing else applies to bare requirements
	case p.Fidelity == template.Whole && p.needsNothingOfTheMember():
		return p.prepareOnce()
	}
	return p.prepare()
}

// prepare gives the pod the API server's defaults, and what its plugins add.
func (p plugins) prepare() error {
	pod := p.Pod
	if p.Fidelity == template.Bare {
		resources := &pod.Spec.Containers[0].Resources
		resources.Requests = maps.Clone(resources.Requests) // the caller's
	} else {
		coreconversion.SetObjectDefaults_Pod(pod)
	}
	internal := &core.Pod{}
	if err := coreconversion.Convert_v1_Pod_To_core_Pod(pod, internal, nil); err != nil {
		return err
	}
	if err := p.mutate(internal); err != nil {
		return err
	}
	podregistry.Strategy.PrepareForCreate(context.Background(), internal) // merges matchLabelKeys
	if p.Fidelity == template.Whole {
		if err := p.checkResources(internal); err != nil {
			return err
		}
	}
	return coreconversion.Convert_core_Pod_To_v1_Pod(internal, pod, nil)
}

// defaultTolerations asks the plugin what it gives a pod that has none.
var defaultTolerations = sync.OnceValue(func() []corev1.Toleration {
	plugin := defaulttolerationseconds.NewDefaultTolerationSeconds()
	internal := &core.Pod{}
	pod := &corev1.Pod{}
	plugin.InspectFeatureGates(utilfeature.DefaultFeatureGate)
	utilruntime.Must(plugin.Admit(context.Background(), creationOf(internal), nil))
	utilruntime.Must(coreconversion.Convert_core_Pod_To_v1_Pod(internal, pod, nil))
	return pod.Spec.Tolerations
})

// withDefaultTolerations adds each default unless the pod has a toleration of its own for that taint.
func withDefaultTolerations(own []corev1.Toleration) []corev1.Toleration {
	all := append(make([]corev1.Toleration, 0, len(own)+len(defaultTolerations())), own...)
	for _, d := range defaultTolerations() {
		if !slices.ContainsFunc(own, func(t corev1.Toleration) bool {
			return cmp.Or(t.Key, d.Key) == d.Key && cmp.Or(t.Effect, d.Effect) == d.Effect
		}) {
			all = append(all, d)
		}
	}
	return all
}

func creationOf(pod *core.Pod) admission.Attributes {
	return admission.NewAttributesRecord(pod, nil, core.Kind("Pod").WithVersion("v1"), pod.Namespace, pod.Name,
		core.Resource("pods").WithVersion("v1"), "", admission.Create, nil, true, nil)
}

func (p plugins) mutate(pod *core.Pod) error {
	for _, r := range p.policy.LimitRanges {
		if err := limitranger.PodMutateLimitFunc(r, pod); err != nil {
			return err
		}
	}
	if name := pod.Spec.RuntimeClassName; name != nil {
		if plugin := p.classes.runtimeClassPlugin(name, p.Classes.Runtime.Object); plugin != nil {
			return plugin.Admit(context.Background(), creationOf(pod), nil)
		}
	}
	return nil
}

// checkResources needs no whole template. Only a webhook or policy that is known to match the pod
// spares resources that contradict each other.
func (p plugins) checkResources(pod *core.Pod) error {
	for _, r := range p.policy.LimitRanges {
		if err := limitranger.PodValidateLimitFunc(r, pod); err != nil {
			return fmt.Errorf("LimitRange %s: %w", r.Name, err)
		}
	}
	if err := contradiction(pod, p.policy.LimitRanges); err != nil && p.mutator().name == "" {
		return err
	}
	return nil
}

func contradiction(pod *core.Pod, ranges []*corev1.LimitRange) error {
	if pod.Spec.Resources != nil && len(ranges) > 0 {
		if err := validatePodLevel(pod); err != nil {
			return err
		}
	}
	// A default limit can end up below the container's own request.
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, name := range slices.Sorted(maps.Keys(c.Resources.Limits)) {
			if request, limit := c.Resources.Requests[name], c.Resources.Limits[name]; request.Cmp(limit) > 0 {
				return fmt.Errorf("container %s requests %s of %s, above its limit of %s", c.Name, &request, name, &limit)
			}
		}
	}
	return nil
}

// validatePodLevel refuses a pod whose containers' defaults exceed its own resources. Only those
// findings count, since a template has been trimmed of much that a valid pod needs.
func validatePodLevel(pod *core.Pod) error {
	options := podutil.GetValidationOptionsFromPodSpecAndMeta(&pod.Spec, nil, &pod.ObjectMeta, nil)
	for _, finding := range validation.ValidatePodSpec(&pod.Spec, &pod.ObjectMeta, field.NewPath("spec"), options) {
		if strings.HasPrefix(finding.Field, "spec.resources.") {
			return fmt.Errorf("with the LimitRange's defaults: %w", finding)
		}
	}
	return nil
}
