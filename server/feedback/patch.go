package feedback

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

const requestTimeout = 5 * time.Second

var patchOptions = metav1.PatchOptions{FieldManager: "headroom"}

// writer makes the requests. Each patch applies only to the version that it was made for, so of two servers that
// send the same, only one acts.
type writer struct {
	objects dynamic.Interface
	reviews authorizationclient.SelfSubjectAccessReviewInterface
}

func (w writer) mayWake(ctx context.Context) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb:     "patch",
			Group:    karmada.WorkVersion.Group,
			Resource: "resourcebindings",
		},
	}}
	review, err := w.reviews.Create(ctx, review, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

// wake makes a new generation of a binding, which is all that requeues it.
func (w writer) wake(ctx context.Context, r *controlplane.Refused) error {
	resource := "resourcebindings"
	if r.Name.Namespace == "" {
		resource = "clusterresourcebindings"
	}
	patch := fmt.Appendf(nil, `[
		{"op": "test", "path": "/metadata/uid", "value": %q},
		{"op": "test", "path": "/metadata/generation", "value": %d},
		{"op": "add", "path": "/spec/rescheduleTriggeredAt", "value": %q}
	]`, r.ObjectUID, r.Generation, r.HarmlessTrigger().UTC().Format(time.RFC3339))
	bindings := w.objects.Resource(karmada.WorkVersion.WithResource(resource)).Namespace(r.Name.Namespace)
	_, err := bindings.Patch(ctx, r.Name.Name, types.JSONPatchType, patch, patchOptions)
	return err
}

// published is the part of a Cluster's status that is ours.
type published struct {
	Summary *karmada.Summary     `json:"resourceSummary,omitempty"`
	Nodes   *karmada.NodeSummary `json:"nodeSummary,omitempty"`
}

func publishedOf(c *controlplane.Cluster) published {
	return published{c.Summary, c.Nodes}
}

// saysTheSame compares two summaries of ours, whenever they were made.
func (p published) saysTheSame(other published) bool {
	same := equality.Semantic.DeepEqual
	return same(p.Nodes, other.Nodes) && same(p.Summary.Allocatable, other.Summary.Allocatable) &&
		same(p.Summary.Allocated, other.Summary.Allocated)
}

func (w writer) publish(ctx context.Context, c *controlplane.Cluster, status published) error {
	type cluster struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   published         `json:"status"`
	}
	// Neither has anything that JSON cannot hold.
	before, _ := json.Marshal(cluster{Status: publishedOf(c)})
	after, _ := json.Marshal(cluster{metav1.ObjectMeta{ResourceVersion: c.Version}, status})
	patch, err := jsonpatch.CreateMergePatch(before, after)
	if err == nil {
		clusters := w.objects.Resource(karmada.ClusterVersion.WithResource("clusters"))
		_, err = clusters.Patch(ctx, c.Name, types.MergePatchType, patch, patchOptions, "status")
	}
	return err
}
