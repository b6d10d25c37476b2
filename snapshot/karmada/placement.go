package karmada

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
)

// Placement says where a policy sends replicas. A binding carries a copy.
type Placement struct {
	ClusterAffinity    Affinity            `json:"clusterAffinity"`
	ClusterAffinities  []Group             `json:"clusterAffinities"`
	ClusterTolerations []corev1.Toleration `json:"clusterTolerations"`
	SpreadConstraints  []Spread            `json:"spreadConstraints"`
	WorkloadAffinity   *struct{}           `json:"workloadAffinity"`
	ReplicaScheduling  *struct {
		Type       string `json:"replicaSchedulingType"`
		Preference string `json:"replicaDivisionPreference"`
		Weights    struct {
			Static []struct {
				TargetCluster Affinity `json:"targetCluster"`
				Weight        int64    `json:"weight"`
			} `json:"staticWeightList"`
			Dynamic string `json:"dynamicWeight"`
		} `json:"weightPreference"`
	} `json:"replicaScheduling"`
}

// Group is some clusters that the scheduler tries together. Each of Overflow takes what those before cannot.
type Group struct {
	Name string `json:"affinityName"`
	Affinity
	Overflow []Affinity `json:"overflowAffinities"`
}

// Spread bounds the number of clusters, or of regions, that a workload goes to.
type Spread struct {
	Field string `json:"spreadByField"`
	Label string `json:"spreadByLabel"`
	Min   int    `json:"minGroups"`
	Max   int    `json:"maxGroups"`
}

// Strategy is a way to divide replicas. The names are part of the API.
type Strategy string

// The strategies.
const (
	Duplicated    Strategy = "duplicated"
	StaticWeight  Strategy = "static-weight"
	DynamicWeight Strategy = "dynamic-weight"
	Aggregated    Strategy = "aggregated"
)

// ObeysEstimates reports that a cluster never gets more than it is said to have room for.
func (s Strategy) ObeysEstimates() bool { return s == DynamicWeight || s == Aggregated }

// Strategy allows for the defaults that a hand-written file may rely on, which are Divided and Weighted.
func (p *Placement) Strategy() Strategy {
	switch s := p.ReplicaScheduling; {
	case s == nil || s.Type == "Duplicated":
		return Duplicated
	case s.Preference == "Aggregated":
		return Aggregated
	case s.Weights.Dynamic != "":
		return DynamicWeight
	}
	return StaticWeight
}

// Same compares two placements, of which either may lack the defaults of its strategy.
func (p *Placement) Same(other Placement) bool {
	same := equality.Semantic.DeepEqual
	if strategy := p.Strategy(); strategy != other.Strategy() ||
		strategy == StaticWeight && !same(p.ReplicaScheduling.Weights, other.ReplicaScheduling.Weights) {
		return false
	}
	other.ReplicaScheduling = p.ReplicaScheduling
	return same(*p, other)
}

// Groups lists those that the scheduler tries, in order.
func (p *Placement) Groups() []Group {
	if len(p.ClusterAffinities) > 0 {
		return p.ClusterAffinities
	}
	return []Group{{Affinity: p.ClusterAffinity}}
}

// NamesOnly reports that no group allows any cluster but one.
func (p *Placement) NamesOnly(cluster string) bool {
	allowsOthers := func(a Affinity) bool {
		return len(a.ClusterNames) == 0 ||
			slices.ContainsFunc(a.ClusterNames, func(name string) bool { return name != cluster && a.AllowsName(name) })
	}
	return !slices.ContainsFunc(
		p.Groups(),
		func(g Group) bool { return allowsOthers(g.Affinity) || slices.ContainsFunc(g.Overflow, allowsOthers) },
	)
}

// GroupsFrom starts at the group of a name, or else at the first.
func (p *Placement) GroupsFrom(name string) []Group {
	groups := p.Groups()
	return groups[max(0, slices.IndexFunc(groups, func(g Group) bool { return g.Name == name })):]
}

// RepelledBy returns the first of some taints that keeps new bindings off a cluster.
func (p *Placement) RepelledBy(taints ...corev1.Taint) (corev1.Taint, bool) {
	hard := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	return corev1helpers.FindMatchingUntoleratedTaint(klog.Background(), taints, p.ClusterTolerations, hard, false)
}

// Weight is the highest static weight that picks a cluster, or 0. The strategy must be StaticWeight.
func (p *Placement) Weight(t *Traits) (weight int64) {
	for _, rule := range p.ReplicaScheduling.Weights.Static {
		if rule.Weight > weight && rule.TargetCluster.Matches(t) {
			weight = rule.Weight
		}
	}
	return weight
}

// AgainstEviction lists the tolerations that would delay or prevent an eviction, if its taint has their key.
func (p *Placement) AgainstEviction() []corev1.Toleration {
	return slices.DeleteFunc(slices.Clone(p.ClusterTolerations), func(t corev1.Toleration) bool {
		otherEffect := t.Effect != "" && t.Effect != corev1.TaintEffectNoExecute
		return otherEffect || t.TolerationSeconds != nil && *t.TolerationSeconds <= 0
	})
}

// OutlastEviction lists the tolerations that would prevent an eviction for good, if its taint has their key. A taint
// goes by the first toleration that matches it.
func (p *Placement) OutlastEviction() (endless []corev1.Toleration) {
	for i, t := range p.ClusterTolerations {
		taint := corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffectNoExecute}
		matches := func(other corev1.Toleration) bool { return other.ToleratesTaint(klog.Background(), &taint, false) }
		if t.TolerationSeconds == nil && slices.IndexFunc(p.ClusterTolerations, matches) == i {
			endless = append(endless, t)
		}
	}
	return endless
}

// LeastClusters is how many clusters the spread constraints ask for.
func (p *Placement) LeastClusters() int {
	least := 1
	for _, s := range p.SpreadConstraints {
		least = max(least, s.Min)
	}
	return least
}

// spreadBy is nil if there is no such constraint, or if the strategy ignores it.
func (p *Placement) spreadBy(field string) *Spread {
	for i, s := range p.SpreadConstraints {
		byDefault := s.Field == "" && s.Label == "" && field == "cluster"
		if (s.Field == field || byDefault) && p.Strategy() != StaticWeight {
			return &p.SpreadConstraints[i]
		}
	}
	return nil
}
