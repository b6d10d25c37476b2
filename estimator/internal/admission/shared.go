package admission

import (
	"context"
	"crypto/sha256"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/apis/core"
	coreconversion "k8s.io/kubernetes/pkg/apis/core/v1"
	podregistry "k8s.io/kubernetes/pkg/registry/core/pod"
	"k8s.io/utils/lru"
)

// The members of a fleet are all asked about the same pod, so work that depends on none of them is done once for
// the process.
var (
	// verdicts has the outcome of validation, and completions the pod with its defaults, by the hash of a pod.
	verdicts, completions = lru.New(maxReviews), lru.New(maxCompletions)
	// sharedReviews has findings by reviewKey.
	sharedReviews = lru.New(maxReviews)
)

// maxCompletions is lower than maxReviews, since each is a whole pod.
const maxCompletions = 256

// prepareOnce is prepare for a whole pod that needs nothing of the member.
func (p plugins) prepareOnce() error {
	data, err := p.Pod.Marshal()
	if err != nil {
		return err
	}
	key := sha256.Sum256(data)
	if completed, known := completions.Get(key); known {
		completed.(*corev1.Pod).DeepCopyInto(p.Pod)
		return nil
	}
	if err := p.prepare(); err != nil {
		return err
	}
	// Whether a pod whose resources contradict each other is refused depends on the member's webhooks.
	if p.mutator().name == "" {
		completions.Add(key, p.Pod.DeepCopy())
	}
	return nil
}

// validateOnce is the API server's own validation, which depends on nothing but the pod.
func validateOnce(ctx context.Context, pod *core.Pod) error {
	var external corev1.Pod
	if err := coreconversion.Convert_core_Pod_To_v1_Pod(pod, &external, nil); err != nil {
		return err
	}
	data, err := external.Marshal()
	if err != nil {
		return err
	}
	key := sha256.Sum256(data)
	if verdict, known := verdicts.Get(key); known {
		err, _ := verdict.(error)
		return err
	}
	podregistry.Strategy.PrepareForCreate(ctx, pod)
	if faults := podregistry.Strategy.Validate(ctx, pod); len(faults) > 0 {
		const most = 3
		err = faults[:min(len(faults), most)].ToAggregate()
	}
	verdicts.Add(key, err)
	return err
}
