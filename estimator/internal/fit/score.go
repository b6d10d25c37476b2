package fit

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/headroom-k8s/headroom/snapshot"
)

// The weights of kube-scheduler's default profile, on scores from 0 to 100. Resources weigh 1.
const (
	taintWeight    = 3
	affinityWeight = 2
	spreadWeight   = 2
)

const (
	// fullyScored is the most nodes that kube-scheduler always scores.
	fullyScored = 100
	// oneAtATime is the most replicas that are placed each with fresh scores.
	oneAtATime = 1000
)

// scorer orders nodes as kube-scheduler's default profile does: by free and balanced CPU and
// memory, soft taints, preferred node affinity and soft topology spread. It leaves out preferred
// pod affinity and image locality.
type scorer struct {
	filler         *filler
	cpu, memory    usage
	podSlots       []int64
	taints         []float64 // for each slot, or nil: the soft taints not tolerated
	affinity       []float64 // for each slot, or nil: the weight of the preferred terms met
	spreads        []*spread
	coarsestSpread *spread
	random         *rand.Rand // breaks ties; if nil, the node with the most pod slots left wins
	// absoluteBalance scores how balanced a node ends up, as Kubernetes 1.34 does, and not what it gains.
	absoluteBalance bool

	candidates []int32
	scores     []float64 // for each slot
	crowding   []float64 // for each slot
}

// usage is one resource's columns, and a replica's part in them.
type usage struct {
	allocatable        []int64
	requested, assumed share
}

// share is what pods and holds use of a node, and what each new replica adds.
type share struct {
	column
	each float64
}

func (p *problem) newScorer(f *filler) *scorer {
	pod := p.replica.Pod
	nodes := p.resources.Nodes
	unrequested := snapshot.UnrequestedOf(pod)
	usageOf := func(name, assumed corev1.ResourceName) usage {
		return usage{
			nodes.Allocatable[name],
			share{p.resources.column(name), float64(p.replica.Cost.Of(name))},
			share{p.resources.column(assumed), float64(unrequested.Of(assumed))},
		}
	}
	s := &scorer{
		filler:         f,
		coarsestSpread: coarsestSpread(f.rules),
		cpu:            usageOf(corev1.ResourceCPU, snapshot.UnrequestedCPU),
		memory:         usageOf(corev1.ResourceMemory, snapshot.UnrequestedMemory),
		podSlots:       p.resources.Free[corev1.ResourcePods],
		scores:         make([]float64, len(f.slots)),
	}
	forEachSlot := func(value func(*snapshot.Node) float64) []float64 {
		values := make([]float64, len(f.slots))
		for i, slot := range f.slots {
			values[i] = value(nodes.List[slot.node])
		}
		return values
	}
	if nodes.SoftTaints {
		s.taints = forEachSlot(func(node *snapshot.Node) (n float64) {
			for i := range node.Taints {
				if tolerationOf(pod.Spec.Tolerations, &node.Taints[i]) < 0 {
					n++
				}
			}
			return n
		})
	}
	if terms := preferredNodeTerms(pod); terms != nil {
		var objects snapshot.NodeObjects
		s.affinity = forEachSlot(func(node *snapshot.Node) float64 { return float64(terms.Score(objects.Of(node))) })
	}
	if len(f.slots) == 1 {
		return s // there is nothing to prefer
	}
	for _, c := range p.replica.preferredSpreads {
		soft := p.newSpread(c, nil)
		s.spreads = append(s.spreads, soft)
		f.rules = append(slices.Clip(f.rules), preference{soft})
	}
	return s
}

// preferredNodeTerms is nil for a pod that has none, or whose terms cannot be parsed.
func preferredNodeTerms(pod *corev1.Pod) *nodeaffinity.PreferredSchedulingTerms {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.NodeAffinity == nil {
		return nil
	}
	preferred := pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	if len(preferred) == 0 {
		return nil
	}
	terms, _ := nodeaffinity.NewPreferredSchedulingTerms(preferred)
	return terms
}

// PrefersNodes reports that the replica has preferred node affinity.
func (r *Replica) PrefersNodes() bool { return preferredNodeTerms(r.Pod) != nil }

// preference follows a filler's replicas, and refuses none.
type preference struct{ *spread }

func (preference) allows(int32) bool { return true }

func prefersPods(pod *corev1.Pod) bool {
	a := pod.Spec.Affinity
	return a != nil && (a.PodAffinity != nil && len(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
		a.PodAntiAffinity != nil && len(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0)
}

// best is an order. In a small cluster it picks the one best node. In a large one, where replicas
// land on different nodes anyway, it picks as many as are wanted.
func (s *scorer) best(open []int32, wanted int32) []int32 {
	// The number grows with the nodes that have refused, so that those are passed over in few rounds.
	picks := int(wanted) + s.filler.refused
	if len(s.filler.slots) <= fullyScored && (s.random != nil || wanted <= oneAtATime) {
		picks = 1
	}
	s.candidates = slices.Grow(s.candidates[:0], len(open))
	for _, i := range open {
		if s.filler.allows(s.filler.slots[i].node) {
			s.candidates = append(s.candidates, i)
		}
	}
	if picks > 1 && s.coarsestSpread != nil && len(s.candidates) > 0 {
		return s.domainByDomain(open)
	} else if picks >= len(s.candidates) {
		return s.candidates
	}
	s.score(s.candidates)
	top := make([]int32, 0, picks+1)
	for _, i := range s.candidates {
		if len(top) == picks && s.scores[i] <= s.scores[top[picks-1]] {
			continue
		}
		at := sort.Search(len(top), func(j int) bool { return s.scores[top[j]] < s.scores[i] })
		top = slices.Insert(top, at, i)[:min(len(top)+1, picks)]
	}
	return top
}

// domainByDomain lists the best node of each domain, then the second best, and so on. A spread would
// refuse most nodes in any other order, and pile the replicas on the few that it took.
func (s *scorer) domainByDomain(open []int32) []int32 {
	spread := s.coarsestSpread
	order := slices.Clone(open)
	s.score(order)
	byScore := func(a, b int32) int { return cmp.Or(cmp.Compare(s.scores[b], s.scores[a]), cmp.Compare(a, b)) }
	slices.SortFunc(order, byScore)
	// A node's turn is how many pods its domain has by then.
	pods := slices.Clone(spread.pods)
	turn := make([]int32, len(s.filler.slots))
	for _, i := range order {
		domain := spread.domains.Of[s.filler.slots[i].node]
		turn[i] = pods[domain]
		pods[domain]++
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Or(cmp.Compare(turn[a], turn[b]), byScore(a, b)) })
	return order
}

// coarsestSpread is the required spread with the fewest domains, or nil.
func coarsestSpread(rules []rule) (coarsest *spread) {
	for _, r := range rules {
		if s, ok := r.(*spread); ok && (coarsest == nil || len(s.pods) < len(coarsest.pods)) {
			coarsest = s
		}
	}
	return coarsest
}

// score rounds where kube-scheduler does, so that two nodes tie here just if they tie there.
func (s *scorer) score(candidates []int32) {
	for _, i := range candidates {
		node := s.filler.slots[i].node
		placed := float64(s.filler.placed[i])
		cpuBefore, cpuAfter, cpuLeft := s.cpu.shares(node, placed)
		memoryBefore, memoryAfter, memoryLeft := s.memory.shares(node, placed)
		leastAllocated := math.Floor((cpuLeft + memoryLeft) / 2)
		balanced := math.Floor((50 + balance(cpuAfter, memoryAfter) - balance(cpuBefore, memoryBefore)) / 2)
		if s.absoluteBalance {
			balanced = balance(cpuAfter, memoryAfter)
		}
		s.scores[i] = leastAllocated + balanced
		if s.random != nil {
			s.scores[i] += s.random.Float64() / 2
		} else {
			s.scores[i] += 1e-6 * (float64(min(s.podSlots[node], 1000)) - placed)
		}
	}
	s.addScaled(candidates, s.taints, -taintWeight, false)
	s.addScaled(candidates, s.affinity, affinityWeight, false)
	if len(s.spreads) == 0 {
		return
	}
	if s.crowding == nil {
		s.crowding = make([]float64, len(s.scores))
	}
	clear(s.crowding)
	for _, soft := range s.spreads {
		weight := math.Log(float64(min(len(soft.pods), len(candidates)) + 2))
		for _, i := range candidates {
			if domain := soft.domains.Of[s.filler.slots[i].node]; domain >= 0 {
				s.crowding[i] += float64(soft.pods[domain])*weight + float64(soft.maxSkew-1)
			}
		}
	}
	for _, i := range candidates {
		s.crowding[i] = math.Floor(s.crowding[i] + 0.5)
	}
	s.addScaled(candidates, s.crowding, spreadWeight, true)
}

// addScaled scales values so that the candidates' highest is 100. If mirrored, the lowest is.
func (s *scorer) addScaled(candidates []int32, values []float64, weight float64, mirrored bool) {
	if values == nil {
		return
	}
	lowest := math.Inf(1)
	highest := 0.0
	for _, i := range candidates {
		if values[i] < lowest {
			lowest = values[i]
		}
		if values[i] > highest {
			highest = values[i]
		}
	}
	if lowest == highest {
		return
	}
	for _, i := range candidates {
		value := values[i]
		if mirrored {
			value = highest + lowest - value
		}
		s.scores[i] += weight * math.Floor(100*value/highest)
	}
}

func balance(cpu, memory float64) float64 { return math.Floor((1 - math.Abs((cpu-memory)/2)) * 100) }

// shares returns the parts of a node's resource that are requested before and after one more
// replica, and the whole percent that is then left of it.
func (u *usage) shares(node int32, placed float64) (before, after, left float64) {
	if u.allocatable == nil || u.allocatable[node] == 0 {
		return 0, 0, 0
	}
	size := float64(u.allocatable[node])
	free := u.requested.left(node, placed)
	left = free - u.requested.each + u.assumed.left(node, placed+1)
	if left < 0 {
		left = 0
	}
	return (size - free) / size, (size - free + u.requested.each) / size, math.Floor(100 * left / size)
}

func (s *share) left(node int32, placed float64) float64 { return float64(s.of(node)) - placed*s.each }
