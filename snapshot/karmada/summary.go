package karmada

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom-k8s/headroom/snapshot"
)

const (
	// publishedAt marks a summary as Headroom's, with the Unix time of its writing. It stands among the requests of
	// pending pods, where Karmada reads it only for a pod that asks for a resource of that name.
	publishedAt = "headroom-k8s.io/published-at"
	// Heartbeat is how often Headroom writes a summary that has not changed, to show that it still keeps it.
	Heartbeat = 5 * time.Minute
)

// NodeSummary counts a member's nodes.
type NodeSummary struct {
	Total int32 `json:"totalNum"`
	Ready int32 `json:"readyNum"`
}

// NewSummary returns one of Headroom's. It has no models and no pending pods.
func NewSummary(allocatable, allocated map[corev1.ResourceName]int64, now time.Time) *Summary {
	return &Summary{
		Allocatable: quantities(allocatable),
		Allocated:   quantities(allocated),
		Allocating:  quantities(map[corev1.ResourceName]int64{publishedAt: now.Unix()}),
	}
}

func quantities(amounts map[corev1.ResourceName]int64) map[corev1.ResourceName]Quantity {
	all := map[corev1.ResourceName]Quantity{}
	for name, value := range amounts {
		all[name] = Quantity{resource.MustParse(snapshot.Amount{Name: name, Value: value}.String())}
	}
	return all
}

// PublishedAt is false for a summary that is nil, or Karmada's own.
func (s *Summary) PublishedAt() (at time.Time, ours bool) {
	if s == nil {
		return at, false
	}
	mark, ours := s.Allocating[publishedAt]
	return time.Unix(mark.Value(), 0), ours
}

// Exceeds reports whether a summary has more of some resource free than another.
func (s *Summary) Exceeds(other *Summary) bool {
	for name := range s.Allocatable {
		if s.free(name) > max(0, other.free(name)) {
			return true
		}
	}
	return false
}

func (s *Summary) free(name corev1.ResourceName) int64 {
	amount := func(of map[corev1.ResourceName]Quantity) int64 { return snapshot.AmountOf(name, of[name].Quantity) }
	return amount(s.Allocatable) - amount(s.Allocated) - amount(s.Allocating)
}

// Uncapped returns the cluster as if Karmada made no estimate of its own.
func (c Cluster) Uncapped() *Cluster {
	c.Summary, c.KubernetesVersion = nil, ""
	return &c
}
