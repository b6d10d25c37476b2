package snapshot

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
)

// NodeKind is what nodes have in common that differ only by name. It is never modified.
type NodeKind struct {
	// Taints are as the node has them.
	Taints        []corev1.Taint
	Unschedulable bool

	// ownKeys are the labels that name a node, and labels has the others.
	ownKeys     []string
	labels      map[string]string
	allocatable Amounts
	zone        string
	// hardTaints are in order, with a cordon as one.
	hardTaints []corev1.Taint
	softTaints bool
	taintSet   unique.Handle[string] // equal for equal hardTaints
	key        [sha256.Size]byte     // equal for equal kinds
}

// nodeKinds remembers those of recent nodes. Forgetting one costs only the memory of a second copy.
var nodeKinds = lru.New(4096)

func kindOfNode(node *corev1.Node) *NodeKind {
	allocatable := AmountsOf(node.Status.Allocatable)
	key := kindKey(node, allocatable)
	if known, found := nodeKinds.Get(key); found {
		return known.(*NodeKind)
	}

	kind := &NodeKind{Unschedulable: node.Spec.Unschedulable, zone: node.Labels[corev1.LabelTopologyZone], key: key}
	kind.labels = internLabels(PoolLabels(node))
	for label := range node.Labels {
		if namesNode(node, label) {
			kind.ownKeys = append(kind.ownKeys, intern(label))
		}
	}
	for _, a := range allocatable {
		kind.allocatable = append(kind.allocatable, Amount{intern(a.Name), min(a.Value, maxAllocatable)})
	}
	for _, t := range node.Spec.Taints {
		kind.Taints = append(kind.Taints, corev1.Taint{Key: intern(t.Key), Value: t.Value, Effect: intern(t.Effect)})
	}
	kind.softTaints = slices.ContainsFunc(kind.Taints, isSoft)
	kind.hardTaints = hardTaintsOf(kind.Taints, node.Spec.Unschedulable)
	kind.taintSet = unique.Make(taintsKey(kind.hardTaints))
	nodeKinds.Add(key, kind)
	return kind
}

func kindKey(node *corev1.Node, allocatable Amounts) [sha256.Size]byte {
	text := strconv.AppendBool(make([]byte, 0, 1024), node.Spec.Unschedulable)
	add := func(word string) { text = append(binary.AppendUvarint(text, uint64(len(word))), word...) }
	add(taintsKey(node.Spec.Taints))
	add(node.Labels[corev1.LabelTopologyZone]) // even if it is the node's name
	for _, label := range slices.Sorted(maps.Keys(node.Labels)) {
		add(label)
		if text = strconv.AppendBool(text, namesNode(node, label)); !namesNode(node, label) {
			add(node.Labels[label])
		}
	}
	add("")
	for _, a := range allocatable {
		add(string(a.Name))
		text = binary.AppendVarint(text, a.Value)
	}
	return sha256.Sum256(text)
}

// PoolLabels is a node's labels without those that name it.
func PoolLabels(node *corev1.Node) map[string]string {
	shared := maps.Clone(node.Labels)
	maps.DeleteFunc(shared, func(key, _ string) bool { return namesNode(node, key) })
	return shared
}

func namesNode(node *corev1.Node, key string) bool {
	return key == corev1.LabelHostname || node.Labels[key] == node.Name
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
