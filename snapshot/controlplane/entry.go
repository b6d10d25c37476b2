package controlplane

import (
	"bytes"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/headroom-k8s/headroom/snapshot"
)

// entry is one version of a workload on the control plane.
type entry struct {
	workload *snapshot.Workload
	// whole is kept only for a workload that is bound or has been asked about.
	whole    wholeObject
	revision revision
	// deliveries is handed on to the next version, if that has the same pods.
	deliveries *patched[*Delivery]
}

// revision says when what schedules a workload's pods last changed.
type revision struct {
	// generation is the object's at the time or, unless the change was seen, when it was first read.
	generation int64
	seen       bool
}

// wholeObject is an encoded object: protobuf for the built-in kinds, and JSON for others. It may be nil.
type wholeObject []byte

var protobufCodec = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// encodeWhole drops what is bulky and of no use, but leaves its key for a patch to find.
func encodeWhole(object runtime.Object) wholeObject {
	meta := object.(metav1.Object)
	meta.SetManagedFields(nil)
	if annotations := meta.GetAnnotations(); annotations[corev1.LastAppliedConfigAnnotation] != "" {
		annotations[corev1.LastAppliedConfigAnnotation] = "{}"
		meta.SetAnnotations(annotations)
	}
	var encoder runtime.Encoder = protobufCodec
	if _, custom := object.(*unstructured.Unstructured); custom {
		encoder = unstructured.UnstructuredJSONScheme
	}
	data, _ := runtime.Encode(encoder, object) // it was decoded a moment ago
	return bytes.Clone(data)
}

func (o wholeObject) decode() runtime.Object {
	if o == nil {
		return nil
	}
	var decoder runtime.Decoder = protobufCodec
	if o[0] == '{' {
		decoder = unstructured.UnstructuredJSONScheme
	}
	object, _ := runtime.Decode(decoder, o)
	return object
}

func samePods(a, b *snapshot.Workload) bool {
	return slices.EqualFunc(a.PodSets(), b.PodSets(), func(x, y *snapshot.Workload) bool { return x.Template == y.Template })
}

// size is all the pods that a workload asks for.
func size(w *snapshot.Workload) (pods float64) {
	if w.Custom == nil || w.Custom.Sets == nil {
		return float64(w.Replicas)
	}
	for _, set := range w.Custom.Sets {
		pods += float64(w.Replicas) * float64(set.Replicas)
	}
	return pods
}
