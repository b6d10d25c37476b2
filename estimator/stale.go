package estimator

import (
	"slices"
	"strings"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
)

// noteStale names the APIs that the count rests on, and that can no longer be read.
func (d *doubts) noteStale(c *count) {
	note := func(whose string, stale []string) {
		stale = slices.DeleteFunc(stale, func(resource string) bool {
			return !slices.ContainsFunc(c.parts, func(p part) bool { return p.Replica == nil || restsOn(p.Replica, resource) })
		})
		if len(stale) > 0 {
			d.caveats.Add(caveat.Stale, whose+" "+strings.Join(stale, ", "))
		}
	}
	if !c.e.freshness().Stale { // which says so of all
		note("member's", c.e.snapshot.Stale())
	}
	if plane := c.e.options.ControlPlane; plane != nil {
		note("control plane's", plane.Stale())
	}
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
