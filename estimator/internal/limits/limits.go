// Package limits refuses input that is larger than users really bring, before any work is spent on it.
package limits

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// ErrTooLarge is wrapped by every error of this package.
var ErrTooLarge = errors.New("too large")

// The most that one question may bring. docs/install.md lists them.
const (
	maxTolerations  = 256
	maxResources    = 256
	maxNodeTerms    = 1024   // terms, requirements and selector labels together
	maxNodeValues   = 20_000 // in all requirements
	maxPodRules     = 64     // pod affinity terms and spread constraints together
	maxContainers   = 256
	maxHostPorts    = 1024
	maxClaims       = 256 // volumes and device claims together
	maxAssumed      = 10_000
	maxReservations = 5000
)

// size is how many of something there are, and how many there may be.
type size struct {
	what    string
	n, most int
}

func check(sizes ...size) error {
	for _, s := range sizes {
		if s.n > s.most {
			return fmt.Errorf("%w: %d %s, and the limit is %d", ErrTooLarge, s.n, s.what, s.most)
		}
	}
	return nil
}

// CheckReservations takes how many reservations there would be.
func CheckReservations(n int) error { return check(size{"reservations", n, maxReservations}) }

// CheckAssumed takes how many assumed workloads a question has, and their components together.
func CheckAssumed(workloads, components int) error {
	return check(size{"assumed workloads", workloads, maxAssumed}, size{"assumed components", components, 2 * maxAssumed})
}

// CheckPodSets takes how many of a workload's sets have pods.
func CheckPodSets(n int) error { return check(size{"pod sets", n, fit.MaxComponents}) }

// CheckComponents checks a set, and each of its pods.
func CheckComponents(components []karmada.Component) error {
	if err := check(size{"components", len(components), fit.MaxComponents}); err != nil {
		return err
	}
	for _, c := range components {
		if err := CheckRequirements(c.Requirements); err != nil {
			return err
		}
	}
	return nil
}

// CheckRequirements accepts nil.
func CheckRequirements(r *karmada.Requirements) error {
	if r == nil {
		return nil
	}
	return cmp.Or(check(size{"resources", len(r.Requests), maxResources}), checkNodeClaim(r.NodeClaim))
}

func checkNodeClaim(claim karmada.NodeClaim) error {
	terms := len(claim.NodeSelector)
	values := 0
	if claim.NodeAffinity != nil {
		for _, term := range claim.NodeAffinity.NodeSelectorTerms {
			terms += max(1, len(term.MatchExpressions)+len(term.MatchFields))
			for _, requirement := range term.MatchExpressions {
				values += len(requirement.Values)
			}
		}
	}
	return check(size{"tolerations", len(claim.Tolerations), maxTolerations},
		size{"node selector and affinity requirements", terms, maxNodeTerms}, size{"node affinity values", values, maxNodeValues})
}

// CheckPod checks a whole template.
func CheckPod(pod *corev1.PodSpec) error {
	claim := karmada.NodeClaim{NodeSelector: pod.NodeSelector, Tolerations: pod.Tolerations}
	if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil {
		claim.NodeAffinity = pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	resources := 0
	ports := 0
	for _, containers := range [...][]corev1.Container{pod.Containers, pod.InitContainers} {
		for i := range containers {
			resources = max(resources, len(containers[i].Resources.Requests), len(containers[i].Resources.Limits))
			ports += len(containers[i].Ports)
		}
	}
	terms := len(fwk.GetPodAffinityTerms(pod.Affinity)) + len(fwk.GetPodAntiAffinityTerms(pod.Affinity))
	rules := terms + len(pod.TopologySpreadConstraints)
	return cmp.Or(checkNodeClaim(claim), check(
		size{"containers", len(pod.Containers) + len(pod.InitContainers), maxContainers},
		size{"resources", resources, maxResources},
		size{"host ports", ports, maxHostPorts},
		size{"pod affinity terms and spread constraints", rules, maxPodRules},
		size{"volume and device claims", len(pod.Volumes) + len(pod.ResourceClaims), maxClaims}))
}
