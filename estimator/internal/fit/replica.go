package fit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/headroom-k8s/headroom/snapshot"
)

// Claims is what a pod's volume and device claims come to.
type Claims struct {
	Volumes []Claim[*corev1.PersistentVolumeClaim]
	Devices []Claim[*resourcev1.ResourceClaim]
}

// Claim is one claim that a pod uses.
type Claim[T any] struct {
	Object T
	Origin Origin
	// StandsFor, if set, is the extended resource that the claim meets on nodes that do not offer it.
	StandsFor corev1.ResourceName
}

// Origin says where a claim comes from.
type Origin uint8

// All replicas share a claim unless it is Generated.
const (
	Existing  Origin = iota // the member has it
	Arriving                // it comes with the workload
	Generated               // a template makes one for each replica
)

// Replica is an admitted pod, with its rules parsed. It is never modified.
type Replica struct {
	Pod  *corev1.Pod
	Cost snapshot.Amounts
	Claims

	cluster          *Cluster
	ports            []corev1.ContainerPort
	attracts, repels []fwk.AffinityTerm
	spreads          []constraint // those that must hold
	preferredSpreads []constraint
}

// NewReplica prepares a pod. Siblings, if not empty, are the labels of the pods that kube-scheduler
// spreads it away from without being asked to.
func (c *Cluster) NewReplica(pod *corev1.Pod, claims Claims, siblings labels.Set) (r *Replica, err error) {
	r = &Replica{Pod: pod, Cost: snapshot.CostOf(pod), Claims: claims, cluster: c, ports: schedutil.GetHostPorts(pod)}
	r.Devices = append(r.Devices, c.standIns(pod.Namespace, r.Cost)...)
	if r.attracts, err = fwk.GetAffinityTerms(pod, fwk.GetPodAffinityTerms(pod.Spec.Affinity)); err != nil {
		return nil, fmt.Errorf("podAffinity: %w", err)
	}
	if r.repels, err = fwk.GetAffinityTerms(pod, fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)); err != nil {
		return nil, fmt.Errorf("podAntiAffinity: %w", err)
	}
	if err = r.parseSpreads(siblings); err != nil {
		return nil, fmt.Errorf("topologySpreadConstraints: %w", err)
	}
	return r, nil
}

// Independent reports that the replica has no rule about other pods, volumes or devices.
// Other pods may still repel it.
func (r *Replica) Independent() bool {
	return len(r.ports)+len(r.attracts)+len(r.repels)+len(r.spreads)+len(r.Pod.Spec.Volumes)+len(r.Devices) == 0
}

// Quick reports that counting the replica, if nothing repels it, is one short pass over the nodes.
func (r *Replica) Quick() bool {
	const few = 16
	spec := &r.Pod.Spec
	return r.Independent() && requiredAffinity(r.Pod) == nil && len(spec.Tolerations)+len(spec.NodeSelector)+len(r.Cost) <= 2*few
}

// Concerns reports whether pods of a shape bear on where the replica may run, other than by the
// resources that they take.
func (r *Replica) Concerns(shape *snapshot.Shape) bool {
	if r.repelledBy(shape) {
		return true
	}
	if r.Independent() {
		return false
	}
	selects := func(term fwk.AffinityTerm) bool { return r.cluster.selects(&term, shape.Namespace, shape.Labels) }
	counts := func(c constraint) bool { return c.counts(r, shape) }
	samePort := func(theirs corev1.ContainerPort) bool {
		return slices.ContainsFunc(r.ports, func(ours corev1.ContainerPort) bool { return ours.HostPort == theirs.HostPort })
	}
	return slices.ContainsFunc(r.attracts, selects) || slices.ContainsFunc(r.repels, selects) ||
		slices.ContainsFunc(r.spreads, counts) || slices.ContainsFunc(shape.Ports, samePort) || r.sharesVolume(shape)
}

func (r *Replica) repelledBy(shape *snapshot.Shape) bool {
	for i := range shape.Repels {
		if r.selectedBy(&shape.Repels[i]) {
			return true
		}
	}
	return false
}

func (r *Replica) selectedBy(term *fwk.AffinityTerm) bool {
	return r.cluster.selects(term, r.Pod.Namespace, r.Pod.Labels)
}

// selects is AffinityTerm.Matches for a pod of which only the namespace and labels are kept.
func (c *Cluster) selects(term *fwk.AffinityTerm, namespace string, podLabels labels.Set) bool {
	return term.Selector.Matches(podLabels) && c.covers(term, namespace)
}

func (c *Cluster) covers(term *fwk.AffinityTerm, namespace string) bool {
	return term.Namespaces.Has(namespace) ||
		!labels.MatchesNothing(term.NamespaceSelector) && term.NamespaceSelector.Matches(labels.Set(c.namespace(namespace).Labels))
}
