package estimator

import (
	"slices"
	"strings"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
)

// staleCaveats names the APIs that the count of some pods rests on, and that can no longer be read.
func (e *Estimator) staleCaveats(pods []*simulate.Pod) (list caveat.List) {
	note := func(whose string, stale []string) {
		stale = slices.DeleteFunc(stale, func(resource string) bool {
			return snapshot.IsAutoscalers(resource) ||
				!slices.ContainsFunc(pods, func(p *simulate.Pod) bool { return p.Replica == nil || restsOn(p.Replica, resource) })
		})
		if len(stale) > 0 {
			list.Add(caveat.Stale, whose+" "+strings.Join(stale, ", "))
		}
	}
	if !e.freshness().Stale { // which says so of all
		note("member's", e.snapshot.Stale())
	}
	if plane := e.options.ControlPlane; plane != nil {
		note("control plane's", plane.Stale())
	}
	return list
}

// restsOn is true of any resource that is not known to matter to some pods only.
func restsOn(r *fit.Replica, resource string) bool {
	switch resource {
	case "persistentvolumeclaims",
		"persistentvolumes",
		"storageclasses",
		"csinodes",
		"csidrivers",
		"csistoragecapacities",
		"volumeattachments":
		return len(r.Volumes)+len(r.Attachments) > 0
	case "deviceclasses", "resourceslices", "devicetaintrules", "resourceclaims", "resourceclaimtemplates":
		return len(r.Devices) > 0
	case "runtimeclasses":
		return r.Pod.Spec.RuntimeClassName != nil
	}
	return true
}
