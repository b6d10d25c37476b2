package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/snapshot/kinds"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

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
	// Source, if it has a name, is the workload whose pod this one runs. See WithPodOf.
	Source Ref

	// The rest are for one of the Sets. Sidecars and Share are as in a kinds.Set.
	Sidecars int
	Share    kinds.Share
	// Stages is 0 if all sets run at once. Otherwise it has a bit for each stage in which this one runs, the lowest for the largest.
	Stages uint64
}

// WithPodOf completes a workload that has a Source.
func (w *Workload) WithPodOf(source *Workload) *Workload {
	whole := *w
	whole.Template, whole.Whole, whole.Outline, whole.Revision = source.Template, source.Whole, source.Outline, source.Revision
	whole.TooLarge, whole.ServiceAccount = source.TooLarge, source.ServiceAccount
	return &whole
}

// AsWritten is a workload's pod without what its controller adds, as Karmada sees it.
func (w *Workload) AsWritten() *corev1.PodSpec {
	pod := &w.Template.Decode().Spec
	if w.Custom != nil && w.TooLarge == nil {
		pod.Containers = pod.Containers[:len(pod.Containers)-w.Custom.Sidecars]
	}
	return pod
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
	custom := &unstructured.Unstructured{Object: content}
	if w.Custom.Kind.Guessed() {
		w.Custom.Kind = table.Of(custom)
	}
	return w, w.readCustom(custom)
}

func (w *Workload) readCustom(object *unstructured.Unstructured) (err error) {
	kind := w.Custom.Kind
	w.Idle = w.Idle || kind.IsSuspended(object)
	w.Finished = kind.IsFinished(object)
	w.Custom.NotModelled = kind.NotModelledIn(object)
	if len(kind.PodSets) == 0 {
		return nil
	}
	w.Replicas, err = kind.ReplicasOf(object)
	if err != nil {
		return err
	}
	if sourceKind, name := kind.Source(object); name != "" {
		w.Custom.Source = Ref{Kind: sourceKind, Namespace: w.Namespace, Name: name}
		return nil
	}
	sets, err := kind.Sets(object)
	switch {
	case err != nil:
		return err
	case len(sets) == 0:
		return errors.New("it has no pod template")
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
	markStages(parts, kinds.Stages(sets))
	return nil
}

// markStages takes groups of the sets. The largest is the one with the most kinds of resource, and then the most CPU and memory.
func markStages(sets []*Workload, stages []uint64) {
	if len(stages) < 2 {
		return
	}
	sizes := map[uint64][3]float64{}
	for i, set := range sets {
		cost := CostOf(&corev1.Pod{Spec: set.Template.Decode().Spec})
		for _, stage := range stages {
			if size, n := sizes[stage], float64(set.Replicas); stage&(1<<i) != 0 {
				cpu, memory := float64(cost.Of(corev1.ResourceCPU)), float64(cost.Of(corev1.ResourceMemory))
				sizes[stage] = [3]float64{max(size[0], float64(len(cost))), size[1] + n*cpu, size[2] + n*memory}
			}
		}
	}
	slices.SortStableFunc(stages, func(a, b uint64) int { return slices.Compare(new(sizes[b])[:], new(sizes[a])[:]) })
	for i, set := range sets {
		for number, stage := range stages {
			set.Custom.Stages |= stage >> i & 1 << number
		}
	}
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
	w.Custom.Sidecars = set.Sidecars
	w.Custom.Share = set.Share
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
