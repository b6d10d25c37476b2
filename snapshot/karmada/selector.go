package karmada

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Resource is what a policy can select an object by.
type Resource struct {
	APIVersion, Kind, Namespace, Name string
	Labels                            map[string]string
}

// ResourceSelector picks objects for a propagation policy or an override policy.
type ResourceSelector struct {
	APIVersion    string                `json:"apiVersion"`
	Kind          string                `json:"kind"`
	Namespace     string                `json:"namespace"`
	Name          string                `json:"name"`
	LabelSelector *metav1.LabelSelector `json:"labelSelector"`
}

// MaySelect reports whether the selector picks an object of some labels and API version.
func (s *ResourceSelector) MaySelect(kind, namespace, name string) bool {
	return s.Kind == kind && cmp.Or(s.Namespace, namespace) == namespace && cmp.Or(s.Name, name) == name
}

// Match is how closely a policy selects an object. The closest wins.
type Match int

// The ways to select, from none to the closest.
const (
	NoMatch Match = iota
	ByKind
	ByLabels
	ByName
)

// MatchOf returns the closest match of any of some selectors.
func MatchOf(selectors []ResourceSelector, r Resource) (closest Match) {
	for _, s := range selectors {
		switch {
		case s.APIVersion != r.APIVersion || !s.MaySelect(r.Kind, r.Namespace, r.Name):
		case s.Name != "":
			return ByName
		case s.LabelSelector == nil:
			closest = max(closest, ByKind)
		case selects(s.LabelSelector, r.Labels):
			closest = ByLabels
		}
	}
	return closest
}

// selects is false for a selector that is not valid.
func selects(wire *metav1.LabelSelector, set labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(wire)
	return err == nil && selector.Matches(set)
}
