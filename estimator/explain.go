package estimator

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Explanation is the working behind a count, read off the count itself.
type Explanation struct {
	// Cost is what one replica takes of a node, after admission.
	Cost snapshot.Amounts
	// Reachable is the Nodes that tolerations and node affinity allow.
	Nodes, Reachable int32
	// Ceilings counts the replicas that each resource and quota would allow alone, and Exclusions
	// the nodes that each rule was the first to shut out.
	Ceilings, Exclusions []Bound
	// Partitions has those that take the most replicas first.
	Partitions []PartitionShare
	// Holds has those that took room from the pod, the largest first.
	Holds []Hold
	Notes notes
	// Overrides names the policies that were applied, in order.
	Overrides []string
	// PodSets is set if each replica is a set of pods. Cost is then that of a whole set, and there are
	// no Exclusions or Partitions.
	PodSets []PodSet
}

// PodSet is the pods of one template in each of a workload's replicas.
type PodSet struct {
	Name string
	Pods int32
	// Cost is one pod's.
	Cost snapshot.Amounts
	// Reachable is the nodes that its tolerations and node affinity allow.
	Reachable int32
}

// PartitionShare is one partition's part in a count, before quota.
type PartitionShare struct {
	Taints          []corev1.Taint
	Nodes, Replicas int32
	Tolerated       bool
	// EvictedAfter is set, in seconds, if a NoExecute taint is tolerated only for so long.
	EvictedAfter *int64
}

// explainer fills in an Explanation as a count goes.
type explainer struct {
	*Explanation
	e *Estimator
	// taking has the holds that take room, and knownAs the workload that each is shown under.
	taking  []placement.Held
	knownAs map[snapshot.Ref]snapshot.Ref
}

// newExplainer takes all that needs the state.
func (e *Estimator) newExplainer(state member.State, s *simulate.Simulation, q *Question, pods *admitted) *explainer {
	x := &explainer{
		Explanation: &Explanation{Nodes: int32(len(s.Nodes.List)), Overrides: pods.overrides},
		e:           e,
		taking:      state.Placements.Taking(s),
		knownAs:     map[snapshot.Ref]snapshot.Ref{},
	}
	var reserved int32
	for _, key := range state.Ledger.ReservedFor(q.Workload) {
		reserved += state.Placements.Placed(key)
	}
	if reserved > 0 && !q.UseReservations {
		const text = "Room for %d more replicas is reserved for this workload. It is not in this count, but Karmada may use it."
		x.Notes.add("reserved", text, reserved)
	}
	x.Notes = append(x.Notes, pods.notes...)
	for _, held := range x.taking {
		x.knownAs[held.Workload] = holds.KnownAs(state.View, held.Workload)
	}
	for _, r := range s.Waiting {
		if r.Hold != nil {
			x.knownAs[r.Hold.Workload] = holds.KnownAs(state.View, r.Hold.Workload)
		}
	}
	return x
}

func (x *explainer) fill(s *simulate.Simulation, r *simulate.Replica, components []fit.Component, result fit.Result) {
	for _, h := range s.PlacedHolds() {
		held := placement.Held{Hold: h.Hold, Pod: h.Pod, Placed: int32(len(h.Nodes)), Progressed: h.Since, Nodes: h.Nodes}
		x.taking = append(x.taking, held)
	}
	x.Ceilings = result.Ceilings
	if r.Sets {
		x.fillSets(r.Pods, components)
		return
	}
	x.Reachable = result.Reachable
	x.fillPod(r.Pods[0], components[0].Tally, s.Nodes)
}

func (x *explainer) fillPod(pod *simulate.Pod, tally *fit.Tally, nodes *snapshot.Nodes) {
	x.Cost = pod.Cost
	x.Exclusions = tally.Exclusions()
	x.fillPartitions(pod.Replica.Pod.Spec.Tolerations, tally, nodes)
	x.fillHolds(pod.Charges, tally.Reaches)
	for _, d := range tally.BlockedDomains() {
		state := "has no node whose taints the pod tolerates"
		if d.Cordoned {
			state = "is cordoned"
		}
		if d.Soft {
			x.Notes.add(
				"soft-spread",
				"%s=%s %s. The soft spread limits nothing, but evicting replicas cannot rebalance them while it has no usable node.",
				d.Key,
				d.Value,
				state,
			)
		} else {
			x.Notes.add(
				"honor-taints",
				"%s=%s %s, yet still counts as a domain and holds the others back. Set nodeTaintsPolicy: Honor on the constraint to leave it out.",
				d.Key,
				d.Value,
				state,
			)
		}
	}
}

func (x *explainer) fillSets(pods []*simulate.Pod, components []fit.Component) {
	var charges []admission.Charge
	total := map[corev1.ResourceName]int64{}
	for i, p := range pods {
		x.PodSets = append(x.PodSets, PodSet{Name: p.Name, Pods: p.Each, Cost: p.Cost, Reachable: components[i].Tally.Reachable})
		charges = append(charges, p.Charges...)
		for _, a := range p.Cost {
			total[a.Name] = fit.Sum(total[a.Name], a.Value, p.Each)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(total)) {
		x.Cost = append(x.Cost, snapshot.Amount{Name: name, Value: total[name]})
	}
	reaches := func(node int32) bool {
		return slices.ContainsFunc(components, func(c fit.Component) bool { return c.Tally.Reaches(node) })
	}
	for node := range x.Nodes {
		if reaches(node) {
			x.Reachable++
		}
	}
	x.fillHolds(charges, reaches)
}

func (x *Explanation) fillPartitions(tolerations []corev1.Toleration, tally *fit.Tally, nodes *snapshot.Nodes) {
	for i, p := range nodes.Partitions {
		share := PartitionShare{Taints: p.Taints, Nodes: p.To - p.From, Tolerated: tally.Tolerates(i)}
		if share.Tolerated {
			share.EvictedAfter = evictedAfter(tolerations, p.Taints)
		}
		x.Partitions = append(x.Partitions, share)
	}
	var temporary int64
	for node, replicas := range tally.Nodes() {
		share := &x.Partitions[nodes.PartitionOf(node)]
		share.Replicas = min(share.Replicas+replicas, fit.Max)
		if share.EvictedAfter != nil {
			temporary += int64(replicas)
		}
	}
	if temporary > 0 {
		x.Notes.add(
			"temporary-room",
			"Room for %d replicas is on nodes whose NoExecute taint is tolerated only for a time. Replicas there will be evicted.",
			min(temporary, fit.Max),
		)
	}
	slices.SortStableFunc(x.Partitions, func(a, b PartitionShare) int { return cmp.Compare(b.Replicas, a.Replicas) })
}

// evictedAfter follows the taint eviction controller: each taint goes by the first toleration that
// matches it, and the shortest time wins.
func evictedAfter(tolerations []corev1.Toleration, taints []corev1.Taint) (seconds *int64) {
	for _, taint := range taints {
		i := slices.IndexFunc(tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, true) })
		own := tolerations[i].TolerationSeconds
		evicts := taint.Effect == corev1.TaintEffectNoExecute && own != nil
		if evicts && (seconds == nil || *own < *seconds) {
			seconds = new(max(0, *own))
		}
	}
	return seconds
}

func (x *explainer) fillHolds(charges []admission.Charge, reaches func(node int32) bool) {
	now := time.Now()
	for _, held := range x.taking {
		if admission.ShareAnAccount(charges, held.Pod.Charges) || slices.ContainsFunc(held.Nodes, reaches) {
			x.Holds = append(x.Holds, x.e.describe(held, x.knownAs[held.Workload], now))
		}
	}
	slices.SortFunc(x.Holds, func(a, b Hold) int { return cmp.Or(cmp.Compare(b.Replicas, a.Replicas), compareHolds(a, b)) })
}
