// Package limits recognises input that is larger than users really bring, before any work is spent on it. A question
// that is past a limit is refused. A watched object that is past one is charged its plain resources.
package limits

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// ErrTooLarge is wrapped by every error of this package.
var ErrTooLarge = errors.New("too large")

// MaxComponents is the most components, or pod sets, that a workload may have.
const MaxComponents = 64

// The most that one question or object may bring. docs/install.md lists them.
const (
	maxTolerations  = 256
	maxResources    = 256
	maxNodeTerms    = 1024   // terms, requirements and selector labels together
	maxNodeValues   = 20_000 // in all requirements
	maxPodRules     = 64     // pod affinity terms and spread constraints together
	maxTermsAbroad  = 16
	maxRuleWords    = 1024
	maxLabels       = 1024
	maxContainers   = 256
	maxHostPorts    = 1024
	maxClaims       = 256 // volumes and device claims together
	maxPatchingKiB  = 8 << 10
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

// CheckComponents takes how many a workload has.
func CheckComponents(n int) error { return check(size{"components", n, MaxComponents}) }

// CheckOverrides takes the bytes that patching one object goes through.
func CheckOverrides(bytes int) error {
	return check(size{"KiB of patching by override policies", bytes >> 10, maxPatchingKiB})
}

// CheckPodSets takes how many of a workload's sets have pods.
func CheckPodSets(n int) error { return check(size{"pod sets", n, MaxComponents}) }

// CheckResources takes a pod's requests.
func CheckResources(requests corev1.ResourceList) error {
	return check(size{"resources", len(requests), maxResources})
}

// CheckNodeClaim takes what says which nodes a pod may run on.
func CheckNodeClaim(selector map[string]string, required *corev1.NodeSelector, tolerations []corev1.Toleration) error {
	terms := len(selector)
	values := 0
	if required != nil {
		for _, term := range required.NodeSelectorTerms {
			terms += max(1, len(term.MatchExpressions)+len(term.MatchFields))
			for _, requirement := range term.MatchExpressions {
				values += len(requirement.Values)
			}
		}
	}
	return check(size{"tolerations", len(tolerations), maxTolerations},
		size{"node selector and affinity requirements", terms, maxNodeTerms}, size{"node affinity values", values, maxNodeValues})
}

// Shortened is as much of somebody's message as is kept.
func Shortened(message string) string {
	const most = 1000
	if len(message) <= most {
		return message
	}
	return strings.ToValidUTF8(message[:most], "") + "..."
}

// Printable is Shortened for one line of a log, an event or a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return ' '
	}, Shortened(text))
}
