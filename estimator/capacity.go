package estimator

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Capacity is the cluster's resources at one time. It is read in pieces, since a cluster can have
// as many partitions as nodes.
type Capacity struct {
	Freshness
	columns   fit.Resources
	resources []corev1.ResourceName
}

// Model is the capacity of some nodes.
type Model struct {
	Nodes int32
	// Resources has CPU, memory and pods first, and lacks those that none of the nodes offers.
	Resources []ResourceTotals
	// NodesByGrade has a count for each grade.
	NodesByGrade []int32
}

// ResourceTotals sums one resource over nodes. An over-full node has none Free.
type ResourceTotals struct {
	Name                               corev1.ResourceName
	Allocatable, Requested, Held, Free int64
}

// Grade is the least that a node of a size class has free.
type Grade = snapshot.Amounts

// DefaultGrades returns Karmada's nine grades.
func DefaultGrades() (grades []Grade) {
	gibibytes := [...]int64{0, 4, 16, 32, 64, 128, 256, 512, 1024}
	for i, cores := range [...]int64{0, 1, 2, 4, 8, 16, 32, 64, 128} {
		grades = append(
			grades,
			Grade{{Name: corev1.ResourceCPU, Value: cores * 1000}, {Name: corev1.ResourceMemory, Value: gibibytes[i] << 30}},
		)
	}
	return grades
}

// Capacity takes a copy of the nodes' resources.
func (e *Estimator) Capacity(ctx context.Context) (c *Capacity, err error) {
	err = e.read(ctx, func(state member.State) { c = e.capacityOf(state.Placements.CopyResources()) })
	return c, err
}

// CapacityIn is that of a simulation's nodes that are left. What it has placed counts as held.
func (e *Estimator) CapacityIn(s *simulate.Simulation) *Capacity { return e.capacityOf(s.Resources) }

func (e *Estimator) capacityOf(columns fit.Resources) *Capacity {
	return &Capacity{e.freshness(), columns, slices.SortedFunc(maps.Keys(columns.Nodes.Allocatable), simulate.CompareResources)}
}

// Partitions has the untainted one first.
func (c *Capacity) Partitions() []snapshot.Partition { return c.columns.Nodes.Partitions }

// Of models some partitions together.
func (c *Capacity) Of(grades []Grade, partitions ...snapshot.Partition) Model {
	return c.model(grades, partitions, labels.Everything())
}

// UsableBy models the nodes that match a selector, and whose taints are tolerated.
func (c *Capacity) UsableBy(grades []Grade, tolerations []corev1.Toleration, selector labels.Selector) Model {
	tolerated := slices.DeleteFunc(
		slices.Clone(c.Partitions()),
		func(p snapshot.Partition) bool { return !fit.Tolerates(tolerations, p.Taints) },
	)
	return c.model(grades, tolerated, selector)
}

func (c *Capacity) model(grades []Grade, partitions []snapshot.Partition, selector labels.Selector) Model {
	var nodes []int32
	for _, p := range partitions {
		for node := p.From; node < p.To; node++ {
			lost := c.columns.Excluded != nil && c.columns.Excluded[node]
			if !lost && selector.Matches(c.columns.Nodes.List[node]) {
				nodes = append(nodes, node)
			}
		}
	}
	m := Model{Nodes: int32(len(nodes)), NodesByGrade: make([]int32, len(grades))}
	for _, name := range c.resources {
		if totals := c.sum(name, nodes); totals.Allocatable > 0 {
			m.Resources = append(m.Resources, totals)
		}
	}
	for i := 0; i < len(nodes) && len(grades) > 0; i++ {
		m.NodesByGrade[c.gradeOf(grades, nodes[i])]++
	}
	return m
}

// NodesByGrade is that of a Model of all nodes.
func (c *Capacity) NodesByGrade(grades []Grade) []int32 {
	counts := make([]int32, len(grades))
	for node := range int32(len(c.columns.Nodes.List)) {
		counts[c.gradeOf(grades, node)]++
	}
	return counts
}

// gradeOf is the highest grade whose every amount a node has left, or else the lowest.
func (c *Capacity) gradeOf(grades []Grade, node int32) int {
	lacks := func(least snapshot.Amount) bool { return max(0, c.columns.Left(least.Name, node)) < least.Value }
	grade := len(grades) - 1
	for grade > 0 && slices.ContainsFunc(grades[grade], lacks) {
		grade--
	}
	return grade
}

func (c *Capacity) sum(name corev1.ResourceName, nodes []int32) ResourceTotals {
	totals := ResourceTotals{Name: name}
	allocatable := c.columns.Nodes.Allocatable[name]
	free := c.columns.Free[name]
	for _, node := range nodes {
		left := c.columns.Left(name, node)
		totals.Allocatable = fit.Sum(totals.Allocatable, allocatable[node], 1)
		totals.Requested = fit.Sum(totals.Requested, allocatable[node]-free[node], 1)
		totals.Held = fit.Sum(totals.Held, free[node]-left, 1)
		totals.Free = fit.Sum(totals.Free, max(0, left), 1)
	}
	return totals
}
