package estimator

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Displaced is some like pods that were on lost nodes, or were held room there.
type Displaced struct {
	// Workload is the topmost controller. It has no name for pods that have none.
	Workload snapshot.Ref
	Replicas int32
	// After, if not nil, must run before these are created.
	After *Displaced

	// Either shape is set, or held.
	shape    *snapshot.Shape
	held     admission.Pod
	priority int32
	// awaited says that their controller replaces a pod only once it is gone.
	awaited bool
	inOrder bool
	ordinal int32
}

// displacedFrom lists them by workload. The workloads' holds among them no longer wait in the simulation.
func displacedFrom(view snapshot.View, s *simulate.Simulation) (all []*Displaced) {
	groups := sets.Set[*snapshot.Group]{}
	for i, node := range s.Nodes.List {
		if s.Lost(int32(i)) {
			groups.Insert(slices.Collect(view.PodsOn(node.Name))...)
		}
	}
	for g := range groups {
		if d := displacedOf(view, g, s); d != nil {
			all = append(all, d)
		}
	}
	s.Waiting = slices.DeleteFunc(s.Waiting, func(r simulate.Request) bool {
		h := r.Hold
		displaced := h != nil && r.Class == 0 && h.Source != holds.Reservation && !h.Growth
		if displaced && !isForOneNode(h.Workload, r.Pod.Pod) {
			d := &Displaced{Workload: view.Top(h.Root()), Replicas: r.Wanted, held: r.Pod, priority: h.Priority()}
			d.inOrder, d.ordinal = h.InOrder, h.Ordinal
			all = append(all, d)
		}
		return displaced
	})
	slices.SortStableFunc(all, func(a, b *Displaced) int {
		return cmp.Or(a.Workload.Compare(b.Workload), cmp.Compare(a.ordinal, b.ordinal), cmp.Compare(b.Replicas, a.Replicas),
			slices.CompareFunc(a.cost(), b.cost(), snapshot.Amount.Compare))
	})
	for i := 1; i < len(all); i++ {
		if all[i].inOrder && all[i-1].inOrder && all[i].Workload == all[i-1].Workload {
			all[i].After = all[i-1]
		}
	}
	return all
}

func (d *Displaced) cost() snapshot.Amounts {
	if d.shape == nil {
		return d.held.Cost
	}
	return d.shape.Cost
}

// displacedOf is nil if nothing would replace any of a group's pods.
func displacedOf(view snapshot.View, g *snapshot.Group, s *simulate.Simulation) *Displaced {
	var replicas int32
	for node := range g.Nodes() {
		if s.Lost(node) {
			replicas++
		}
	}
	if replicas == 0 || g.Stage != snapshot.Bound || belongsToNode(view, g.Shape) {
		return nil
	}
	d := &Displaced{Workload: view.Top(cmp.Or(g.Deployment(), g.Owner.Ref)), Replicas: replicas, shape: g.Shape}
	w := view.Workload(g.Owner.Ref)
	d.awaited = g.Owner.Kind == snapshot.KindStatefulSet || w != nil && w.AwaitsEnd
	return d
}

// belongsToNode recognises the pods of a DaemonSet or its like, and static pods.
func belongsToNode(view snapshot.View, shape *snapshot.Shape) bool {
	if w := view.Workload(shape.Owner.Ref); w != nil {
		return w.Custom != nil && w.Custom.Kind.PerNode
	}
	return isForOneNode(shape.Owner.Ref, &corev1.Pod{Spec: *shape.Outline.Decode()})
}

func isForOneNode(owner snapshot.Ref, pod *corev1.Pod) bool {
	_, unpinned := daemonutil.GetTargetNodeName(pod)
	return unpinned == nil || owner.Kind == "DaemonSet" || owner.Kind == "Node"
}

// AdmitReplacement admits the pods that would take the place of some displaced ones. Those are charged to no quota,
// since the old ones give theirs back.
func (e *Estimator) AdmitReplacement(ctx context.Context, s *simulate.Simulation, d *Displaced) (r *Replica, err error) {
	err = e.read(ctx, func(state member.State) {
		r = e.replicaFor(state, s, d.Workload, d.admit(state.View, e.intake))
		if d.Workload.Name == "" {
			r.Caveats.Add(caveat.NoController, d.Workload.Namespace)
		}
	})
	return r, err
}

// staysTerminating is the limit of a pod on a dark node, where no kubelet confirms its end.
var staysTerminating = Limit{Rule: fit.Terminating, Detail: "the old pod stays until its node is deleted or tainted out-of-service"}

func (d *Displaced) admit(view snapshot.View, in intake) *admitted {
	if d.awaited {
		return &admitted{Replica: *simulate.Refused(staysTerminating).Alone()}
	} else if d.shape != nil {
		return in.admitOne(view, template.OfReplacement(d.shape, view.Workload(d.shape.Owner.Ref)), true)
	}
	pod := simulate.Pod{Pod: d.held, Each: 1, Cost: d.held.Cost, Priority: admission.Priority{Value: d.priority, PreemptsBelow: d.priority}}
	return &admitted{Replica: *pod.Alone()}
}
