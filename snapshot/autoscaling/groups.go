package autoscaling

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kubernetes/pkg/util/taints"

	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// silence is how old cluster-autoscaler's status may be. It writes it every ten seconds.
const silence = 5 * time.Minute

// groupLabels are those in which providers name a node's group. The status has a longer name that contains it.
var groupLabels = []string{
	"eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name", "kops.k8s.io/instancegroup", "cloud.google.com/gke-nodepool",
	"kubernetes.azure.com/agentpool", "agentpool", "cluster.x-k8s.io/deployment-name", "doks.digitalocean.com/node-pool-id",
	"hcloud/node-group", "autoscaling.k8s.io/nodegroup",
}

func (m *Member) nodeGroups(memory Memory) (pools []*Pool) {
	i := slices.IndexFunc(m.Objects, func(o *Object) bool { return o.status != nil })
	if i < 0 {
		return nil
	} else if fault := m.Objects[i].fault; fault != "" {
		return []*Pool{{Name: StatusName, Source: ClusterAutoscaler, Problem: fault}}
	}
	s, index := m.Objects[i].status, m.newNodeIndex()
	for _, g := range s.groups {
		nodes := index.nodesOf(g)
		p := &Pool{Name: g.name, Source: ClusterAutoscaler, Problem: g.problem, Size: m.started(nodes)}
		if m.olderThan(s.time, silence) {
			p.Problem = "cluster-autoscaler has stopped writing its status"
		}
		if p.Kinds = smallest(memory.remember(g.name, m.kindsOf(nodes))); len(p.Kinds) == 0 {
			p.Kinds = m.machineKinds(g.name)
		}
		p.Left = map[corev1.ResourceName]int64{NodeCount: int64(max(0, g.maxSize-g.target))}
		// The status is some seconds old, and a node may have started since.
		p.Coming = inTurn(p.Kinds, min(g.target-g.registered+g.notStarted, g.target-p.Size))
		pools = append(pools, p)
	}
	return pools
}

// nodeIndex finds the nodes of a group.
type nodeIndex struct {
	nodes []Node
	// byGroup has them by the values of their groupLabels.
	byGroup map[string][]int
}

func (m *Member) newNodeIndex() nodeIndex {
	x := nodeIndex{m.Nodes, map[string][]int{}}
	for i, node := range m.Nodes {
		for _, key := range groupLabels {
			if value := node.Labels.Get(key); value != "" && !slices.Contains(x.byGroup[value][max(0, len(x.byGroup[value])-1):], i) {
				x.byGroup[value] = append(x.byGroup[value], i)
			}
		}
	}
	return x
}

// nodesOf goes by the labels that the group's name contains. Of several, it takes the one that as many nodes have as the
// group has, and then the longest. Without any, it goes by the nodes' names, which some providers begin with the group's.
func (x nodeIndex) nodesOf(g nodeGroup) (nodes []int) {
	if g.registered == 0 {
		return nil
	}
	name := path.Base(g.name)
	_, zone, _ := strings.Cut(g.name, "/zones/")
	zone, _, _ = strings.Cut(zone, "/")
	inZone := func(all []int) []int {
		return slices.DeleteFunc(
			slices.Clone(all),
			func(i int) bool { return zone != "" && x.nodes[i].Labels.Get(corev1.LabelTopologyZone) != zone },
		)
	}
	var best string
	misfit := func(nodes []int) int { return max(len(nodes)-g.registered, g.registered-len(nodes)) }
	for value, labelled := range x.byGroup {
		if !hasWord(name, value) {
			continue
		}
		own := inZone(labelled)
		if best == "" || cmp.Or(cmp.Compare(misfit(own), misfit(nodes)), cmp.Compare(len(best), len(value)), cmp.Compare(value, best)) < 0 {
			best, nodes = value, own
		}
	}
	for i := 0; i < len(x.nodes) && best == ""; i++ {
		if strings.HasPrefix(x.nodes[i].Name, strings.TrimSuffix(name, "grp")) {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

// hasWord reports that a name has a word between its dashes or dots.
func hasWord(name, word string) bool {
	dashed := func(s string) string { return "-" + strings.ReplaceAll(s, ".", "-") + "-" }
	return strings.Contains(dashed(name), dashed(word))
}

// machineDeployment is Cluster API's, whose annotations describe a node for a group that has none.
type machineDeployment struct{ annotations map[string]string }

const capacityPrefix = "capacity.cluster-autoscaler.kubernetes.io/"

// machineKinds is empty unless a group is a MachineDeployment that says what its nodes have.
func (m *Member) machineKinds(group string) []*Kind {
	i := slices.IndexFunc(m.Objects, func(o *Object) bool { return o.machines != nil && group == "MachineDeployment/"+o.Name.String() })
	if i < 0 {
		return nil
	}
	value := func(key string) string { return m.Objects[i].machines.annotations[capacityPrefix+key] }
	allocatable := corev1.ResourceList{}
	for name, text := range map[corev1.ResourceName]string{
		corev1.ResourceCPU: value("cpu"), corev1.ResourceMemory: value("memory"), corev1.ResourceEphemeralStorage: value("ephemeral-disk"),
		corev1.ResourcePods: value("maxPods"), corev1.ResourceName(cmp.Or(value("gpu-type"), "nvidia.com/gpu")): value("gpu-count"),
	} {
		if quantity, err := manifest.ParseQuantity(text); err == nil && quantity.Sign() > 0 {
			allocatable[name] = quantity
		}
	}
	own, labelsErr := labels.ConvertSelectorToLabelsMap(value("labels"))
	hard, _, taintsErr := taints.ParseTaints(strings.FieldsFunc(value("taints"), func(r rune) bool { return r == ',' || r == ' ' }))
	if allocatable.Cpu().IsZero() || allocatable.Memory().IsZero() || cmp.Or(labelsErr, taintsErr) != nil {
		return nil
	}
	return []*Kind{described(m.Objects[i].Name.Name, allocatable, own, hard)}
}

// described is a kind of which no node has been seen. It has the labels and the pod slots that nearly all nodes have.
func described(name string, allocatable corev1.ResourceList, own labels.Set, taints []corev1.Taint) *Kind {
	usual := labels.Set{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(usual, own)}, Spec: corev1.NodeSpec{Taints: taints}}
	all := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}
	maps.Copy(all, allocatable)
	return newKind(node, all, nil)
}
