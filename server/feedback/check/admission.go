package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/snapshot/contain"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// maxClusters is far more than one Karmada has.
const maxClusters = 2000

var reviewType = metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}

func decodeReview(body []byte) (*admissionv1.AdmissionRequest, error) {
	var review admissionv1.AdmissionReview
	switch err := manifest.Unmarshal(body, &review); {
	case err != nil:
		return nil, err
	case review.TypeMeta != reviewType:
		return nil, errors.New("it has another apiVersion or kind")
	case review.Request == nil || review.Request.UID == "":
		return nil, errors.New("request.uid is missing")
	}
	return review.Request, nil
}

// admit allows the write, unless a review finds otherwise.
func (c *Checker) admit(ctx context.Context, request *admissionv1.AdmissionRequest) (reply admissionv1.AdmissionReview) {
	began, dryRun := time.Now(), ptr.Deref(request.DryRun, false)
	allowed := admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	if dryRun {
		allowed.Warnings = []string{karmada.DenialMark + " has seen this write"}
	}
	reply = admissionv1.AdmissionReview{TypeMeta: reviewType, Response: &allowed}
	defer contain.Log()

	before, after, err := decodeBindings(request)
	if err != nil {
		c.reporter.failed(request, err)
		return reply
	} else if after == nil {
		return reply
	}
	w := c.fleet.Karmada().NewWrite(before, after)
	if w == nil {
		return reply
	}
	checked, err := c.review(ctx, w, dryRun)
	if err != nil {
		c.reporter.failed(request, err)
		return reply
	}
	if !dryRun {
		c.reporter.report(after, checked, time.Since(began))
		c.config.Observe(w, checked)
	}
	response := allowed
	switch {
	case checked.Outcome == karmada.Denied:
		response.Allowed = false
		response.Result = &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: describe(checked)}
	case checked.Changes():
		response.Patch, response.PatchType = patchFor(w, after, checked.Review), new(admissionv1.PatchTypeJSONPatch)
	}
	reply.Response = &response
	return reply
}

// decodeBindings returns nil unless the request updates a binding itself. One that is created with clusters is being
// restored, and its replicas run already.
func decodeBindings(request *admissionv1.AdmissionRequest) (before, after *karmada.BindingObject, err error) {
	isBinding := request.Kind.Group == karmada.WorkVersion.Group && request.Kind.Version == karmada.WorkVersion.Version &&
		strings.HasSuffix(request.Kind.Kind, "ResourceBinding")
	if !isBinding || request.Operation != admissionv1.Update || request.SubResource != "" {
		return nil, nil, nil
	}
	before, after = &karmada.BindingObject{}, &karmada.BindingObject{}
	err = errors.Join(decodeBinding(request.OldObject.Raw, before), decodeBinding(request.Object.Raw, after))
	after.UID, after.Generation = before.UID, before.Generation // a client need not send them
	return before, after, err
}

func decodeBinding(data []byte, b *karmada.BindingObject) error {
	if err := manifest.Unmarshal(data, b); err != nil {
		return err
	}
	names := sets.Set[string]{}
	for _, t := range b.Spec.Clusters {
		names.Insert(t.Name)
	}
	if len(names) < len(b.Spec.Clusters) || len(names) > maxClusters {
		return fmt.Errorf("spec.clusters has a cluster twice, or more than %d", maxClusters)
	}
	return nil
}

// patchFor replaces the division, and notes that in an annotation.
func patchFor(w *controlplane.Write, b *karmada.BindingObject, review karmada.Review) []byte {
	// None of these has anything that JSON cannot hold.
	targets, _ := json.Marshal(w.Targets(review.Shares))
	change, _ := json.Marshal(karmada.Change{Outcome: review.Outcome, Asked: review.Asked, Written: review.Shares})
	path := "/metadata/annotations/" + strings.ReplaceAll(karmada.ChangeAnnotation, "/", "~1")
	note, _ := json.Marshal(string(change))
	if len(b.Annotations) == 0 {
		path, note = "/metadata/annotations", fmt.Appendf(nil, "{%q: %s}", karmada.ChangeAnnotation, note)
	}
	return fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/clusters", "value": %s}, {"op": "add", "path": %q, "value": %s}]`,
		targets, path, note)
}
