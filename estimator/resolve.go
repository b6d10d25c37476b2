package estimator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/limits"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// podList is what a question counts: one pod, or a set of them.
type podList struct {
	list []askedPod
	sets bool
}

type askedPod struct {
	template.Template
	name     string
	replicas int32 // in each set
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
func (in intake) resolve(view snapshot.View, s subject) (podList, error) {
	namespace := cmp.Or(s.Namespace, s.Workload.Namespace)
	if s.Manifest == nil && s.Components == nil && s.Workload.Name == "" && s.Requirements != nil && !s.FromScheduler {
		return podList{list: []askedPod{{Template: in.resolver.OfShort(namespace, s.Requirements), replicas: 1}}}, nil
	}
	parts, sets, err := in.partsOf(view, s)
	parts = slices.DeleteFunc(parts, func(p template.Part) bool { return p.Replicas <= 0 })
	if err := cmp.Or(err, limits.CheckPodSets(len(parts))); err != nil {
		return podList{}, err
	}
	if s.submitted.Workload != nil {
		namespace = s.Manifest.Namespace
	}
	resolved := podList{sets: sets}
	for _, part := range parts {
		build := func() template.Template { return in.templateOf(view, s, namespace, part) }
		t := build()
		if t.Source == template.Request && !s.FromScheduler && !sets {
			t.Source = template.Caller
		}
		resolved.list = append(resolved.list, askedPod{t, part.Name, part.Replicas, build})
		err = cmp.Or(err, limits.CheckPod(&t.Pod.Spec))
	}
	return resolved, err
}

func (in intake) templateOf(view snapshot.View, s subject, namespace string, part template.Part) template.Template {
	t := in.resolver.Template(view, namespace, part)
	t.Bring(claimsOf(&s.Subject))
	t.FindDaemonNodes(view, s.Workload)
	if s.FromScheduler {
		in.resolver.AllowGrace(view, s.Workload, &t)
	}
	return t
}

func (in intake) partsOf(view snapshot.View, s subject) (parts []template.Part, sets bool, err error) {
	found := s.submitted
	if found.Workload == nil {
		found = in.resolver.Find(view, s.Workload)
	}
	ownTemplates := s.Manifest != nil || !s.FromScheduler && s.Requirements == nil
	switch {
	case s.whole:
		return in.resolver.Parts(found, s.Components), true, nil
	case s.Components != nil && len(s.Components) == 0:
		return nil, true, nil
	case s.Components != nil:
		return in.resolver.Parts(found, s.Components), true, nil
	case !ownTemplates && found.ReplicasAreSets() && !in.resolver.RequestsOnly:
		return found.OneReplica(), true, nil
	case !ownTemplates:
		return []template.Part{in.resolver.Single(found, karmada.Component{Replicas: 1, Requirements: s.Requirements})}, false, nil
	case found.Workload == nil:
		return nil, false, fmt.Errorf(
			"%s %q in namespace %q: %w",
			s.Workload.FullKind(),
			s.Workload.Name,
			s.Workload.Namespace,
			ErrNotFound,
		)
	}
	parts = found.OneReplica()
	if len(found.PodSets()) == 0 || !slices.ContainsFunc(parts, func(p template.Part) bool { return p.Replicas > 0 }) {
		return nil, false, fmt.Errorf("%w: this %s has no pods that a template describes", ErrUnsupportedKind, found.Kind)
	}
	return parts, found.HasSets(), nil
}

func claimsOf(s *Subject) (claims template.Claims) {
	for _, object := range s.Claims {
		switch o := object.(type) {
		case *corev1.PersistentVolumeClaim:
			claims.Volumes = append(claims.Volumes, *o)
		case *resourcev1.ResourceClaim:
			claims.Devices = append(claims.Devices, *o)
		case *resourcev1.ResourceClaimTemplate:
			claims.DeviceTemplates = append(claims.DeviceTemplates, *o)
		}
	}
	return claims
}
