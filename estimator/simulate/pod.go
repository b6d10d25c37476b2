package simulate

import (
	"slices"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Replica is what one replica of a workload comes to in a member: one pod, or a set of them.
type Replica struct {
	Pods []*Pod
	// Sets says that whole sets are counted, even if each has only one kind of pod.
	Sets bool
	// ByPods, if not nil, has how many of each of the Pods some replicas come to. Their Each then says nothing.
	ByPods func(replicas int32) []int32
	// Margin is the share of each resource that must stay free, on the nodes that the pods reach together.
	Margin float64
	// Caveats are those of its admission.
	Caveats caveat.List
}

// Pod is a pod as the member would admit it.
type Pod struct {
	admission.Pod
	// Name is that of its pod set, and Each how many such pods one replica has.
	Name string
	Each int32
	// Stages has a bit for each stage of the replica in which it runs, or none if all pods run at once.
	Stages uint64
	// Cost is nil if admission refuses the pod.
	Cost     snapshot.Amounts
	Priority admission.Priority
	// Bare says that only its request is known.
	Bare bool
	// Stuck says that it is not created, since an earlier pod of its StatefulSet cannot start.
	Stuck bool
	// Around holds for the simulation that it was read for, and for the forks of that.
	Around Survey
	// OnGuesses says that the room for it depends on which nodes the pods in flight get.
	OnGuesses bool

	shape *snapshot.Shape // nil until it is first placed
}

func (p *Pod) knownShape() *snapshot.Shape {
	if p.shape == nil {
		p.shape = p.Shape()
	}
	return p.shape
}

// Refused returns a pod that is never created.
func Refused(why fit.Limit) *Pod { return &Pod{Pod: admission.Pod{Refusal: why}, Each: 1} }

// Survey is what a pod's rules read of the member's own pods and holds. For most pods it is empty.
type Survey struct {
	Neighbours []fit.Neighbours
	Rivals     []fit.Rival
	// Users has the users of the volumes that its replicas share.
	Users storage.Users
}

// Alone is a replica of just the pod.
func (p *Pod) Alone() *Replica { return &Replica{Pods: []*Pod{p}} }

// Entangled reports whether the pods have rules that packing them by their resources would miss.
func (r *Replica) Entangled() bool {
	return len(r.Pods) > 1 && slices.ContainsFunc(r.Pods, func(p *Pod) bool { return !p.Bare && !p.Independent() })
}

// Refusal returns why admission refuses one of the pods, if it does.
func (r *Replica) Refusal() (limit fit.Limit, refused bool) {
	for _, p := range r.Pods {
		if p.Replica != nil {
			continue
		}
		limit = p.Refusal
		if len(r.Pods) > 1 && !p.Bare && limit.Rule != fit.Override {
			limit.Detail = p.Name + ": " + limit.Detail
		}
		return limit, true
	}
	return limit, false
}

// surroundings brings a survey up to all that has happened on the simulation.
func (s *Simulation) surroundings(r *fit.Replica, survey Survey, placing bool) fit.Surroundings {
	around := fit.Surroundings{Neighbours: slices.Clip(survey.Neighbours), Rivals: slices.Clip(survey.Rivals)}
	around.Remove(s.gone)
	for _, g := range s.placedNear(r, placing) {
		around.Add(r, placing, g.request.Pod.Replica, fit.Neighbours{Shape: g.Shape, Nodes: g.Nodes[:s.left(g)]})
	}
	if s.lost != nil {
		around.RemoveNodes(s.Lost)
	}
	around.Attached = s.Slots.For(r.Attachments, survey.Users, s.Nodes)
	if len(r.Devices) > 0 {
		around.Devices = s.Devices
	}
	return around
}
