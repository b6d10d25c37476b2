package limits

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
)

// CheckPod checks a pod, or the template of one.
func CheckPod(labels map[string]string, pod *corev1.PodSpec) error {
	var required *corev1.NodeSelector
	var preferred []corev1.PreferredSchedulingTerm
	if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil {
		required = pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		preferred = pod.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	claims := len(pod.ResourceClaims)
	for i := range pod.Volumes {
		if IsScheduled(&pod.Volumes[i]) {
			claims++
		}
	}
	return cmp.Or(CheckNodeClaim(pod.NodeSelector, required, pod.Tolerations),
		checkPreferences(preferred), checkContainers(pod), checkPodRules(pod),
		check(size{"labels", len(labels), maxLabels}, size{"volume and device claims", claims, maxClaims}))
}

// IsScheduled reports whether a volume bears on where its pod can run.
func IsScheduled(v *corev1.Volume) bool {
	return v.PersistentVolumeClaim != nil || v.Ephemeral != nil ||
		v.GCEPersistentDisk != nil || v.AWSElasticBlockStore != nil || v.ISCSI != nil || v.RBD != nil
}

// checkPreferences has lower limits than requirements have, since every node is scored by every term.
func checkPreferences(terms []corev1.PreferredSchedulingTerm) error {
	words := len(terms)
	for i := range terms {
		words += len(terms[i].Preference.MatchFields)
		for _, requirement := range terms[i].Preference.MatchExpressions {
			words += 1 + len(requirement.Values)
		}
	}
	return check(size{"terms, keys and values of preferred node affinity", words, maxRuleWords})
}

func checkContainers(pod *corev1.PodSpec) error {
	ports, resources := 0, len(pod.Overhead)
	for c := range podutil.ContainerIter(pod, podutil.InitContainers|podutil.Containers) {
		resources += len(c.Resources.Requests) + len(c.Resources.Limits)
		for _, port := range c.Ports {
			if port.HostPort > 0 || pod.HostNetwork {
				ports++
			}
		}
	}
	if resources > maxResources { // only then is it worth finding out how many of them differ
		names := sets.KeySet(pod.Overhead)
		for c := range podutil.ContainerIter(pod, podutil.InitContainers|podutil.Containers) {
			names.Insert(slices.Collect(maps.Keys(c.Resources.Requests))...).Insert(slices.Collect(maps.Keys(c.Resources.Limits))...)
		}
		resources = len(names)
	}
	return check(
		size{"containers", len(pod.Containers) + len(pod.InitContainers), maxContainers},
		size{"resources", resources, maxResources},
		size{"host ports", ports, maxHostPorts})
}

func checkPodRules(pod *corev1.PodSpec) error {
	terms := slices.Concat(fwk.GetPodAffinityTerms(pod.Affinity), fwk.GetPodAntiAffinityTerms(pod.Affinity))
	words, abroad := 0, 0
	for _, term := range terms {
		words += len(term.Namespaces) + len(term.MatchLabelKeys) + len(term.MismatchLabelKeys)
		words += wordsIn(term.LabelSelector) + wordsIn(term.NamespaceSelector)
		if len(term.Namespaces) > 1 || term.NamespaceSelector != nil {
			abroad++
		}
	}
	for _, constraint := range pod.TopologySpreadConstraints {
		words += len(constraint.MatchLabelKeys) + wordsIn(constraint.LabelSelector)
	}
	return check(
		size{"pod affinity terms and spread constraints", len(terms) + len(pod.TopologySpreadConstraints), maxPodRules},
		size{"pod affinity terms that look in several namespaces", abroad, maxTermsAbroad},
		size{"namespaces, keys and values in pod affinity and spread", words, maxRuleWords})
}

func wordsIn(selector *metav1.LabelSelector) (words int) {
	if selector == nil {
		return 0
	}
	for _, requirement := range selector.MatchExpressions {
		words += 1 + len(requirement.Values)
	}
	return words + len(selector.MatchLabels)
}

// Plain returns what stands for a pod that is past a limit: one that takes the same resources, and has no rule.
func Plain(pod corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	defaulted := &corev1.Pod{Spec: *pod.Spec.DeepCopy()}
	coredefaults.SetObjectDefaults_Pod(defaulted) // limits stand in for missing requests
	requests := PlainRequests(resourcehelper.PodRequests(defaulted, resourcehelper.PodResourcesOptions{}))
	plain := corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		Containers:        []corev1.Container{{Name: "main", Image: "main", Resources: corev1.ResourceRequirements{Requests: requests}}},
		NodeName:          pod.Spec.NodeName,
		Priority:          pod.Spec.Priority,
		PriorityClassName: pod.Spec.PriorityClassName,
		SchedulingGates:   pod.Spec.SchedulingGates[:min(1, len(pod.Spec.SchedulingGates))],
	}}
	if len(pod.Labels) <= maxLabels {
		plain.Labels = pod.Labels
	}
	return plain
}

// PlainRequests keeps only Kubernetes' own resources of a list that is too long. No node offers all the others.
func PlainRequests(requests corev1.ResourceList) corev1.ResourceList {
	if len(requests) <= maxResources {
		return requests
	}
	kept := maps.Clone(requests)
	maps.DeleteFunc(kept, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return !corehelper.IsOvercommitAllowed(name) || corehelper.IsPrefixedNativeResource(name)
	})
	return kept
}
