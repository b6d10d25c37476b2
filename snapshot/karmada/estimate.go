package karmada

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// Unlimited is the estimate for a Cluster that has no status at all.
const Unlimited = math.MaxInt32

// podsOfModelNode is what the scheduler takes every node of a model to offer.
const podsOfModelNode = 110

// Summary is a member's resources, summed over all nodes and pods.
type Summary struct {
	Allocatable map[corev1.ResourceName]Quantity `json:"allocatable"`
	Allocated   map[corev1.ResourceName]Quantity `json:"allocated"`
	// Allocating is for the pods that have no node.
	Allocating map[corev1.ResourceName]Quantity `json:"allocating"`
	Grades     []GradeCount                     `json:"allocatableModelings,omitempty"`
}

// GradeCount is how many nodes have a grade.
type GradeCount struct {
	Grade int64 `json:"grade"`
	Nodes int64 `json:"count"`
}

// Model is the least that a node of one grade has free.
type Model struct {
	Grade  int64 `json:"grade"`
	Ranges []struct {
		Name corev1.ResourceName `json:"name"`
		Min  Quantity            `json:"min"`
	} `json:"ranges"`
}

// Quantity is one that is decoded in bounded time, whatever its exponent.
type Quantity struct{ resource.Quantity }

// UnmarshalJSON takes a string, a number or null.
func (q *Quantity) UnmarshalJSON(data []byte) (err error) {
	if string(data) != "null" {
		q.Quantity, err = manifest.ParseQuantity(strings.Trim(string(data), `"`))
	}
	return err
}

// Added is what has come to a member since its summary was made. An amount is negative if more has become free.
type Added map[corev1.ResourceName]int64

// BySummary is the scheduler's own estimate, which caps every other. The request is one replica's, with its pod
// slots. added may be nil.
func (c *Cluster) BySummary(request snapshot.Amounts, added Added) int32 {
	s := c.Summary
	if s == nil && c.KubernetesVersion == "" {
		return Unlimited
	} else if s == nil {
		return 0
	}
	fits := int64(Unlimited)
	for _, need := range request {
		if need.Value > 0 {
			fits = min(fits, (s.free(need.Name)-added[need.Name])/need.Value)
		}
	}
	return int32(max(0, fits))
}

// HasModels reports whether a scheduler with its default feature gates goes by ByModels.
func (c *Cluster) HasModels() bool {
	return len(c.Models) > 0 && c.Summary != nil && len(c.Summary.Grades) > 0
}

// ByModels is BySummary with every node rounded down to its grade. A resource that the grades leave out gives 0.
func (c *Cluster) ByModels(request snapshot.Amounts, added Added) int32 {
	if !c.HasModels() {
		return c.BySummary(request, added)
	}
	var fits float64
	free := map[corev1.ResourceName]float64{}
	for _, grade := range c.Summary.Grades {
		node := c.nodeOf(grade.Grade)
		each := int64(Unlimited)
		for _, need := range request {
			if need.Value > 0 {
				each = min(each, node[need.Name]/need.Value)
				free[need.Name] += float64(grade.Nodes) * float64(node[need.Name])
			}
		}
		fits += float64(grade.Nodes) * float64(each)
	}
	for name, amount := range free {
		fits = min(fits, (amount-float64(added[name]))/float64(request.Of(name)))
	}
	slots := snapshot.Amounts{{Name: corev1.ResourcePods, Value: request.Of(corev1.ResourcePods)}}
	return int32(max(0, min(fits, float64(c.BySummary(slots, added)))))
}

// Regraded returns a cluster that HasModels with its nodes counted afresh. The function gets the least that a node of
// each grade has free, and returns the nodes of each.
func (c Cluster) Regraded(count func(grades []snapshot.Amounts) []int32) *Cluster {
	grades := make([]snapshot.Amounts, len(c.Models))
	for i, m := range c.Models {
		for _, r := range m.Ranges {
			grades[i] = append(grades[i], snapshot.Amount{Name: r.Name, Value: snapshot.AmountOf(r.Name, r.Min.Quantity)})
		}
	}
	c.Summary = new(*c.Summary)
	c.Summary.Grades = nil
	for i, nodes := range count(grades) {
		c.Summary.Grades = append(c.Summary.Grades, GradeCount{c.Models[i].Grade, int64(nodes)})
	}
	return &c
}

func (c *Cluster) nodeOf(grade int64) map[corev1.ResourceName]int64 {
	node := map[corev1.ResourceName]int64{corev1.ResourcePods: podsOfModelNode}
	for _, m := range c.Models {
		for i := 0; i < len(m.Ranges) && m.Grade == grade; i++ {
			r := m.Ranges[i]
			node[r.Name] = snapshot.AmountOf(r.Name, r.Min.Quantity)
		}
	}
	return node
}
