package dryrun

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// Outcome has just one of Admitted, Denial and Failure set.
type Outcome struct {
	// Admitted is the pod that came back, with only the labels and volumes that admission added or changed.
	Admitted snapshot.Template
	// Denial is the API server's reason to refuse every such pod.
	Denial string
	// LacksAccount says that the denial is for a service account that the pod names.
	LacksAccount bool
	// Failure is why the dry run says nothing about the pod.
	Failure error
	// Outage, beside a failure, is the denial that another pod has just got from a webhook which cannot be called.
	Outage string
}

func (o Outcome) lifetime() time.Duration {
	if o.Admitted != "" {
		return refreshAdmitted
	}
	return refreshOthers
}

func outcomeOf(sent, admitted *corev1.Pod, err error) Outcome {
	switch lacksAccount := lacksAccount(sent, err); {
	case lacksAccount || isDenial(err):
		// The generated name would make each denial look like a new one.
		return Outcome{Denial: limits.Shortened(withoutName(err.Error(), sent.GenerateName)), LacksAccount: lacksAccount}
	case err != nil:
		return Outcome{Failure: err}
	}
	maps.DeleteFunc(admitted.Labels, func(key, value string) bool {
		old, had := sent.Labels[key]
		return had && old == value
	})
	admitted.Spec.Volumes = slices.DeleteFunc(admitted.Spec.Volumes, func(v corev1.Volume) bool {
		return slices.ContainsFunc(sent.Spec.Volumes, func(own corev1.Volume) bool { return own.Name == v.Name })
	})
	admitted.Status = corev1.PodStatus{}
	Unmerge(&admitted.Spec)
	return Outcome{Admitted: snapshot.WorkloadOf(admitted).Template}
}

func withoutName(message, generateName string) string {
	before, rest, named := strings.Cut(message, `"`+generateName)
	_, after, closed := strings.Cut(rest, `"`)
	if !named || !closed {
		return message
	}
	return before + `"` + generateName + `"` + after
}

// notAboutThePod has words of the refusals that may pass, or that only we would get. The API server
// gives them the same status as a denial.
var notAboutThePod = []string{
	`cannot create resource "pods"`, "not yet ready to handle request", "does not support dry run",
	"exceeded quota", "failed quota", "status unknown for quota",
	// What a pod names may still arrive: its namespace, service account, classes or owner.
	"not found", "no PriorityClass with name",
}

// cannotCall is in the refusal of a webhook that fails closed, and is down.
const cannotCall = "failed calling webhook"

// lacksAccount leaves out the default one, which every namespace is about to have.
func lacksAccount(pod *corev1.Pod, err error) bool {
	name := cmp.Or(pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount, "default")
	return name != "default" && apierrors.IsForbidden(err) &&
		strings.Contains(err.Error(), fmt.Sprintf("serviceaccount %q not found", name))
}

func isDenial(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return false
	}
	message := status.ErrStatus.Message
	says := func(words string) bool { return strings.Contains(message, words) }
	switch {
	case says(cannotCall):
		return true // or the API server would have gone on without it
	case says("ValidatingAdmissionPolicy") && says("denied request"):
		return true
	case says("admission webhook") && says("denied the request"):
		return !says(`" not found`)
	}
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) && !slices.ContainsFunc(notAboutThePod, says)
}

// Unmerge takes out of an admitted pod's selectors what the API server made of their matchLabelKeys,
// so that the next pod's own labels can take its place.
func Unmerge(pod *corev1.PodSpec) {
	unmerge := func(selector *metav1.LabelSelector, keys ...string) {
		if selector != nil {
			selector.MatchExpressions = slices.DeleteFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
				return slices.Contains(keys, r.Key) && len(r.Values) == 1
			})
		}
	}
	for _, term := range slices.Concat(fwk.GetPodAffinityTerms(pod.Affinity), fwk.GetPodAntiAffinityTerms(pod.Affinity)) {
		unmerge(term.LabelSelector, slices.Concat(term.MatchLabelKeys, term.MismatchLabelKeys)...)
	}
	for _, constraint := range pod.TopologySpreadConstraints {
		unmerge(constraint.LabelSelector, constraint.MatchLabelKeys...)
	}
}
