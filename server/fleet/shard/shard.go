// Package shard has the marks that a fleet server leaves on the Services which it publishes. They are all
// that servers know of one another, and all that `headroom doctor` knows of them.
package shard

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

const (
	// ManagedBy is the label that has Publisher for its value.
	ManagedBy, Publisher = "app.kubernetes.io/managed-by", "headroom"
	// AddressAnnotation and SelectorAnnotation have the address and the --cluster-selector of the server that
	// published the Service.
	AddressAnnotation, SelectorAnnotation = "headroom-k8s.io/server", "headroom-k8s.io/cluster-selector"
	// RivalAnnotation has the address of another server that selects the cluster too.
	RivalAnnotation = "headroom-k8s.io/also-selected-by"
	// WakingAnnotation and SummaryAnnotation are there while the server cannot do what it was started for. Each says why.
	WakingAnnotation, SummaryAnnotation = "headroom-k8s.io/not-waking", "headroom-k8s.io/not-publishing"
)

// DefaultNamespace is where karmada-scheduler looks for the Services.
const DefaultNamespace = "karmada-system"

// These say how the install fares. Times are in RFC 3339.
const (
	// FeaturesAnnotation lists the Features that the server was started with, between commas.
	FeaturesAnnotation = "headroom-k8s.io/features"
	// StateAnnotation has the member's state, once it is no longer being read.
	StateAnnotation = "headroom-k8s.io/state"
	// DryRunAnnotation is Denied while the server cannot make dry runs in the member.
	DryRunAnnotation = "headroom-k8s.io/no-dry-runs"
	// CertificateAnnotation says when the server's expires, if it has one.
	CertificateAnnotation = "headroom-k8s.io/certificate-expires"
	// CalledAnnotation says when Karmada called, and IgnoredAnnotation when it went beyond an answer. The latest on any
	// Service is no more than MarkEvery behind.
	CalledAnnotation, IgnoredAnnotation = "headroom-k8s.io/called", "headroom-k8s.io/ignored"
	MarkEvery                           = 5 * time.Minute
)

// Feature is something that can be turned off.
type Feature string

// The features.
const (
	Waking  Feature = "waking"
	Summary Feature = "summary"
	DryRuns Feature = "dry-runs"
	Proxy   Feature = "proxy"
	// NoModels is the operator's word that karmada-scheduler does not go by resource models.
	NoModels Feature = "no-resource-models"
)

// In reports whether the server that published a Service has the feature.
func (f Feature) In(serviceAnnotations map[string]string) bool {
	return slices.Contains(strings.Split(serviceAnnotations[FeaturesAnnotation], ","), string(f))
}

// A server is Denied a right, and a summary is Contested while Karmada writes it too.
const Denied, Contested = "denied", "contested"

// Selects reports whether the server that published a Service still picks a cluster.
func Selects(serviceAnnotations, clusterLabels map[string]string) bool {
	selector, err := labels.Parse(serviceAnnotations[SelectorAnnotation])
	return err == nil && selector.Matches(labels.Set(clusterLabels))
}

// MakesRoomAnnotation is Yes on the Service of a member that has expendable pods or an autoscaler.
const MakesRoomAnnotation, Yes = "headroom-k8s.io/makes-room", "true"

// CheckLease names the Lease by which the replicas of one --cluster-selector share the commit check.
func CheckLease(selector string) string {
	return fmt.Sprintf("headroom-check-%.5x", sha256.Sum256([]byte(selector)))
}
