package fit

import (
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Claims is what a pod's volume and device claims come to.
type Claims struct {
	Volumes []Claim[*corev1.PersistentVolumeClaim]
	Devices []Claim[*resourcev1.ResourceClaim]
	// Needs has the Volumes that take from a stock which can run out, the smallest first.
	Needs []storage.Need
}

// Claim is one claim that a pod uses.
type Claim[T any] struct {
	Object T
	Origin Origin
	// Unchecked says that too little is known to refuse a node for a volume claim.
	Unchecked bool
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
	Attachments storage.Demands
	Ports       []corev1.ContainerPort
	// Attracts and Repels are the required pod affinity and anti-affinity.
	Attracts, Repels []fwk.AffinityTerm
	// Daemon is set for a pod that runs once on each node, and has the nodes where it does already.
	// Such a replica is only counted, and never held.
	Daemon sets.Set[string]
	// PartnerMayCome says that, while no pod attracts the replica, one is taken to be on its way.
	PartnerMayCome bool

	cluster *Cluster
	// nodeAffinity is parsed on first use, and has the node selector too.
	nodeAffinity     func() nodeaffinity.RequiredNodeAffinity
	spreads          []constraint // those that must hold
	preferredSpreads []constraint
}

// NewReplica prepares a pod. Siblings, if not empty, are the labels of the pods that kube-scheduler
// spreads it away from without being asked to.
func (c *Cluster) NewReplica(pod *corev1.Pod, claims Claims, siblings labels.Set) (r *Replica, err error) {
	r = &Replica{Pod: pod, Cost: snapshot.CostOf(pod), Claims: claims, Ports: schedutil.GetHostPorts(pod), cluster: c}
	r.nodeAffinity = sync.OnceValue(func() nodeaffinity.RequiredNodeAffinity { return nodeaffinity.GetRequiredNodeAffinity(pod) })
	if len(c.ignored) > 0 {
		r.Cost = slices.DeleteFunc(r.Cost, func(a snapshot.Amount) bool { return c.Ignores(a.Name) })
	}
	r.Devices = append(r.Devices, c.standIns(pod.Namespace, r.Cost)...)
	r.Attachments = r.attachments()
	r.Attracts, err = fwk.GetAffinityTerms(pod, fwk.GetPodAffinityTerms(pod.Spec.Affinity))
	if err != nil {
		return nil, fmt.Errorf("podAffinity: %w", err)
	}
	r.Repels, err = fwk.GetAffinityTerms(pod, fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity))
	if err != nil {
		return nil, fmt.Errorf("podAntiAffinity: %w", err)
	}
	if err := r.parseSpreads(siblings); err != nil {
		return nil, fmt.Errorf("topologySpreadConstraints: %w", err)
	}
	return r, nil
}

// Spreads has the pods that each required spread constraint counts, and its topology key.
func (r *Replica) Spreads() []fwk.AffinityTerm { return r.termsOf(r.spreads) }

// Terms has all the replica's selectors of other pods. Preferences count only for placing.
func (r *Replica) Terms(placing bool) []fwk.AffinityTerm {
	terms := slices.Concat(r.Attracts, r.Repels, r.Spreads())
	if placing {
		terms = append(terms, r.termsOf(r.preferredSpreads)...)
	}
	return terms
}

// OtherScheduler is empty for a pod that the cluster's default scheduler places.
func (r *Replica) OtherScheduler() string {
	if name := r.Pod.Spec.SchedulerName; name != corev1.DefaultSchedulerName {
		return name
	}
	return ""
}

// Independent reports that the replica has no rule about other pods, volumes or devices.
// Other pods may still repel it.
func (r *Replica) Independent() bool {
	rules := len(r.Ports) + len(r.Attracts) + len(r.Repels) + len(r.spreads) + len(r.Pod.Spec.Volumes) + len(r.Devices)
	return rules == 0 && r.Daemon == nil
}

// NodesDependOnEachOther reports that placing a replica on one node can open others to the next.
func (r *Replica) NodesDependOnEachOther() bool { return len(r.Attracts)+len(r.spreads) > 0 }

// OneToANode reports that no two of the replicas can share a node.
func (r *Replica) OneToANode() bool {
	return len(r.Ports) > 0 || slices.ContainsFunc(r.Repels, func(term fwk.AffinityTerm) bool { return r.SelectedBy(&term) })
}

// HasNodeAffinity reports that the replica requires more of a node's labels than its selector says.
func (r *Replica) HasNodeAffinity() bool { return requiredAffinity(r.Pod) != nil }

// Quick reports that counting the replica, if nothing repels it, is one short pass over the nodes.
func (r *Replica) Quick() bool {
	const few = 32
	spec := &r.Pod.Spec
	return r.Independent() && !r.HasNodeAffinity() && len(spec.Tolerations)+len(spec.NodeSelector)+len(r.Cost) <= few
}

// Concerns reports whether pods of a shape bear on where the replica may run, other than by the
// resources that they take.
func (r *Replica) Concerns(shape *snapshot.Shape) bool {
	if r.Independent() {
		return r.repelledBy(shape)
	}
	return r.MayClashWith(shape) || r.MayGainBy(shape) || r.sharesClaim(shape)
}

// MayGainBy reports whether a pod of a shape could open nodes to the replica.
func (r *Replica) MayGainBy(shape *snapshot.Shape) bool {
	return r.anySelects(r.Attracts, shape) || slices.ContainsFunc(r.spreads, func(c constraint) bool { return c.counts(r, shape) })
}

// Shape is what other pods see of the replica.
func (r *Replica) Shape() *snapshot.Shape {
	shape := snapshot.ShapeOf(r.Pod)
	shape.Cost = r.Cost
	return shape
}

// MayClashWith reports whether a pod of a shape could keep the replica off its node.
func (r *Replica) MayClashWith(shape *snapshot.Shape) bool {
	bothUseDisks := slices.ContainsFunc(r.Pod.Spec.Volumes, storage.IsDisk) && slices.ContainsFunc(shape.Volumes, storage.IsDisk)
	return r.repelledBy(shape) || r.anySelects(r.Repels, shape) || r.UsesAPortOf(shape.Ports) || bothUseDisks
}

// UsesAPortOf reports whether the replica has one of some host ports.
func (r *Replica) UsesAPortOf(ports []corev1.ContainerPort) bool {
	return slices.ContainsFunc(ports, func(theirs corev1.ContainerPort) bool {
		return slices.ContainsFunc(r.Ports, func(ours corev1.ContainerPort) bool { return ours.HostPort == theirs.HostPort })
	})
}

func (r *Replica) anySelects(terms []fwk.AffinityTerm, shape *snapshot.Shape) bool {
	for i := range terms {
		if r.cluster.Selects(&terms[i], shape.Namespace, shape.Labels) {
			return true
		}
	}
	return false
}

func (r *Replica) repelledBy(shape *snapshot.Shape) bool {
	for i := range shape.Repels {
		if r.SelectedBy(&shape.Repels[i]) {
			return true
		}
	}
	return false
}

// SelectedBy reports whether a term selects the replica.
func (r *Replica) SelectedBy(term *fwk.AffinityTerm) bool {
	return r.cluster.Selects(term, r.Pod.Namespace, r.Pod.Labels)
}
