package admission

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/headroom-k8s/headroom/estimator/internal/dryrun"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// mayBeMisjudged reports that the API server may make something else of the pod than we do. That is so if anything
// bears on it whose settings cannot be read. docs/accuracy.md has the list.
func (c *creation) mayBeMisjudged() bool {
	pod := &c.Pod.Spec
	f := c.reviewer().findings()
	return c.firstHook() != nil ||
		slices.ContainsFunc(hookResources, func(resource string) bool { return !c.view.HasAll(resource) }) ||
		c.policy.PluginAnnotation != "" || // PodNodeSelector, PodTolerationRestriction
		len(pod.NodeSelector)+len(pod.Tolerations) > 0 || // the same two, by their settings for the whole cluster
		hasTaint(c.view.Nodes(), corev1.TaintNodeMemoryPressure) || // PodTolerationRestriction has most pods tolerate that
		requestsTaintedResource(pod, c.view.Nodes()) || // ExtendedResourceToleration
		repelsBeyondNode(pod) || // LimitPodHardAntiAffinityTopology
		c.Workload.ServiceAccount != "" || // ServiceAccount
		pod.PriorityClassName != "" || looksInOtherNamespaces(pod) || // ResourceQuota's limitedResources
		f.insecure != nil || f.privileged || // Pod Security's defaults and exemptions, --allow-privileged
		f.invalid != nil || f.priority != nil || usesNewFields(pod) // the release, and its feature gates
}

func hasTaint(nodes *snapshot.Nodes, key string) bool {
	return slices.ContainsFunc(nodes.Partitions, func(p snapshot.Partition) bool {
		return slices.ContainsFunc(p.Taints, func(t corev1.Taint) bool { return t.Key == key })
	})
}

// requestsTaintedResource is about extended resources after which some node's taint is named.
func requestsTaintedResource(pod *corev1.PodSpec, nodes *snapshot.Nodes) bool {
	for c := range podutil.ContainerIter(pod, podutil.InitContainers|podutil.Containers) {
		for _, list := range [...]corev1.ResourceList{c.Resources.Requests, c.Resources.Limits} {
			for name := range list {
				if hasTaint(nodes, string(name)) && corehelper.IsExtendedResourceName(name) {
					return true
				}
			}
		}
	}
	return false
}

func repelsBeyondNode(pod *corev1.PodSpec) bool {
	return slices.ContainsFunc(fwk.GetPodAntiAffinityTerms(pod.Affinity), func(t corev1.PodAffinityTerm) bool {
		return t.TopologyKey != corev1.LabelHostname
	})
}

func anyTerm(pod *corev1.PodSpec, test func(corev1.PodAffinityTerm) bool) bool {
	return slices.ContainsFunc(fwk.GetPodAffinityTerms(pod.Affinity), test) ||
		slices.ContainsFunc(fwk.GetPodAntiAffinityTerms(pod.Affinity), test)
}

func looksInOtherNamespaces(pod *corev1.PodSpec) bool {
	return anyTerm(pod, func(t corev1.PodAffinityTerm) bool { return len(t.Namespaces) > 0 || t.NamespaceSelector != nil })
}

// usesNewFields is about those that bear on a count, and that an API server drops while their feature gate is off.
func usesNewFields(pod *corev1.PodSpec) bool {
	return pod.Resources != nil || len(pod.ResourceClaims) > 0 ||
		anyTerm(pod, func(t corev1.PodAffinityTerm) bool { return len(t.MatchLabelKeys)+len(t.MismatchLabelKeys) > 0 }) ||
		slices.ContainsFunc(pod.InitContainers, func(c corev1.Container) bool { return c.RestartPolicy != nil })
}

// takeDryRun reports whether the API server has admitted the pod, which is then the one that came back.
func (c *creation) takeDryRun() (admitted bool, err error) {
	if c.dryRun == nil || !c.admitter.askAlways && !c.mayBeMisjudged() {
		return false, nil
	}
	var outcome dryrun.Outcome
	outcome, c.remarks.Trial = c.dryRun(c.view, &c.Template)
	if outcome.Admitted == "" {
		return false, c.takeRefusal(outcome)
	}
	c.dryRunAdmitted = true
	result := outcome.Admitted.Decode()
	result.Spec.Volumes = append(c.Pod.Spec.Volumes, result.Spec.Volumes...)
	c.Pod.Spec = result.Spec
	c.Pod.Labels = labels.Merge(c.Pod.Labels, result.Labels)
	return true, nil
}

// takeRefusal returns an error if an outcome shows that the workload's controller could create no pod.
func (c *creation) takeRefusal(outcome dryrun.Outcome) error {
	names := func(words string) func(hook) bool {
		return func(h hook) bool { return strings.Contains(words, h.quoted) }
	}
	why := outcome.Failure
	switch denier := c.findHook(names(outcome.Denial)); {
	case outcome.Denial == "" && c.findHook(names(outcome.Outage)) != nil:
		return errors.New(outcome.Outage)
	case outcome.Denial == "":
	case denier != nil && denier.readsUser:
		why = errors.New("the " + denier.name + " has refused Headroom, and goes by who asks")
	case outcome.LacksAccount && c.accountMayCome():
		why = errors.New("its service account is on its way")
	default:
		return errors.New(outcome.Denial)
	}
	c.note("dry-run", "The dry run gave no verdict, so this counts the pod that local admission makes: %v.", why)
	return nil
}

func (c *creation) accountMayCome() bool {
	name := c.Workload.ServiceAccount
	return c.Setting.Account == controlplane.Sent || c.Setting.Account != controlplane.Elsewhere && c.awaits("ServiceAccount "+name)
}
