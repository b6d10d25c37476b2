package controlplane

import "github.com/headroom-k8s/headroom/snapshot/karmada"

// These are declared with Karmada's other objects.
type (
	// Requirements is all that Karmada knows of a pod.
	Requirements = karmada.Requirements
	// NodeClaim says which nodes a pod may run on.
	NodeClaim = karmada.NodeClaim
	// Component is some replicas of one pod.
	Component = karmada.Component
	// Route is how Karmada reaches a member's API server.
	Route = karmada.Route
)
