package estimator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// podList is what a question counts: one pod, or a set of them.
type podList struct {
	list []askedPod
	sets bool
	// byPods is as in a simulate.Replica.
	byPods func(replicas int32) []int32
}

type askedPod struct {
	template.Template
	name     string
	replicas int32 // in each set
	stages   uint64
	// again makes the template once more. It needs the View, and is nil unless the pod is a workload's.
	again func() template.Template
}

// source is where the templates came from. One that the request overruled speaks for all.
func (p podList) source() string {
	if len(p.list) == 0 {
		return string(template.Request)
	}
	overruled := slices.IndexFunc(p.list, func(pod askedPod) bool { return strings.Contains(string(pod.Source), "+") })
	return string(p.list[max(0, overruled)].Source)
}

// resolve finds the templates. For anybody but the scheduler, a workload that cannot be found is an error.
func (in intake) resolve(state member.State, s subject) (podList, error) {
	if s.like != nil {
		return in.resolveSample(state.View, s.like)
	}
	namespace := cmp.Or(s.Namespace, s.Workload.Namespace)
	if s.Manifest == nil && s.Components == nil && s.Workload.Name == "" && s.Requirements != nil && !s.FromScheduler {
		return podList{list: []askedPod{{Template: in.resolver.OfShort(namespace, s.Requirements), replicas: 1}}}, nil
	}
	var resolved podList
	parts, err := in.partsOf(state.View, s, &resolved)
	parts = slices.DeleteFunc(parts, func(p template.Part) bool { return p.Replicas <= 0 && resolved.byPods == nil })
	if err := cmp.Or(err, limits.CheckPodSets(len(parts))); err != nil {
		return podList{}, err
	}
	if s.submitted.Workload != nil {
		namespace = s.Manifest.Namespace
	}
	for _, part := range parts {
		build := func() template.Template { return in.templateOf(state, s, namespace, part) }
		t := build()
		if t.Source == template.Request && !s.FromScheduler && !resolved.sets {
			t.Source = template.Caller
		}
		resolved.list = append(resolved.list, askedPod{t, part.Name, part.Replicas, part.Stages(), build})
		err = cmp.Or(err, part.TooLarge(), limits.CheckPod(t.Pod.Labels, &t.Pod.Spec))
	}
	return resolved, err
}

func (in intake) templateOf(state member.State, s subject, namespace string, part template.Part) template.Template {
	view := state.View
	t := in.resolver.Template(view, namespace, part)
	t.Bring(s.Brought)
	t.FindDaemonNodes(view, s.Workload)
	t.Evidence = state.Evidence.Against(view, s.Workload, &t)
	if s.FromScheduler {
		in.resolver.AllowGrace(view, s.Workload, &t)
	}
	return t
}

// find prefers the caller's own workload.
func (in intake) find(view snapshot.View, s subject) template.Found {
	if s.submitted.Workload != nil {
		return in.resolver.WithSource(view, s.submitted)
	}
	return in.resolver.Find(view, s.Workload)
}

// partsOf says in list how the parts are counted.
func (in intake) partsOf(view snapshot.View, s subject, list *podList) ([]template.Part, error) {
	found := in.find(view, s)
	ownTemplates := s.Manifest != nil || !s.FromScheduler && s.Requirements == nil
	list.sets = true
	switch {
	case s.whole, len(s.Components) > 0:
		return in.resolver.Parts(found, s.Components), nil
	case s.Components != nil:
		return nil, nil
	case !ownTemplates && found.IsDivided() && !in.resolver.RequestsOnly:
		list.byPods = found.Divided(view.Workload(found.Ref))
		return found.OneReplica(), nil
	case !ownTemplates && found.ReplicasAreSets() && !in.resolver.RequestsOnly:
		return found.OneReplica(), nil
	case !ownTemplates:
		list.sets = false
		return []template.Part{in.resolver.Single(found, karmada.Component{Replicas: 1, Requirements: s.Requirements})}, nil
	case found.Workload == nil:
		return nil, notFound(s.Workload)
	case found.Template == "" && found.Custom != nil && found.Custom.Source.Name != "":
		return nil, fmt.Errorf("its pod is that of %w", notFound(found.Custom.Source))
	}
	parts := found.OneReplica()
	if len(found.PodSets()) == 0 || !slices.ContainsFunc(parts, func(p template.Part) bool { return p.Replicas > 0 }) {
		return nil, fmt.Errorf("%w: this %s has no pods that a template describes", ErrUnsupportedKind, found.Kind)
	}
	list.sets = found.HasSets()
	return parts, nil
}

func notFound(ref snapshot.Ref) error {
	return fmt.Errorf("%s %q in namespace %q: %w", ref.FullKind(), ref.Name, ref.Namespace, ErrNotFound)
}
