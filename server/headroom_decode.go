package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kubernetes/pkg/apis/core"
	corehelper "k8s.io/kubernetes/pkg/apis/core/helper"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

func decodeEstimate(request *headroompb.EstimateRequest) (q estimator.Question, err error) {
	q.UseReservations = request.GetUseReservations()
	q.Subject, err = decodeSubject(request.GetWorkload())
	if err != nil {
		return q, within("workload", err)
	}
	if request.GetExcludeNodes() != "" {
		q.ExcludeNodes, err = decodeSelector("exclude_nodes", request.GetExcludeNodes())
	}
	return q, err
}

func decodeWish(request *headroompb.ReserveRequest) (wish estimator.Wish, err error) {
	wish = estimator.Wish{Name: request.GetName(), Replicas: request.GetReplicas(), TTL: request.GetTtl().AsDuration()}
	wish.Subject, err = decodeSubject(request.GetWorkload())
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

func decodeSubject(wire *headroompb.Workload) (s estimator.Subject, err error) {
	s.Namespace = cmp.Or(wire.GetNamespace(), metav1.NamespaceDefault)
	switch source := wire.GetSource().(type) {
	case *headroompb.Workload_Manifest:
		err = decodeManifest(source.Manifest, &s)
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

func decodeManifest(text string, s *estimator.Subject) error {
	file, err := manifest.ReadWorkloads("manifest", strings.NewReader(text))
	if err != nil {
		return invalidf("manifest", "%s", strings.TrimPrefix(err.Error(), "manifest: "))
	}
	if len(file.Items) != 1 {
		return invalidf("manifest", "it has %d workloads; send each in a call of its own", len(file.Items))
	}
	meta := file.Items[0].(metav1.Object)
	s.Namespace = cmp.Or(meta.GetNamespace(), s.Namespace)
	meta.SetNamespace(s.Namespace)
	s.Manifest = snapshot.WorkloadOf(file.Items[0])
	s.Claims = file.Claims
	if wellFormed(s.Manifest.Ref) {
		s.Workload = s.Manifest.Ref
	}
	return nil
}

func decodeRef(wire *headroompb.WorkloadReference, namespace string) snapshot.Ref {
	return snapshot.Ref{Kind: wire.GetKind(), Namespace: cmp.Or(wire.GetNamespace(), namespace), Name: wire.GetName()}
}

func decodeShortRequirements(wire *headroompb.Requirements) (r *controlplane.Requirements, err error) {
	r = &controlplane.Requirements{PriorityClassName: wire.GetPriorityClassName()}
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
