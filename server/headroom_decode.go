package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kubernetes/pkg/apis/core"
	corehelper "k8s.io/kubernetes/pkg/apis/core/helper"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

func decodeEstimate(request *headroompb.EstimateRequest, table *kinds.Table) (q estimator.Question, err error) {
	q.UseReservations = request.GetUseReservations()
	q.Subject, err = decodeSubject(request.GetWorkload(), table)
	if err != nil {
		return q, within("workload", err)
	}
	if request.GetExcludeNodes() != "" {
		q.ExcludeNodes, err = decodeSelector("exclude_nodes", request.GetExcludeNodes())
	}
	return q, err
}

func decodeWish(request *headroompb.ReserveRequest, table *kinds.Table) (wish estimator.Wish, err error) {
	wish = estimator.Wish{Name: request.GetName(), Replicas: request.GetReplicas(), TTL: request.GetTtl().AsDuration()}
	wish.Subject, err = decodeSubject(request.GetWorkload(), table)
	if err != nil {
		return wish, within("workload", err)
	}
	wish.Consumer = wish.Workload
	if consumer := request.GetConsumer(); consumer != nil {
		wish.Consumer = decodeRef(consumer, wish.Namespace)
		if !wellFormed(wish.Consumer) || wish.Consumer.Namespace != wish.Namespace {
			return wish, invalidf("consumer", "it must be a workload in the pod's namespace, %s", wish.Namespace)
		}
	}
	return wish, nil
}

func decodeSubject(wire *headroompb.Workload, table *kinds.Table) (s estimator.Subject, err error) {
	s.Namespace = cmp.Or(wire.GetNamespace(), metav1.NamespaceDefault)
	switch source := wire.GetSource().(type) {
	case *headroompb.Workload_Manifest:
		err = decodeManifest(source.Manifest, table, &s)
	case *headroompb.Workload_Reference:
		s.Workload = decodeRef(source.Reference, s.Namespace)
		s.Namespace = s.Workload.Namespace
	case *headroompb.Workload_Requirements:
		s.Requirements, err = decodeShortRequirements(source.Requirements)
	}
	if problems := validation.IsDNS1123Label(s.Namespace); err == nil && problems != nil {
		err = invalidf("namespace", "%.63q is not a namespace's name", s.Namespace)
	}
	return s, err
}

// maxManifestValues bounds the memory of parsing, which goes by the value and not by the byte.
const maxManifestValues = 200_000

// countValues is an upper bound, by the marks that begin a value in YAML or JSON.
func countValues(text string) (n int) {
	for _, mark := range []string{",", ":", "[", "{", "?", "- ", "-\t", "-\n", "-\r"} {
		n += strings.Count(text, mark)
	}
	return n
}

func decodeManifest(text string, table *kinds.Table, s *estimator.Subject) error {
	if countValues(text) > maxManifestValues {
		return fmt.Errorf(
			"%w: the manifest has more than %d values: send only the workload and its claims",
			estimator.ErrTooLarge,
			maxManifestValues,
		)
	}
	object, companions, err := onlyWorkload(text, table)
	if err != nil {
		return invalidf("manifest", "%s", strings.TrimPrefix(err.Error(), "manifest: "))
	}
	meta := object.(metav1.Object)
	s.Namespace = cmp.Or(meta.GetNamespace(), s.Namespace)
	meta.SetNamespace(s.Namespace)
	s.Object = object
	s.Brought = companions
	s.Manifest, err = snapshot.ReadWorkload(object, table)
	if err != nil {
		return invalidf("manifest", "%v", err)
	}
	if wellFormed(s.Manifest.Ref) {
		s.Workload = s.Manifest.Ref
	}
	return nil
}

// onlyWorkload passes over the table's kinds if there is a workload of a typed kind.
func onlyWorkload(text string, table *kinds.Table) (workload runtime.Object, companions []runtime.Object, err error) {
	file := manifest.Set{Kinds: table}
	err = cmp.Or(file.Read("manifest", strings.NewReader(text)), file.Complete("manifest"))
	switch n := cmp.Or(len(file.Items), len(file.Others)); {
	case err != nil:
		return nil, nil, err
	case n != 1:
		return nil, nil, fmt.Errorf("it has %d workloads; send each in a call of its own", n)
	case len(file.Items) == 1:
		return file.Items[0], file.Companions, nil
	}
	return file.Others[0].Object, file.Companions, file.Others[0].Fault
}

func decodeRef(wire *headroompb.WorkloadReference, namespace string) snapshot.Ref {
	kind := schema.GroupKind{Group: wire.GetGroup(), Kind: wire.GetKind()}
	return snapshot.NewRef(kind, cmp.Or(wire.GetNamespace(), namespace), wire.GetName())
}

func decodeShortRequirements(wire *headroompb.Requirements) (r *karmada.Requirements, err error) {
	r = &karmada.Requirements{PriorityClassName: wire.GetPriorityClassName()}
	r.NodeSelector = wire.GetNodeSelector()
	r.Tolerations = decodeTolerations(wire.GetTolerations())
	r.Requests, err = decodeQuantities("requirements.requests", wire.GetRequests())
	return r, err
}

func decodeQuantities(field string, wire map[string]string) (list corev1.ResourceList, err error) {
	list = corev1.ResourceList{}
	for name, text := range wire {
		path := fmt.Sprintf("%s[%.317q]", field, name)
		resource := core.ResourceName(name)
		standard := corehelper.IsStandardContainerResourceName(resource) || resource == core.ResourcePods
		if !standard && !corehelper.IsExtendedResourceName(resource) {
			return nil, invalidf(
				path,
				"no such resource: use cpu, memory, ephemeral-storage, hugepages-SIZE or a name such as nvidia.com/gpu",
			)
		}
		list[corev1.ResourceName(name)], err = parseRequest(text)
		if err != nil {
			return nil, invalidf(path, "%v", err)
		}
	}
	return list, nil
}

func decodeTolerations(wire []*headroompb.Toleration) (tolerations []corev1.Toleration) {
	for _, t := range wire {
		tolerations = append(tolerations, decodeToleration(t, t.TolerationSeconds))
	}
	return tolerations
}

func decodeSelector(field, text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, invalidf(field, "%v", err)
	}
	return selector, nil
}

func decodeGrades(wire []*headroompb.Grade) (grades []estimator.Grade, err error) {
	if len(wire) == 0 {
		return estimator.DefaultGrades(), nil
	}
	for i, w := range wire {
		field := fmt.Sprintf("grades[%d].min", i)
		list, err := decodeQuantities(field, w.GetMin())
		if err != nil {
			return nil, err
		}
		var grade estimator.Grade
		for name, q := range list {
			grade = append(grade, snapshot.Amount{Name: name, Value: snapshot.AmountOf(name, q)})
			if i > 0 && grade.Of(name) < grades[i-1].Of(name) {
				return nil, invalidf(field, "%s is lower than in the grade before", name)
			}
		}
		slices.SortFunc(grade, snapshot.Amount.Compare)
		grades = append(grades, grade)
	}
	return grades, nil
}
