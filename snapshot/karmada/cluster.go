// Package karmada has Karmada's objects, and the rules by which karmada-scheduler picks clusters and divides
// replicas among them, as of Karmada 1.16 and later. It reads nothing.
package karmada

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Traits is what an Affinity can pick a cluster by.
type Traits struct {
	Name             string
	Labels           map[string]string
	Provider, Region string
	Zones            []string
}

// Cluster is a member as the scheduler sees it. It is never modified.
type Cluster struct {
	Traits
	Taints   []corev1.Taint
	Deleting bool
	// Models has the grades of nodes that the Summary counts.
	Models   []Model
	Settings Settings
	Status
}

// NotReady returns the cluster with the taint that Karmada gives one that it cannot reach.
func (c Cluster) NotReady() *Cluster {
	c.Taints = append(slices.Clip(c.Taints), corev1.Taint{Key: OwnTaints + "not-ready", Effect: corev1.TaintEffectNoSchedule})
	return &c
}

// OwnTaints begins the keys of the taints that Karmada itself gives to clusters.
const OwnTaints = "cluster.karmada.io/"

// Status is what Karmada has collected from a member. A hand-written Cluster may have none.
type Status struct {
	KubernetesVersion string       `json:"kubernetesVersion"`
	APIs              []API        `json:"apiEnablements"`
	Summary           *Summary     `json:"resourceSummary"`
	Nodes             *NodeSummary `json:"nodeSummary"`
}

// API is the kinds that a member serves in one group and version.
type API struct {
	GroupVersion string `json:"groupVersion"`
	Resources    []struct {
		Kind string `json:"kind"`
	} `json:"resources"`
}

// serves is true of every kind if the member's APIs are not known.
func (s *Status) serves(kind schema.GroupVersionKind) bool {
	version := kind.GroupVersion().String()
	i := slices.IndexFunc(s.APIs, func(api API) bool { return api.GroupVersion == version })
	if i < 0 {
		return len(s.APIs) == 0
	}
	for _, resource := range s.APIs[i].Resources {
		if resource.Kind == kind.Kind {
			return true
		}
	}
	return false
}

// EnforcesGuards reports that the member is known to have ValidatingAdmissionPolicies.
func (s *Status) EnforcesGuards() bool {
	return len(s.APIs) > 0 && s.serves(schema.FromAPIVersionAndKind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy"))
}

// field has the values of "provider", "region" or "zone" that are set.
func (t *Traits) field(name string) (values []string) {
	switch name {
	case "provider":
		values = []string{t.Provider}
	case "region":
		values = []string{t.Region}
	case "zone":
		values = slices.Clone(t.Zones)
	}
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}
