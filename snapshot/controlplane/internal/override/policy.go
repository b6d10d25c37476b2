// Package override changes an object as Karmada's override policies will on its way to one cluster.
package override

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// Policy is an OverridePolicy or, without a namespace, a ClusterOverridePolicy. It is never modified.
type Policy struct {
	Namespace, Name, Version string
	Spec
}

// Object is a Policy as the API server sends it.
type Object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec Spec `json:"spec"`
}

// DeepCopyObject lets the object be watched. It is never modified, so the copy is shallow.
func (o *Object) DeepCopyObject() runtime.Object { return new(*o) }

// Spec is a policy's spec, as Karmada has it.
type Spec struct {
	ResourceSelectors []karmada.ResourceSelector `json:"resourceSelectors"`
	OverrideRules     []rule                     `json:"overrideRules"`
	// The fields of one rule may stand here, in place of the list.
	rule
}

type rule struct {
	TargetCluster karmada.Affinity `json:"targetCluster"`
	Overriders    overriders       `json:"overriders"`
}

// String has the policy's kind and name.
func (p *Policy) String() string {
	if p.Namespace == "" {
		return "ClusterOverridePolicy " + p.Name
	}
	return "OverridePolicy " + p.Namespace + "/" + p.Name
}

// MaySelect reports whether the policy selects an object of some labels and API version.
func (p *Policy) MaySelect(kind, namespace, name string) bool {
	if p.Namespace != "" && p.Namespace != namespace {
		return false
	}
	return len(p.ResourceSelectors) == 0 || slices.ContainsFunc(p.ResourceSelectors, func(s karmada.ResourceSelector) bool {
		return s.MaySelect(kind, namespace, name)
	})
}

// ReadsLabels reports whether an object's labels bear on whether the policy selects it.
func (p *Policy) ReadsLabels() bool {
	return slices.ContainsFunc(p.ResourceSelectors, func(s karmada.ResourceSelector) bool { return s.Name == "" && s.LabelSelector != nil })
}

func (p *Policy) match(o *unstructured.Unstructured) karmada.Match {
	if len(p.ResourceSelectors) == 0 {
		return karmada.ByKind
	}
	r := karmada.Resource{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
	if p.ReadsLabels() {
		r.Labels = o.GetLabels()
	}
	return karmada.MatchOf(p.ResourceSelectors, r)
}

// ErrClusterUnknown is a rule that picks clusters by their labels or place, which were not read.
var ErrClusterUnknown = errors.New("the Cluster could not be read")

// Apply changes an object in place, and returns the policies that had a rule for it, in order. Any
// error but ErrClusterUnknown and limits.ErrTooLarge means that Karmada will deliver nothing.
func Apply(object *unstructured.Unstructured, policies []*Policy, cluster Cluster) (applied []string, err error) {
	data, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	spent := &work{size: len(data)}
	// A namespace's own policies see the object as the cluster's policies have left it.
	for _, namespaced := range []bool{false, true} {
		for _, p := range inOrder(object, policies, namespaced) {
			used, err := p.apply(object, cluster, spent)
			if used {
				applied = append(applied, p.String())
			}
			if err != nil {
				return applied, fmt.Errorf("%v: %w", p, err)
			}
		}
	}
	return applied, nil
}

func inOrder(object *unstructured.Unstructured, policies []*Policy, namespaced bool) (matching []*Policy) {
	matches := map[*Policy]karmada.Match{}
	for _, p := range policies {
		if (p.Namespace != "") != namespaced {
			continue
		}
		matches[p] = p.match(object)
		if matches[p] != karmada.NoMatch {
			matching = append(matching, p)
		}
	}
	slices.SortFunc(matching, func(a, b *Policy) int {
		return cmp.Or(cmp.Compare(matches[a], matches[b]), cmp.Compare(a.Name, b.Name))
	})
	return matching
}

func (p *Policy) apply(object *unstructured.Unstructured, cluster Cluster, spent *work) (used bool, err error) {
	var picked []*overriders
	for _, r := range p.rules() {
		targeted, err := cluster.isTarget(&r.TargetCluster)
		if err != nil {
			return false, err
		}
		if targeted {
			picked = append(picked, &r.Overriders)
			spent.add(&r.Overriders)
		}
	}
	err = limits.CheckOverrides(spent.bytes)
	for i := 0; i < len(picked) && err == nil; i++ {
		err = picked[i].apply(object)
	}
	return len(picked) > 0, err
}

// work is what patching one object takes, as if each step went through all of it.
type work struct{ size, bytes int }

func (w *work) add(o *overriders) {
	const operationsAStep = 16
	operations := len(o.Plaintext)
	for _, operation := range o.Plaintext {
		w.size += len(operation.Value)
	}
	for _, field := range o.Field {
		operations += operationsAStep + len(field.JSON) + len(field.YAML)
	}
	steps := len(o.Image) + len(o.Command) + len(o.Args) + len(o.Labels) + len(o.Annotations)
	w.bytes += w.size * (steps + (operations+operationsAStep-1)/operationsAStep)
}

// Selection is a digest of which rules pick a cluster. Clusters with the same one get the same object.
type Selection [sha256.Size]byte

// SelectionOf takes the policies in any order.
func SelectionOf(policies []*Policy, cluster Cluster) Selection {
	var picked []string
	for _, p := range policies {
		for i, r := range p.rules() {
			if targeted, err := cluster.isTarget(&r.TargetCluster); targeted || err != nil {
				picked = append(picked, fmt.Sprintf("%v %d %t", p, i, targeted))
			}
		}
	}
	slices.Sort(picked)
	return sha256.Sum256([]byte(strings.Join(picked, "\n")))
}

func (p *Policy) rules() []rule {
	if len(p.OverrideRules) == 0 {
		return []rule{p.rule}
	}
	return p.OverrideRules
}
