package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Any pod's count rests on these. A dump may simply have none, so only a live cluster is asked for them.
var (
	limitingResources = []string{"deployments", "replicasets", "statefulsets", "daemonsets", "jobs"}
	// admittingResources matter unless a dry run has shown their effect.
	admittingResources = append([]string{"namespaces", "limitranges"}, hookResources...)
	hookResources      = []string{
		"mutatingwebhookconfigurations", "validatingwebhookconfigurations",
		"mutatingadmissionpolicies", "mutatingadmissionpolicybindings", "validatingadmissionpolicies", "validatingadmissionpolicybindings",
	}
	attachResources = []string{"csinodes", "csidrivers", "volumeattachments"}
)

// addCaveats has those that are about no particular step of admission.
func (c *creation) addCaveats(r *fit.Replica) {
	spec := &r.Pod.Spec
	if name := r.OtherScheduler(); name != "" {
		c.remarks.Caveats.Add(caveat.OtherScheduler, name)
	}
	if len(spec.SchedulingGates) > 0 {
		c.remarks.Caveats.Add(caveat.Gate, spec.SchedulingGates[0].Name)
	}
	if !c.dryRunAdmitted {
		c.doubtAdmission(r)
	}
	if c.live {
		c.doubtForbidden(r)
	} else {
		c.doubtDump(r)
	}
}

// doubtDump is for the kinds that a dump lacks, and that the pod shows to matter.
func (c *creation) doubtDump(r *fit.Replica) {
	requestsNothing := func(container corev1.Container) bool { return len(container.Resources.Requests) == 0 }
	if c.Fidelity == template.Whole && len(c.policy.LimitRanges) == 0 && slices.ContainsFunc(r.Pod.Spec.Containers, requestsNothing) {
		c.reads("limitranges")
	}
	scoped := func(q *corev1.ResourceQuota) bool { return q.Spec.ScopeSelector != nil }
	if r.Pod.Spec.PriorityClassName == "" && slices.ContainsFunc(c.policy.Quotas, scoped) {
		c.reads("priorityclasses") // one may be the default
	}
	selects := anyTerm(&r.Pod.Spec, snapshot.NeedsNamespaceLabels) || c.admitter.snapshot.RepelsByNamespaceLabels(r.Pod.Labels)
	if selects && !c.view.HasAll("namespaces") {
		c.remarks.Caveats.Add(caveat.NoNamespaces)
	}
}

func (c *creation) doubtForbidden(r *fit.Replica) {
	var forbidden []string
	need := func(resources ...string) {
		for _, resource := range resources {
			if !c.view.HasAll(resource) {
				forbidden = append(forbidden, resource)
			}
		}
	}
	need(limitingResources...)
	if c.admitter.applyQuota {
		need("resourcequotas")
	}
	if !c.dryRunAdmitted {
		need(admittingResources...)
	}
	if len(r.Attachments) > 0 {
		need(attachResources...)
	}
	if len(forbidden) > 0 {
		c.unread(forbidden...)
	}
}

// doubtAdmission is for what only a dry run can show.
func (c *creation) doubtAdmission(r *fit.Replica) {
	switch h := c.firstHook(); {
	case h == nil:
	case c.dryRun != nil:
		c.remarks.Caveats.Add(caveat.NoVerdict)
	default:
		c.remarks.Caveats.Add(caveat.Webhook, h.name)
	}
	if annotation := c.policy.PluginAnnotation; annotation != "" {
		c.remarks.Caveats.Add(caveat.NamespaceRule, annotation)
	}
	for _, need := range r.Cost {
		if corehelper.IsExtendedResourceName(need.Name) && c.keptOffBy(r, string(need.Name)) {
			c.remarks.Caveats.Add(caveat.ResourceTaint, string(need.Name))
		}
	}
}

// keptOffBy reports whether the toleration that ExtendedResourceToleration adds for a key would open a partition.
func (c *creation) keptOffBy(r *fit.Replica, key string) bool {
	toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
	own := r.Pod.Spec.Tolerations
	added := append(slices.Clip(own), toleration)
	for _, p := range c.view.Nodes().Partitions {
		if !fit.Tolerates(own, p.Taints) && fit.Tolerates(added, p.Taints) {
			return true
		}
	}
	return false
}
