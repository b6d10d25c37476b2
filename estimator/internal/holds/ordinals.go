package holds

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// byOrdinal splits the hold of a StatefulSet's missing pods, which are among those from first to below end,
// counting from 0. Each that has kept claims must go where those are, and so is a hold of its own.
// Any other workload's hold stays whole.
func (l *Ledger) byOrdinal(view snapshot.View, h *Hold, set *snapshot.Ordinals, first, end int32) (holds []*Hold) {
	if set == nil {
		return []*Hold{h}
	}
	first = addReplicas(set.Start, first)
	end = addReplicas(set.Start, end)
	namespace := h.Workload.Namespace
	exists := func(ordinal int32) bool {
		pod := view.Pod(namespace, set.PodName(ordinal))
		return pod != nil && pod.Stage < snapshot.Terminating
	}
	h.InOrder = set.InOrder
	h.Ordinal = first
	kept := map[int32]bool{}
	for _, ordinal := range l.resolver.Kept(namespace, set) {
		if ordinal >= first && ordinal < end && int32(len(holds)) < h.Wanted && !exists(ordinal) {
			kept[ordinal] = true
			holds = append(holds, h.numbered(set, ordinal))
		}
	}
	h.Wanted -= int32(len(holds))
	if h.Wanted == 0 {
		return holds
	}
	for len(kept) > 0 && (kept[h.Ordinal] || exists(h.Ordinal)) {
		h.Ordinal++
	}
	return append(holds, h)
}

// numbered is a hold for just one of a StatefulSet's pods.
func (h *Hold) numbered(set *snapshot.Ordinals, ordinal int32) *Hold {
	one := *h
	one.Name = set.PodName(ordinal)
	one.Wanted = 1
	one.Ordinal = ordinal
	unnumbered := h.Template
	one.Template = func(view snapshot.View) template.Template {
		t := unnumbered(view)
		t.Number(set, ordinal)
		return t
	}
	return &one
}

// followClaim looks again at a StatefulSet when a claim that may be its own has got a volume, or has gone.
// A new claim without a volume pins nothing, and its pod is about to follow.
func (l *Ledger) followClaim(change snapshot.Change) {
	before, _ := change.Before.(*corev1.PersistentVolumeClaim)
	after, _ := change.After.(*corev1.PersistentVolumeClaim)
	isBound := func(claim *corev1.PersistentVolumeClaim) bool { return claim != nil && claim.Spec.VolumeName != "" }
	if gone := before != nil && after == nil; !gone && isBound(before) == isBound(after) {
		return
	}
	claim := cmp.Or(after, before)
	// Both the template's name and the set's can have hyphens.
	for name, _, more := snapshot.CutOrdinal(claim.Name); more; {
		_, name, more = strings.Cut(name, "-")
		if set := (snapshot.Ref{Kind: snapshot.KindStatefulSet, Namespace: claim.Namespace, Name: name}); l.accounts[set] != nil {
			l.outdated.Insert(set)
		}
	}
}
