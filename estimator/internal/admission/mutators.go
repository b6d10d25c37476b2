package admission

import (
	"cmp"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	"k8s.io/kubernetes/pkg/apis/core"
)

// mutator is a mutating webhook or policy that may change a pod. With the zero mutator, none does.
type mutator struct {
	name string
	// unread says that none is known to, but that some could not be read.
	unread bool
}

// mutator takes any match condition to be met, since those can depend on who creates the pod.
// Listers fail only on a bad selector.
func (c *creation) mutator() mutator {
	api := c.snapshot.Objects().Admissionregistration().V1()
	var names []string
	configurations, _ := api.MutatingWebhookConfigurations().Lister().List(labels.Everything())
	for _, configuration := range configurations {
		for _, webhook := range configuration.Webhooks {
			if slices.ContainsFunc(webhook.Rules, c.matchesRule) && c.matchesSelectors(webhook.NamespaceSelector, webhook.ObjectSelector) {
				names = append(names, "the mutating webhook "+webhook.Name)
			}
		}
	}
	bindings, _ := api.MutatingAdmissionPolicyBindings().Lister().List(labels.Everything())
	for _, binding := range bindings {
		policy, err := api.MutatingAdmissionPolicies().Lister().Get(binding.Spec.PolicyName)
		if err == nil && c.matches(policy.Spec.MatchConstraints) && c.matches(binding.Spec.MatchResources) {
			names = append(names, "the mutating policy "+policy.Name)
		}
	}
	if len(names) > 0 {
		return mutator{name: slices.Min(names)}
	}
	readWebhooks := c.view.HasAll("mutatingwebhookconfigurations")
	readPolicies := c.view.HasAll("mutatingadmissionpolicies") && c.view.HasAll("mutatingadmissionpolicybindings")
	// Few clusters have both, so a dump that has either is taken to have all that there are.
	if !c.snapshot.Live() {
		return mutator{unread: !readWebhooks && !readPolicies}
	}
	return mutator{unread: !readWebhooks || !readPolicies}
}

func (c *creation) matches(m *admissionv1.MatchResources) bool {
	if m == nil {
		return true
	}
	// A rule for certain names cannot be about pods whose names are generated.
	matchesRule := func(r admissionv1.NamedRuleWithOperations) bool {
		return len(r.ResourceNames) == 0 && c.matchesRule(r.RuleWithOperations)
	}
	included := len(m.ResourceRules) == 0 || slices.ContainsFunc(m.ResourceRules, matchesRule)
	return included && !slices.ContainsFunc(m.ExcludeResourceRules, matchesRule) && c.matchesSelectors(m.NamespaceSelector, m.ObjectSelector)
}

func (c *creation) matchesRule(rule admissionv1.RuleWithOperations) bool {
	pod := &core.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: cmp.Or(c.Namespace, metav1.NamespaceDefault)}}
	return (&rules.Matcher{Rule: rule, Attr: creationOf(pod)}).Matches()
}

// matchesSelectors takes a namespace that the member lacks to have just the label that all have.
func (c *creation) matchesSelectors(namespaces, objects *metav1.LabelSelector) bool {
	selects := func(wire *metav1.LabelSelector, set labels.Set) bool {
		selector, err := metav1.LabelSelectorAsSelector(wire)
		return wire == nil || err != nil || selector.Matches(set)
	}
	namespace := labels.Merge(c.policy.Labels, labels.Set{corev1.LabelMetadataName: c.Namespace})
	return selects(namespaces, namespace) && selects(objects, c.Pod.Labels)
}
