package estimator

import (
	"cmp"
	"fmt"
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
	"github.com/headroom-k8s/headroom/estimator/internal/template"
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
	Notes []Note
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

// Bound is a limit with a number.
type Bound struct {
	Limit
	Count int32
}

// PartitionShare is one partition's part in a count, before quota.
type PartitionShare struct {
	Taints          []corev1.Taint
	Nodes, Replicas int32
	Tolerated       bool
	// EvictedAfter is set, in seconds, if a NoExecute taint is tolerated only for so long.
	EvictedAfter *int64
}

// Note is a warning or advice. Its Code is stable.
type Note struct {
	Code, Message string
}

// explainer fills in an Explanation as a count goes.
type explainer struct {
	*Explanation
	e *Estimator
	// taking has the holds that take room, and knownAs the workload that one is shown under, if not its own.
	taking  []placement.Held
	knownAs map[snapshot.Ref]snapshot.Ref
}

func (e *Estimator) newExplainer(state *member.State, q *Question) *explainer {
	x := &explainer{Explanation: &Explanation{Nodes: int32(len(state.View.Nodes().List))}, e: e, knownAs: map[snapshot.Ref]snapshot.Ref{}}
	var reserved int32
	for _, key := range state.Ledger.ReservedFor(q.Workload) {
		reserved += state.Placements.Placed(key)
	}
	if reserved > 0 && !q.UseReservations {
		x.note(
			"reserved",
			"Room for %d more replicas is reserved for this workload. It is not in this count, but Karmada may use it.",
			reserved,
		)
	}
	return x
}

// noteHolds takes what needs an open View.
func (x *explainer) noteHolds(view snapshot.View, whatIf *placement.WhatIf) {
	x.taking = whatIf.Taking()
	for _, h := range whatIf.ToPlace() {
		x.knownAs[h.Workload] = holds.KnownAs(view, h.Workload)
	}
	for _, held := range x.taking {
		if known := holds.KnownAs(view, held.Workload); known != held.Workload {
			x.knownAs[held.Workload] = known
		}
	}
}

func (x *Explanation) note(code, format string, args ...any) {
	if note := (Note{code, fmt.Sprintf(format, args...)}); !slices.Contains(x.Notes, note) {
		x.Notes = append(x.Notes, note)
	}
}

func (x *Explanation) noteAdmission(notes []admission.Note) {
	for _, n := range notes {
		x.note(n.Code, "%s", n.Message)
	}
}

func (x *Explanation) noteTemplate(t *template.Template) {
	x.Overrides = t.Overrides.Applied
	if cause := t.Overrides.Unknown; cause != nil {
		x.note("overrides", "Overrides were not applied: %v. Karmada may deliver another pod than this.", cause)
	}
	if w := t.Workload; w != nil && w.Custom != nil {
		x.noteKind(w)
	}
	x.noteTolerations(t.Pod.Spec.Tolerations)
}

func (x *Explanation) noteKind(w *snapshot.Workload) {
	if w.Custom.Kind.Guessed() {
		x.note("kind", "The table of kinds has no %s, so its pods are taken to be those of spec.template.", w.Kind)
	}
	if path := w.Custom.NotModelled; path != "" {
		x.note("kind", "What the controller does for %s is not counted, so fewer may fit.", path)
	}
}

func (x *Explanation) noteTolerations(tolerations []corev1.Toleration) {
	for _, t := range tolerations {
		if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
			x.note(
				"toleration-seconds",
				"The toleration of %q has tolerationSeconds: %d, which only NoExecute takes. It does not refuse the taint: "+
					"it tolerates it, and the API server would reject the pod. To keep off those nodes, remove the toleration.",
				t.Key,
				*t.TolerationSeconds,
			)
		}
	}
}

func (x *explainer) fill(pod admission.Pod, tally *fit.Tally, result fit.Result, whatIf *placement.WhatIf) {
	x.Cost = pod.Cost
	x.Reachable = result.Reachable
	x.Ceilings = boundsOf(result.Ceilings)
	x.Exclusions = boundsOf(tally.Exclusions())
	x.fillPartitions(pod.Pod.Spec.Tolerations, tally, whatIf.Nodes)
	x.fillHolds(pod.Charges, tally.Reaches, slices.Concat(x.taking, whatIf.Added()))
	for _, d := range tally.BlockedDomains() {
		state := "has no node whose taints the pod tolerates"
		if d.Cordoned {
			state = "is cordoned"
		}
		if d.Soft {
			x.note(
				"soft-spread",
				"%s=%s %s. The soft spread limits nothing, but evicting replicas cannot rebalance them while it has no usable node.",
				d.Key,
				d.Value,
				state,
			)
		} else {
			x.note(
				"honor-taints",
				"%s=%s %s, yet still counts as a domain and holds the others back. Set nodeTaintsPolicy: Honor on the constraint to leave it out.",
				d.Key,
				d.Value,
				state,
			)
		}
	}
}

func (x *explainer) fillSets(parts []part, components []fit.Component, result fit.Result, whatIf *placement.WhatIf) {
	x.Ceilings = boundsOf(result.Ceilings)
	var charges []admission.Charge
	total := map[corev1.ResourceName]int64{}
	for i, p := range parts {
		x.PodSets = append(x.PodSets, PodSet{Name: p.name, Pods: p.replicas, Cost: p.Cost, Reachable: components[i].Tally.Reachable})
		charges = append(charges, p.Charges...)
		for _, a := range p.Cost {
			total[a.Name] = fit.Sum(total[a.Name], a.Value, p.replicas)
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
	x.fillHolds(charges, reaches, slices.Concat(x.taking, whatIf.Added()))
}

func boundsOf(bounds []fit.Bound) (out []Bound) {
	for _, b := range bounds {
		out = append(out, Bound{limitOf(b.Limit), b.Count})
	}
	return out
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
		share := &x.Partitions[fit.PartitionOf(nodes, node)]
		share.Replicas = min(share.Replicas+replicas, fit.Max)
		if share.EvictedAfter != nil {
			temporary += int64(replicas)
		}
	}
	if temporary > 0 {
		x.note(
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

func (x *explainer) fillHolds(charges []admission.Charge, reaches func(node int32) bool, taking []placement.Held) {
	now := time.Now()
	for _, held := range taking {
		if admission.ShareAnAccount(charges, held.Pod.Charges) || slices.ContainsFunc(held.Nodes, reaches) {
			x.Holds = append(x.Holds, x.e.describe(held, cmp.Or(x.knownAs[held.Workload], held.Workload), now))
		}
	}
	slices.SortFunc(x.Holds, func(a, b Hold) int { return cmp.Or(cmp.Compare(b.Replicas, a.Replicas), compareHolds(a, b)) })
}
