package controlplane

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane/internal/override"
	"github.com/headroom-k8s/headroom/snapshot/index"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/limits"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// overrides has the override policies, and finds those that bear on an object.
type overrides struct {
	*cache
	clusters *clusters
	// reconsider is told, under mu, which workloads a change of a policy may affect.
	reconsider func(affected func(snapshot.Ref) bool)

	// These are nil unless Options.Templates is set.
	policies, clusterPolicies *table[*override.Policy]
	// byNamespace has the ClusterOverridePolicies under the empty name.
	byNamespace index.Multimap[string, *override.Policy]
	// changes counts all that may change an outcome: policies, the Clusters that they pick from, and whether those can
	// be read. changed has its value at each namespace's last change, and under the empty name at the last for all.
	changes uint64
	changed map[string]uint64
}

// overridesVersion changes with all that bears on the objects of one namespace.
type overridesVersion struct{ common, own uint64 }

// versionIn is called under mu.
func (all *overrides) versionIn(namespace string) overridesVersion {
	return overridesVersion{all.changed[""], all.changed[namespace]}
}

// noteChange takes the empty name for all namespaces. It is called under mu.
func (all *overrides) noteChange(namespace string) {
	all.changes++
	all.changed[namespace] = all.changes
	if namespace != "" && len(all.byNamespace[namespace]) == 0 {
		delete(all.changed, namespace)
	}
}

func watchOverrides(c *cache, options Options, clusters *clusters, reconsider func(func(snapshot.Ref) bool)) *overrides {
	all := &overrides{
		cache: c, clusters: clusters, reconsider: reconsider,
		byNamespace: index.Multimap[string, *override.Policy]{}, changed: map[string]uint64{},
	}
	if !options.Templates {
		return all
	}
	const loss = "overrides are not applied"
	codecs := mirror.JSONCodecs[override.Object](karmada.PolicyVersion, "OverridePolicy", "ClusterOverridePolicy")
	client := c.mirrors.Unlimited(karmada.PolicyVersion, runtime.ContentTypeJSON, codecs)
	k := keeper[*override.Policy]{trim: trimPolicy, changed: all.policyChanged}
	all.policies = watchTable(c, client, mirror.Options{Resource: "overridepolicies", Loss: loss}, k)
	all.clusterPolicies = watchTable(c, client, mirror.Options{Resource: "clusteroverridepolicies", Loss: loss}, k)
	return all
}

func trimPolicy(object runtime.Object, _ bool) *override.Policy {
	wire := object.(*override.Object)
	return &override.Policy{Namespace: wire.Namespace, Name: wire.Name, Version: wire.ResourceVersion, Spec: wire.Spec}
}

// fewSelectors is the most that are tried on each of a namespace's workloads.
const fewSelectors = 64

func (all *overrides) policyChanged(before, after *override.Policy, first bool) {
	for _, p := range []*override.Policy{before, after} {
		if p == nil {
			continue
		}
		all.byNamespace.Set(p.Namespace, p, p == after)
		all.noteChange(p.Namespace)
		if !first { // the end of a first list has every hold reconsidered
			all.reconsider(func(w snapshot.Ref) bool {
				return len(p.ResourceSelectors) > fewSelectors && p.Namespace == w.Namespace || p.MaySelect(w.Kind, w.Namespace, w.Name)
			})
		}
	}
}

// HasOverrides is false if there is no override policy at all, and for a nil ControlPlane.
func (c *ControlPlane) HasOverrides() bool {
	if c == nil {
		return false
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.overrides.byNamespace) > 0
}

// errNoPolicies is as under a role from before overrides were read.
var errNoPolicies = errors.New("the override policies could not be read")

// overrider is what bears on one object, taken from the cache so that no lock is held while patching.
type overrider struct {
	policies []*override.Policy
	cluster  override.Cluster
	// unknown is set if there may be more policies.
	unknown error
	version overridesVersion
}

func (all *overrides) bearingOn(cluster, kind, namespace, name string) overrider {
	return all.someBearingOn(cluster, kind, namespace, name, math.MaxInt)
}

// someBearingOn stops once it has enough policies.
func (all *overrides) someBearingOn(cluster, kind, namespace, name string, enough int) overrider {
	all.mu.RLock()
	defer all.mu.RUnlock()
	o := overrider{version: all.versionIn(namespace)}
	if all.policies == nil {
		return o
	}
	if !all.policies.mirror.Complete() || !all.clusterPolicies.mirror.Complete() {
		o.unknown = errNoPolicies
		return o
	}
	o.cluster.Name = cluster
	if found := all.clusters.get(types.NamespacedName{Name: cluster}); found != nil {
		o.cluster = override.Cluster{Traits: found.Traits, Known: true}
	}
	for _, scope := range []string{"", namespace} {
		for p := range all.byNamespace[scope] {
			if p.MaySelect(kind, namespace, name) {
				o.policies = append(o.policies, p)
			}
			if len(o.policies) == enough {
				return o
			}
		}
	}
	return o
}

// outcome is what the policies have made of an object.
type outcome struct {
	// object is nil unless some were applied.
	object  runtime.Object
	applied []string
	// failure means that Karmada delivers nothing, and unknown that there is no telling what it delivers.
	failure, unknown error
}

// apply takes an object that has its kind, and leaves it as it is. prepare makes the changes that
// Karmada makes before it overrides.
func (o overrider) apply(object runtime.Object, prepare func(*unstructured.Unstructured)) outcome {
	if len(o.policies) == 0 {
		return outcome{unknown: o.unknown}
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
	if err != nil {
		return outcome{unknown: err}
	}
	patched := &unstructured.Unstructured{Object: content}
	markAsClaimed(patched)
	prepare(patched)
	applied, err := override.Apply(patched, o.policies, o.cluster)
	switch {
	case errors.Is(err, override.ErrClusterUnknown), errors.Is(err, limits.ErrTooLarge):
		return outcome{unknown: err}
	case err != nil || len(applied) == 0:
		return outcome{applied: applied, failure: err}
	}
	data, err := patched.MarshalJSON()
	var decoded runtime.Object
	if err == nil {
		decoded, err = manifest.Decode(data)
	}
	if kind := object.GetObjectKind().GroupVersionKind(); err == nil && patched.GroupVersionKind() != kind {
		return outcome{unknown: fmt.Errorf("an override makes it another kind than %s", kind.Kind)}
	}
	return outcome{object: decoded, applied: applied, failure: unfit(applied, err)}
}

// markAsClaimed adds the labels and annotations that Karmada gives an object before any override, unless it has them.
func markAsClaimed(object *unstructured.Unstructured) {
	if isClaimed(object) {
		return
	}
	label, marks := claimLabels[0], labels.Set{
		"propagationpolicy.karmada.io/namespace": object.GetNamespace(),
		"propagationpolicy.karmada.io/name":      "policy",
	}
	if object.GetNamespace() == "" {
		label, marks = claimLabels[1], labels.Set{"clusterpropagationpolicy.karmada.io/name": "policy"}
	}
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{label: "policy"}))
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), marks))
}

// unfit blames the policies for an object that the member cannot read. It is nil if err is.
func unfit(applied []string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("after %s: %w", strings.Join(applied, " and "), err)
}
