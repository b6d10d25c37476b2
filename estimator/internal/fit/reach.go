package fit

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/headroom-k8s/headroom/snapshot"
)

// reach finds the nodes that the replica's tolerations, node selector and node affinity allow.
func (t *Tally) reach(ctx context.Context) {
	pod, nodes := t.replica.Pod, t.room.Nodes
	for i := range nodes.Partitions {
		p := &nodes.Partitions[i]
		tolerated := Tolerates(pod.Spec.Tolerations, p.Taints)
		t.tolerated = append(t.tolerated, tolerated)
		if tolerated {
			added := t.slots[len(t.slots):][:p.To-p.From]
			for j := range added {
				added[j] = slot{p.From + int32(j), Max}
			}
			t.slots = t.slots[:len(t.slots)+len(added)]
		}
	}
	t.reached(Limit{Rule: Taint}, len(nodes.List))
	if len(t.slots) == 0 && len(nodes.Partitions) > 0 {
		taints := nodes.Partitions[0].Taints
		i := slices.IndexFunc(taints, func(taint corev1.Taint) bool { return tolerationOf(pod.Spec.Tolerations, &taint) < 0 })
		t.Limit.Detail = taints[i].ToString() + " is not tolerated"
	}

	if excluded := t.room.Excluded; excluded != nil {
		before := len(t.slots)
		t.slots = slices.DeleteFunc(t.slots, func(s slot) bool { return excluded[s.node] })
		t.reached(Limit{Rule: Excluded}, before)
	}

	before := len(t.slots)
	if name := pinnedNode(pod); name != "" {
		node, exists := nodes.Index(name)
		t.slots = slices.DeleteFunc(t.slots, func(s slot) bool { return !exists || s.node != node })
	}
	if t.selector = newNodeSelector(ctx, pod, nodes); t.selector != nil {
		t.slots = t.selector.filter(t.slots)
	}
	t.reached(Limit{Rule: NodeAffinity}, before)
	if t.Reachable = int32(len(t.slots)); t.Reachable == 0 && before > 0 {
		t.Limit.Detail = "no node that the pod tolerates matches"
	}
}

func (t *Tally) reached(why Limit, before int) {
	if len(t.slots) < before {
		t.exclude(why, before-len(t.slots))
		t.Limit = why
	}
}

// Tolerates reports whether every taint is tolerated.
func Tolerates(tolerations []corev1.Toleration, taints []corev1.Taint) bool {
	for i := range taints {
		if tolerationOf(tolerations, &taints[i]) < 0 {
			return false
		}
	}
	return true
}

func tolerationOf(tolerations []corev1.Toleration, taint *corev1.Taint) int {
	for i := range tolerations {
		// The keys are compared here first only because that is quicker than the call.
		if t := &tolerations[i]; (t.Key == "" || t.Key == taint.Key) && t.ToleratesTaint(logr.Discard(), taint, true) {
			return i
		}
	}
	return -1
}

func requiredAffinity(pod *corev1.Pod) *corev1.NodeSelector {
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// pinnedNode is the only node that a pod can run on, if it names one as a DaemonSet's pods do.
func pinnedNode(pod *corev1.Pod) string {
	if required := requiredAffinity(pod); required != nil && len(required.NodeSelectorTerms) == 1 && pod.Spec.NodeName == "" {
		for _, field := range required.NodeSelectorTerms[0].MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return pod.Spec.NodeName
}

// nodeSelector asks Kubernetes' matcher once for each class of nodes that agree on every label that
// the pod reads.
type nodeSelector struct {
	affinity nodeaffinity.RequiredNodeAffinity
	nodes    []*corev1.Node
	class    []int32 // for each node, from -1 up; nil if every node must be asked about
	verdicts []int8  // by class + 1: 1 matches, -1 does not, 0 not asked yet
	done     func() error
	gaveUp   bool // time ran out, and some verdicts are wrong
}

// newNodeSelector returns nil if the pod allows every node.
func newNodeSelector(ctx context.Context, pod *corev1.Pod, nodes *snapshot.Nodes) *nodeSelector {
	required := requiredAffinity(pod)
	if required == nil && len(pod.Spec.NodeSelector) == 0 {
		return nil
	}
	s := &nodeSelector{done: ctx.Err, affinity: nodeaffinity.GetRequiredNodeAffinity(pod), nodes: nodes.List}
	keys, byName := keysOf(required)
	for key := range pod.Spec.NodeSelector {
		keys = append(keys, key)
	}
	if !byName {
		var classes int
		s.class, classes = classify(nodes, keys)
		s.verdicts = make([]int8, classes+1)
	}
	return s
}

func (s *nodeSelector) matches(node int32) bool {
	if s.class == nil {
		return s.ask(node) > 0
	}
	verdict := &s.verdicts[s.class[node]+1]
	if *verdict == 0 {
		*verdict = s.ask(node)
	}
	return *verdict > 0
}

// filter keeps the slots that match, and makes no call for a class that has its verdict.
func (s *nodeSelector) filter(slots []slot) []slot {
	if s.class == nil {
		return slices.DeleteFunc(slots, func(slot slot) bool { return !s.matches(slot.node) })
	}
	class, verdicts, kept := s.class, s.verdicts, 0
	for _, slot := range slots {
		verdict := &verdicts[class[slot.node]+1]
		if *verdict == 0 {
			*verdict = s.ask(slot.node)
		}
		slots[kept] = slot
		kept += int(*verdict+1) >> 1
	}
	return slots[:kept]
}

func (s *nodeSelector) ask(node int32) int8 {
	if s.gaveUp = s.gaveUp || s.done() != nil; s.gaveUp {
		return -1
	}
	// As in kube-scheduler, a term that cannot be parsed matches nothing.
	if ok, _ := s.affinity.Match(s.nodes[node]); ok {
		return 1
	}
	return -1
}

// keysOf lists the labels that a selector reads, and says whether it also reads the node's name.
func keysOf(selector *corev1.NodeSelector) (keys []string, byName bool) {
	if selector == nil {
		return nil, false
	}
	for _, term := range selector.NodeSelectorTerms {
		byName = byName || len(term.MatchFields) > 0
		for _, requirement := range term.MatchExpressions {
			keys = append(keys, requirement.Key)
		}
	}
	return keys, byName
}

// classify numbers the nodes from -1 to below classes, so that two have the same number just if
// they agree on every key. The result must not be modified.
func classify(nodes *snapshot.Nodes, keys []string) (class []int32, classes int) {
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		d := nodes.Domains(key)
		switch {
		case class == nil:
			class, classes = d.Of, len(d.Values)
		case len(d.Values) > 0:
			class, classes = refine(class, classes, d)
		}
	}
	if class == nil {
		class = slices.Repeat([]int32{-1}, len(nodes.List))
	}
	return class, classes
}

func refine(class []int32, classes int, d *snapshot.Domains) ([]int32, int) {
	refined, width := make([]int32, len(class)), len(d.Values)+1
	if pairs := (classes + 1) * width; pairs <= 2*len(class) {
		for i, c := range class {
			refined[i] = (c+1)*int32(width) + d.Of[i]
		}
		return refined, pairs
	}
	ids := map[[2]int32]int32{}
	for i, c := range class {
		id, ok := ids[[2]int32{c, d.Of[i]}]
		if !ok {
			id = int32(len(ids))
			ids[[2]int32{c, d.Of[i]}] = id
		}
		refined[i] = id
	}
	return refined, len(ids)
}

// Reachable marks the nodes that the replica's tolerations, node selector and node affinity allow.
func (r *Replica) Reachable(ctx context.Context, room Room) []bool {
	t := &Tally{replica: r, room: room, slots: make([]slot, 0, len(room.Nodes.List))}
	t.reach(ctx)
	reachable := make([]bool, len(room.Nodes.List))
	for _, s := range t.slots {
		reachable[s.node] = true
	}
	return reachable
}
