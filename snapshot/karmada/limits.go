package karmada

import (
	"cmp"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// Check refuses requirements that are past a limit. It accepts nil.
func (r *Requirements) Check() error {
	if r == nil {
		return nil
	}
	return cmp.Or(limits.CheckResources(r.Requests), limits.CheckNodeClaim(r.NodeSelector, r.NodeAffinity, r.Tolerations))
}

// CheckComponents checks a set, and each of its pods.
func CheckComponents(components []Component) error {
	err := limits.CheckComponents(len(components))
	for i := 0; i < len(components) && err == nil; i++ {
		err = components[i].Requirements.Check()
	}
	return err
}

// PlainComponents returns components as they are, unless they are past a limit. Then they keep only their requests.
// Too many become one, whose pods take as much together.
func PlainComponents(components []Component) []Component {
	if CheckComponents(components) == nil {
		return components
	}
	var plain []Component
	for _, c := range components {
		requests := limits.PlainRequests(cmp.Or(c.Requirements, &Requirements{}).Requests)
		plain = append(plain, Component{Name: c.Name, Replicas: c.Replicas, Requirements: &Requirements{Requests: requests}})
	}
	if len(plain) > limits.MaxComponents {
		return []Component{average(plain)}
	}
	return plain
}

func average(components []Component) Component {
	var pods float64
	total := map[corev1.ResourceName]float64{}
	for _, c := range components {
		pods += float64(max(0, c.Replicas))
		for name, quantity := range c.Requirements.Requests {
			total[name] += float64(max(0, c.Replicas)) * quantity.AsApproximateFloat64()
		}
	}
	each := corev1.ResourceList{}
	for name, amount := range total {
		each[name] = *resource.NewMilliQuantity(int64(min(math.Ceil(1000*amount/max(1, pods)), 1<<62)), resource.DecimalSI)
	}
	return Component{
		Name:         "all",
		Replicas:     int32(min(pods, math.MaxInt32)),
		Requirements: &Requirements{Requests: limits.PlainRequests(each)},
	}
}
