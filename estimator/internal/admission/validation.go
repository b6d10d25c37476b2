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

// verdicts has the outcome of validation by the hash of a pod. It is one for the process, since the members
// of a fleet are all asked about the same pod, and validating it is a fifth of the work.
var verdicts = lru.New(maxReviews)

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
