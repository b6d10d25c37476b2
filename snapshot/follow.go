package snapshot

import (
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/snapshot/autoscaling"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// This file has what a snapshot reads of its cluster only on demand.

// SetKinds replaces the built-in table of kinds. It comes before the snapshot is shared, or given
// an object of a custom kind.
func (s *Snapshot) SetKinds(table *kinds.Table) { s.workloads.kinds = table }

// Kinds is the table by which custom workloads are read.
func (s *Snapshot) Kinds() *kinds.Table { return s.workloads.kinds }

// customFeedFor is for Put, which takes every workload that the table of kinds can read, and the objects of autoscalers.
func (s *Snapshot) customFeedFor(object runtime.Object) (feed, bool) {
	kind := object.GetObjectKind().GroupVersionKind().GroupKind()
	if slices.Contains(autoscaling.CustomKinds(), kind) {
		resource, namespaced := schema.GroupVersionResource{Resource: kind.String()}, kind == autoscaling.MachineDeploymentKind
		return newFeed(s.writer, resource, namespaced, noGrowth, s.autoscalers.storeOf(kind.Kind)), true
	}
	row := s.workloads.kinds.RowOrGuess(kind)
	custom, isCustom := object.(*unstructured.Unstructured)
	if row.Guessed() && (!isCustom || !kinds.IsCustom(kind.Group) || len(s.workloads.kinds.Of(custom).PodSets) == 0) {
		return feed{}, false
	}
	return newFeed(s.writer, schema.GroupVersionResource{Resource: kind.String()}, true, "", s.storeOf(kind)), true
}

func (s *Snapshot) storeOf(kind schema.GroupKind) workloadStore {
	return workloadStore{s.workloads, NewRef(kind, "", "").FullKind()}
}

func (s *Snapshot) follow(kind schema.GroupKind) *mirror.Mirror {
	if kind.Group == appsv1.GroupName && kind.Kind == kindDaemonSet {
		return s.mirrors.Of("daemonsets")
	}
	options := mirror.Options{Loss: "the pods below these objects are not traced to their workload"}
	return mirror.Follow(s.mirrors, kind.WithVersion(""), options, watchedStore[*Workload]{s.writer, s.storeOf(kind)})
}

// maxFollowed bounds the kinds without a row that are followed, since a pod may name any kind as its owner's.
const maxFollowed = 128

// Follow has the snapshot keep the objects of one more kind from now on, if that is a custom kind or has
// a row. It never waits.
func (v View) Follow(kind schema.GroupKind) {
	if v.s.Live() && !slices.Contains(autoscaling.CustomKinds(), kind) &&
		(v.s.workloads.kinds.Row(kind) != nil || kinds.IsCustom(kind.Group) && v.s.mirrors.Followed() < maxFollowed) {
		v.s.follow(kind)
	}
}

// FollowOwner is Follow for an owner's kind, if that is a custom one.
func (v View) FollowOwner(owner Owner) {
	if owner.CustomGroup != "" {
		v.Follow(schema.GroupKind{Group: owner.CustomGroup, Kind: owner.Kind})
	}
}

// FollowOwnersIn is FollowOwner for all the pods and workloads of a namespace.
func (v View) FollowOwnersIn(namespace string) {
	for g := range v.Groups(namespace) {
		owner := g.Owner
		for depth := 0; owner.Name != "" && depth < MaxDepth; depth++ {
			v.FollowOwner(owner)
			above := v.Workload(owner.Ref)
			if above == nil {
				break
			}
			owner = above.Owner
		}
	}
}

// MaxDepth bounds a walk along owners, which a faulty object could make a circle.
const MaxDepth = 6

// AwaitKind follows the kind of a workload, if the table has it, and returns once its objects have
// been tried, or at a deadline.
func (s *Snapshot) AwaitKind(ctx context.Context, deadline time.Time, ref Ref) {
	row := s.rowOf(ref)
	if row == nil || len(row.PodSets) == 0 || !s.Live() {
		return
	}
	m := s.follow(row.GroupKind())
	s.mirrors.Await(ctx, time.Millisecond, time.Until(deadline), func() bool { return m.State() != mirror.Waiting })
}

// rowOf is nil for the kinds that are always watched.
func (s *Snapshot) rowOf(ref Ref) *kinds.Kind {
	kind := schema.GroupKind{Group: ref.Group, Kind: ref.Kind}
	switch {
	case ref.Group != "":
		return s.workloads.kinds.Row(kind)
	case kinds.Typed(kind):
		return nil
	}
	return s.workloads.kinds.Named(ref.Kind)
}

// FetchWorkload reads one of the snapshot's workloads again, with its whole templates.
func (s *Snapshot) FetchWorkload(ctx context.Context, w *Workload) (*Workload, error) {
	var m *mirror.Mirror
	switch {
	case w.Custom != nil && w.Custom.Source.Name != "":
		return s.FetchWorkload(ctx, &Workload{Ref: w.Custom.Source})
	case w.Custom != nil:
		m = s.follow(w.Custom.Kind.GroupKind())
	case w.Kind == KindPod || !kinds.Typed(schema.GroupKind{Kind: w.Kind}):
		return nil, errors.New("its whole template is not known")
	default:
		m = s.mirrors.Of(s.feeds[w.Kind].resource.Resource)
	}
	object, err := m.Get(ctx, types.NamespacedName{Namespace: w.Namespace, Name: w.Name})
	if err != nil {
		return nil, err
	}
	return ReadWorkload(object, s.workloads.kinds)
}
