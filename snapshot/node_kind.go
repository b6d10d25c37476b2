package snapshot

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
)

// nodeKind is what the nodes of one pool and zone have in common. It is never modified.
type nodeKind struct {
	allocatable Amounts
	zone        string
	// taints are as the node has them, and hardTaints in order, with a cordon as one.
	taints, hardTaints []corev1.Taint
	softTaints         bool
	taintSet           unique.Handle[string] // equal for equal hardTaints
}

// nodeKinds remembers those of recent nodes. Forgetting one costs only the memory of a second copy.
var nodeKinds = lru.New(1024)

func kindOfNode(node *corev1.Node) *nodeKind {
	kind := &nodeKind{allocatable: AmountsOf(node.Status.Allocatable), zone: node.Labels[corev1.LabelTopologyZone]}
	key := strconv.AppendBool(strconv.AppendQuote(nil, kind.zone), node.Spec.Unschedulable)
	for _, a := range kind.allocatable {
		key = strconv.AppendInt(strconv.AppendQuote(key, string(a.Name)), a.Value, 10)
	}
	key = append(append(key, 0), taintsKey(node.Spec.Taints)...)
	if known, found := nodeKinds.Get(string(key)); found {
		return known.(*nodeKind)
	}

	for i, a := range kind.allocatable {
		kind.allocatable[i] = Amount{intern(a.Name), min(a.Value, maxAllocatable)}
	}
	for _, t := range node.Spec.Taints {
		kind.taints = append(kind.taints, corev1.Taint{Key: intern(t.Key), Value: t.Value, Effect: intern(t.Effect)})
	}
	kind.softTaints = slices.ContainsFunc(kind.taints, isSoft)
	kind.hardTaints = hardTaintsOf(kind.taints, node.Spec.Unschedulable)
	kind.taintSet = unique.Make(taintsKey(kind.hardTaints))
	nodeKinds.Add(string(key), kind)
	return kind
}

func isSoft(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectPreferNoSchedule }

func hardTaintsOf(taints []corev1.Taint, cordoned bool) []corev1.Taint {
	hard := slices.DeleteFunc(slices.Clone(taints), isSoft)
	if cordoned {
		hard = append(hard, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	slices.SortFunc(hard, func(a, b corev1.Taint) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value), cmp.Compare(a.Effect, b.Effect))
	})
	return slices.Compact(hard)
}

func taintsKey(taints []corev1.Taint) string {
	var key strings.Builder
	for _, t := range taints {
		key.WriteString(t.Key + "\x00" + t.Value + "\x00" + string(t.Effect) + "\x00")
	}
	return key.String()
}
