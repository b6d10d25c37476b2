package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

var hopelessPodsCheck = check{
	code:  "hopeless-pods",
	title: "Clusters whose pending pods make Karmada refuse what fits",
	cause: "Karmada's own estimate takes the requests of every pending pod off the free room, even of pods " +
		"that fit nowhere. It uses the lower of that and Headroom's answer.",
	remedy: "Delete the pods that cannot run, or suspend their workloads. `headroom holds` lists them, " +
		"with fewer replicas held than wanted.",
	find: findHopelessPods,
}

func findHopelessPods(e *exam) (found []subject) {
	for _, c := range sorted(e.clusters) {
		if s := c.Status.ResourceSummary; s != nil && !c.deleting() {
			if excess := s.beyondRoom(); len(excess) > 0 && s.wastesRoom() {
				found = append(
					found,
					subject{
						ref:      c.ref(),
						Detail:   "pending pods ask for " + strings.Join(excess, "; "),
						Clusters: []string{c.Metadata.Name},
					},
				)
			}
		}
	}
	return found
}

func (s *resourceSummary) free(name corev1.ResourceName) amount {
	return max(0, s.Allocatable[name]-s.Allocated[name])
}

// beyondRoom describes the resources of which pending pods want more than is free, so that some cannot run.
func (s *resourceSummary) beyondRoom() (excess []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Allocating)) {
		words := display.Decimal
		if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
			words = display.Bytes
		}
		if wanted := s.Allocating[name]; wanted > s.free(name) {
			excess = append(excess, fmt.Sprintf("%s %s, and %s is free", words(float64(wanted)), name, words(float64(s.free(name)))))
		}
	}
	return excess
}

// wastesRoom reports that other pods would fit, and that the pending ones are charged against their room.
func (s *resourceSummary) wastesRoom() bool {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods} {
		if s.Allocatable[name] > 0 && s.free(name) == 0 {
			return false
		}
	}
	return s.Allocating[corev1.ResourceCPU]+s.Allocating[corev1.ResourceMemory] > 0 ||
		s.Allocating[corev1.ResourcePods] > s.free(corev1.ResourcePods)
}
