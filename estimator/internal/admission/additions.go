package admission

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	quota "k8s.io/apiserver/pkg/quota/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/headroom-k8s/headroom/estimator/internal/dryrun"
	"github.com/headroom-k8s/headroom/snapshot"
)

// This file has the two ways to know what the member's own admission adds to a pod: a dry run, and
// the pods that it has admitted before.

// dryRun reports whether the API server has admitted the pod, which is then the one that came back.
func (c *creation) dryRun() (admitted bool, err error) {
	if c.dryRuns == nil || c.Workload == nil || c.local {
		return false, nil
	}
	var outcome dryrun.Outcome
	outcome, c.trial = c.dryRuns.Lookup(c.view, &c.Template, c.forQuestion)
	switch {
	case outcome.Denial != "":
		return false, errors.New(outcome.Denial)
	case outcome.Failure != nil:
		c.note("dry-run", "The dry run gave no verdict, so this counts the pod that local admission makes: %v.", outcome.Failure)
		return false, nil //nolint:nilerr // Local admission takes over, and the note has the cause.
	}
	c.dryRunAdmitted = true
	result := outcome.Admitted.Decode()
	result.Spec.Volumes = append(c.Pod.Spec.Volumes, result.Spec.Volumes...)
	c.Pod.Spec = result.Spec
	c.Pod.Labels = labels.Merge(c.Pod.Labels, result.Labels)
	return true, nil
}

// learn gives the pod what admission added to a running pod of its revision. If that pod's revision is
// only likely, it learns only the containers, which can never raise the count.
func (c *creation) learn() {
	running := c.Running.Outline.Decode()
	pod := &c.Pod.Spec
	if running == nil || !descendsFrom(running, pod, c.Running.Proven) {
		return
	}
	added := slices.Concat(addContainers(&pod.Containers, running.Containers), addContainers(&pod.InitContainers, running.InitContainers))
	if c.Running.Proven && c.Workload != nil {
		added = slices.Concat(added, c.learnResources(running), c.learnPlacement(running))
	}
	if len(added) > 0 {
		c.note("learned", "Admission added to this workload's running pods, and is taken to do so again: %s.", strings.Join(added, ", "))
	}
}

func containerNamed(containers []corev1.Container, name string) *corev1.Container {
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
		return &containers[i]
	}
	return nil
}

// descendsFrom reports whether a running pod has all of a template's containers and, unless it is known
// to be of that revision, their requests.
func descendsFrom(running, template *corev1.PodSpec, proven bool) bool {
	for _, own := range template.Containers {
		theirs := containerNamed(running.Containers, own.Name)
		if theirs == nil {
			return false
		}
		for name, request := range own.Resources.Requests {
			if !proven && !request.Equal(theirs.Resources.Requests[name]) {
				return false
			}
		}
	}
	return true
}

// addContainers keeps the running pod's order, since a sidecar counts beside the init containers that
// follow it. It names what it adds.
func addContainers(own *[]corev1.Container, running []corev1.Container) (added []string) {
	next := 0
	for _, container := range running {
		if i := slices.IndexFunc(*own, func(c corev1.Container) bool { return c.Name == container.Name }); i >= 0 {
			next = i + 1
			continue
		}
		container.SecurityContext = nil
		*own = slices.Insert(*own, next, container)
		next++
		added = append(added, "container "+container.Name)
	}
	return added
}

// learnResources leaves defaults to the namespace's present LimitRanges, if it has some. A larger request
// is a resize of that one pod, unless something mutates new ones.
func (c *creation) learnResources(running *corev1.PodSpec) (added []string) {
	for i := range c.Pod.Spec.Containers {
		own := &c.Pod.Spec.Containers[i]
		theirs := containerNamed(running.Containers, own.Name).Resources
		for _, name := range slices.Sorted(maps.Keys(theirs.Requests)) {
			request, stated := own.Resources.Requests[name]
			if !stated {
				request, stated = own.Resources.Limits[name]
			}
			isNew := !stated && len(c.policy.LimitRanges) == 0
			larger := snapshot.AmountOf(name, theirs.Requests[name]) > snapshot.AmountOf(name, request)
			if isNew || larger && c.mutator().name != "" {
				setResource(&own.Resources.Requests, name, theirs.Requests)
				setResource(&own.Resources.Limits, name, theirs.Limits)
				added = append(added, string(name)+" for "+own.Name)
			}
		}
	}
	return added
}

// setResource makes a list agree with another on one resource.
func setResource(list *corev1.ResourceList, name corev1.ResourceName, like corev1.ResourceList) {
	delete(*list, name)
	if quantity, has := like[name]; has {
		*list = quota.Add(*list, corev1.ResourceList{name: quantity})
	}
}

// learnPlacement leaves to a RuntimeClass what comes from that.
func (c *creation) learnPlacement(running *corev1.PodSpec) (added []string) {
	pod := &c.Pod.Spec
	for _, t := range running.Tolerations {
		same := func(other corev1.Toleration) bool { return other.MatchToleration(&t) }
		if !slices.ContainsFunc(pod.Tolerations, same) && !slices.ContainsFunc(c.tolerations, same) && running.RuntimeClassName == nil {
			pod.Tolerations = append(pod.Tolerations, t)
			added = append(added, "a toleration of "+cmp.Or(t.Key, "every taint"))
		}
	}
	if pod.RuntimeClassName == nil && running.RuntimeClassName != nil {
		pod.RuntimeClassName = running.RuntimeClassName
		added = append(added, "runtime class "+*pod.RuntimeClassName)
	}
	if len(running.NodeSelector) > len(pod.NodeSelector) && running.RuntimeClassName == nil {
		pod.NodeSelector = labels.Merge(running.NodeSelector, pod.NodeSelector)
		added = append(added, "a node selector")
	}
	dryrun.Unmerge(running)
	// A DaemonSet's controller ties each pod to its own node.
	if c.Daemon == nil && rulesIn(running.Affinity) > rulesIn(pod.Affinity) {
		pod.Affinity = running.Affinity
		added = append(added, "affinity")
	}
	if len(running.TopologySpreadConstraints) > len(pod.TopologySpreadConstraints) {
		pod.TopologySpreadConstraints = running.TopologySpreadConstraints
		added = append(added, "topology spread")
	}
	return added
}

// rulesIn counts the required ones.
func rulesIn(affinity *corev1.Affinity) int {
	rules := len(fwk.GetPodAffinityTerms(affinity)) + len(fwk.GetPodAntiAffinityTerms(affinity))
	if affinity != nil && affinity.NodeAffinity != nil && affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			rules += len(term.MatchExpressions)
		}
	}
	return rules
}
