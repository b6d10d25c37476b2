package snapshot

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	fwk "k8s.io/kube-scheduler/framework"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/ptr"
)

// Stage is how far a pod is through its life.
type Stage uint8

// Only Bound and Terminating pods take room on a node.
const (
	Gated Stage = iota
	Pending
	Bound
	Terminating
	Succeeded
	Ended // failed, or deleted before it had a node
)

// Shape is what replicas have in common. It is never modified.
type Shape struct {
	Namespace string
	Labels    map[string]string
	// Owner is the pods' controller. For pods with none it has KindPod and no name.
	Owner Owner
	Stage Stage
	// Cost is what each pod takes of its node, with one of the node's pod slots.
	Cost Amounts
	// Unrequested is what kube-scheduler's scoring adds to Cost, under the names UnrequestedCPU and
	// UnrequestedMemory.
	Unrequested Amounts
	// Ports, Repels and Volumes are what other pods' scheduling depends on: the host ports, the
	// required anti-affinity, and the claims and disks.
	Ports   []corev1.ContainerPort
	Repels  []fwk.AffinityTerm
	Volumes []corev1.Volume
	// Template is set for pods that are pending or have no controller.
	Template Template
	// Outline is set for pods that have not ended. It is that of the first such pod, since pods with
	// the same controller, labels and cost are taken to be alike.
	Outline Outline
	// Nominated is the node on which kube-scheduler is making room for the pods, if they are pending.
	Nominated string
	// DaemonNode is the node that a DaemonSet has meant the pods for, while they have none.
	DaemonNode string
	// Gate is the first scheduling gate of pods that are gated.
	Gate string
	// Priority is set for pods that have not ended.
	Priority int32

	limits Amounts
	id     shapeID
}

// ShapeOf reduces a pod.
func ShapeOf(pod *corev1.Pod) *Shape {
	shape := draftShape(pod)
	return shape.complete(pod)
}

// draftShape does as much of ShapeOf as it takes to recognise a shape that is already known.
func draftShape(pod *corev1.Pod) Shape {
	s := Shape{Namespace: pod.Namespace, Owner: ownerOf(pod), Stage: stageOf(pod)}
	if s.Owner.Kind == "" {
		s.Owner.Ref = Ref{Kind: KindPod, Namespace: pod.Namespace}
	}
	if s.Stage == Pending || s.Owner.Name == "" {
		spec := pod.Spec
		spec.NodeName = ""
		s.Template = newTemplate(pod.Labels, &spec)
	}
	if s.Stage == Pending {
		s.Nominated = pod.Status.NominatedNodeName
	}
	if s.Stage == Gated {
		s.Gate = pod.Spec.SchedulingGates[0].Name
	}
	if s.Stage <= Pending && pod.Spec.Affinity != nil {
		s.DaemonNode, _ = daemonutil.GetTargetNodeName(pod) // most pods have none
	}
	var id shapeID
	if s.Stage < Succeeded {
		s.Labels = pod.Labels
		s.Priority = ptr.Deref(pod.Spec.Priority, 0)
		id.mix([3]string{"priority, node and gate", s.DaemonNode, s.Gate}, int64(s.Priority))
		s.Cost = CostOf(pod)
		s.Unrequested = UnrequestedOf(pod)
		s.limits = limitsOf(pod)
		s.Ports = schedutil.GetHostPorts(pod)
		s.Volumes = volumesOf(pod)
		for key, value := range s.Labels {
			id.mix([3]string{"label", key, value}, 0)
		}
		for _, a := range s.Cost {
			id.mix([3]string{"cost", string(a.Name)}, a.Value)
		}
		for _, a := range s.Unrequested {
			id.mix([3]string{"cost", string(a.Name)}, a.Value)
		}
		for _, a := range s.limits {
			id.mix([3]string{"limit", string(a.Name)}, a.Value)
		}
		for _, port := range s.Ports {
			id.mix([3]string{"port", port.HostIP, string(port.Protocol)}, int64(port.HostPort))
		}
		for i := range s.Volumes {
			id.mix([3]string{"volume", string(encode(&s.Volumes[i]))}, 0)
		}
		if s.Owner.Name == "" {
			s.Outline = outlineOf(&pod.Spec)
			id.mix([3]string{"outline", string(s.Outline.encoded.Value())}, 0)
		}
		terms := fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)
		for i := range terms {
			id.mix([3]string{"repels", string(encode(&terms[i]))}, 0)
		}
	}
	id.mix([3]string{s.Owner.FullKind(), s.Owner.Name, string(s.Owner.UID)}, int64(s.Stage))
	id.mix([3]string{s.Namespace, string(s.Template), s.Nominated}, -1)
	s.id = id
	return s
}

func (s Shape) complete(pod *corev1.Pod) *Shape {
	s.Namespace = intern(s.Namespace)
	s.Labels = internLabels(s.Labels)
	s.Owner.Ref = Ref{intern(s.Owner.Kind), s.Namespace, intern(s.Owner.Name), s.Owner.Group}
	for i := range s.Cost {
		s.Cost[i].Name = intern(s.Cost[i].Name)
	}
	if s.Stage < Succeeded {
		// kube-scheduler also ignores an existing pod's terms if it cannot parse them.
		s.Repels, _ = fwk.GetAffinityTerms(pod, fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity))
	}
	return &s
}

// Deployment is the Deployment that the pods' ReplicaSet belongs to, going by its name, or the zero
// Ref. It is known even before that ReplicaSet has been seen.
func (s *Shape) Deployment() Ref {
	if hash := s.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; hash != "" && s.Owner.FullKind() == KindReplicaSet {
		if name, ok := strings.CutSuffix(s.Owner.Name, "-"+hash); ok {
			return Ref{Kind: KindDeployment, Namespace: s.Namespace, Name: name}
		}
	}
	return Ref{}
}

// LimitPrefix marks the limits in a Footprint, as in a quota.
const LimitPrefix = "limits."

// Footprint is what each pod takes of its node and of quotas: its Cost, and its limits.
func (s *Shape) Footprint() Amounts {
	footprint := slices.Clone(s.Cost)
	for _, limit := range s.limits {
		if limit.Name == corev1.ResourceCPU || limit.Name == corev1.ResourceMemory {
			footprint = append(footprint, Amount{LimitPrefix + limit.Name, limit.Value})
		}
	}
	slices.SortFunc(footprint, Amount.Compare)
	return footprint
}

// OnNode reports whether the pods take room on their nodes.
func (s *Shape) OnNode() bool { return s.Stage == Bound || s.Stage == Terminating }

func stageOf(pod *corev1.Pod) Stage {
	switch deleted := pod.DeletionTimestamp != nil; {
	case pod.Status.Phase == corev1.PodSucceeded:
		return Succeeded
	case pod.Status.Phase == corev1.PodFailed, deleted && pod.Spec.NodeName == "":
		return Ended
	case deleted:
		return Terminating
	case pod.Spec.NodeName != "":
		return Bound
	case len(pod.Spec.SchedulingGates) > 0:
		return Gated
	}
	return Pending
}

// volumesOf gives a bound pod's generated claims their names.
func volumesOf(pod *corev1.Pod) []corev1.Volume {
	volumes := scheduledVolumes(pod.Spec.Volumes)
	for i := range volumes {
		if v := &volumes[i]; v.Ephemeral != nil && pod.Spec.NodeName != "" {
			claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: ephemeral.VolumeClaimName(pod, v)}
			v.VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: claim}
		}
	}
	return volumes
}

// shapeID is a 128-bit hash of a shape's facts, in any order. Its seeds are secret and differ for
// each process.
type shapeID [2]uint64

var shapeSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func (id *shapeID) mix(words [3]string, number int64) {
	fact := struct {
		words  [3]string
		number int64
	}{words, number}
	for i, seed := range shapeSeeds {
		id[i] += maphash.Comparable(seed, fact)
	}
}

// shapeCache remembers the shapes of recent pods. Forgetting one costs only its making.
type shapeCache struct {
	mu     sync.Mutex
	shapes map[shapeID]*Shape
}

const maxCachedShapes = 4096

func (c *shapeCache) shapeOf(pod *corev1.Pod) *Shape {
	draft := draftShape(pod)
	c.mu.Lock()
	defer c.mu.Unlock()
	shape := c.shapes[draft.id]
	if shape == nil {
		if c.shapes == nil || len(c.shapes) >= maxCachedShapes {
			c.shapes = map[shapeID]*Shape{}
		}
		shape = draft.complete(pod)
		if shape.Stage < Succeeded {
			shape.Outline = outlineOf(&pod.Spec)
		}
		c.shapes[draft.id] = shape
	}
	return shape
}
