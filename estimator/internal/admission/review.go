package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	podv1util "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/apis/core"
	coreconversion "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/capabilities"
	securityapi "k8s.io/pod-security-admission/api"
	securitypolicy "k8s.io/pod-security-admission/policy"
	"k8s.io/utils/lru"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/snapshot"
)

// maxReviews bounds the findings that are remembered. Forgetting one costs only its making.
const maxReviews = 4096

// findings is what the API server would hold against a whole pod, if nothing mutated it.
type findings struct {
	// priority comes before any webhook, and so is final.
	priority error
	invalid  error
	insecure error
	// privileged says that the pod breaks the baseline level, whatever its namespace allows.
	privileged bool
}

// reviewKey has all that findings depend on.
type reviewKey struct {
	namespace, revision string
	// A member's own findings go by its policy's version, and shared ones by the level of Pod Security.
	policy        uint64
	level         securityapi.LevelVersion
	whole, sketch bool
}

// reviewer judges a whole pod as the API server's validation and Pod Security would, once for each revision and policy.
type reviewer struct {
	plugins
	reviews *lru.Cache // the member's own
}

// review refuses a pod that fails validation or Pod Security, unless that may yet be mended.
func (r reviewer) review() error {
	if r.Workload == nil {
		return nil
	}
	f := r.findings()
	if f.priority != nil && r.reads("priorityclasses") {
		if err := r.refuseUnless(r.mayChange(), "priority", f.priority); err != nil {
			return err
		}
	}
	if f.invalid != nil {
		if err := r.refuseUnless(cmp.Or(r.mayChange(), r.mayBeMutated()), "validation", f.invalid); err != nil {
			return err
		}
	}
	if f.insecure != nil {
		return r.refuseUnless(cmp.Or(r.mayChange(), r.mayBeMutated(), r.mayBeExempt()), "pod-security", f.insecure)
	}
	return nil
}

func (r reviewer) findings() findings {
	if r.found == nil {
		r.found = new(r.examineOnce())
	}
	return *r.found
}

func (r reviewer) examineOnce() findings {
	w := r.Workload
	reviews := r.reviews
	key := reviewKey{namespace: r.Namespace, revision: w.Revision, policy: r.policy.Version, whole: w.Whole != "", sketch: w.Kind == ""}
	switch {
	case r.needsNothingOfTheMember() && r.Pod.Spec.PriorityClassName+r.policy.DefaultPriorityClass == "":
		reviews = sharedReviews
		key.policy = 0
		key.level = r.securityLevel()
	case r.policy.Amended, r.Classes.Runtime.Object != nil && !r.classes.hasRuntimeClass(r.Classes.Runtime.Object.Name):
		return r.examine() // no version covers what is on its way
	}
	cached, known := reviews.Get(key)
	if !known {
		cached = r.examine()
		reviews.Add(key, cached)
	}
	return cached.(findings)
}

// refuseUnless turns a refusal into a note if there is a doubt about it.
func (r reviewer) refuseUnless(doubt, code string, refusal error) error {
	if doubt == "" {
		return refusal
	}
	r.note(code, "As it stands, the API server would refuse this pod: %v. It is counted because %s.", refusal, doubt)
	r.remarks.Caveats.Add(caveat.Refusal)
	return nil
}

// mayChange is a doubt that the template is what the API server will be sent, or empty.
func (r reviewer) mayChange() string {
	switch custom := r.Workload.Custom; {
	case r.Overrides.Unknown != nil:
		return "an override may change it"
	case custom != nil && custom.Kind.Guessed():
		return "its controller may change it"
	}
	return ""
}

func (r reviewer) mayBeMutated() string {
	switch m := r.mutator(); {
	case m.name != "":
		return m.name + " may change it"
	case m.unread:
		return "the cluster's mutating webhooks, which may change it, were not read"
	}
	return ""
}

// maxWitnesses bounds the search for a pod that shows an exemption.
const maxWitnesses = 200

// mayBeExempt goes by the namespace's pods, since exemptions are in the API server's own settings.
func (r reviewer) mayBeExempt() string {
	level := r.securityLevel()
	tried := sets.Set[snapshot.Outline]{}
	seen := 0
	for g := range r.view.Groups(r.Namespace) {
		if seen++; seen > maxWitnesses {
			break
		}
		if g.Stage >= snapshot.Terminating || tried.Has(g.Outline) {
			continue
		}
		tried.Insert(g.Outline)
		if checkSecurity(level, &metav1.ObjectMeta{}, g.Outline.Decode()) != nil {
			return "pods that break the level run in the namespace, which may be exempt"
		}
	}
	return ""
}

// allowPrivileged is a setting of the API server that hardly any cluster can do without.
var allowPrivileged = sync.OnceFunc(func() { capabilities.Initialize(capabilities.Capabilities{AllowPrivileged: true}) })

func (r reviewer) examine() (f findings) {
	allowPrivileged()
	pod := r.fullestPod()
	coreconversion.SetObjectDefaults_Pod(pod)
	secured := &pod.Spec
	if r.Workload.Whole == "" {
		secured = r.Workload.Outline.Decode()
	}
	f.insecure = checkSecurity(r.securityLevel(), &pod.ObjectMeta, secured)
	baseline := securityapi.LevelVersion{Level: securityapi.LevelBaseline, Version: securityapi.LatestVersion()}
	f.privileged = checkSecurity(baseline, &pod.ObjectMeta, secured) != nil

	internal := &core.Pod{}
	if err := coreconversion.Convert_v1_Pod_To_core_Pod(pod, internal, nil); err != nil {
		f.invalid = err
		return f
	}
	if name := pod.Spec.PriorityClassName; name == "" || r.classes.hasPriorityClass(name) {
		f.priority = withoutPreamble(r.classes.priorityPlugin.Admit(context.Background(), creationOf(internal), nil))
	}
	f.invalid = r.validate(internal)
	return f
}

// fullestPod makes up for what a trimmed template or a sketch of one leaves out.
func (r reviewer) fullestPod() *corev1.Pod {
	w := r.Workload
	template := cmp.Or(w.Whole, w.Template).Decode()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace:   cmp.Or(r.Namespace, metav1.NamespaceDefault),
		Name:        "replica",
		Labels:      template.Labels,
		Annotations: template.Annotations,
	}}
	pod.Spec.ServiceAccountName = cmp.Or(pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount, "default")
	if w.Whole == "" || w.Kind == "" {
		for container := range podv1util.ContainerIter(&pod.Spec, podv1util.InitContainers|podv1util.Containers) {
			container.Image = cmp.Or(container.Image, "image")
		}
	}
	return pod
}

func (r reviewer) validate(pod *core.Pod) error {
	ctx := context.Background()
	if err := r.mutate(pod); err != nil {
		return err
	}
	if err := validateOnce(ctx, pod); err != nil {
		return err
	}
	if plugin := r.classes.runtimeClassPlugin(pod.Spec.RuntimeClassName, r.Classes.Runtime.Object); plugin != nil {
		return withoutPreamble(plugin.Validate(ctx, creationOf(pod), nil))
	}
	return nil
}

// withoutPreamble drops the name that we gave the pod from a plugin's refusal, which may be nil.
func withoutPreamble(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(strings.TrimPrefix(err.Error(), `pods "replica" is forbidden: `))
}

// securityLevel takes a namespace without the label to allow everything, as it does by default.
func (r reviewer) securityLevel() securityapi.LevelVersion {
	open := securityapi.LevelVersion{Level: securityapi.LevelPrivileged, Version: securityapi.LatestVersion()}
	policy, _ := securityapi.PolicyToEvaluate(r.policy.Labels, securityapi.Policy{Enforce: open}) // a bad label means restricted
	return policy.Enforce
}

var securityChecks = sync.OnceValue(func() securitypolicy.Evaluator {
	evaluator, err := securitypolicy.NewEvaluator(securitypolicy.DefaultChecks(), nil)
	utilruntime.Must(err)
	return evaluator
})

func checkSecurity(level securityapi.LevelVersion, meta *metav1.ObjectMeta, pod *corev1.PodSpec) error {
	if level.Level == securityapi.LevelPrivileged || pod == nil {
		return nil
	}
	result := securitypolicy.AggregateCheckResults(securityChecks().EvaluatePod(level, meta, pod))
	if result.Allowed {
		return nil
	}
	return fmt.Errorf("it violates PodSecurity %q: %s", level.String(), result.ForbiddenReason())
}
