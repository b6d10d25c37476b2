package admission

import (
	"cmp"
	"regexp"
	"slices"
	"sync/atomic"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	"k8s.io/client-go/informers"
	"k8s.io/kubernetes/pkg/apis/core"
)

// ownGuard matches the chart's policies, which are only about the pods that Headroom itself sends.
var ownGuard = regexp.MustCompile(`^headroom.*-dry-run-only$`)

// hook is an admission webhook or policy that is asked when pods are created. Any match condition is
// taken to be met, since those can depend on who creates the pod.
type hook struct {
	name string
	// quoted is its own name as the API server's refusals have it.
	quoted  string
	mutates bool
	// readsUser says that its expressions ask who creates the pod.
	readsUser bool
	// A pod's namespace and labels must match all of these.
	namespaces, objects []labels.Selector
}

// hookList is the cluster's hooks at one Policy.HooksVersion, the mutating ones first.
type hookList struct {
	version uint64
	hooks   []hook
}

// hookCache reads the cluster's hooks once for each version of them. It is safe for concurrent use.
type hookCache struct {
	objects informers.SharedInformerFactory
	latest  atomic.Pointer[hookList]
}

// firstHook is nil if no hook matches the pod.
func (r *request) firstHook() *hook { return r.findHook(func(hook) bool { return true }) }

// findHook is the first wanted hook that matches the pod, or nil. It takes a namespace that the member lacks to have
// just the label that all have.
func (r *request) findHook(wanted func(hook) bool) *hook {
	hooks := r.hooks.at(r.policy.HooksVersion)
	if len(hooks) == 0 {
		return nil
	}
	namespace := labels.Merge(r.policy.Labels, labels.Set{corev1.LabelMetadataName: r.Namespace})
	for i, h := range hooks {
		if wanted(h) && allMatch(h.namespaces, namespace) && allMatch(h.objects, r.Pod.Labels) {
			return &hooks[i]
		}
	}
	return nil
}

func allMatch(selectors []labels.Selector, set labels.Set) bool {
	return !slices.ContainsFunc(selectors, func(s labels.Selector) bool { return !s.Matches(set) })
}

// mutator is a mutating webhook or policy that may change a pod. With the zero mutator, none does.
type mutator struct {
	name string
	// unread says that none is known to, but that some could not be read.
	unread bool
}

func (r *request) mutator() mutator {
	if h := r.firstHook(); h != nil && h.mutates {
		return mutator{name: "the " + h.name}
	}
	readWebhooks := r.view.HasAll("mutatingwebhookconfigurations")
	readPolicies := r.view.HasAll("mutatingadmissionpolicies") && r.view.HasAll("mutatingadmissionpolicybindings")
	// Few clusters have both, so a dump that has either is taken to have all that there are.
	if !r.live {
		return mutator{unread: !readWebhooks && !readPolicies}
	}
	return mutator{unread: !readWebhooks || !readPolicies}
}

func (c *hookCache) at(version uint64) []hook {
	list := c.latest.Load()
	if list == nil || list.version != version {
		list = &hookList{version: version}
		c.read(list)
		c.latest.Store(list)
	}
	return list.hooks
}

// read needs an open View. Listers fail only on a bad selector.
func (c *hookCache) read(list *hookList) {
	api := c.objects.Admissionregistration().V1()
	mutating, _ := api.MutatingWebhookConfigurations().Lister().List(labels.Everything())
	for _, configuration := range mutating {
		for _, w := range configuration.Webhooks {
			list.addWebhook(webhook("mutating", w.Name, w.MatchConditions), w.Rules, w.NamespaceSelector, w.ObjectSelector)
		}
	}
	validating, _ := api.ValidatingWebhookConfigurations().Lister().List(labels.Everything())
	for _, configuration := range validating {
		for _, w := range configuration.Webhooks {
			list.addWebhook(webhook("validating", w.Name, w.MatchConditions), w.Rules, w.NamespaceSelector, w.ObjectSelector)
		}
	}
	mutatingBindings, _ := api.MutatingAdmissionPolicyBindings().Lister().List(labels.Everything())
	for _, b := range mutatingBindings {
		if policy, err := api.MutatingAdmissionPolicies().Lister().Get(b.Spec.PolicyName); err == nil {
			list.addPolicy(policyHook("mutating", policy.Name, policy.Spec.String()), policy.Spec.MatchConstraints, b.Spec.MatchResources)
		}
	}
	validatingBindings, _ := api.ValidatingAdmissionPolicyBindings().Lister().List(labels.Everything())
	for _, b := range validatingBindings {
		policy, err := api.ValidatingAdmissionPolicies().Lister().Get(b.Spec.PolicyName)
		if err == nil && !ownGuard.MatchString(policy.Name) && slices.Contains(b.Spec.ValidationActions, admissionv1.Deny) {
			list.addPolicy(policyHook("validating", policy.Name, policy.Spec.String()), policy.Spec.MatchConstraints, b.Spec.MatchResources)
		}
	}
	// "mutating" sorts before "validating".
	slices.SortFunc(list.hooks, func(x, y hook) int { return cmp.Compare(x.name, y.name) })
}

// aboutUser matches an expression that reads who makes a request.
var aboutUser = regexp.MustCompile(`\buserInfo\b|\bauthorizer\.`)

func webhook(kind, name string, conditions []admissionv1.MatchCondition) hook {
	h := hook{name: kind + " webhook " + name, quoted: `webhook "` + name + `"`, mutates: kind == "mutating"}
	h.readsUser = slices.ContainsFunc(conditions, func(c admissionv1.MatchCondition) bool { return aboutUser.MatchString(c.Expression) })
	return h
}

// policyHook takes the policy's whole spec, as text.
func policyHook(kind, name, spec string) hook {
	return hook{
		name:      kind + " policy " + name,
		quoted:    "'" + name + "' with binding",
		mutates:   kind == "mutating",
		readsUser: aboutUser.MatchString(spec),
	}
}

func (l *hookList) addWebhook(h hook, matched []admissionv1.RuleWithOperations, namespaces, objects *metav1.LabelSelector) {
	if slices.ContainsFunc(matched, matchesPods) {
		h.narrow(namespaces, objects)
		l.hooks = append(l.hooks, h)
	}
}

// addPolicy takes what a policy and its binding match. Either may be nil.
func (l *hookList) addPolicy(h hook, matches ...*admissionv1.MatchResources) {
	// A rule for certain names cannot be about pods whose names are generated.
	matchesAllPods := func(r admissionv1.NamedRuleWithOperations) bool {
		return len(r.ResourceNames) == 0 && matchesPods(r.RuleWithOperations)
	}
	for _, m := range matches {
		if m == nil {
			continue
		}
		included := len(m.ResourceRules) == 0 || slices.ContainsFunc(m.ResourceRules, matchesAllPods)
		if !included || slices.ContainsFunc(m.ExcludeResourceRules, matchesAllPods) {
			return
		}
		h.narrow(m.NamespaceSelector, m.ObjectSelector)
	}
	l.hooks = append(l.hooks, h)
}

func matchesPods(rule admissionv1.RuleWithOperations) bool {
	pod := &core.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault}}
	return (&rules.Matcher{Rule: rule, Attr: creationOf(pod)}).Matches()
}

// narrow takes a selector that is missing or bad to match everything.
func (h *hook) narrow(namespaces, objects *metav1.LabelSelector) {
	if selector, err := metav1.LabelSelectorAsSelector(namespaces); namespaces != nil && err == nil {
		h.namespaces = append(h.namespaces, selector)
	}
	if selector, err := metav1.LabelSelectorAsSelector(objects); objects != nil && err == nil {
		h.objects = append(h.objects, selector)
	}
}
