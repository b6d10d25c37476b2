package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

var hopelessPodsCheck = check{
	code:  "hopeless-pods",
	title: "Clusters whose pending pods make Karmada refuse what fits",
	cause: "Karmada's own estimate takes the requests of every pending pod off the free room, even of pods " +
		"that fit nowhere. It uses the lower of that and Headroom's answer.",
	remedy: "Delete the pods that cannot run, or suspend their workloads. `headroom holds` lists them, " +
		"with fewer replicas held than wanted. A summary from `headroom serve --publish-summary` leaves them out.",
	find: findHopelessPods,
}

func findHopelessPods(e *exam) (found []subject) {
	for _, c := range e.members() {
		if s := c.Summary; s != nil && !c.Deleting {
			if excess := beyondRoom(s); len(excess) > 0 && wastesRoom(s) {
				found = append(found, aboutCluster(c, "pending pods ask for "+strings.Join(excess, "; ")))
			}
		}
	}
	return found
}

func freeOf(s *karmada.Summary, name corev1.ResourceName) float64 {
	return max(0, amount(s.Allocatable, name)-amount(s.Allocated, name))
}

// beyondRoom describes the resources of which pending pods want more than is free, so that some cannot run.
func beyondRoom(s *karmada.Summary) (excess []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Allocating)) {
		words := display.Decimal
		if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
			words = display.Bytes
		}
		if wanted := amount(s.Allocating, name); wanted > freeOf(s, name) {
			excess = append(excess, fmt.Sprintf("%s %s, and %s is free", words(wanted), name, words(freeOf(s, name))))
		}
	}
	return excess
}

// wastesRoom reports that other pods would fit, and that the pending ones are charged against their room.
func wastesRoom(s *karmada.Summary) bool {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods} {
		if amount(s.Allocatable, name) > 0 && freeOf(s, name) == 0 {
			return false
		}
	}
	return amount(s.Allocating, corev1.ResourceCPU)+amount(s.Allocating, corev1.ResourceMemory) > 0 ||
		amount(s.Allocating, corev1.ResourcePods) > freeOf(s, corev1.ResourcePods)
}
