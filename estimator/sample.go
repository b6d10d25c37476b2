package estimator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// Sample is the pods that one member has of a workload. It stands for templates that are not known.
type Sample []sampled

// sampled is pods of one size, with the same rules.
type sampled struct {
	shape *snapshot.Shape
	pods  int32
}

// Len returns the number of pods.
func (s Sample) Len() (pods int32) {
	for _, like := range s {
		pods += like.pods
	}
	return pods
}

// Sample returns the live pods at any depth below a workload, the largest first.
func (e *Estimator) Sample(ctx context.Context, workload snapshot.Ref) (sample Sample, err error) {
	err = e.read(ctx, func(state member.State) {
		groups := sets.Set[*snapshot.Group]{}
		for _, owner := range state.View.Family(workload) {
			groups.Insert(slices.Collect(state.View.Owned(owner).All())...)
		}
		for g := range groups {
			if g.Stage < snapshot.Terminating {
				sample = append(sample, sampled{g.Shape, g.Len()})
			}
		}
	})
	slices.SortFunc(sample, func(a, b sampled) int {
		bySize := slices.CompareFunc(b.shape.Cost, a.shape.Cost, snapshot.Amount.Compare)
		return cmp.Or(bySize, cmp.Compare(labels.Set(a.shape.Labels).String(), labels.Set(b.shape.Labels).String()))
	})
	return sample.merged(), err
}

// merged joins the pods that differ only in their labels or owners.
func (s Sample) merged() (merged Sample) {
	for _, next := range s {
		i := slices.IndexFunc(merged, func(known sampled) bool {
			return known.shape.Outline == next.shape.Outline && slices.Equal(known.shape.Cost, next.shape.Cost)
		})
		if i >= 0 {
			merged[i].pods += next.pods
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

func (in intake) resolveSample(view snapshot.View, sample Sample) (podList, error) {
	resolved := podList{sets: true}
	for i, like := range sample {
		pod := askedPod{Template: in.resolver.Like(view, like.shape), name: fmt.Sprint("pods-", i+1), replicas: like.pods}
		resolved.list = append(resolved.list, pod)
	}
	return resolved, limits.CheckPodSets(len(sample))
}
