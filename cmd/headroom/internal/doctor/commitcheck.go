package doctor

import (
	"context"
	"errors"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// checkLink needs an administrator. A registration has the check's key, so nobody else may read it.
func (in install) checkLink(ctx context.Context, config *rest.Config) link {
	l := link{Name: "commit check", State: unknown}
	registrations, err := readRegistrations(ctx, config)
	if err != nil {
		l.Detail = err.Error()
		return l
	} else if len(registrations) == 0 {
		l.State, l.Detail = off, "not registered, so static weights can send a cluster more than fits"
		l.Remedy = in.upgrade("check.enabled=true")
		return l
	}
	switch reached, err := in.probeCheck(ctx, config); {
	case reached:
		l.State, l.Detail = works, "registered, and the API server reaches it"
	case err == nil:
		l.State, l.Detail = broken, "registered, but the API server does not reach it, and lets each write pass"
		l.Remedy = in.logs()
	default:
		l.Detail = "registered, but not tried: " + err.Error()
		if address := registrations[0].Address; address != "" {
			if err := in.dial(address); err != nil && !onlyHostKnows(err) {
				l.State, l.Detail = broken, "registered, but not reachable from here: "+err.Error()
			}
		}
	}
	return l
}

func readRegistrations(ctx context.Context, config *rest.Config) (all []karmada.Registration, err error) {
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb:     "list",
			Group:    admissionv1.GroupName,
			Resource: "mutatingwebhookconfigurations",
		},
	}}
	if review, err = kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{}); err != nil {
		return nil, err
	} else if !review.Status.Allowed {
		return nil, errors.New("only an administrator may read its registration")
	}
	list, err := kube.AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	for i := range list.Items {
		all = append(all, karmada.RegistrationsIn(&list.Items[i])...)
	}
	return all, err
}

// probeCheck gives some binding one more cluster, in a dry run. The check adds a warning to each of those that it sees.
func (e *exam) probeCheck(ctx context.Context, config *rest.Config) (reached bool, err error) {
	var heard warnings
	config = rest.CopyConfig(config)
	config.WarningHandler = &heard
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return false, err
	}
	for r := range sorted(e.bindings) {
		bindings := client.Resource(karmada.WorkVersion.WithResource(strings.ToLower(r.Kind) + "s")).Namespace(r.Namespace)
		const patch = `{"spec": {"clusters": [{"name": "headroom-doctor", "replicas": 1}]}}`
		_, err := bindings.Patch(ctx, r.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return strings.Contains(string(heard), karmada.DenialMark), err
	}
	return false, errors.New("there is no binding to try it with")
}

// warnings gathers an API server's.
type warnings string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w += warnings(text) }
