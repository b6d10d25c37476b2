package doctor

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
)

// placement says where a policy sends replicas. A binding carries a copy.
type placement struct {
	ClusterAffinity    affinity            `json:"clusterAffinity"`
	ClusterAffinities  []affinity          `json:"clusterAffinities"`
	ClusterTolerations []corev1.Toleration `json:"clusterTolerations"`
	WorkloadAffinity   *struct{}           `json:"workloadAffinity"`
	ReplicaScheduling  *struct {
		Type             string `json:"replicaSchedulingType"`
		Preference       string `json:"replicaDivisionPreference"`
		WeightPreference struct {
			Static []struct {
				TargetCluster affinity `json:"targetCluster"`
				Weight        int64    `json:"weight"`
			} `json:"staticWeightList"`
			Dynamic string `json:"dynamicWeight"`
		} `json:"weightPreference"`
	} `json:"replicaScheduling"`
}

// static reports whether replicas are divided by fixed weights.
func (p *placement) static() bool {
	s := p.ReplicaScheduling
	// A hand-written file may rely on the defaults, which are Divided and Weighted.
	return s != nil && s.Type != "Duplicated" && s.Preference != "Aggregated" && s.WeightPreference.Dynamic == ""
}

// groups lists the sets of clusters that the scheduler tries, in order.
func (p *placement) groups() []affinity {
	if len(p.ClusterAffinities) > 0 {
		return p.ClusterAffinities
	}
	return []affinity{p.ClusterAffinity}
}

// group returns the group of that name, or the first.
func (p *placement) group(name string) affinity {
	groups := p.groups()
	return groups[max(0, slices.IndexFunc(groups, func(a affinity) bool { return a.Name == name }))]
}

// repelledBy returns the first of taints that keeps new bindings off a cluster.
func (p *placement) repelledBy(taints ...corev1.Taint) (corev1.Taint, bool) {
	hard := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	return corev1helpers.FindMatchingUntoleratedTaint(klog.Background(), taints, p.ClusterTolerations, hard, false)
}

// share is one cluster's static weight.
type share struct {
	cluster *cluster
	weight  int64
}

// shares returns the weights that a static placement means for the clusters of one group, whatever
// outages there are now.
func (p *placement) shares(group affinity, clusters []*cluster) []share {
	var listed, equal []share
	for _, c := range clusters {
		if c.deleting() || !group.matches(c) {
			continue
		}
		var weight int64
		for _, rule := range p.ReplicaScheduling.WeightPreference.Static {
			if rule.TargetCluster.matches(c) {
				weight = max(weight, rule.Weight)
			}
		}
		if weight > 0 {
			listed = append(listed, share{c, weight})
		}
		// Where no weight names it, a cluster that its operator has set aside is not meant.
		setAside := slices.DeleteFunc(slices.Clone(c.Spec.Taints), func(t corev1.Taint) bool {
			return strings.HasPrefix(t.Key, "cluster.karmada.io/")
		})
		if _, repelled := p.repelledBy(setAside...); !repelled {
			equal = append(equal, share{c, 1})
		}
	}
	if len(listed) > 0 {
		return listed
	}
	return equal
}

// affinity selects clusters. The zero value selects all.
type affinity struct {
	Name          string                `json:"affinityName"`
	ClusterNames  []string              `json:"clusterNames"`
	Exclude       []string              `json:"exclude"`
	LabelSelector *metav1.LabelSelector `json:"labelSelector"`
	FieldSelector struct {
		MatchExpressions []corev1.NodeSelectorRequirement `json:"matchExpressions"`
	} `json:"fieldSelector"`
}

func (a *affinity) matches(c *cluster) bool {
	name := c.Metadata.Name
	if slices.Contains(a.Exclude, name) || len(a.ClusterNames) > 0 && !slices.Contains(a.ClusterNames, name) {
		return false
	}
	if a.LabelSelector != nil {
		selector, err := metav1.LabelSelectorAsSelector(a.LabelSelector)
		if err != nil || !selector.Matches(labels.Set(c.Metadata.Labels)) {
			return false
		}
	}
	fields := map[string][]string{"provider": {c.Spec.Provider}, "region": {c.Spec.Region}, "zone": c.Spec.Zones}
	for _, e := range a.FieldSelector.MatchExpressions {
		// Karmada's webhook allows only In and NotIn.
		in := slices.ContainsFunc(fields[e.Key], func(v string) bool { return slices.Contains(e.Values, v) })
		if in != (e.Operator == corev1.NodeSelectorOpIn) {
			return false
		}
	}
	return true
}
