package karmada

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Affinity picks the clusters that pass all of its parts, and so all if it has none.
type Affinity struct {
	ClusterNames  []string              `json:"clusterNames"`
	Exclude       []string              `json:"exclude"`
	LabelSelector *metav1.LabelSelector `json:"labelSelector"`
	FieldSelector struct {
		MatchExpressions []corev1.NodeSelectorRequirement `json:"matchExpressions"`
	} `json:"fieldSelector"`
}

// AllowsName is the part of Matches that needs only a cluster's name.
func (a *Affinity) AllowsName(name string) bool {
	return !slices.Contains(a.Exclude, name) && (len(a.ClusterNames) == 0 || slices.Contains(a.ClusterNames, name))
}

// OnlyNames reports that AllowsName is all there is to check.
func (a *Affinity) OnlyNames() bool {
	return a.LabelSelector == nil && len(a.FieldSelector.MatchExpressions) == 0
}

// Matches reports whether the affinity picks a cluster.
func (a *Affinity) Matches(t *Traits) bool { return a.matcher()(t) }

// matcher is Matches for many clusters. A label selector that does not parse picks none.
func (a *Affinity) matcher() func(*Traits) bool {
	selector := labels.Everything()
	if a.LabelSelector != nil {
		var err error
		selector, err = metav1.LabelSelectorAsSelector(a.LabelSelector)
		if err != nil {
			selector = labels.Nothing()
		}
	}
	return func(t *Traits) bool {
		fails := func(r corev1.NodeSelectorRequirement) bool { return !t.meets(r) }
		return a.AllowsName(t.Name) && selector.Matches(labels.Set(t.Labels)) &&
			!slices.ContainsFunc(a.FieldSelector.MatchExpressions, fails)
	}
}

// meets takes one zone in common for enough, as Karmada does from 1.18.
func (t *Traits) meets(r corev1.NodeSelectorRequirement) bool {
	own := t.field(r.Key)
	listed := slices.ContainsFunc(own, func(value string) bool { return slices.Contains(r.Values, value) })
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return listed
	case corev1.NodeSelectorOpNotIn:
		return !listed
	case corev1.NodeSelectorOpExists:
		return len(own) > 0
	case corev1.NodeSelectorOpDoesNotExist:
		return len(own) == 0
	}
	return false
}
