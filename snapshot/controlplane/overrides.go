package controlplane

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane/internal/override"
	"github.com/headroom-k8s/headroom/snapshot/index"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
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
	// version changes with any of the above, with the Clusters that they pick from, and with whether those can be read.
	version uint64
}

func watchOverrides(c *cache, options Options, clusters *clusters, reconsider func(func(snapshot.Ref) bool)) *overrides {
	all := &overrides{cache: c, clusters: clusters, reconsider: reconsider, byNamespace: index.Multimap[string, *override.Policy]{}}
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

func (all *overrides) policyChanged(before, after *override.Policy, first bool) {
	all.version++
	for _, p := range []*override.Policy{before, after} {
		if p == nil {
			continue
		}
		all.byNamespace.Set(p.Namespace, p, p == after)
		if !first { // the end of a first list has every hold reconsidered
			all.reconsider(func(w snapshot.Ref) bool { return p.MaySelect(w.Kind, w.Namespace, w.Name) })
		}
	}
}

// errNoPolicies is as under a role from before overrides were read.
var errNoPolicies = errors.New("the override policies could not be read")

// overrider is what bears on one object, taken from the cache so that no lock is held while patching.
type overrider struct {
	policies []*override.Policy
	cluster  override.Cluster
	// unknown is set if there may be more policies.
	unknown error
	version uint64
}

func (all *overrides) bearingOn(cluster, kind, namespace, name string) overrider {
	all.mu.RLock()
	defer all.mu.RUnlock()
	o := overrider{version: all.version}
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
	prepare(patched)
	applied, err := override.Apply(patched, o.policies, o.cluster)
	switch {
	case errors.Is(err, override.ErrClusterUnknown):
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

// unfit blames the policies for an object that the member cannot read. It is nil if err is.
func unfit(applied []string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("after %s: %w", strings.Join(applied, " and "), err)
}
