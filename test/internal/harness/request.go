package harness

import (
	"context"
	"testing"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
)

// Encoding says in which fields a request carries Kubernetes' values.
type Encoding string

// The encodings of Karmada's releases.
const (
	Old  Encoding = "old"  // up to 1.17: nested messages
	Both Encoding = "both" // 1.18
	New  Encoding = "new"  // from 1.19: bytes
)

// Requirements is what Karmada keeps of a pod. Its JSON is a binding's replicaRequirements.
type Requirements struct {
	NodeClaim       *NodeClaim          `json:"nodeClaim,omitempty"`
	ResourceRequest corev1.ResourceList `json:"resourceRequest,omitempty"`
	// Karmada fills these two only under an alpha gate, so Reduce leaves them empty.
	Namespace         string `json:"namespace,omitempty"`
	PriorityClassName string `json:"priorityClassName,omitempty"`
}

// NodeClaim is the part of Requirements that selects nodes.
type NodeClaim struct {
	HardNodeAffinity *corev1.NodeSelector `json:"hardNodeAffinity,omitempty"`
	NodeSelector     map[string]string    `json:"nodeSelector,omitempty"`
	Tolerations      []corev1.Toleration  `json:"tolerations,omitempty"`
}

// Reduce sees a pod as Karmada does: limits stand in for missing requests, a sidecar is an
// ordinary init container, and pod-level resources do not exist.
func Reduce(pod *corev1.PodSpec) Requirements {
	asked := func(c corev1.Container) corev1.ResourceList {
		return quota.Add(
			c.Resources.Requests,
			quota.Mask(
				c.Resources.Limits,
				quota.Difference(quota.ResourceNames(c.Resources.Limits), quota.ResourceNames(c.Resources.Requests)),
			),
		)
	}
	var total corev1.ResourceList
	for _, c := range pod.Containers {
		total = quota.Add(total, asked(c))
	}
	for _, c := range pod.InitContainers {
		total = quota.Max(total, asked(c))
	}
	r := Requirements{ResourceRequest: quota.RemoveZeros(quota.Add(total, pod.Overhead))}
	claim := NodeClaim{NodeSelector: pod.NodeSelector, Tolerations: pod.Tolerations}
	if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil {
		claim.HardNodeAffinity = pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if claim.HardNodeAffinity != nil || len(claim.NodeSelector) > 0 || len(claim.Tolerations) > 0 {
		r.NodeClaim = &claim
	}
	return r
}

// Requirements reduces the workload's template.
func (w Workload) Requirements() Requirements { return Reduce(&w.Template.Spec) }

// Encode returns the requirements as they go on the wire. Both forms come from Kubernetes' own
// serializers.
func (r Requirements) Encode(t testing.TB, encoding Encoding) *karmadapb.ReplicaRequirements {
	t.Helper()
	serialize := func(value interface{ Marshal() ([]byte, error) }, nested proto.Message) []byte {
		data, err := value.Marshal()
		Check(t, err)
		Check(t, proto.Unmarshal(data, nested))
		return data
	}
	quantities := map[string]*karmadapb.Quantity{}
	quantityBytes := map[string][]byte{}
	for name, amount := range r.ResourceRequest {
		quantities[string(name)] = &karmadapb.Quantity{}
		quantityBytes[string(name)] = serialize(&amount, quantities[string(name)])
	}
	claim := &karmadapb.NodeClaim{}
	wire := &karmadapb.ReplicaRequirements{
		Namespace: r.Namespace, PriorityClassName: r.PriorityClassName,
		ResourceRequest: quantities, ResourceRequestBytes: quantityBytes,
	}
	if r.NodeClaim != nil {
		wire.NodeClaim = claim
		claim.NodeSelector = r.NodeClaim.NodeSelector
		if r.NodeClaim.HardNodeAffinity != nil {
			claim.NodeAffinity = &karmadapb.NodeSelector{}
			claim.NodeAffinityBytes = serialize(r.NodeClaim.HardNodeAffinity, claim.NodeAffinity)
		}
		for _, toleration := range r.NodeClaim.Tolerations {
			nested := &karmadapb.Toleration{}
			claim.TolerationsBytes = append(claim.TolerationsBytes, serialize(&toleration, nested))
			claim.Tolerations = append(claim.Tolerations, nested)
		}
	}
	switch encoding {
	case Old:
		wire.ResourceRequestBytes = nil
		claim.NodeAffinityBytes = nil
		claim.TolerationsBytes = nil
	case New:
		wire.ResourceRequest = nil
		claim.NodeAffinity = nil
		claim.Tolerations = nil
	}
	return wire
}

// Request asks [Cluster] how many such replicas fit.
func (r Requirements) Request(t testing.TB, encoding Encoding) *karmadapb.MaxAvailableReplicasRequest {
	t.Helper()
	return &karmadapb.MaxAvailableReplicasRequest{Cluster: Cluster, ReplicaRequirements: r.Encode(t, encoding)}
}

// Component returns so many such replicas as a part of a set or of an assumed workload.
func (r Requirements) Component(t testing.TB, encoding Encoding, name string, replicas int32) *karmadapb.Component {
	t.Helper()
	wire := r.Encode(t, encoding)
	return &karmadapb.Component{Name: name, Replicas: replicas, ReplicaRequirements: &karmadapb.ComponentReplicaRequirements{
		NodeClaim:            wire.GetNodeClaim(),
		ResourceRequest:      wire.GetResourceRequest(),
		ResourceRequestBytes: wire.GetResourceRequestBytes(),
		PriorityClassName:    wire.GetPriorityClassName(),
	}}
}

// About adds the "object" metadata, such as [Workload.Metadata], to a call. Empty adds nothing.
func About(ctx context.Context, object string) context.Context {
	if object == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "object", object)
}
