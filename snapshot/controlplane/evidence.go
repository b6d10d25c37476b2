package controlplane

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// This file has what shows that something is not on its way to the member.

// hasReadyPods goes by the statuses that Karmada has collected from the members.
func hasReadyPods(wire *karmada.BindingObject) bool {
	for _, item := range wire.Status.AggregatedStatus {
		var status struct{ ReadyReplicas, Ready int32 }
		_ = json.Unmarshal(item.Status, &status) // a custom kind may use the names for something else
		if status.ReadyReplicas+status.Ready > 0 {
			return true
		}
	}
	return false
}

// Runs reports whether some cluster has told Karmada of a ready pod of a workload.
func (c *ControlPlane) Runs(workload snapshot.Ref) bool {
	b := c.bindings.find(workload)
	return b != nil && b.running
}

// Undelivered is why Karmada cannot apply a workload that it has assigned to the member, or empty. If applied is
// false too, it has not tried yet, or has nothing to deliver.
func (c *ControlPlane) Undelivered(workload snapshot.Ref) (failure string, applied bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if t := c.bindings.get(workload).target(c.cluster); t != nil && t.assignment != nil {
		return t.failure, t.applied
	}
	return "", false
}

// AssignedElsewhere reports that there are workloads whose pods match, and that each is assigned to other
// clusters only.
func (c *ControlPlane) AssignedElsewhere(matches func(namespace string, podLabels map[string]string) bool) (found bool) {
	const mostTemplates = 500 // to decode, while the member's events wait
	for _, w := range c.workloads.listIn(func(namespace string) bool { return matches(namespace, nil) }, mostTemplates) {
		if !slices.ContainsFunc(w.PodSets(), func(set *snapshot.Workload) bool { return matches(w.Namespace, podLabelsOf(set)) }) {
			continue
		}
		b := c.bindings.find(w.Ref)
		if b == nil || len(b.clusters) == 0 || b.target(c.cluster) != nil {
			return false
		}
		found = true
	}
	return found
}

// podLabelsOf is never nil.
func podLabelsOf(set *snapshot.Workload) labels.Set {
	var added labels.Set
	if set.Custom != nil {
		added = set.Custom.Labels
	}
	return labels.Merge(set.Template.Decode().Labels, added)
}
