package fit

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom-k8s/headroom/snapshot"
)

// reach finds the nodes that the replica's tolerations, node selector and node affinity allow.
func (t *Tally) reach(ctx context.Context, only []int32) {
	pod := t.replica.Pod
	nodes := t.resources.Nodes
	t.tolerated = t.tolerated[:0]
	t.reachable = t.reachable[:0]
	t.Reachable = int32(len(nodes.List))
	for i := range nodes.Partitions {
		p := &nodes.Partitions[i]
		t.tolerated = append(t.tolerated, Tolerates(pod.Spec.Tolerations, p.Taints))
		if t.tolerated[i] {
			t.reachable = extend(t.reachable, p.From, p.To)
		}
	}
	if t.reached(Taint) {
		t.Limit.Detail = t.untolerated(&nodes.Partitions[0]) + " is not tolerated"
	}

	if excluded := t.resources.Excluded; excluded != nil {
		t.leaveOut(excluded)
		t.reached(Excluded)
	}

	if only != nil {
		t.narrowTo(only)
	}
	if name := t.replica.PinnedNode(); name != "" {
		var pinned []int32
		if node, exists := nodes.Index(name); exists {
			pinned = append(pinned, node)
		}
		t.narrowTo(pinned)
	}
	t.selector = newNodeSelector(ctx, t.replica, nodes)
	if t.selector != nil {
		t.narrow(t.selector.class, t.selector.matches)
	}
	if t.reached(NodeAffinity) {
		t.Limit.Detail = "no node that the pod tolerates matches"
	}
}

// untolerated names the first taint that keeps the replica off a partition.
func (t *Tally) untolerated(p *snapshot.Partition) string {
	i := slices.IndexFunc(p.Taints, func(taint corev1.Taint) bool { return tolerationOf(t.replica.Pod.Spec.Tolerations, &taint) < 0 })
	return p.Taints[i].ToString()
}

// blameTaint names a taint as the limit, if the replica needs a resource that only nodes with such have.
func (t *Tally) blameTaint() {
	if t.Limit.Rule != Resource && t.Limit.Rule != NodeAffinity {
		return
	}
	for _, need := range t.replica.Cost {
		if p := t.onlyBehindTaint(t.resources.Nodes.Allocatable[need.Name]); p != nil {
			t.Limit = Limit{Taint, t.untolerated(p) + " is not tolerated, on the only nodes that have " + string(need.Name)}
			return
		}
	}
}

// onlyBehindTaint is a partition that offers a resource on a node that the replica selects, or nil if any
// that it tolerates offers it too.
func (t *Tally) onlyBehindTaint(offered []int64) (behind *snapshot.Partition) {
	partitions := t.resources.Nodes.Partitions
	for i := 0; i < len(partitions) && offered != nil; i++ {
		for node := partitions[i].From; node < partitions[i].To; node++ {
			switch {
			case offered[node] == 0:
			case t.tolerated[i]:
				return nil
			case behind == nil && (t.selector == nil || t.selector.matches(node)):
				behind = &partitions[i]
			}
		}
	}
	return behind
}

// narrowTo keeps the reachable nodes that are in an ordered list.
func (t *Tally) narrowTo(nodes []int32) {
	kept, ahead := t.spare[:0], t.reachable
	for _, node := range nodes {
		for len(ahead) > 0 && ahead[0].to <= node {
			ahead = ahead[1:]
		}
		if len(ahead) > 0 && ahead[0].from <= node {
			kept = extend(kept, node, node+1)
		}
	}
	t.reachable, t.spare = kept, t.reachable
}

// narrow keeps the reachable nodes that are allowed. Neighbours of one class share a verdict.
func (t *Tally) narrow(class []int32, allowed func(node int32) bool) {
	kept := t.spare[:0]
	for _, s := range t.reachable {
		for from, to := s.from, s.from; from < s.to; from = to {
			for to++; class != nil && to < s.to && class[to] == class[from]; {
				to++
			}
			if allowed(from) {
				kept = extend(kept, from, to)
			}
		}
	}
	t.reachable, t.spare = kept, t.reachable
}

// leaveOut keeps the reachable nodes that are not marked.
func (t *Tally) leaveOut(marks []bool) {
	kept := t.spare[:0]
	for _, s := range t.reachable {
		for from := s.from; from < s.to; {
			to := s.to
			if run := slices.Index(marks[from:to], !marks[from]); run >= 0 {
				to = from + int32(run)
			}
			if !marks[from] {
				kept = extend(kept, from, to)
			}
			from = to
		}
	}
	t.reachable, t.spare = kept, t.reachable
}

func extend(spans []span, from, to int32) []span {
	if last := len(spans) - 1; last >= 0 && spans[last].to == from {
		spans[last].to = to
		return spans
	}
	return append(spans, span{from, to})
}

// reached records the nodes that a rule has just shut out, and reports whether they were the last.
func (t *Tally) reached(rule Rule) bool {
	before := t.Reachable
	t.Reachable = 0
	for _, s := range t.reachable {
		t.Reachable += s.to - s.from
	}
	if t.Reachable < before {
		t.Limit = Limit{Rule: rule}
		t.exclude(t.Limit, int(before-t.Reachable))
	}
	return t.Reachable == 0 && before > 0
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

// Reaches reports whether the replica's tolerations, node selector and node affinity allow one node.
func (r *Replica) Reaches(nodes *snapshot.Nodes, node int32) bool {
	if pinned := r.PinnedNode(); pinned != "" && pinned != nodes.List[node].Name {
		return false
	}
	if !Tolerates(r.Pod.Spec.Tolerations, nodes.Partitions[nodes.PartitionOf(node)].Taints) {
		return false
	}
	if !r.selectsNodes() {
		return true
	}
	matches, _ := r.nodeAffinity().Match(nodes.List[node].Object())
	return matches
}

// PinnedNode is the only node that the replica can run on, if it names one as a DaemonSet's pods do.
func (r *Replica) PinnedNode() string {
	pod := r.Pod
	if required := requiredAffinity(pod); required != nil && len(required.NodeSelectorTerms) == 1 && pod.Spec.NodeName == "" {
		for _, field := range required.NodeSelectorTerms[0].MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return pod.Spec.NodeName
}
