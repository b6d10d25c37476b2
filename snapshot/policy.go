package snapshot

import (
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
)

// Policy is what admission reads for every pod of a namespace. It is gathered when it changes,
// since listers would cost each estimate more than its counting does.
type Policy struct {
	// Terminating is a namespace that is being deleted.
	Terminating bool
	// LimitRanges and Quotas are ordered by name.
	LimitRanges []*corev1.LimitRange
	Quotas      []*corev1.ResourceQuota
	// DefaultPriorityClass is the same for every namespace, and may be empty.
	DefaultPriorityClass string
	// Labels are the namespace's, and nil if the cluster lacks it.
	Labels map[string]string
	// PluginAnnotation is one of the namespace's annotations that an optional admission plugin reads, or empty.
	PluginAnnotation string
	// HooksVersion changes with the cluster's admission webhooks and policies.
	HooksVersion uint64
	// Version changes when anything but quota does that bears on admitting the namespace's pods.
	Version uint64
	// Amended says that it is not the cluster's own, which Version is about.
	Amended bool
}

// With returns the policy of a namespace as it would be once some objects had been applied. The Namespace may be nil.
func (p Policy) With(name string, namespace *corev1.Namespace, ranges []*corev1.LimitRange, quotas []*corev1.ResourceQuota) Policy {
	if namespace != nil {
		before := p
		p.setNamespace(namespace)
		p.Terminating = before.Terminating
		p.Amended = !maps.Equal(p.Labels, before.Labels) || p.PluginAnnotation != before.PluginAnnotation
	}
	for _, r := range ranges {
		i := slices.IndexFunc(p.LimitRanges, func(own *corev1.LimitRange) bool { return own.Name == r.Name })
		p.Amended = p.Amended || i < 0 || !equality.Semantic.DeepEqual(p.LimitRanges[i].Spec, r.Spec)
		p.LimitRanges = withItem(p.LimitRanges, i, r)
	}
	for _, q := range quotas {
		i := slices.IndexFunc(p.Quotas, func(own *corev1.ResourceQuota) bool { return own.Name == q.Name })
		applied := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: q.Name}, Spec: q.Spec}
		if i >= 0 {
			applied.Status.Used = p.Quotas[i].Status.Used
		}
		p.Quotas = withItem(p.Quotas, i, applied)
	}
	return p
}

// withItem returns a copy of a list with an item at an index or, for -1, at its end.
func withItem[T any](list []T, i int, item T) []T {
	if i < 0 {
		return append(slices.Clip(list), item)
	}
	return slices.Replace(slices.Clone(list), i, i+1, item)
}

// setNamespace adds to the labels that there are.
func (p *Policy) setNamespace(namespace *corev1.Namespace) {
	p.Terminating = namespace.Status.Phase == corev1.NamespaceTerminating
	p.Labels = labels.Merge(p.Labels, labels.Merge(namespace.Labels, labels.Set{corev1.LabelMetadataName: namespace.Name}))
	for _, key := range pluginAnnotations {
		if namespace.Annotations[key] != "" {
			p.PluginAnnotation = key
		}
	}
}

// pluginAnnotations are those of PodTolerationRestriction, PodNodeSelector, and OpenShift's like of it.
var pluginAnnotations = []string{
	"scheduler.alpha.kubernetes.io/defaultTolerations",
	"scheduler.alpha.kubernetes.io/tolerationsWhitelist",
	"scheduler.alpha.kubernetes.io/node-selector",
	"openshift.io/node-selector",
}

// policies keeps each namespace's Policy in step with the objects that it is gathered from.
type policies struct {
	objects     informers.SharedInformerFactory
	byNamespace map[string]Policy
	// These hold for all namespaces.
	version, hooksVersion uint64
	defaultPriorityClass  string
}

// Policy has no more than DefaultPriorityClass for an empty or unknown namespace.
func (v View) Policy(namespace string) Policy {
	all := v.s.policies
	policy := all.byNamespace[namespace]
	policy.DefaultPriorityClass = all.defaultPriorityClass
	policy.HooksVersion = all.hooksVersion
	policy.Version = max(policy.Version, all.version)
	return policy
}

// follow takes any change of an object, and the version of the snapshot that it brings about.
// Listers fail only on a bad selector.
func (s *policies) follow(changed runtime.Object, version uint64) {
	namespace := nameOf(changed).Namespace
	switch o := changed.(type) {
	case *corev1.Namespace:
		namespace = o.Name
	case *corev1.LimitRange:
	case *corev1.ResourceQuota:
		version = s.byNamespace[namespace].Version
	case *schedulingv1.PriorityClass:
		s.updateDefaultPriorityClass()
		s.version = version
		return
	case *nodev1.RuntimeClass:
		s.version = version
		return
	case *admissionv1.MutatingWebhookConfiguration, *admissionv1.MutatingAdmissionPolicy, *admissionv1.MutatingAdmissionPolicyBinding,
		*admissionv1.ValidatingWebhookConfiguration, *admissionv1.ValidatingAdmissionPolicy, *admissionv1.ValidatingAdmissionPolicyBinding:
		s.version = version
		s.hooksVersion = version
		return
	default:
		return
	}
	p := Policy{Version: version}
	core := s.objects.Core().V1()
	if ns, err := core.Namespaces().Lister().Get(namespace); err == nil {
		p.setNamespace(ns)
	}
	p.LimitRanges, _ = core.LimitRanges().Lister().LimitRanges(namespace).List(labels.Everything())
	p.Quotas, _ = core.ResourceQuotas().Lister().ResourceQuotas(namespace).List(labels.Everything())
	slices.SortFunc(p.LimitRanges, func(a, b *corev1.LimitRange) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(p.Quotas, func(a, b *corev1.ResourceQuota) int { return strings.Compare(a.Name, b.Name) })
	if namespace != "" && (p.Labels != nil || len(p.LimitRanges)+len(p.Quotas) > 0) {
		s.byNamespace[namespace] = p
	} else {
		delete(s.byNamespace, namespace)
	}
}

// updateDefaultPriorityClass takes the lowest of those that are marked, as the API server does.
func (s *policies) updateDefaultPriorityClass() {
	classes, _ := s.objects.Scheduling().V1().PriorityClasses().Lister().List(labels.Everything())
	s.defaultPriorityClass = ""
	var lowest int32
	for _, class := range classes {
		if class.GlobalDefault && (s.defaultPriorityClass == "" || class.Value < lowest) {
			s.defaultPriorityClass = class.Name
			lowest = class.Value
		}
	}
}

// QuotaUsed is how much of one of a quota's resources is in use. That is what its status says,
// unless the status lacks it or the pod watch may have got ahead of it: then the namespace's pods
// are counted too, so that a new pod's quota never looks free.
func (v View) QuotaUsed(quota *corev1.ResourceQuota, name corev1.ResourceName) int64 {
	stated, known := quota.Status.Used[name]
	used := AmountOf(name, stated)
	ns := v.s.pods.namespaces[quota.Namespace]
	if ns == nil || len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
		return used
	}
	if known && !ns.grown {
		return used
	}
	if resource, ok := strings.CutPrefix(string(name), LimitPrefix); ok {
		return max(used, ns.limits.of(corev1.ResourceName(resource)))
	}
	resource := strings.TrimPrefix(strings.TrimPrefix(string(name), corev1.DefaultResourceRequestsPrefix), "count/")
	return max(used, ns.requests.of(corev1.ResourceName(resource)))
}
