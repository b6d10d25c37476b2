// Package admission does to a pod template what the API server would do to its pods, with the API
// server's own code: defaults, limit ranges, runtime classes and quota.
package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	nodelisters "k8s.io/client-go/listers/node/v1"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/core"
	coreconversion "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/apis/core/validation"
	podregistry "k8s.io/kubernetes/pkg/registry/core/pod"
	"k8s.io/kubernetes/plugin/pkg/admission/defaulttolerationseconds"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"
	"k8s.io/kubernetes/plugin/pkg/admission/runtimeclass"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Admitter admits pods to one cluster.
type Admitter struct {
	snapshot       *snapshot.Snapshot
	cluster        *fit.Cluster
	applyQuota     bool
	tolerations    []corev1.Toleration // the defaults
	runtimeClasses nodelisters.RuntimeClassLister
	runtimeClass   *runtimeclass.RuntimeClass
	evaluators     evaluators
}

// New returns an Admitter for a snapshot.
func New(s *snapshot.Snapshot, applyQuota bool) *Admitter {
	a := &Admitter{
		snapshot:       s,
		cluster:        fit.NewCluster(s),
		applyQuota:     applyQuota,
		tolerations:    defaultTolerations(),
		runtimeClasses: s.Objects().Node().V1().RuntimeClasses().Lister(),
		runtimeClass:   runtimeclass.NewRuntimeClass(),
		evaluators:     newEvaluators(),
	}
	a.runtimeClass.SetExternalKubeInformerFactory(s.Objects())
	return a
}

// Cluster is what the admitted pods' rules read.
func (a *Admitter) Cluster() *fit.Cluster { return a.cluster }

// Pod is the outcome of admission.
type Pod struct {
	// Replica is nil if the pod is refused.
	*fit.Replica
	Refusal fit.Limit
	// Charges is what replicas take of the namespace's quotas.
	Charges []Charge
}

// Admit needs an open view, which also keeps the listers still. It uses up the template.
func (a *Admitter) Admit(view snapshot.View, t template.Template) Pod {
	pod := t.Pod
	policy := view.Policy(t.Namespace)
	pod.Namespace = t.Namespace
	pod.Name = "replica"
	if t.Fidelity != template.Admitted {
		if err := a.complete(pod, policy, t.Fidelity); err != nil {
			return Pod{Refusal: fit.Limit{Rule: fit.Admission, Detail: err.Error()}}
		}
	}
	claims, refusal := a.claimsOf(pod, t, policy.LimitRanges)
	if refusal.Rule != "" {
		return Pod{Refusal: refusal}
	}
	replica, err := a.cluster.NewReplica(pod, claims, t.Siblings)
	if err != nil {
		return Pod{Refusal: fit.Limit{Rule: fit.Admission, Detail: err.Error()}}
	}
	admitted := Pod{Replica: replica}
	if a.applyQuota && len(policy.Quotas) > 0 && t.Fidelity != template.Admitted {
		admitted.Charges, err = a.chargesOf(view, policy.Quotas, replica, t.Fidelity)
		if err != nil {
			return Pod{Refusal: fit.Limit{Rule: fit.Quota, Detail: err.Error()}}
		}
	}
	return admitted
}

// complete follows the order of the API server.
func (a *Admitter) complete(pod *corev1.Pod, policy snapshot.Policy, fidelity template.Fidelity) error {
	if policy.Terminating {
		return fmt.Errorf("namespace %s is being deleted", pod.Namespace)
	}
	pod.Spec.PriorityClassName = cmp.Or(pod.Spec.PriorityClassName, policy.DefaultPriorityClass)
	pod.Spec.Tolerations = a.withDefaultTolerations(pod.Spec.Tolerations)
	switch {
	case len(pod.Spec.Containers) == 0:
		return errors.New("the pod has no container")
	case fidelity != template.Bare:
		coreconversion.SetObjectDefaults_Pod(pod)
	case len(policy.LimitRanges) == 0:
		return nil // nothing else applies to bare requirements
	default:
		resources := &pod.Spec.Containers[0].Resources
		resources.Requests = maps.Clone(resources.Requests) // the caller's
	}

	internal := &core.Pod{}
	if err := coreconversion.Convert_v1_Pod_To_core_Pod(pod, internal, nil); err != nil {
		return err
	}
	if err := a.mutate(internal, policy.LimitRanges); err != nil {
		return err
	}
	podregistry.Strategy.PrepareForCreate(context.Background(), internal) // merges matchLabelKeys
	if fidelity == template.Whole {
		if err := validate(internal, policy.LimitRanges); err != nil {
			return err
		}
	}
	return coreconversion.Convert_core_Pod_To_v1_Pod(internal, pod, nil)
}

// defaultTolerations asks the plugin what it gives a pod that has none.
func defaultTolerations() []corev1.Toleration {
	plugin := defaulttolerationseconds.NewDefaultTolerationSeconds()
	internal := &core.Pod{}
	pod := &corev1.Pod{}
	plugin.InspectFeatureGates(utilfeature.DefaultFeatureGate)
	utilruntime.Must(plugin.Admit(context.Background(), creationOf(internal), nil))
	utilruntime.Must(coreconversion.Convert_core_Pod_To_v1_Pod(internal, pod, nil))
	return pod.Spec.Tolerations
}

// withDefaultTolerations adds each default unless the pod has a toleration of its own for that taint.
func (a *Admitter) withDefaultTolerations(own []corev1.Toleration) []corev1.Toleration {
	all := append(make([]corev1.Toleration, 0, len(own)+len(a.tolerations)), own...)
	for _, d := range a.tolerations {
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

func (a *Admitter) mutate(pod *core.Pod, ranges []*corev1.LimitRange) error {
	for _, r := range ranges {
		if err := limitranger.PodMutateLimitFunc(r, pod); err != nil {
			return err
		}
	}
	if pod.Spec.RuntimeClassName != nil {
		// A class that the member lacks may be on its way, and limits nothing.
		if _, missing := a.runtimeClasses.Get(*pod.Spec.RuntimeClassName); missing == nil {
			return a.runtimeClass.Admit(context.Background(), creationOf(pod), nil)
		}
	}
	return nil
}

func validate(pod *core.Pod, ranges []*corev1.LimitRange) error {
	for _, r := range ranges {
		if err := limitranger.PodValidateLimitFunc(r, pod); err != nil {
			return fmt.Errorf("LimitRange %s: %w", r.Name, err)
		}
	}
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
