package fit

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeports"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumerestrictions"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumezone"
)

// filter is a kube-scheduler plugin that says which nodes a pod may run on.
type filter interface {
	fwk.PreFilterPlugin
	fwk.FilterPlugin
}

// judge has kube-scheduler's plugins shut out the nodes that the first new replica could not run on.
// Placing more replicas never opens such a node.
func (t *Tally) judge(ctx context.Context, neighbours []Neighbours) {
	r, c := t.replica, t.replica.cluster
	h := newHandle(c.objects, t.room.Nodes.List, r, neighbours)
	pod := *r.Pod
	pod.Spec.Volumes = r.presentVolumes()
	run := func(rule Rule, plugin fwk.Plugin, err error) {
		utilruntime.Must(err) // the arguments are ours
		t.runPlugin(ctx, rule, plugin.(filter), &pod, h)
	}

	if len(r.ports) > 0 && len(h.occupied) > 0 {
		plugin, err := nodeports.New(ctx, nil, h, c.features)
		run(HostPort, plugin, err)
	}
	if len(pod.Spec.Volumes) > 0 {
		plugin, err := volumerestrictions.New(ctx, nil, h, c.features)
		run(Volume, plugin, err)
		if c.snapshot.Reads("persistentvolumes") {
			run(Volume, c.volumeBinding, nil)
			plugin, err = volumezone.New(ctx, nil, h, c.features)
			run(Volume, plugin, err)
		}
	}
	if len(r.attracts) > 0 || len(h.occupied) > 0 {
		h.objects = c.namespacesOf(r, neighbours)
		plugin, err := interpodaffinity.New(ctx, &config.InterPodAffinityArgs{}, h, c.features)
		run(PodAntiAffinity, plugin, err)
	}
}

func (t *Tally) runPlugin(ctx context.Context, rule Rule, plugin filter, pod *corev1.Pod, h *handle) {
	state := framework.NewCycleState()
	_, refusal := plugin.PreFilter(ctx, state, pod, h.occupied)
	if refusal.IsSkip() && ctx.Err() == nil {
		return
	}
	kept, total, last := t.slots[:0], int64(0), Limit{}
	var reason string
	for i, s := range t.slots {
		if i%64 == 0 && ctx.Err() != nil {
			t.Exact, last = false, Limit{Rule: WorkBudget}
			break
		}
		status := refusal
		if status.IsSuccess() {
			status = plugin.Filter(ctx, state, pod, h.nodeInfo(s.node))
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
