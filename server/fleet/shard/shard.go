// Package shard has the marks that a fleet server leaves on the Services which it publishes. They are all
// that servers know of one another, and all that `headroom doctor` knows of them.
package shard

import "k8s.io/apimachinery/pkg/labels"

const (
	// ManagedBy is the label that has Publisher for its value.
	ManagedBy, Publisher = "app.kubernetes.io/managed-by", "headroom"
	// AddressAnnotation and SelectorAnnotation have the address and the --cluster-selector of the server that
	// published the Service.
	AddressAnnotation, SelectorAnnotation = "headroom-k8s.io/server", "headroom-k8s.io/cluster-selector"
	// RivalAnnotation has the address of another server that selects the cluster too.
	RivalAnnotation = "headroom-k8s.io/also-selected-by"
)

// Selects reports whether the server that published a Service still picks a cluster.
func Selects(serviceAnnotations, clusterLabels map[string]string) bool {
	selector, err := labels.Parse(serviceAnnotations[SelectorAnnotation])
	return err == nil && selector.Matches(labels.Set(clusterLabels))
}
