package manifest

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	appsdefaults "k8s.io/kubernetes/pkg/apis/apps/v1"
	batchdefaults "k8s.io/kubernetes/pkg/apis/batch/v1"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	resourcedefaults "k8s.io/kubernetes/pkg/apis/resource/v1"
	schedulingdefaults "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	storagedefaults "k8s.io/kubernetes/pkg/apis/storage/v1"
	kjson "sigs.k8s.io/json"

	reservation "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
)

// scheme knows the typed kinds and their defaults. The node group has no defaults.
var scheme = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		clientscheme.AddToScheme,
		reservation.AddToScheme,
		appsdefaults.RegisterDefaults,
		batchdefaults.RegisterDefaults,
		coredefaults.RegisterDefaults,
		resourcedefaults.RegisterDefaults,
		schedulingdefaults.RegisterDefaults,
		storagedefaults.RegisterDefaults,
	)
	utilruntime.Must(builder.AddToScheme(s))
	return s
})

// Read calls each for every object of a dump, and stops at the first error. name stands for the
// file in errors.
//
// Kubernetes' own kinds and Reservations arrive typed, with the API server's defaults, and with
// their quantities saturated as by ParseQuantity. Other kinds arrive as *unstructured.Unstructured.
// Unknown fields are ignored, since the dump may come from a newer cluster, and an empty namespace
// stays empty. A file with no objects is an error.
func Read(name string, r io.Reader, each func(runtime.Object) error) error {
	return scan(name, r, false, func(e entry) error { return e.decodeFor(each) })
}

func (e entry) decodeFor(each func(runtime.Object) error) error {
	obj, err := decodeDumped(e)
	if err != nil {
		return err
	}
	return each(obj)
}

// Decode is Read for the JSON of one object.
func Decode(data []byte) (runtime.Object, error) {
	e := entry{data: data}
	if err := Unmarshal(data, &e.TypeMeta); err != nil {
		return nil, err
	}
	return decodeDumped(e)
}

func decodeDumped(e entry) (runtime.Object, error) {
	gvk, err := e.groupVersionKind()
	if err != nil {
		return nil, err
	}
	if !scheme().Recognizes(gvk) {
		return decodeUnstructured(e, gvk)
	}
	obj, err := scheme().New(gvk)
	if err != nil {
		return nil, err
	}
	if _, handEditable := obj.(*reservation.Reservation); handEditable {
		err = Unmarshal(e.data, obj, bounded(decodeQuantity))
	} else {
		err = Unmarshal(e.data, obj)
	}
	if err != nil {
		return nil, err
	}
	// Objects without names would overwrite each other.
	if named, ok := obj.(metav1.Object); ok && named.GetName() == "" {
		return nil, errors.New("metadata.name is missing")
	}
	complete(obj, gvk)
	return obj, nil
}

func decodeUnstructured(e entry, gvk schema.GroupVersionKind) (runtime.Object, error) {
	if err := checkSpelling(gvk); err != nil {
		return nil, err
	}
	obj := &unstructured.Unstructured{}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(e.data, &obj.Object); err != nil {
		return nil, err
	}
	obj.SetGroupVersionKind(gvk)
	return obj, nil
}

// checkSpelling refuses an unknown kind that cannot be a custom resource, and would be passed over
// in silence.
func checkSpelling(gvk schema.GroupVersionKind) error {
	if scheme().Recognizes(gvk) {
		return nil
	}
	for known := range scheme().KnownTypes(gvk.GroupVersion()) {
		if strings.EqualFold(known, gvk.Kind) {
			return fmt.Errorf("kind must be written %s", known)
		}
	}
	if gvk.Group == "" || gvk.Group == "apps" || gvk.Group == "batch" {
		return fmt.Errorf("kind %.63q does not exist in %s: check its spelling", gvk.Kind, gvk.GroupVersion())
	}
	return nil
}

func (e entry) groupVersionKind() (schema.GroupVersionKind, error) {
	switch {
	case e.Kind == "":
		return schema.GroupVersionKind{}, errors.New("kind is missing")
	case e.APIVersion == "":
		return schema.GroupVersionKind{}, errors.New("apiVersion is missing")
	}
	gv, err := schema.ParseGroupVersion(e.APIVersion)
	if err != nil {
		return schema.GroupVersionKind{}, fmt.Errorf("apiVersion: %w", err)
	}
	return gv.WithKind(e.Kind), nil
}

// complete gives a decoded object its kind and its defaults.
func complete(obj runtime.Object, gvk schema.GroupVersionKind) {
	obj.GetObjectKind().SetGroupVersionKind(gvk)
	scheme().Default(obj)
}
