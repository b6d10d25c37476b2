package template

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// Part is some replicas of one of a workload's pods.
type Part struct {
	Name     string
	Replicas int32

	found Found
	// set has the pod's template, and original that template before overrides. Without a set, the
	// requirements are all that is known.
	set, original *snapshot.Workload
	requirements  *karmada.Requirements
}

// Needs is what Karmada would take one of the pods to request.
func (p Part) Needs() snapshot.Amounts {
	switch {
	case p.set != nil:
		return snapshot.AmountsOf(karmadaRequests(&p.set.Template.Decode().Spec))
	case p.requirements != nil:
		return snapshot.AmountsOf(p.requirements.Requests)
	}
	return nil
}

// TooLarge is the limit that the part's template is past, or nil.
func (p Part) TooLarge() error {
	if p.set == nil {
		return nil
	}
	return p.set.TooLarge
}

// Stages is as in snapshot.Custom.
func (p Part) Stages() uint64 {
	if p.set == nil || p.set.Custom == nil {
		return 0
	}
	return p.set.Custom.Stages
}

// Ordinals is nil unless the pods are a StatefulSet's.
func (p Part) Ordinals() *snapshot.Ordinals {
	if p.set == nil {
		return nil
	}
	return p.set.Ordinals
}

// Revision changes when the part's template does.
func (p Part) Revision() string {
	if p.set == nil {
		return ""
	}
	revision := p.set.Revision + string(p.set.Template)
	if p.found.Unknown != nil {
		revision += "?"
	}
	return revision
}

// BareParts knows no more than Karmada does.
func BareParts(components []karmada.Component) []Part { return bareParts(Found{}, components) }

func bareParts(found Found, components []karmada.Component) []Part {
	parts := make([]Part, len(components))
	for i, c := range components {
		parts[i] = Part{Name: c.Name, Replicas: c.Replicas, found: found, requirements: c.Requirements}
	}
	return parts
}

// Single is the part for a component that Karmada takes to be all of a workload.
func (r Resolver) Single(found Found, c karmada.Component) Part {
	p := Part{Name: c.Name, Replicas: c.Replicas, found: found, requirements: c.Requirements}
	if r.RequestsOnly || found.Workload == nil || found.Template == "" {
		return p
	}
	// Only Karmada's request can confirm that a kind keeps its pod at the usual place.
	guessed := found.Custom != nil && found.Custom.Kind.Guessed()
	if guessed && !Agrees(found.Original, cmp.Or(c.Requirements, &karmada.Requirements{})) {
		return p
	}
	p.set = found.Workload
	p.original = found.Original
	return p
}

// HasSets reports whether each of a workload's replicas is a set of pods.
func (f Found) HasSets() bool { return f.Workload != nil && f.Custom != nil && f.Custom.Sets != nil }

// ReplicasAreSets is HasSets for a kind that can be scaled in whole sets, as a LeaderWorkerSet is.
func (f Found) ReplicasAreSets() bool { return f.HasSets() && f.Custom.Kind.Replicas != "" }

// IsDivided is HasSets for a kind whose pods Karmada counts as replicas.
func (f Found) IsDivided() bool { return f.HasSets() && f.Custom.Kind.DividedByPods }

// Divided returns the pods of each set that some more replicas come to, if the workload IsDivided. The member's copy of
// it may be nil.
func (f Found) Divided(member *snapshot.Workload) func(replicas int32) []int32 {
	var shares []kinds.Share
	for _, set := range f.Custom.Sets {
		shares = append(shares, set.Custom.Share)
	}
	var assigned int64
	if member != nil && !member.Deleting {
		for _, set := range member.PodSets() {
			if assigned += int64(set.Custom.Share.Weight); !set.Custom.Share.Divided {
				assigned++
			}
		}
	}
	before := kinds.Divide(shares, int32(min(assigned, math.MaxInt32)))
	return func(replicas int32) []int32 {
		pods := kinds.Divide(shares, int32(min(assigned+int64(replicas), math.MaxInt32)))
		for i := range pods {
			pods[i] = max(0, pods[i]-before[i])
		}
		return pods
	}
}

// OneReplica is the pods of one replica of a workload, by its own templates.
func (f Found) OneReplica() []Part {
	if !f.HasSets() {
		return []Part{{Replicas: 1, found: f, set: f.Workload}}
	}
	return f.replicas(1)
}

func (f Found) replicas(n int32) (parts []Part) {
	for _, set := range f.Custom.Sets {
		replicas := int32(min(int64(n)*int64(set.Replicas), math.MaxInt32))
		parts = append(parts, Part{Name: set.Custom.SetName, Replicas: replicas, found: f, set: set})
	}
	return parts
}

// Parts is the pods that the member gets when Karmada assigns it some components. Without any,
// Karmada delivers the workload as it is.
func (r Resolver) Parts(found Found, components []karmada.Component) []Part {
	switch {
	case r.RequestsOnly || found.Workload == nil:
		return bareParts(found, components)
	case found.HasSets():
		return found.setsFor(components)
	case len(components) == 0 && found.Template != "" && (found.Custom == nil || !found.Custom.Kind.PerNode):
		return []Part{{Replicas: found.Replicas, found: found, set: found.Workload}}
	case len(components) != 1:
		return bareParts(found, components)
	}
	p := r.Single(found, components[0])
	if found.SetsReplicas && p.set != nil {
		p.Replicas = found.Replicas
	}
	return []Part{p}
}

// setsFor goes by the workload's own sets, unless Karmada has a component that is none of them.
func (f Found) setsFor(components []karmada.Component) []Part {
	switch summed := len(components) == 1 && components[0].Name == ""; {
	case summed && f.Custom.Kind.Guessed():
		return bareParts(f, components)
	case summed && f.IsDivided():
		parts := f.replicas(1)
		for i, pods := range f.Divided(nil)(components[0].Replicas) {
			parts[i].Replicas = pods
		}
		return parts
	case summed && f.ReplicasAreSets() && !f.SetsReplicas:
		return f.replicas(components[0].Replicas)
	case summed:
		return f.replicas(f.Replicas)
	}
	parts := f.replicas(f.Replicas)
	unmatched := slices.Clone(f.Original.PodSets())
	for _, c := range components {
		i := slices.IndexFunc(unmatched, func(set *snapshot.Workload) bool { return strings.EqualFold(set.Custom.SetName, c.Name) })
		if i < 0 {
			i = slices.IndexFunc(unmatched, func(set *snapshot.Workload) bool { return Agrees(set, c.Requirements) })
		}
		if i < 0 {
			return bareParts(f, components)
		}
		original := unmatched[i]
		unmatched = slices.Delete(unmatched, i, i+1)
		// An override may have removed the set.
		if j := slices.IndexFunc(parts, func(p Part) bool { return p.Name == original.Custom.SetName }); j >= 0 {
			parts[j].confirm(original, c)
		}
	}
	return parts
}

// confirm adds what Karmada says of a set. Its count can be ahead of the template's, but it can also
// be too low: for a Volcano Job it is only the least that must run.
func (p *Part) confirm(original *snapshot.Workload, c karmada.Component) {
	p.original = original
	p.requirements = c.Requirements
	countOverridden := p.found.SetsReplicas || len(p.found.Policies) > 0 && p.set.Replicas != original.Replicas
	if !countOverridden {
		p.Replicas = max(p.Replicas, c.Replicas)
	}
}
