package doctor

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

var tolerationSecondsCheck = check{
	code:  "toleration-seconds",
	title: "Policies that tolerate a taint which they seem to refuse",
	cause: "tolerationSeconds counts only for NoExecute taints. A NoSchedule toleration with it, " +
		"even at 0, tolerates the taint for ever, so new replicas still go to the tainted cluster.",
	remedy: "To refuse the taint, remove the toleration from clusterTolerations. To tolerate it, " +
		"remove tolerationSeconds. To be evicted after a time, give it the effect NoExecute.",
	find: findTolerationSeconds,
}

func findTolerationSeconds(e *exam) []subject {
	var found []subject
	clusters := e.members()
	for r, p := range sorted(e.policies) {
		var misleading karmada.Placement
		var details []string
		for _, t := range p.Spec.Placement.ClusterTolerations {
			if seemsToRefuse(t) {
				misleading.ClusterTolerations = append(misleading.ClusterTolerations, t)
				details = append(details, fmt.Sprintf("tolerates %s:NoSchedule despite tolerationSeconds: %d",
					cmp.Or(t.Key, "*"), *t.TolerationSeconds))
			}
		}
		if len(details) == 0 {
			continue
		}
		s := subject{ref: r}
		for _, c := range clusters {
			for _, taint := range c.Taints {
				if _, repelled := misleading.RepelledBy(taint); taint.Effect == corev1.TaintEffectNoSchedule && !repelled {
					s.Clusters = append(s.Clusters, c.Name)
					break
				}
			}
		}
		if len(s.Clusters) > 0 {
			details = append(details, "tainted now: "+strings.Join(s.Clusters, ", "))
		}
		s.Detail = strings.Join(details, "; ")
		found = append(found, s)
	}
	return found
}

// seemsToRefuse reports whether t has a time limit that does not do what it says. With no effect
// named, a positive limit is a fair way to delay evictions.
func seemsToRefuse(t corev1.Toleration) bool {
	if t.TolerationSeconds == nil {
		return false
	}
	return t.Effect == corev1.TaintEffectNoSchedule || t.Effect == "" && *t.TolerationSeconds <= 0
}
