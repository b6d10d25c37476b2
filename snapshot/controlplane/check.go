package controlplane

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// This file says how the commit check is set up.

func watchRegistrations(c *cache) *table[[]karmada.Registration] {
	kind := admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration")
	trim := func(object runtime.Object, _ bool) []karmada.Registration {
		return karmada.RegistrationsIn(object.(*admissionv1.MutatingWebhookConfiguration))
	}
	return watchBuiltIn(c, kind, "the commit check is taken not to be registered", keeper[[]karmada.Registration]{trim: trim})
}

// Registrations lists the webhooks that lead to the check.
func (f *Fleet) Registrations() (all []karmada.Registration) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, item := range f.registrations.items {
		all = append(all, item.Value...)
	}
	return all
}

// Spills reports whether the check may move a binding's replicas off their static weights. Its policy has the last word.
func (f *Fleet) Spills(b *Binding) bool {
	if own := f.spillOf(b); own != nil {
		return *own
	}
	return f.options.SpillStaticWeights || slices.ContainsFunc(f.Registrations(), func(r karmada.Registration) bool { return r.Spills })
}

func (f *Fleet) spillOf(b *Binding) *bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if b.spill != nil || f.policies == nil {
		return b.spill
	}
	return f.policies.spill[b.Policy]
}
