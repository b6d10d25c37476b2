package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/snapshot/kinds"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// maxPodSets bounds the work of reading one object. A count takes fewer still.
const maxPodSets = 1024

// Custom is what a workload has if its kind is read by the table of kinds.
type Custom struct {
	Kind       *kinds.Kind
	APIVersion string
	// Sets has a Workload for each pod set, whose Replicas are the set's pods in one replica of the
	// whole. The whole then has no Template. Sets is nil for a kind whose replicas are single pods.
	Sets []*Workload
	// SetName is set for one of those.
	SetName string
	// Labels are what the controller adds to the template's.
	Labels map[string]string
	// NotModelled is a setting by which the controller goes beyond the templates, or empty.
	NotModelled kinds.Path
}

// PodSets is a workload's Custom.Sets or, if it has a template of its own, just the workload. It is
// empty if the workload's pods are not known.
func (w *Workload) PodSets() []*Workload {
	switch {
	case w.Template != "":
		return []*Workload{w}
	case w.Custom != nil:
		return w.Custom.Sets
	}
	return nil
}

// ReadWorkload is WorkloadOf for an object of any kind. Beside an error, it returns the workload
// without its pods.
func ReadWorkload(object runtime.Object, table *kinds.Table) (*Workload, error) {
	if w := WorkloadOf(object); w != nil {
		return w, nil
	}
	kind := object.GetObjectKind().GroupVersionKind()
	if _, typed := object.(*appsv1.DaemonSet); typed {
		kind = appsv1.SchemeGroupVersion.WithKind(kindDaemonSet) // a watch leaves it out
	}
	meta := object.(metav1.Object)
	w := workloadWithoutPods(NewRef(kind.GroupKind(), intern(meta.GetNamespace()), meta.GetName()), meta)
	w.Custom = &Custom{Kind: table.RowOrGuess(kind.GroupKind()), APIVersion: intern(kind.GroupVersion().String())}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return w, err
	}
	return w, w.readCustom(&unstructured.Unstructured{Object: content})
}

func (w *Workload) readCustom(object *unstructured.Unstructured) (err error) {
	kind := w.Custom.Kind
	w.Idle = w.Idle || kind.IsSuspended(object)
	w.Finished = kind.IsFinished(object)
	w.Custom.NotModelled = kind.NotModelledIn(object)
	if !kind.HasPods(object) {
		return nil
	}
	w.Replicas, err = kind.ReplicasOf(object)
	if err != nil {
		return err
	}
	sets, err := kind.Sets(object)
	switch {
	case err != nil:
		return err
	case len(sets) == 0:
		return errors.New("it has no pod template")
	case len(sets) > maxPodSets:
		return fmt.Errorf("it has %d pod sets, and the limit is %d", len(sets), maxPodSets)
	case kind.OnePod():
		return w.readPods(sets[0])
	}
	var parts []*Workload
	for _, set := range sets {
		part := new(*w)
		part.Custom = new(*w.Custom)
		part.Replicas = set.Count
		if err := part.readPods(set); err != nil {
			return err
		}
		parts = append(parts, part)
	}
	w.Custom.Sets = parts
	return nil
}

func (w *Workload) readPods(set kinds.Set) error {
	template, err := decodeAs[*corev1.PodTemplate]("v1", "PodTemplate", `"template":`+string(set.Template))
	if err == nil && len(template.Template.Spec.Containers) == 0 {
		err = errors.New("a pod needs a container")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", set.Path, err)
	}
	claims, err := decodeClaims(set.Claims)
	if err != nil {
		return fmt.Errorf("its volume claim templates: %w", err)
	}
	w.Custom.SetName = set.Name
	w.Custom.Labels = set.Labels
	w.setTemplate(&template.Template, claims)
	return nil
}

func decodeClaims(list json.RawMessage) ([]corev1.PersistentVolumeClaim, error) {
	if list == nil {
		return nil, nil
	}
	holder, err := decodeAs[*appsv1.StatefulSet]("apps/v1", KindStatefulSet, `"spec":{"volumeClaimTemplates":`+string(list)+`}`)
	if err != nil {
		return nil, err
	}
	return holder.Spec.VolumeClaimTemplates, nil
}

// decodeAs reads a part of a custom resource as the fields of a built-in object, which gives it the
// API server's defaults and makes its quantities safe to compute with.
func decodeAs[T runtime.Object](apiVersion, kind, fields string) (decoded T, err error) {
	object, err := manifest.Decode(fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":{"name":"part"},%s}`, apiVersion, kind, fields))
	if err != nil {
		return decoded, err
	}
	return object.(T), nil
}
