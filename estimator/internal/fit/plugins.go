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

// filter is a kube-scheduler plugin that says which nodes a pod may run on.
type filter interface {
	fwk.PreFilterPlugin
	fwk.FilterPlugin
}

// judge has kube-scheduler's plugins shut out the nodes that the first new replica could not run on.
// Placing more replicas never opens such a node.
func (t *Tally) judge(ctx context.Context, neighbours []Neighbours, placing bool) {
	r, c := t.replica, t.replica.cluster
	h := newHandle(c.objects, t.room.Nodes.List, r, neighbours)
	pod := *r.Pod
	pod.Spec.Volumes = r.presentVolumes(placing)
	run := func(rule Rule, class []int32, plugin fwk.Plugin, err error) {
		utilruntime.Must(err) // the arguments are ours
		t.runPlugin(ctx, rule, plugin.(filter), &pod, h, class)
	}

	if len(r.ports) > 0 && len(h.occupied) > 0 {
		plugin, err := nodeports.New(ctx, nil, h, c.features)
		run(HostPort, nil, plugin, err)
	}
	if len(pod.Spec.Volumes) > 0 {
		plugin, err := volumerestrictions.New(ctx, nil, h, c.features)
		run(Volume, nil, plugin, err)
		if c.snapshot.Reads("persistentvolumes") {
			run(Volume, nil, c.volumeBinding, nil)
			plugin, err = volumezone.New(ctx, nil, h, c.features)
			run(Volume, nil, plugin, err)
		}
	}
	if len(r.attracts) > 0 || len(h.occupied) > 0 {
		h.objects = c.namespacesOf(r, neighbours)
		plugin, err := interpodaffinity.New(ctx, &config.InterPodAffinityArgs{}, h, c.features)
		run(PodAntiAffinity, t.affinityClasses(h, neighbours), plugin, err)
	}
}

// affinityClasses groups the nodes that the affinity plugin cannot tell apart: it reads only their
// topology labels, and all domains without a pod that matters are alike.
func (t *Tally) affinityClasses(h *handle, neighbours []Neighbours) []int32 {
	keys := sets.Set[string]{}
	for _, term := range slices.Concat(t.replica.attracts, t.replica.repels) {
		keys.Insert(term.TopologyKey)
	}
	for _, n := range neighbours {
		for _, term := range n.Shape.Repels {
			keys.Insert(term.TopologyKey)
		}
	}
	class, classes := slices.Repeat([]int32{-1}, len(h.nodes)), 0
	for key := range keys {
		domains := t.room.Nodes.Domains(key)
		merged, id := &snapshot.Domains{Values: []string{"vacant"}, Of: slices.Clone(domains.Of)}, make([]int32, len(domains.Values))
		for node, domain := range domains.Of {
			if domain >= 0 && h.infos[node] != nil && id[domain] == 0 {
				id[domain], merged.Values = int32(len(merged.Values)), append(merged.Values, domains.Values[domain])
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

// runPlugin asks about one node of each class, or about every node if class is nil.
func (t *Tally) runPlugin(ctx context.Context, rule Rule, plugin filter, pod *corev1.Pod, h *handle, class []int32) {
	state := framework.NewCycleState()
	_, refusal := plugin.PreFilter(ctx, state, pod, h.occupied)
	if refusal.IsSkip() && ctx.Err() == nil {
		return
	}
	kept, total, last := t.slots[:0], int64(0), Limit{}
	var reason string
	verdicts := map[int32]*fwk.Status{}
	verdict := func(node int32) *fwk.Status {
		if class == nil {
			return plugin.Filter(ctx, state, pod, h.nodeInfo(node))
		}
		status, known := verdicts[class[node]]
		if !known {
			status = plugin.Filter(ctx, state, pod, h.nodeInfo(node))
			verdicts[class[node]] = status
		}
		return status
	}
	for i, s := range t.slots {
		if i%64 == 0 && ctx.Err() != nil {
			t.Exact, last = false, Limit{Rule: WorkBudget}
			break
		}
		status := refusal
		if status.IsSuccess() {
			status = verdict(s.node)
		}
		if status.IsSuccess() {
			kept, total = append(kept, s), total+int64(s.fit)
			continue
		}
		if first := firstReason(status); first != reason {
			reason, last = first, Limit{rule, first}
			if reason == interpodaffinity.ErrReasonAffinityRulesNotMatch {
				last.Rule = PodAffinity
			}
		}
		t.exclude(last, 1)
	}
	t.slots = kept
	t.lowerTotal(total, last)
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
