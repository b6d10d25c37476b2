package autoscaling

import (
	"cmp"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	quota "k8s.io/apiserver/pkg/quota/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
)

const (
	poolLabel         = "karpenter.sh/nodepool"
	capacityTypeLabel = "karpenter.sh/capacity-type"
)

type nodePool struct {
	Metadata struct {
		DeletionTimestamp *metav1.Time `json:"deletionTimestamp"`
	} `json:"metadata"`
	Spec struct {
		Template struct {
			Metadata struct {
				Labels map[string]string `json:"labels"`
			} `json:"metadata"`
			Spec struct {
				Taints        []corev1.Taint                   `json:"taints"`
				StartupTaints []corev1.Taint                   `json:"startupTaints"`
				Requirements  []corev1.NodeSelectorRequirement `json:"requirements"`
			} `json:"spec"`
		} `json:"template"`
		Limits corev1.ResourceList `json:"limits"`
		Weight int32               `json:"weight"`
		// Replicas is set for a pool of a fixed size.
		Replicas *int64 `json:"replicas"`
	} `json:"spec"`
	Status struct {
		Resources  corev1.ResourceList `json:"resources"`
		Conditions conditions          `json:"conditions"`
	} `json:"status"`
}

type nodeClaim struct {
	Metadata struct {
		Labels            map[string]string `json:"labels"`
		CreationTimestamp metav1.Time       `json:"creationTimestamp"`
		DeletionTimestamp *metav1.Time      `json:"deletionTimestamp"`
	} `json:"metadata"`
	Status struct {
		NodeName    string              `json:"nodeName"`
		Capacity    corev1.ResourceList `json:"capacity"`
		Allocatable corev1.ResourceList `json:"allocatable"`
		Conditions  conditions          `json:"conditions"`
	} `json:"status"`
}

func (m *Member) karpenterPools(memory Memory) (pools []*Pool) {
	if !slices.ContainsFunc(m.Objects, func(o *Object) bool { return o.pool != nil }) {
		return nil
	}
	claims, nodes := map[string][]*Object{}, map[string][]int{}
	byName := map[string]int{}
	for _, o := range m.Objects {
		if o.claim != nil {
			pool := o.claim.Metadata.Labels[poolLabel]
			claims[pool] = append(claims[pool], o)
		}
	}
	for i, node := range m.Nodes {
		if pool := node.Labels.Get(poolLabel); pool != "" {
			nodes[pool], byName[node.Name] = append(nodes[pool], i), i
		}
	}
	for _, o := range m.Objects {
		if o.pool == nil {
			continue
		}
		name := o.Name.Name
		p := &Pool{
			Name:   name,
			Source: Karpenter,
			Weight: o.pool.Spec.Weight,
			Size:   m.started(nodes[name], o.pool.Spec.Template.Spec.StartupTaints...),
		}
		p.Problem = cmp.Or(o.fault, m.problemOf(o.pool))
		// A claim also knows the capacity, which counts against the limits.
		claimed, launched := m.followClaims(p, claims[name], o.pool, byName)
		p.Kinds = o.pool.allowed(memory.remember(name, slices.Concat(claimed, m.kindsOf(nodes[name]))))
		m.settle(p, o.pool, launched, nodes[name])
		pools = append(pools, p)
	}
	return pools
}

func (m *Member) problemOf(pool *nodePool) string {
	conditions := pool.Status.Conditions
	switch ready, registers := conditions.of("Ready"), conditions.of("NodeRegistrationHealthy"); {
	case pool.Metadata.DeletionTimestamp != nil:
		return "it is being deleted"
	case pool.Spec.Replicas != nil:
		return "it has a fixed number of nodes"
	case ready.Status != "True" && (ready.Status != "" || !m.Now.IsZero()):
		return "it is not ready: " + ready.words()
	case registers.Status == "False":
		return "its nodes fail to register: " + registers.words()
	}
	return ""
}

// followClaims fills in what a pool has coming. It returns the distinct kinds of its claims, and the kind of each. One that
// has not been launched counts for nothing, since its pods are still pending.
func (m *Member) followClaims(p *Pool, claims []*Object, pool *nodePool, nodes map[string]int) (kinds, all []*Kind) {
	known := map[nodeType]*Kind{}
	for _, o := range claims {
		c := o.claim
		node, joined := nodes[c.Status.NodeName]
		starting := c.Metadata.DeletionTimestamp == nil && c.Status.Conditions.of("Initialized").Status != "True" &&
			(!joined || m.Nodes[node].isStarting(pool.Spec.Template.Spec.StartupTaints))
		switch launched := c.Status.Conditions.of("Launched"); {
		case o.fault != "":
			p.Problem = cmp.Or(p.Problem, "of its NodeClaim "+o.Name.Name+", "+o.fault)
		case starting && launched.Status == "False":
			p.Problem = cmp.Or(p.Problem, "a node cannot be launched: "+launched.words())
		case starting && m.olderThan(c.Metadata.CreationTimestamp.Time, patience):
			p.Problem = cmp.Or(p.Problem, "the node of NodeClaim "+o.Name.Name+" has not come in time")
		}
		if len(c.Status.Allocatable) == 0 {
			continue
		}
		key := typeOf(labels.Set(c.Metadata.Labels))
		if known[key] == nil || key[0] == "" {
			like := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(c.Status.NodeName, o.Name.Name), Labels: c.Metadata.Labels}}
			if joined {
				like.Labels = m.Object(node).Labels
			}
			known[key] = pool.applyTemplate(newKind(like, c.Status.Allocatable, c.Status.Capacity))
			kinds = append(kinds, known[key])
		}
		if starting {
			p.Coming = append(p.Coming, known[key])
		}
		all = append(all, known[key])
	}
	return kinds, all
}

// settle fills in what a pool has left. A node may take pods before its claim names it, or even shows its launch, so the two
// are matched by their numbers.
func (m *Member) settle(p *Pool, pool *nodePool, launched []*Kind, nodes []int) {
	p.Coming = p.Coming[:min(len(p.Coming), max(0, len(launched)-p.Size))]
	used := corev1.ResourceList{}
	for _, k := range launched {
		used = quota.Add(used, k.Capacity)
	}
	for _, i := range nodes[min(len(launched), len(nodes)):] {
		node := m.Object(i)
		used = quota.Add(used, newKind(node, node.Status.Allocatable, nil).Capacity)
	}
	p.Left = Amounts(quota.Mask(quota.SubtractWithNonNegativeResult(pool.Spec.Limits, quota.Max(used, pool.Status.Resources)),
		quota.ResourceNames(pool.Spec.Limits)))
}

// Amounts has CPU in thousandths, and anything else in whole units.
func Amounts(list corev1.ResourceList) map[corev1.ResourceName]int64 {
	amounts := map[corev1.ResourceName]int64{}
	for name, quantity := range list {
		value := quantity.AsApproximateFloat64()
		if name == corev1.ResourceCPU {
			value *= 1000
		}
		amounts[name] = int64(math.Round(max(0, min(value, 1<<60))))
	}
	return amounts
}

// applyTemplate gives a kind the labels and taints that the pool gives its nodes now.
func (pool *nodePool) applyTemplate(k *Kind) *Kind {
	template := &pool.Spec.Template
	k = new(*k)
	k.Node = &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: k.Node.Name, Labels: labels.Merge(k.Node.Labels, template.Metadata.Labels)},
		Spec:       corev1.NodeSpec{Taints: template.Spec.Taints},
	}
	return k
}

// allowed returns those of some kinds that meet the pool's requirements, in each zone that those name.
func (pool *nodePool) allowed(seen []*Kind) (kinds []*Kind) {
	requirements := pool.Spec.Template.Spec.Requirements
	var zones []string
	for _, r := range requirements {
		if r.Key == corev1.LabelTopologyZone && r.Operator == corev1.NodeSelectorOpIn {
			zones = r.Values
		}
	}
	listed := sets.Set[string]{}
	for _, k := range seen {
		for _, zone := range append([]string{k.Node.Labels[corev1.LabelTopologyZone]}, zones...) {
			next := pool.applyTemplate(k)
			moveTo(next.Node.Labels, zone)
			fails := func(r corev1.NodeSelectorRequirement) bool { return !meets(next.Node.Labels, r) }
			if !listed.Has(next.key()) && len(kinds) < maxKinds && !slices.ContainsFunc(requirements, fails) {
				listed.Insert(next.key())
				kinds = append(kinds, next)
			}
		}
	}
	return kinds
}

// moveTo changes every label that names a node's zone, such as a storage driver's.
func moveTo(labels map[string]string, zone string) {
	before := labels[corev1.LabelTopologyZone]
	for key, value := range labels {
		if value == before && before != "" {
			labels[key] = zone
		}
	}
	if zone != "" {
		labels[corev1.LabelTopologyZone] = zone
	}
}

// meets takes a label that a node lacks to be one that its provider does not show.
func meets(own labels.Set, r corev1.NodeSelectorRequirement) bool {
	if !own.Has(r.Key) {
		return true
	}
	// Karpenter has two operators beyond those of Kubernetes.
	if strict, orEqual := strings.CutSuffix(string(r.Operator), "e"); orEqual && (strict == "Gt" || strict == "Lt") {
		r.Operator = corev1.NodeSelectorOperator(strict)
		return slices.Contains(r.Values, own[r.Key]) || meets(own, r)
	}
	terms := []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{r}}}
	matches, _ := corehelpers.MatchNodeSelectorTerms(
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: own}},
		&corev1.NodeSelector{NodeSelectorTerms: terms},
	)
	return matches
}
