package controlplane

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/index"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// policies has the propagation policies. The cache's lock guards it. A nil one has none.
type policies struct {
	// byNamespace has the ClusterPropagationPolicies under the empty name.
	byNamespace index.Multimap[string, *karmada.PolicyObject]
	// spill has, by title, those that say whether the commit check may spill.
	spill map[string]*bool
}

func watchPolicies(c *cache, changed func()) *policies {
	all := &policies{index.Multimap[string, *karmada.PolicyObject]{}, map[string]*bool{}}
	codecs := mirror.JSONCodecs[karmada.PolicyObject](karmada.PolicyVersion, "PropagationPolicy", "ClusterPropagationPolicy")
	client := c.mirrors.Unlimited(karmada.PolicyVersion, runtime.ContentTypeJSON, codecs)
	k := keeper[*karmada.PolicyObject]{
		trim: func(object runtime.Object, _ bool) *karmada.PolicyObject {
			wire := object.(*karmada.PolicyObject)
			maps.DeleteFunc(wire.Annotations, func(key, _ string) bool { return key != karmada.SpillAnnotation })
			meta := metav1.ObjectMeta{Namespace: wire.Namespace, Name: wire.Name, Annotations: wire.Annotations}
			return &karmada.PolicyObject{ObjectMeta: meta, Spec: wire.Spec}
		},
		changed: func(before, after *karmada.PolicyObject, _ bool) {
			for _, p := range []*karmada.PolicyObject{before, after} {
				if p != nil {
					all.byNamespace.Set(p.Namespace, p, p == after)
					delete(all.spill, p.Title())
				}
			}
			if after != nil && len(after.Annotations) > 0 {
				all.spill[after.Title()] = karmada.SpillOf(after.Annotations)
			}
			changed()
		},
	}
	for _, resource := range []string{"propagationpolicies", "clusterpropagationpolicies"} {
		watchTable(c, client, mirror.Options{Resource: resource, Loss: "only bindings say what is on its way"}, k)
	}
	return all
}

// claiming is the policy that would claim an object, or nil. One of its own namespace comes before any other, and then
// they go by priority, by how closely they select it, and by name. More may be about to be applied.
func (all *policies) claiming(r karmada.Resource, more ...*karmada.PolicyObject) (best *karmada.PolicyObject) {
	if all == nil {
		return nil
	}
	var closest karmada.Match
	for _, scope := range []string{r.Namespace, ""} {
		for _, p := range slices.AppendSeq(slices.Clip(more), maps.Keys(all.byNamespace[scope])) {
			replaced := slices.ContainsFunc(
				more,
				func(other *karmada.PolicyObject) bool { return other != p && other.Title() == p.Title() },
			)
			switch match := karmada.MatchOf(p.Spec.ResourceSelectors, r); {
			case match == karmada.NoMatch || p.Namespace != scope || replaced:
			case best == nil,
				cmp.Or(cmp.Compare(p.Spec.Priority, best.Spec.Priority), cmp.Compare(match, closest), cmp.Compare(best.Name, p.Name)) > 0:
				best, closest = p, match
			}
		}
		if best != nil {
			break
		}
	}
	return best
}

// Fate says whether Karmada will bring the member an object.
type Fate uint8

// With the zero Fate, there is no telling.
const (
	Unknown   Fate = iota
	Absent         // the control plane has no such object
	Unclaimed      // it has one, and no policy for it
	Elsewhere      // it has one, which goes to other clusters only, or cannot be applied
	Sent
)

// fateOf is for an object that the control plane has.
func (c *ControlPlane) fateOf(r karmada.Resource) Fate {
	c.mu.RLock()
	defer c.mu.RUnlock()
	bindings, name := c.bindings.locate(refOf(r))
	b := bindings.get(name)
	if t := b.target(c.cluster); t != nil && t.failure == "" || b != nil && slices.Contains(b.requiredIn, c.cluster) {
		return Sent
	} else if b != nil && len(b.clusters) > 0 {
		return Elsewhere
	}
	policy := c.policies.claiming(r)
	switch {
	case policy != nil && c.isPickedBy(&policy.Spec.Placement):
		return Sent
	case policy != nil:
		return Elsewhere
	case !bindings.mirror.Complete(), b != nil && !b.attempted && len(b.requiredIn) == 0:
		return Unknown
	}
	return Unclaimed
}

// isPickedBy leaves out the fallback groups. It is called under mu.
func (c *ControlPlane) isPickedBy(placement *karmada.Placement) bool {
	clusters := []*karmada.Cluster{{Traits: karmada.Traits{Name: c.cluster}}}
	if own := c.clusters.get(types.NamespacedName{Name: c.cluster}); own != nil {
		clusters = []*karmada.Cluster{own.Cluster}
	}
	return len(placement.MeantFor(placement.Groups()[0], clusters)) > 0
}

// bringsDependencies reports whether Karmada sends a workload's claims and service account wherever it sends the
// workload. That is taken for granted of one that nobody has written a policy for yet.
func (c *ControlPlane) bringsDependencies(d *Delivery) bool {
	if d.Original == nil {
		return false
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	if b := c.bindings.get(d.Original.Ref); b != nil {
		return b.propagatesDeps
	}
	policy := c.policies.claiming(d.resource)
	return d.resource.Kind != "" && (policy == nil || policy.Spec.PropagateDeps)
}

// resourceOf takes an object that has its kind.
func resourceOf(object runtime.Object) karmada.Resource {
	meta := object.(metav1.Object)
	r := karmada.Resource{Namespace: meta.GetNamespace(), Name: meta.GetName(), Labels: meta.GetLabels()}
	r.APIVersion, r.Kind = object.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	return r
}

func refOf(r karmada.Resource) snapshot.Ref {
	return snapshot.Ref{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}
