package fit

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/snapshot"
)

// constraint is a topology spread constraint whose matchLabelKeys admission has merged.
//
// Spread is arithmetic here, and the tests hold it to kube-scheduler's plugin. The plugin cannot
// follow many placements: it tracks only the two emptiest domains, so it would have to recount the
// cluster for each replica.
type constraint struct {
	key                        string
	selector                   labels.Selector
	maxSkew, minDomains        int32
	honorAffinity, honorTaints bool
}

func (r *Replica) parseSpreads(siblings labels.Set) error {
	for _, c := range r.Pod.Spec.TopologySpreadConstraints {
		selector, err := metav1.LabelSelectorAsSelector(c.LabelSelector)
		if err != nil {
			return err
		}
		if selector.Empty() {
			selector = labels.Nothing() // kube-scheduler counts no pod for it
		}
		parsed := constraint{
			key: c.TopologyKey, selector: selector, maxSkew: c.MaxSkew, minDomains: ptr.Deref(c.MinDomains, 1),
			honorAffinity: ptr.Deref(c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor,
			honorTaints:   ptr.Deref(c.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor,
		}
		if c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			r.preferredSpreads = append(r.preferredSpreads, parsed)
		} else {
			r.spreads = append(r.spreads, parsed)
		}
	}
	if len(siblings) > 0 && len(r.Pod.Spec.TopologySpreadConstraints) == 0 {
		own := labels.SelectorFromValidatedSet(siblings)
		r.preferredSpreads = []constraint{
			{key: corev1.LabelHostname, selector: own, maxSkew: 3},
			{key: corev1.LabelTopologyZone, selector: own, maxSkew: 5},
		}
	}
	return nil
}

func (r *Replica) termsOf(constraints []constraint) (terms []fwk.AffinityTerm) {
	for _, c := range constraints {
		terms = append(
			terms,
			fwk.AffinityTerm{
				Namespaces:        sets.New(r.Pod.Namespace),
				NamespaceSelector: labels.Nothing(),
				Selector:          c.selector,
				TopologyKey:       c.key,
			},
		)
	}
	return terms
}

func (c *constraint) counts(r *Replica, shape *snapshot.Shape) bool {
	return shape.Namespace == r.Pod.Namespace && shape.Stage != snapshot.Terminating && c.selector.Matches(labels.Set(shape.Labels))
}

// spread is a constraint with the pods that it counts in each domain.
type spread struct {
	constraint
	domains *snapshot.Domains
	self    int32 // 1 if the replica matches the selector, else 0
	// existing is -1 for a domain that the inclusion policies leave out.
	existing, pods []int32
	// floor is the global minimum, and atFloor the domains that have just that many pods.
	floor, atFloor int32
	tooFew         bool // fewer domains than minDomains, which keeps floor at 0
	eligible       int32
}

// applySpreads shuts out the nodes that lack a key, and those where a constraint that does not
// count the replica itself is broken. The other constraints become rules.
func (p *problem) applySpreads() {
	constraints := p.replica.spreads
	for _, c := range constraints {
		of := p.resources.Nodes.Domains(c.key).Of
		p.keep(Limit{TopologySpread, "the node has no label " + c.key}, func(node int32) bool { return of[node] >= 0 })
	}
	for _, c := range constraints {
		s := p.newSpread(c, p.included(c, constraints))
		if s.self == 0 {
			p.keep(Limit{TopologySpread, "other pods are already too uneven over " + c.key}, s.allows)
		} else {
			p.rules = append(p.rules, s)
		}
	}
}

// included marks the nodes that make up a constraint's domains, whether or not the replica fits there.
func (t *Tally) included(c constraint, all []constraint) []bool {
	nodes := t.resources.Nodes
	pod := t.replica.Pod
	included := slices.Repeat([]bool{true}, len(nodes.List))
	for _, other := range all {
		for node, domain := range nodes.Domains(other.key).Of {
			included[node] = included[node] && domain >= 0
		}
	}
	if t.selector != nil && c.honorAffinity {
		for node := range included {
			included[node] = included[node] && t.selector.matches(int32(node))
		}
	}
	for i, partition := range nodes.Partitions {
		for node := partition.From; c.honorTaints && node < partition.To; node++ {
			tolerated := t.tolerated[i] || onlyCordoned(nodes.List[node], pod.Spec.Tolerations)
			excluded := t.resources.Excluded != nil && t.resources.Excluded[node]
			included[node] = included[node] && tolerated && !excluded
		}
	}
	return included
}

// onlyCordoned reports that nothing but a cordon keeps a pod off a node. Until its taint is added,
// a cordon does not leave the node out of a domain.
func onlyCordoned(node *snapshot.Node, tolerations []corev1.Toleration) bool {
	keepsOff := func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && tolerationOf(tolerations, &taint) < 0
	}
	return node.Unschedulable && !slices.ContainsFunc(node.Taints, keepsOff)
}

// newSpread counts the pods on the included nodes, or on all nodes if included is nil.
func (p *problem) newSpread(c constraint, included []bool) *spread {
	s := &spread{constraint: c, domains: p.resources.Nodes.Domains(c.key)}
	if c.selector.Matches(labels.Set(p.replica.Pod.Labels)) {
		s.self = 1
	}
	s.existing = make([]int32, len(s.domains.Values))
	s.pods = make([]int32, len(s.domains.Values))
	s.eligible = int32(len(s.existing))
	if included != nil {
		s.existing = slices.Repeat([]int32{-1}, len(s.existing))
		s.eligible = 0
		for node, domain := range s.domains.Of {
			if included[node] && s.existing[domain] < 0 {
				s.existing[domain] = 0
				s.eligible++
			}
		}
	}
	for _, n := range p.Neighbours {
		if !c.counts(p.replica, n.Shape) {
			continue
		}
		for _, node := range n.Nodes {
			if domain := s.domains.Of[node]; domain >= 0 && (included == nil || included[node]) {
				s.existing[domain]++
			}
		}
	}
	s.tooFew = s.eligible < c.minDomains
	s.reset()
	return s
}

func (s *spread) allows(node int32) bool {
	return int64(s.pods[s.domains.Of[node]])+int64(s.self) <= int64(s.floor)+int64(s.maxSkew)
}

func (s *spread) take(node int32) {
	domain := s.domains.Of[node]
	if domain < 0 || s.self == 0 {
		return
	}
	s.pods[domain]++
	if s.pods[domain] != s.floor+1 || s.tooFew {
		return
	}
	s.atFloor--
	if s.atFloor == 0 {
		s.findFloor()
	}
}

func (s *spread) reset() {
	copy(s.pods, s.existing)
	if !s.tooFew {
		s.findFloor()
	}
}

func (s *spread) findFloor() {
	s.floor = math.MaxInt32
	s.atFloor = 0
	for _, pods := range s.pods {
		if pods >= 0 && pods < s.floor {
			s.floor = pods
			s.atFloor = 0
		}
		if pods == s.floor {
			s.atFloor++
		}
	}
}

// fill is the closed form for a constraint that is the only rule. Whatever the order, the emptiest
// domain ends up as full as it can be, and each other domain at most maxSkew above it. The slots
// are lowered to one such outcome.
func (s *spread) fill(slots []slot) (total int64) {
	room := make([]int64, len(s.pods))
	for _, slot := range slots {
		room[s.domains.Of[slot.node]] += int64(slot.fit)
	}
	floor := int64(0)
	if !s.tooFew {
		floor = math.MaxInt32
		for domain, pods := range s.existing {
			if pods >= 0 {
				floor = min(floor, int64(pods)+room[domain])
			}
		}
	}
	for i := range slots {
		domain := s.domains.Of[slots[i].node]
		n := min(int64(slots[i].fit), max(0, floor+int64(s.maxSkew)-int64(s.pods[domain])), Max-total)
		slots[i].fit = int32(n)
		total += n
		s.pods[domain] += int32(n)
	}
	if !s.tooFew {
		s.findFloor()
	}
	return total
}

func (s *spread) limit() Limit {
	emptiest := slices.Index(s.pods, s.floor)
	if s.tooFew || emptiest < 0 {
		return Limit{TopologySpread, fmt.Sprintf("%s has %d domains, fewer than minDomains %d", s.key, s.eligible, s.minDomains)}
	}
	return Limit{TopologySpread, fmt.Sprintf("%s=%s stops at %d, and maxSkew is %d", s.key, s.domains.Values[emptiest], s.floor, s.maxSkew)}
}

// BlockedDomain is a domain of a spread constraint in which taints keep the replica off every node.
type BlockedDomain struct {
	Key, Value string
	// Soft is set for ScheduleAnyway, and Cordoned if all the domain's nodes are.
	Soft, Cordoned bool
}

// BlockedDomains returns one such domain for each of the pod's constraints that has any.
func (t *Tally) BlockedDomains() (blocked []BlockedDomain) {
	r := t.replica
	nodes := t.resources.Nodes
	if len(r.Pod.Spec.TopologySpreadConstraints) == 0 {
		return nil
	}
	for i, c := range slices.Concat(r.spreads, r.preferredSpreads) {
		domains := nodes.Domains(c.key)
		counted := make([]bool, len(domains.Values))
		usable := make([]bool, len(domains.Values))
		open := make([]bool, len(domains.Values))
		included := t.included(c, []constraint{c})
		for j, partition := range nodes.Partitions {
			for node := partition.From; node < partition.To; node++ {
				if domain := domains.Of[node]; included[node] {
					excluded := t.resources.Excluded != nil && t.resources.Excluded[node]
					counted[domain] = true
					usable[domain] = usable[domain] || t.tolerated[j] && !excluded
					open[domain] = open[domain] || !nodes.List[node].Unschedulable && !excluded
				}
			}
		}
		for domain, value := range domains.Values {
			if counted[domain] && !usable[domain] {
				blocked = append(blocked, BlockedDomain{Key: c.key, Value: value, Soft: i >= len(r.spreads), Cordoned: !open[domain]})
				break
			}
		}
	}
	return blocked
}
