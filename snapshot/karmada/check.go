package karmada

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"
)

// This file has what the control plane's objects say of the commit check.

const (
	// CheckPath is where the check is served. A registration may add a slash and a key.
	CheckPath = "/bindings"
	// SpillAnnotation is "true" or "false", on a propagation policy or on the check's registration.
	SpillAnnotation = "headroom-k8s.io/spill-static-weights"
	// ChangeAnnotation has a Change, on a binding.
	ChangeAnnotation = "headroom-k8s.io/check"
)

// SpillOf is nil unless some annotations say whether to spill. What cannot be understood keeps the weights.
func SpillOf(annotations map[string]string) *bool {
	text, given := annotations[SpillAnnotation]
	if !given {
		return nil
	}
	on, _ := strconv.ParseBool(strings.TrimSpace(text))
	return &on
}

// Registration is a webhook that leads to the check.
type Registration struct {
	// Address is the host and port of its URL, or empty if it names a Service.
	Address, Path string
	Spills        bool
}

// RegistrationsIn picks those of a configuration.
func RegistrationsIn(config *admissionv1.MutatingWebhookConfiguration) (found []Registration) {
	for _, hook := range config.Webhooks {
		r := Registration{Spills: ptr.Deref(SpillOf(config.Annotations), false)}
		if service := hook.ClientConfig.Service; service != nil {
			r.Path = ptr.Deref(service.Path, "")
		} else if target, err := url.Parse(ptr.Deref(hook.ClientConfig.URL, "")); err == nil {
			r.Address, r.Path = target.Host, target.Path
		}
		onBindings := func(rule admissionv1.RuleWithOperations) bool {
			return slices.Contains(rule.APIGroups, WorkVersion.Group) || slices.Contains(rule.APIGroups, "*")
		}
		if strings.HasPrefix(r.Path+"/", CheckPath+"/") && slices.ContainsFunc(hook.Rules, onBindings) {
			found = append(found, r)
		}
	}
	return found
}

// HasKey reports that the path has a secret, which shows a call to be the API server's.
func (r Registration) HasKey() bool { return len(r.Path) > len(CheckPath+"/") }

// Change is a division that the check has written in place of the scheduler's.
type Change struct {
	Outcome Outcome `json:"outcome"`
	Asked   Shares  `json:"asked"`
	Written Shares  `json:"written"`
}

// Change is nil unless the binding's present division is the check's.
func (b *BindingObject) Change() *Change {
	text, changed := b.Annotations[ChangeAnnotation]
	if !changed {
		return nil
	}
	var change Change
	same := func(s Share, t Target) bool {
		return s.Cluster == t.Name && (s.Replicas == t.Replicas || t.Replicas == 0)
	}
	if json.Unmarshal([]byte(text), &change) != nil || !slices.EqualFunc(change.Written, b.Spec.Clusters, same) {
		return nil
	}
	return &change
}
