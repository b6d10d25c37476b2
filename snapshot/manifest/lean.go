package manifest

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// leanOptions pass over the parts of a pod that bear on no count, and are most of its text. What replicas repeat is decoded
// once, and shared unless a default may change it. They serve one goroutine.
func leanOptions() json.Options {
	return json.JoinOptions(lenient, json.WithUnmarshalers(json.JoinUnmarshalers(
		skipping[[]metav1.ManagedFieldsEntry](), skipping[[]corev1.EnvVar](), skipping[[]corev1.EnvFromSource](),
		skipping[[]corev1.VolumeMount](), skipping[corev1.Probe](), skipping[corev1.Lifecycle](), skipping[corev1.ProjectedVolumeSource](),
		skipping[corev1.ContainerState](), skipping[corev1.ContainerUser](), skipping[[]corev1.VolumeMountStatus](),
		remembering(share[map[string]string]), remembering(share[[]metav1.OwnerReference]), remembering(share[[]corev1.Toleration]),
		remembering(share[corev1.Affinity]), remembering((*corev1.ResourceRequirements).DeepCopyInto), ownDecoders,
	)))
}

func skipping[T any]() *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(dec *jsontext.Decoder, _ *T) error { return dec.SkipValue() })
}

func share[T any](from, to *T) { *to = *from }

// remembering decodes a text only if it has not come up lately.
func remembering[T any](give func(from, to *T)) *json.Unmarshalers {
	const mostTexts, longestText = 256, 4 << 10
	recent := map[string]*T{}
	return json.UnmarshalFunc(func(text []byte, into *T) error {
		if len(text) > longestText {
			return json.Unmarshal(text, into, lenient)
		}
		value := recent[string(text)]
		if value == nil {
			value = new(T)
			if err := json.Unmarshal(text, value, lenient); err != nil {
				return err
			}
			if len(recent) == mostTexts {
				clear(recent)
			}
			recent[string(text)] = value
		}
		give(value, into)
		return nil
	})
}

// ReadMember is Read for the dump of a member, whose pods arrive without their bulk, as they do from a watch. A pod is
// good only until each returns, and its parts may be kept but not changed.
func ReadMember(name string, r io.Reader, each func(runtime.Object) error) error {
	pod, options := &corev1.Pod{}, leanOptions()
	return scan(name, r, false, func(e entry) error {
		if e.Kind == "Pod" && e.APIVersion == "v1" && decodeLean(e.data, pod, options) {
			return each(pod)
		}
		return e.decodeFor(each)
	})
}

// decodeLean leaves it to decodeDumped to say what is wrong with a pod.
func decodeLean(data []byte, pod *corev1.Pod, options json.Options) (ok bool) {
	*pod = corev1.Pod{}
	if json.Unmarshal(data, pod, options) != nil || pod.Name == "" {
		return false
	}
	for c := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
		c.ImagePullPolicy = corev1.PullIfNotPresent // nothing reads it, and its default takes parsing the image
	}
	complete(pod, corev1.SchemeGroupVersion.WithKind("Pod"))
	return true
}
