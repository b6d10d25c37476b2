package fit

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeports"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumerestrictions"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumezone"

	"github.com/headroom-k8s/headroom/snapshot"
)

// filterPlugin is a kube-scheduler plugin that says which nodes a pod may run on.
type filterPlugin interface {
	fwk.PreFilterPlugin
	fwk.FilterPlugin
}

// nodeFilter is a plugin that has been prepared for one pod.
type nodeFilter struct {
	rule   Rule
	plugin filterPlugin
	pod    *corev1.Pod
	handle *handle
	state  fwk.CycleState
	// refusal is PreFilter's verdict, which holds for every node unless it is a success.
	refusal *fwk.Status
	// class, if not nil, gives the same number to nodes that the plugin cannot tell apart.
	class    []int32
	verdicts map[int32]*fwk.Status // by class
}

func (f *nodeFilter) verdict(ctx context.Context, node int32) *fwk.Status {
	switch {
	case !f.refusal.IsSuccess():
		return f.refusal
	case f.class == nil:
		return f.plugin.Filter(ctx, f.state, f.pod, f.handle.nodeInfo(node))
	}
	status, known := f.verdicts[f.class[node]]
	if !known {
		status = f.plugin.Filter(ctx, f.state, f.pod, f.handle.nodeInfo(node))
		f.verdicts[f.class[node]] = status
	}
	return status
}

// runFilters has kube-scheduler's plugins shut out the nodes that the first new replica could not
// run on. Placing more replicas never opens such a node.
func (p *problem) runFilters(ctx context.Context) {
	r := p.replica
	c := r.cluster
	h := newHandle(c.objects, p.resources.Nodes.List, r, p.Neighbours)
	claims := r.filteredClaims(p.placing)
	pod := *r.Pod
	pod.Spec.Volumes = r.volumesWith(claims)
	p.awaitPartner(&pod)
	run := func(rule Rule, class []int32, plugin fwk.Plugin, err error) {
		utilruntime.Must(err) // the arguments are ours
		f := &nodeFilter{
			rule:     rule,
			plugin:   plugin.(filterPlugin),
			pod:      &pod,
			handle:   h,
			state:    framework.NewCycleState(),
			class:    class,
			verdicts: map[int32]*fwk.Status{},
		}
		_, f.refusal = f.plugin.PreFilter(ctx, f.state, &pod, h.occupied)
		switch {
		case ctx.Err() != nil:
			p.Exact = false
			p.keep(Limit{Rule: WorkBudget}, func(int32) bool { return false })
		case f.refusal.IsSkip():
		case p.late && f.refusal.IsSuccess():
			p.lateChecks = append(p.lateChecks, func(node, placed int32) bool { return placed > 0 || f.verdict(ctx, node).IsSuccess() })
		default:
			p.applyFilter(ctx, f)
		}
	}

	if len(r.Ports) > 0 && len(h.occupied) > 0 {
		plugin, err := nodeports.New(ctx, nil, h, c.features)
		run(HostPort, nil, plugin, err)
	}
	if len(pod.Spec.Volumes) > 0 {
		plugin, err := volumerestrictions.New(ctx, nil, h, c.features)
		run(Volume, nil, plugin, err)
	}
	if len(pod.Spec.Volumes) > 0 && c.snapshot.Reads("persistentvolumes") {
		unbound := slices.DeleteFunc(claims, func(claim *corev1.PersistentVolumeClaim) bool { return claim.Spec.VolumeName != "" })
		run(Volume, nil, c.Storage.NewBindingFilter(c.features, unbound), nil)
		plugin, err := volumezone.New(ctx, nil, h, c.features)
		run(Volume, nil, plugin, err)
	}
	if len(r.Attracts) > 0 || len(h.occupied) > 0 {
		h.objects = c.namespacesOf(r, p.Neighbours)
		var class []int32
		if !p.late && len(p.slots) > fullyScored {
			class = p.affinityClasses(h)
		}
		plugin, err := interpodaffinity.New(ctx, &config.InterPodAffinityArgs{}, h, c.features)
		run(PodAntiAffinity, class, plugin, err)
	}
}

// affinityClasses groups the nodes that the affinity plugin cannot tell apart: it reads only their
// topology labels, and all domains without a pod that matters are alike.
func (p *problem) affinityClasses(h *handle) []int32 {
	keys := sets.Set[string]{}
	for _, term := range slices.Concat(p.replica.Attracts, p.replica.Repels) {
		keys.Insert(term.TopologyKey)
	}
	for _, n := range p.Neighbours {
		for _, term := range n.Shape.Repels {
			keys.Insert(term.TopologyKey)
		}
	}
	class := slices.Repeat([]int32{-1}, len(h.nodes))
	classes := 0
	for key := range keys {
		domains := p.resources.Nodes.Domains(key)
		merged := &snapshot.Domains{Values: []string{"vacant"}, Of: slices.Clone(domains.Of)}
		id := make([]int32, len(domains.Values))
		for node, domain := range domains.Of {
			if domain >= 0 && h.infos[int32(node)] != nil && id[domain] == 0 {
				id[domain] = int32(len(merged.Values))
				merged.Values = append(merged.Values, domains.Values[domain])
			}
		}
		for node, domain := range domains.Of {
			if domain >= 0 {
				merged.Of[node] = id[domain]
			}
		}
		class, classes = refine(class, classes, merged)
	}
	return class
}

// applyFilter shuts out the nodes that a filter refuses.
func (p *problem) applyFilter(ctx context.Context, f *nodeFilter) {
	kept := p.slots[:0]
	var total int64
	var last Limit
	for i, s := range p.slots {
		if i%64 == 0 && ctx.Err() != nil {
			p.Exact = false
			last = Limit{Rule: WorkBudget}
			break
		}
		status := f.verdict(ctx, s.node)
		if status.IsSuccess() {
			kept = append(kept, s)
			total += int64(s.fit)
			continue
		}
		last = Limit{f.rule, firstReason(status)}
		if last.Detail == interpodaffinity.ErrReasonAffinityRulesNotMatch {
			last.Rule = PodAffinity
		}
		p.exclude(last, 1)
	}
	p.slots = kept
	p.lowerTotal(total, last)
}

func firstReason(status *fwk.Status) string {
	if reasons := status.Reasons(); len(reasons) > 0 {
		return reasons[0]
	}
	return status.Code().String()
}

// namespacesOf lists the namespaces that the affinity plugin needs, with those that the member lacks.
func (c *Cluster) namespacesOf(r *Replica, neighbours []Neighbours) informers.SharedInformerFactory {
	names := []string{r.Pod.Namespace}
	for _, n := range neighbours {
		names = append(names, n.Shape.Namespace)
	}
	slices.Sort(names)
	objects := informers.NewSharedInformerFactory(nil, 0)
	for _, name := range slices.Compact(names) {
		utilruntime.Must(objects.Core().V1().Namespaces().Informer().GetIndexer().Add(c.namespace(name)))
	}
	return objects
}

// podInfo rebuilds as much of a pod as the plugins read.
func podInfo(n *Neighbours) *framework.PodInfo {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: n.Shape.Namespace, Labels: n.Shape.Labels}}
	pod.Spec.Volumes = n.Shape.Volumes
	return &framework.PodInfo{Pod: pod, RequiredAntiAffinityTerms: n.Shape.Repels}
}
