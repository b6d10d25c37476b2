package snapshot

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// leastScoredImage is the size below which kube-scheduler does not prefer a node for having an image.
const leastScoredImage = 23 << 20

// unkept has the signs in a dump that a count may rest on something which the snapshot leaves out. Load fills it.
type unkept struct {
	nodes int
	// nodesWith counts the nodes that have each large image.
	nodesWith map[string]int
	// waiting has the pods without nodes, and scoring the terms by which others draw pods or keep them at a distance.
	waiting []waitingPod
	scoring map[string]fwk.AffinityTerm
	// selecting has the required anti-affinity that picks namespaces by their labels.
	selecting map[string]fwk.AffinityTerm

	swayed func() bool
}

type waitingPod struct {
	meta   metav1.ObjectMeta
	images []string
}

func newUnkept() *unkept {
	u := &unkept{nodesWith: map[string]int{}, scoring: map[string]fwk.AffinityTerm{}, selecting: map[string]fwk.AffinityTerm{}}
	u.swayed = sync.OnceValue(func() bool { return slices.ContainsFunc(u.waiting, u.sways) })
	return u
}

func (u *unkept) add(object runtime.Object) {
	switch o := object.(type) {
	case *corev1.Node:
		u.nodes++
		for _, image := range o.Status.Images {
			for i := 0; i < len(image.Names) && image.SizeBytes > leastScoredImage; i++ {
				u.nodesWith[image.Names[i]]++
			}
		}
	case *corev1.Pod:
		u.addPod(o)
	}
}

func (u *unkept) addPod(pod *corev1.Pod) {
	stage := stageOf(pod)
	if stage == Pending {
		waiting := waitingPod{meta: metav1.ObjectMeta{Namespace: pod.Namespace, Labels: pod.Labels}}
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			waiting.images = append(waiting.images, c.Image, c.Image+":latest")
		}
		u.waiting = append(u.waiting, waiting)
	}
	affinity := pod.Spec.Affinity
	if affinity == nil || stage >= Succeeded || limits.CheckPod(pod.Labels, &pod.Spec) != nil {
		return
	}
	scoring := slices.Clip(fwk.GetPodAffinityTerms(affinity))
	for _, weighted := range slices.Concat(
		ptr.Deref(affinity.PodAffinity, corev1.PodAffinity{}).PreferredDuringSchedulingIgnoredDuringExecution,
		ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{}).PreferredDuringSchedulingIgnoredDuringExecution,
	) {
		scoring = append(scoring, weighted.PodAffinityTerm)
	}
	addTerms(u.scoring, pod, scoring)
	addTerms(u.selecting, pod, slices.DeleteFunc(slices.Clone(fwk.GetPodAntiAffinityTerms(affinity)), func(t corev1.PodAffinityTerm) bool {
		return !NeedsNamespaceLabels(t)
	}))
}

func addTerms(all map[string]fwk.AffinityTerm, pod *corev1.Pod, terms []corev1.PodAffinityTerm) {
	parsed, _ := fwk.GetAffinityTerms(pod, terms) // kube-scheduler would not have placed a pod with a bad one
	for i, term := range parsed {
		all[pod.Namespace+"/"+string(encode(&terms[i]))] = term
	}
}

// NeedsNamespaceLabels reports that a term picks namespaces by more than their names.
func NeedsNamespaceLabels(term corev1.PodAffinityTerm) bool {
	selector, _ := metav1.LabelSelectorAsSelector(term.NamespaceSelector)
	if selector == nil {
		return false
	}
	requirements, _ := selector.Requirements()
	return slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() != corev1.LabelMetadataName })
}

func (u *unkept) sways(pod waitingPod) bool {
	onSomeNodes := func(image string) bool { return u.nodesWith[image] > 0 && u.nodesWith[image] < u.nodes }
	return slices.ContainsFunc(pod.images, onSomeNodes) || mayMatch(u.scoring, pod.meta.Namespace, pod.meta.Labels)
}

// mayMatch takes any selector of namespaces to match.
func mayMatch(terms map[string]fwk.AffinityTerm, namespace string, podLabels labels.Set) bool {
	for _, t := range terms {
		if (t.Namespaces.Has(namespace) || !labels.MatchesNothing(t.NamespaceSelector)) && t.Selector.Matches(podLabels) {
			return true
		}
	}
	return false
}

// Swayed reports that, in a dump, images or other pods' affinity bear on the node that a waiting pod will get. It is for
// a snapshot that has been loaded whole.
func (s *Snapshot) Swayed() bool { return s.unkept.swayed() }

// RepelsByNamespaceLabels reports that a dump has a pod which keeps others with these labels away, or not, depending on the
// labels of their namespace.
func (s *Snapshot) RepelsByNamespaceLabels(podLabels labels.Set) bool {
	return mayMatch(s.unkept.selecting, "", podLabels)
}
