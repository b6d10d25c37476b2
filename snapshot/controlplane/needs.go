package controlplane

import (
	"context"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// This file has what bears on how much of a member's room a workload is offered.

// Settings are those of the member's Cluster.
func (c *ControlPlane) Settings() karmada.Settings {
	if own := c.Cluster(c.cluster); own != nil {
		return own.Settings
	}
	return karmada.Settings{}
}

// IsEvicted reports that Karmada is moving a workload off some cluster.
func (c *ControlPlane) IsEvicted(workload snapshot.Ref) bool {
	b := c.bindings.find(workload)
	return b != nil && b.evicted
}

// LastResort is how many of a workload's replicas lack a cluster, if its binding has been refused or allows no other
// than this. It is for the only member of a server.
func (c *ControlPlane) LastResort(workload snapshot.Ref) int32 {
	if b := c.bindings.find(workload); b != nil {
		return b.wanted
	}
	return 0
}

// ReadBinding brings a workload's binding up to date, ahead of the watch.
func (r *reading) ReadBinding(ctx context.Context, workload snapshot.Ref) error {
	bindings, name := r.bindings.locate(workload)
	return bindings.read(ctx, name)
}
