package override

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Cluster is what rules can pick a member by.
type Cluster struct {
	Name string
	// Known says that the rest has been read.
	Known            bool
	Labels           map[string]string
	Provider, Region string
	Zones            []string
}

// clusterSelector picks the clusters that pass all of its parts, and so all if it has none.
type clusterSelector struct {
	ClusterNames  []string              `json:"clusterNames"`
	Exclude       []string              `json:"exclude"`
	LabelSelector *metav1.LabelSelector `json:"labelSelector"`
	FieldSelector struct {
		MatchExpressions []corev1.NodeSelectorRequirement `json:"matchExpressions"`
	} `json:"fieldSelector"`
}

func (s *clusterSelector) selects(c Cluster) (bool, error) {
	fields := s.FieldSelector.MatchExpressions
	switch {
	case slices.Contains(s.Exclude, c.Name), len(s.ClusterNames) > 0 && !slices.Contains(s.ClusterNames, c.Name):
		return false, nil
	case s.LabelSelector == nil && len(fields) == 0:
		return true, nil
	case !c.Known:
		return false, ErrClusterUnknown
	case s.LabelSelector != nil && !selects(s.LabelSelector, c.Labels):
		return false, nil
	}
	return !slices.ContainsFunc(fields, func(r corev1.NodeSelectorRequirement) bool { return !c.meets(r) }), nil
}

// meets takes one zone in common for enough, as Karmada does from 1.18.
func (c Cluster) meets(r corev1.NodeSelectorRequirement) bool {
	own := map[string][]string{"provider": {c.Provider}, "region": {c.Region}, "zone": c.Zones}[r.Key]
	has := slices.ContainsFunc(own, func(value string) bool { return value != "" })
	listed := has && slices.ContainsFunc(own, func(value string) bool { return slices.Contains(r.Values, value) })
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return listed
	case corev1.NodeSelectorOpNotIn:
		return !listed
	case corev1.NodeSelectorOpExists:
		return has
	case corev1.NodeSelectorOpDoesNotExist:
		return !has
	}
	return false
}
