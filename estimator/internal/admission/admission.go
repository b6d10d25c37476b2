// Package admission does to a pod template what the API server would do to its pods, with the API
// server's own code: defaults, limit ranges, runtime classes and quota.
package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/admission"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corelisters "k8s.io/client-go/listers/core/v1"
	nodelisters "k8s.io/client-go/listers/node/v1"
	schedulinglisters "k8s.io/client-go/listers/scheduling/v1"
	"k8s.io/kubernetes/pkg/apis/core"
	coreconversion "k8s.io/kubernetes/pkg/apis/core/v1"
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
	snapshot *snapshot.Snapshot
	cluster  *fit.Cluster

	namespaces      corelisters.NamespaceLister
	limitRanges     corelisters.LimitRangeLister
	quotas          corelisters.ResourceQuotaLister // nil if quota is off
	priorityClasses schedulinglisters.PriorityClassLister
	runtimeClasses  nodelisters.RuntimeClassLister

	tolerations  *defaulttolerationseconds.Plugin
	runtimeClass *runtimeclass.RuntimeClass
	evaluators   evaluators
}

// New returns an Admitter for a snapshot.
func New(s *snapshot.Snapshot, applyQuota bool) *Admitter {
	objects := s.Objects()
	a := &Admitter{
		snapshot:        s,
		cluster:         fit.NewCluster(s),
		namespaces:      objects.Core().V1().Namespaces().Lister(),
		limitRanges:     objects.Core().V1().LimitRanges().Lister(),
		priorityClasses: objects.Scheduling().V1().PriorityClasses().Lister(),
		runtimeClasses:  objects.Node().V1().RuntimeClasses().Lister(),
		tolerations:     defaulttolerationseconds.NewDefaultTolerationSeconds(),
		runtimeClass:    runtimeclass.NewRuntimeClass(),
		evaluators:      newEvaluators(),
	}
	if applyQuota {
		a.quotas = objects.Core().V1().ResourceQuotas().Lister()
	}
	a.tolerations.InspectFeatureGates(utilfeature.DefaultFeatureGate)
	a.runtimeClass.SetExternalKubeInformerFactory(objects)
	return a
}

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
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, Name: "replica", Labels: t.Pod.Labels}, Spec: t.Pod.Spec}
	ranges := a.limitRangesOf(t.Namespace)
	if t.Fidelity != template.Admitted {
		if err := a.mutateAndValidate(pod, ranges, t.Fidelity); err != nil {
			return Pod{Refusal: fit.Limit{Rule: fit.Admission, Detail: err.Error()}}
		}
	}
	claims, refusal := a.claimsOf(pod, t, ranges)
	if refusal.Rule != "" {
		return Pod{Refusal: refusal}
	}
	replica, err := a.cluster.NewReplica(pod, claims, t.Siblings)
	if err != nil {
		return Pod{Refusal: fit.Limit{Rule: fit.Admission, Detail: err.Error()}}
	}
	admitted := Pod{Replica: replica}
	if t.Fidelity != template.Admitted {
		if admitted.Charges, err = a.chargesOf(view, replica, t.Fidelity); err != nil {
			return Pod{Refusal: fit.Limit{Rule: fit.Quota, Detail: err.Error()}}
		}
	}
	return admitted
}

func (a *Admitter) limitRangesOf(namespace string) []*corev1.LimitRange {
	if namespace == "" {
		return nil
	}
	ranges, _ := a.limitRanges.LimitRanges(namespace).List(labels.Everything())
	slices.SortFunc(ranges, func(a, b *corev1.LimitRange) int { return strings.Compare(a.Name, b.Name) })
	return ranges
}

// mutateAndValidate follows the order of the API server.
func (a *Admitter) mutateAndValidate(pod *corev1.Pod, ranges []*corev1.LimitRange, fidelity template.Fidelity) error {
	if ns, err := a.namespaces.Get(pod.Namespace); err == nil && ns.Status.Phase == corev1.NamespaceTerminating {
		return fmt.Errorf("namespace %s is being deleted", pod.Namespace)
	}
	if pod.Spec.PriorityClassName == "" {
		pod.Spec.PriorityClassName = a.defaultPriorityClass()
	}
	if fidelity != template.Bare {
		coreconversion.SetObjectDefaults_Pod(pod)
	} else if len(ranges) > 0 {
		resources := &pod.Spec.Containers[0].Resources
		resources.Requests = maps.Clone(resources.Requests) // the caller's
	}
	pod.Spec.Tolerations = slices.Clip(pod.Spec.Tolerations)

	internal := &core.Pod{}
	if err := coreconversion.Convert_v1_Pod_To_core_Pod(pod, internal, nil); err != nil {
		return err
	}
	if err := a.mutate(internal, ranges); err != nil {
		return err
	}
	if fidelity != template.Bare {
		podregistry.Strategy.PrepareForCreate(context.Background(), internal) // merges matchLabelKeys
	}
	if fidelity == template.Whole {
		if err := validate(internal, ranges); err != nil {
			return err
		}
	}
	return coreconversion.Convert_core_Pod_To_v1_Pod(internal, pod, nil)
}

func (a *Admitter) mutate(pod *core.Pod, ranges []*corev1.LimitRange) error {
	for _, r := range ranges {
		if err := limitranger.PodMutateLimitFunc(r, pod); err != nil {
			return err
		}
	}
	creation := admission.NewAttributesRecord(pod, nil, core.Kind("Pod").WithVersion("v1"), pod.Namespace, pod.Name,
		core.Resource("pods").WithVersion("v1"), "", admission.Create, nil, true, nil)
	if err := a.tolerations.Admit(context.Background(), creation, nil); err != nil {
		return err
	}
	if pod.Spec.RuntimeClassName != nil {
		// A class that the member lacks may be on its way, and limits nothing.
		if _, missing := a.runtimeClasses.Get(*pod.Spec.RuntimeClassName); missing == nil {
			return a.runtimeClass.Admit(context.Background(), creation, nil)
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

// defaultPriorityClass is the lowest of those marked as the default, or empty.
func (a *Admitter) defaultPriorityClass() (name string) {
	classes, _ := a.priorityClasses.List(labels.Everything())
	var lowest int32
	for _, class := range classes {
		if class.GlobalDefault && (name == "" || class.Value < lowest) {
			name, lowest = class.Name, class.Value
		}
	}
	return name
}
