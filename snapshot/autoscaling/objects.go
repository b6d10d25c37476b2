package autoscaling

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/snapshot/limits"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// StatusName is the name of cluster-autoscaler's ConfigMap.
const StatusName = "cluster-autoscaler-status"

// The custom kinds that are read.
var (
	NodePoolKind          = schema.GroupKind{Group: "karpenter.sh", Kind: "NodePool"}
	NodeClaimKind         = schema.GroupKind{Group: "karpenter.sh", Kind: "NodeClaim"}
	MachineDeploymentKind = schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "MachineDeployment"}
)

// CustomKinds lists them.
func CustomKinds() []schema.GroupKind {
	return []schema.GroupKind{NodePoolKind, NodeClaimKind, MachineDeploymentKind}
}

// Objects is all that a member's autoscalers have published.
type Objects []*Object

// Object has what is read of one. It is never modified, and at most one of its pointers is set.
type Object struct {
	Name     types.NamespacedName
	pool     *nodePool
	claim    *nodeClaim
	machines *machineDeployment
	status   *status
	// fault is why it cannot be understood, or empty.
	fault string
}

// Read takes a ConfigMap, or an object of one of the CustomKinds.
func Read(object runtime.Object) *Object {
	meta := object.(metav1.Object)
	o := &Object{Name: types.NamespacedName{Namespace: meta.GetNamespace(), Name: meta.GetName()}}
	var err error
	if configMap, isStatus := object.(*corev1.ConfigMap); isStatus {
		o.status, err = readStatus(configMap.Data["status"])
	} else {
		switch object.GetObjectKind().GroupVersionKind().GroupKind() {
		case NodePoolKind:
			o.pool, err = decode[nodePool](object)
		case NodeClaimKind:
			o.claim, err = decode[nodeClaim](object)
		case MachineDeploymentKind:
			o.machines = &machineDeployment{meta.GetAnnotations()}
		}
	}
	if err != nil {
		o.fault = "it cannot be understood: " + err.Error()
	}
	return o
}

// decode returns what it could read beside an error.
func decode[T any](object runtime.Object) (*T, error) {
	value := new(T)
	data, err := json.Marshal(object)
	return value, cmp.Or(err, manifest.Unmarshal(data, value))
}

// Describes reports that an object tells of a pool.
func (o *Object) Describes() bool { return o.pool != nil || o.status != nil }

// SaysTheSame compares two versions of an object, whenever they were written. Either may be nil.
func (o *Object) SaysTheSame(other *Object) bool {
	if o != nil && other != nil && o.status != nil && other.status != nil {
		return o.fault == other.fault && reflect.DeepEqual(o.status.groups, other.status.groups)
	}
	return reflect.DeepEqual(o, other)
}

// condition is one of a Karpenter object's.
type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type conditions []condition

// of has no Status if there is none of a type.
func (all conditions) of(conditionType string) condition {
	if i := slices.IndexFunc(all, func(c condition) bool { return c.Type == conditionType }); i >= 0 {
		return all[i]
	}
	return condition{}
}

func (c condition) words() string {
	return limits.Shortened(cmp.Or(c.Message, c.Reason, "no reason given"))
}
