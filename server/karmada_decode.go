package server

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

func decodeReplicasQuestion(request *karmadapb.MaxAvailableReplicasRequest, workload snapshot.Ref) (q estimator.Question, err error) {
	q.FromScheduler = true
	q.UseReservations = true
	q.Workload = workload
	if wire := request.GetReplicaRequirements(); wire != nil {
		q.Namespace = wire.GetNamespace()
		q.Requirements, err = decodeRequirements(wire)
		if err != nil {
			return q, within("replicaRequirements", err)
		}
	}
	q.Assumed, err = decodeAssumed(request.GetAssumedWorkloads())
	return q, err
}

func decodeSetsQuestion(request *karmadapb.MaxAvailableComponentSetsRequest, workload snapshot.Ref) (q estimator.Question, err error) {
	q.FromScheduler = true
	q.UseReservations = true
	q.Workload = workload
	q.Namespace = request.GetNamespace()
	q.Components, err = decodeComponents(request.GetComponents())
	if err != nil {
		return q, err
	}
	q.Assumed, err = decodeAssumed(request.GetAssumedWorkloads())
	return q, err
}

func decodeReference(wire *karmadapb.ObjectReference) (snapshot.Ref, error) {
	ref := snapshot.Ref{Kind: wire.GetKind(), Namespace: wire.GetNamespace(), Name: wire.GetName()}
	if !wellFormed(ref) {
		return snapshot.Ref{}, invalidf("resource", "a workload's kind, namespace and name are needed")
	}
	if group, _, _ := strings.Cut(wire.GetApiVersion(), "/"); group != "" && group != "apps" && group != "batch" {
		return ref, fmt.Errorf("%w %s of %.253q", estimator.ErrUnsupportedKind, ref.Kind, wire.GetApiVersion())
	}
	return ref, nil
}

func decodeAssumed(wire []*karmadapb.AssumedWorkload) (assumed []estimator.AssumedWorkload, err error) {
	for i, w := range wire {
		components, err := decodeComponents(w.GetComponents())
		if err != nil {
			return nil, within(fmt.Sprintf("assumedWorkloads[%d]", i), err)
		}
		assumed = append(assumed, estimator.AssumedWorkload{Namespace: w.GetNamespace(), Components: components})
	}
	return assumed, nil
}

// decodeComponents does not return nil, even for none.
func decodeComponents(wire []*karmadapb.Component) (components []karmada.Component, err error) {
	components = make([]karmada.Component, len(wire))
	for i, c := range wire {
		components[i] = karmada.Component{Name: c.GetName(), Replicas: c.GetReplicas()}
		if c.GetReplicas() < 0 {
			return nil, invalidf(fmt.Sprintf("components[%d].replicas", i), "%d is negative", c.GetReplicas())
		}
		if requirements := c.GetReplicaRequirements(); requirements != nil {
			components[i].Requirements, err = decodeRequirements(requirements)
			if err != nil {
				return nil, within(fmt.Sprintf("components[%d].replicaRequirements", i), err)
			}
		}
	}
	return components, nil
}

// wireRequirements is what the requirements of a workload and of a component have in common.
type wireRequirements interface {
	GetNodeClaim() *karmadapb.NodeClaim
	GetResourceRequest() map[string]*karmadapb.Quantity
	GetResourceRequestBytes() map[string][]byte
	GetPriorityClassName() string
}

// decodeRequirements reads each value from its new field, which holds bytes, or else from its old one.
func decodeRequirements(wire wireRequirements) (r *karmada.Requirements, err error) {
	r = &karmada.Requirements{PriorityClassName: wire.GetPriorityClassName(), Requests: corev1.ResourceList{}}
	var quantity karmadapb.Quantity
	for name, data := range wire.GetResourceRequestBytes() {
		err = proto.Unmarshal(data, &quantity)
		if err == nil {
			r.Requests[corev1.ResourceName(name)], err = parseRequest(quantity.GetString_())
		}
		if err != nil {
			return nil, invalidf(fmt.Sprintf("resourceRequestBytes[%.317q]", name), "%v", err)
		}
	}
	for name, quantity := range wire.GetResourceRequest() {
		if _, read := r.Requests[corev1.ResourceName(name)]; !read {
			r.Requests[corev1.ResourceName(name)], err = parseRequest(quantity.GetString_())
			if err != nil {
				return nil, invalidf(fmt.Sprintf("resourceRequest[%.317q]", name), "%v", err)
			}
		}
	}
	if claim := wire.GetNodeClaim(); claim != nil {
		r.NodeClaim, err = decodeNodeClaim(claim)
		if err != nil {
			return nil, within("nodeClaim", err)
		}
	}
	return r, nil
}

func parseRequest(text string) (resource.Quantity, error) {
	q, err := manifest.ParseQuantity(text)
	if err == nil && q.Sign() < 0 {
		err = fmt.Errorf("%.40q is negative", text)
	}
	return q, err
}

func decodeNodeClaim(wire *karmadapb.NodeClaim) (claim karmada.NodeClaim, err error) {
	claim.NodeSelector = wire.GetNodeSelector()
	affinity := wire.GetNodeAffinity()
	if data := wire.GetNodeAffinityBytes(); len(data) > 0 {
		affinity = &karmadapb.NodeSelector{}
		if len(data) > maxFields && countFields(data, affinity.ProtoReflect().Descriptor()) > maxFields {
			return claim, fmt.Errorf("%w: the node affinity has more than %d fields", estimator.ErrTooLarge, maxFields)
		}
		if err := proto.Unmarshal(data, affinity); err != nil {
			return claim, invalidf("nodeAffinityBytes", "%v", err)
		}
	}
	if affinity != nil {
		claim.NodeAffinity = &corev1.NodeSelector{}
		for _, term := range affinity.GetNodeSelectorTerms() {
			claim.NodeAffinity.NodeSelectorTerms = append(claim.NodeAffinity.NodeSelectorTerms, corev1.NodeSelectorTerm{
				MatchExpressions: decodeNodeRequirements(term.GetMatchExpressions()),
				MatchFields:      decodeNodeRequirements(term.GetMatchFields()),
			})
		}
	}

	for i, data := range wire.GetTolerationsBytes() {
		var toleration corev1.Toleration
		if err := toleration.Unmarshal(data); err != nil {
			return claim, invalidf(fmt.Sprintf("tolerationsBytes[%d]", i), "%v", err)
		}
		claim.Tolerations = append(claim.Tolerations, toleration)
	}
	if claim.Tolerations == nil {
		for _, t := range wire.GetTolerations() {
			claim.Tolerations = append(claim.Tolerations, decodeToleration(t, t.TolerationSeconds))
		}
	}
	return claim, nil
}

func decodeNodeRequirements(wire []*karmadapb.NodeSelectorRequirement) (requirements []corev1.NodeSelectorRequirement) {
	for _, r := range wire {
		requirements = append(
			requirements,
			corev1.NodeSelectorRequirement{Key: r.GetKey(), Operator: corev1.NodeSelectorOperator(r.GetOperator()), Values: r.GetValues()},
		)
	}
	return requirements
}

// wireToleration is a toleration of either service.
type wireToleration interface {
	GetKey() string
	GetOperator() string
	GetValue() string
	GetEffect() string
}

func decodeToleration(t wireToleration, seconds *int64) corev1.Toleration {
	return corev1.Toleration{
		Key: t.GetKey(), Operator: corev1.TolerationOperator(t.GetOperator()), Value: t.GetValue(),
		Effect: corev1.TaintEffect(t.GetEffect()), TolerationSeconds: seconds,
	}
}
