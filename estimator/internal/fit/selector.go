package fit

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/headroom-k8s/headroom/snapshot"
)

// nodeSelector asks Kubernetes' matcher once for each class of nodes that agree on every label that
// the pod reads.
type nodeSelector struct {
	affinity nodeaffinity.RequiredNodeAffinity
	nodes    []*snapshot.Node
	objects  snapshot.NodeObjects
	class    []int32 // for each node, from -1 up; nil if every node must be asked about
	verdicts []int8  // by class + 1: 1 matches, -1 does not, 0 not asked yet
	done     func() error
	gaveUp   bool // time ran out, and some verdicts are wrong
}

func (r *Replica) selectsNodes() bool { return r.HasNodeAffinity() || len(r.Pod.Spec.NodeSelector) > 0 }

// newNodeSelector returns nil if the pod allows every node.
func newNodeSelector(ctx context.Context, r *Replica, nodes *snapshot.Nodes) *nodeSelector {
	if !r.selectsNodes() {
		return nil
	}
	s := &nodeSelector{done: ctx.Err, affinity: r.nodeAffinity(), nodes: nodes.List}
	keys, byName := keysOf(requiredAffinity(r.Pod))
	for key := range r.Pod.Spec.NodeSelector {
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

func (s *nodeSelector) ask(node int32) int8 {
	s.gaveUp = s.gaveUp || s.done() != nil
	if s.gaveUp {
		return -1
	}
	// As in kube-scheduler, a term that cannot be parsed matches nothing.
	if ok, _ := s.affinity.Match(s.objects.Of(s.nodes[node])); ok {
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
			class = d.Of
			classes = len(d.Values)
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
	refined := make([]int32, len(class))
	width := len(d.Values) + 1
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
