package mirror

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

// JSONCodecs decodes some kinds of a custom group, and their lists, into one struct that has the fields that we read.
// Its objects are trimmed as soon as they are decoded and never modified, so their copies may be shallow.
func JSONCodecs[T any, P interface {
	*T
	runtime.Object
}](version schema.GroupVersion, kinds ...string) serializer.CodecFactory {
	types := runtime.NewScheme()
	for _, kind := range kinds {
		types.AddKnownTypeWithName(version.WithKind(kind), P(new(T)))
		types.AddKnownTypeWithName(version.WithKind(kind+"List"), &list[T]{})
	}
	metav1.AddToGroupVersion(types, version)
	return serializer.NewCodecFactory(types)
}

type list[T any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []T `json:"items"`
}

func (l *list[T]) DeepCopyObject() runtime.Object {
	return &list[T]{l.TypeMeta, l.ListMeta, slices.Clone(l.Items)}
}
