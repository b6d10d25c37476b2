package estimator

import (
	"slices"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/dryrun"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
)

// intake turns a subject into the pods that the member would create for it.
type intake struct {
	resolver template.Resolver
	admitter *admission.Admitter
}

// admitted is a subject's pods, with all that was learnt of them on the way.
type admitted struct {
	simulate.Replica
	// first has the replicas of a StatefulSet that are placed before the rest is counted.
	first firstReplicas
	// source is where the templates came from, and overrides the policies that were applied to them.
	source    string
	overrides []string
	notes     notes
	// trials are dry runs that will tell more.
	trials []*dryrun.Trial
	// unseen says that kube-scheduler refuses pods of this revision that seem to fit.
	unseen bool
}

func (in intake) admit(state member.State, s subject) (*admitted, error) {
	resolved, err := in.resolve(state, s)
	if err != nil {
		return nil, err
	}
	a := &admitted{Replica: simulate.Replica{Sets: resolved.sets, ByPods: resolved.byPods}, source: resolved.source()}
	for _, p := range resolved.list {
		a.overrides = p.Overrides.Applied
		a.notes.addTemplate(&p.Template)
		a.doubtTemplate(state.View, s, &p.Template)
		a.noteUnseen(state, &p.Template)
		a.Pods = append(a.Pods, in.admitPod(state.View, a, p, s.local))
	}
	if !a.Sets {
		a.first = in.admitFirstReplicas(state, a, resolved.list[0], s.local)
	}
	return a, nil
}

// admitOne is for a pod that needs no looking up.
func (in intake) admitOne(view snapshot.View, t template.Template, local bool) *admitted {
	a := &admitted{}
	a.Pods = append(a.Pods, in.admitPod(view, a, askedPod{Template: t, replicas: 1}, local))
	return a
}

// admitPod adds what admission remarks of the pod to a.
func (in intake) admitPod(view snapshot.View, a *admitted, p askedPod, local bool) *simulate.Pod {
	pod, remarks := in.admitter.AdmitAsked(view, p.Template, local)
	a.Caveats.Merge(remarks.Caveats)
	for _, n := range remarks.Notes {
		a.notes.add(n.Code, "%s", n.Message)
	}
	if remarks.Trial != nil {
		a.trials = append(a.trials, remarks.Trial)
	}
	admitted := &simulate.Pod{Pod: pod, Name: p.name, Each: p.replicas, Bare: p.Fidelity == template.Bare, Priority: remarks.Priority}
	admitted.Stages = p.stages
	if pod.Replica != nil {
		admitted.Cost = pod.Cost
	}
	return admitted
}

func (a *admitted) doubtTemplate(view snapshot.View, s subject, t *template.Template) {
	if t.Fidelity == template.Bare && (s.FromScheduler || s.Workload.Name != "") {
		a.Caveats.Add(caveat.RequestOnly)
	}
	if cause := t.Overrides.Unknown; cause != nil {
		a.Caveats.Add(caveat.Overrides, cause.Error())
	}
	if !view.HasAll("pods") && len(view.Nodes().List) > 0 {
		a.Caveats.Add(caveat.NoPods)
	}
	w := t.Workload
	if w == nil || w.Custom == nil {
		return
	}
	if w.Custom.Kind.Guessed() {
		a.Caveats.Add(caveat.GuessedKind, w.Kind)
	}
	if w.Custom.NotModelled != "" {
		a.Caveats.Add(caveat.KindSetting, string(w.Custom.NotModelled))
	}
}

func (a *admitted) noteUnseen(state member.State, t *template.Template) {
	if t.Workload == nil || t.Running.Includes == nil {
		return
	}
	for _, h := range state.Ledger.Refused(state.View, t.Workload.Ref, t.Running.Includes) {
		if _, seemsToFit := state.Placements.WouldPlace(h); seemsToFit {
			a.unseen = true
		}
	}
}

func (a *admitted) refused() bool {
	_, refused := a.Refusal()
	return refused
}

// survey reads what bears on the pods in a simulation.
func (a *admitted) survey(state member.State, s *simulate.Simulation) {
	if a.refused() {
		return
	}
	for _, p := range a.Pods {
		p.Around = state.Placements.Survey(state.View, s, p.Replica, a.Entangled())
	}
	for _, p := range a.first.runs {
		if p.Replica != nil {
			p.Around = state.Placements.Survey(state.View, s, p.Replica, true)
		}
	}
}

// quick reports that counting the pods is one short pass over the nodes.
func (a *admitted) quick() bool {
	slow := func(p *simulate.Pod) bool { return !p.Quick() || len(p.Around.Neighbours) > 0 }
	return !a.Sets && len(a.first.runs) == 0 && !slices.ContainsFunc(a.Pods, slow)
}
