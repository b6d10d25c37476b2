package admission

import (
	"cmp"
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

// learner gives a pod what the member's own admission added to a running pod of its revision.
type learner struct {
	*request
	running *corev1.PodSpec
	added   []string // in words
}

// learn takes only the containers, which can never raise the count, if the running pod's revision is only likely.
func learn(r *request) {
	running := r.Running.Outline.Decode()
	pod := &r.Pod.Spec
	if running == nil || !descendsFrom(running, pod, r.Running.Proven) {
		return
	}
	l := learner{request: r, running: running}
	l.addContainers(&pod.Containers, running.Containers)
	l.addContainers(&pod.InitContainers, running.InitContainers)
	if r.Running.Proven && r.Workload != nil {
		l.addResources()
		l.addPlacement()
	}
	if len(l.added) > 0 {
		r.note("learned", "Admission added to this workload's running pods, and is taken to do so again: %s.", strings.Join(l.added, ", "))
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
// follow it.
func (l *learner) addContainers(own *[]corev1.Container, running []corev1.Container) {
	next := 0
	for _, container := range running {
		if i := slices.IndexFunc(*own, func(c corev1.Container) bool { return c.Name == container.Name }); i >= 0 {
			next = i + 1
			continue
		}
		container.SecurityContext = nil
		*own = slices.Insert(*own, next, container)
		next++
		l.added = append(l.added, "container "+container.Name)
	}
}

// addResources leaves defaults to the namespace's present LimitRanges, if it has some. Any other request
// is a resize of that one pod, unless something mutates new ones.
func (l *learner) addResources() {
	for i := range l.Pod.Spec.Containers {
		own := &l.Pod.Spec.Containers[i]
		theirs := containerNamed(l.running.Containers, own.Name).Resources
		for _, name := range slices.Sorted(maps.Keys(theirs.Requests)) {
			request, stated := own.Resources.Requests[name]
			if !stated {
				request, stated = own.Resources.Limits[name]
			}
			isNew := !stated && len(l.policy.LimitRanges) == 0
			differs := snapshot.AmountOf(name, theirs.Requests[name]) != snapshot.AmountOf(name, request)
			if isNew || differs && l.mutator().name != "" {
				setResource(&own.Resources.Requests, name, theirs.Requests)
				setResource(&own.Resources.Limits, name, theirs.Limits)
				l.added = append(l.added, string(name)+" for "+own.Name)
			}
		}
	}
}

// setResource makes a list agree with another on one resource.
func setResource(list *corev1.ResourceList, name corev1.ResourceName, like corev1.ResourceList) {
	delete(*list, name)
	if quantity, has := like[name]; has {
		*list = quota.Add(*list, corev1.ResourceList{name: quantity})
	}
}

// addPlacement leaves to a RuntimeClass what comes from that.
func (l *learner) addPlacement() {
	running := l.running
	pod := &l.Pod.Spec
	for _, t := range running.Tolerations {
		same := func(other corev1.Toleration) bool { return other.MatchToleration(&t) }
		known := slices.ContainsFunc(pod.Tolerations, same) || slices.ContainsFunc(defaultTolerations(), same)
		if !known && running.RuntimeClassName == nil {
			pod.Tolerations = append(pod.Tolerations, t)
			l.added = append(l.added, "a toleration of "+cmp.Or(t.Key, "every taint"))
		}
	}
	if pod.RuntimeClassName == nil && running.RuntimeClassName != nil {
		pod.RuntimeClassName = running.RuntimeClassName
		l.added = append(l.added, "runtime class "+*pod.RuntimeClassName)
	}
	if len(running.NodeSelector) > len(pod.NodeSelector) && running.RuntimeClassName == nil {
		pod.NodeSelector = labels.Merge(running.NodeSelector, pod.NodeSelector)
		l.added = append(l.added, "a node selector")
	}
	dryrun.Unmerge(running)
	// A DaemonSet's controller ties each pod to its own node.
	if l.Daemon == nil && rulesIn(running.Affinity) > rulesIn(pod.Affinity) {
		pod.Affinity = running.Affinity
		l.added = append(l.added, "affinity")
	}
	if len(running.TopologySpreadConstraints) > len(pod.TopologySpreadConstraints) {
		pod.TopologySpreadConstraints = running.TopologySpreadConstraints
		l.added = append(l.added, "topology spread")
	}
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
