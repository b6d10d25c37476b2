package fit

import (
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/estimator/internal/storage"
)

func (r *Replica) attachments() (demands storage.Demands) {
	for _, claim := range r.Volumes {
		demands.Add(r.cluster.Storage.AttachmentOf(claim.Object), claim.Origin == Generated)
	}
	for _, volume := range r.Pod.Spec.Volumes {
		if storage.IsDisk(volume) {
			demands.Add(storage.AttachmentOfDisk(volume), false)
		}
	}
	return demands
}

// applyAttachLimits turns each CSI driver's limit into a cap for each node. kube-scheduler's plugin
// cannot, since it looks up claims that do not exist yet; the tests hold this to its verdicts.
func (p *problem) applyAttachLimits() {
	c := p.replica.cluster
	for i := range p.Attached {
		attached := &p.Attached[i]
		registered, err := c.objects.Storage().V1().CSIDrivers().Lister().Get(attached.Driver)
		required := err == nil && ptr.Deref(registered.Spec.PreventPodSchedulingIfMissing, false) && c.snapshot.Reads("csinodes")
		most := func(node int32) int32 {
			installed := c.Storage.DriverOn(p.resources.Nodes.List[node].Name, attached.Driver)
			if installed == nil && required {
				return 0
			}
			if limit, limited := storage.AttachLimit(installed); limited {
				return attached.Allows(node, limit, Max)
			}
			return Max
		}
		if p.late {
			p.lateChecks = append(p.lateChecks, func(node, placed int32) bool { return placed < most(node) })
		} else {
			p.cap(Limit{Volume, "the attach limit of driver " + attached.Driver}, most)
		}
	}
}
