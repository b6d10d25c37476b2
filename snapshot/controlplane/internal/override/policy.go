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
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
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
	ResourceSelectors []resourceSelector `json:"resourceSelectors"`
	OverrideRules     []rule             `json:"overrideRules"`
	// The fields of one rule may stand here, in place of the list.
	rule
}

type resourceSelector struct {
	APIVersion    string                `json:"apiVersion"`
	Kind          string                `json:"kind"`
	Namespace     string                `json:"namespace"`
	Name          string                `json:"name"`
	LabelSelector *metav1.LabelSelector `json:"labelSelector"`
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
	return len(p.ResourceSelectors) == 0 || slices.ContainsFunc(p.ResourceSelectors, func(s resourceSelector) bool {
		return s.names(kind, namespace, name)
	})
}

// ReadsLabels reports whether an object's labels bear on whether the policy selects it.
func (p *Policy) ReadsLabels() bool {
	return slices.ContainsFunc(p.ResourceSelectors, func(s resourceSelector) bool { return s.Name == "" && s.LabelSelector != nil })
}

func (s resourceSelector) names(kind, namespace, name string) bool {
	return s.Kind == kind && cmp.Or(s.Namespace, namespace) == namespace && cmp.Or(s.Name, name) == name
}

// match is how closely a policy selects an object. The closest is applied last, and so wins.
type match int

const (
	noMatch match = iota
	byKind
	byLabels
	byName
)

func (p *Policy) match(object *unstructured.Unstructured) (closest match) {
	if len(p.ResourceSelectors) == 0 {
		return byKind
	}
	for _, s := range p.ResourceSelectors {
		switch {
		case s.APIVersion != object.GetAPIVersion() || !s.names(object.GetKind(), object.GetNamespace(), object.GetName()):
		case s.Name != "":
			return byName
		case s.LabelSelector == nil:
			closest = max(closest, byKind)
		case selects(s.LabelSelector, object.GetLabels()):
			closest = byLabels
		}
	}
	return closest
}

// selects is false for a selector that is not valid.
func selects(wire *metav1.LabelSelector, set labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(wire)
	return err == nil && selector.Matches(set)
}

// ErrClusterUnknown is a rule that picks clusters by their labels or place, which were not read.
var ErrClusterUnknown = errors.New("the Cluster could not be read")

// Apply changes an object in place, and returns the policies that had a rule for it, in order. Any
// error but ErrClusterUnknown means that Karmada will deliver nothing.
func Apply(object *unstructured.Unstructured, policies []*Policy, cluster Cluster) (applied []string, err error) {
	// A namespace's own policies see the object as the cluster's policies have left it.
	for _, namespaced := range []bool{false, true} {
		for _, p := range inOrder(object, policies, namespaced) {
			used, err := p.apply(object, cluster)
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
	matches := map[*Policy]match{}
	for _, p := range policies {
		if (p.Namespace != "") != namespaced {
			continue
		}
		matches[p] = p.match(object)
		if matches[p] != noMatch {
			matching = append(matching, p)
		}
	}
	slices.SortFunc(matching, func(a, b *Policy) int {
		return cmp.Or(cmp.Compare(matches[a], matches[b]), cmp.Compare(a.Name, b.Name))
	})
	return matching
}

func (p *Policy) apply(object *unstructured.Unstructured, cluster Cluster) (used bool, err error) {
	for _, r := range p.rules() {
		targeted, err := cluster.isTarget(&r.TargetCluster)
		if targeted {
			used = true
			err = r.Overriders.apply(object)
		}
		if err != nil {
			return used, err
		}
	}
	return used, nil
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
