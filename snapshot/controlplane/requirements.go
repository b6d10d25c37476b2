package controlplane

import (
	corev1 "k8s.io/api/core/v1"
)

// Requirements is all that Karmada knows of a pod.
type Requirements struct {
	Requests          corev1.ResourceList `json:"resourceRequest"`
	NodeClaim         `json:"nodeClaim"`
	PriorityClassName string `json:"priorityClassName"`
}

// NodeClaim says which nodes a pod may run on.
type NodeClaim struct {
	NodeSelector map[string]string    `json:"nodeSelector"`
	NodeAffinity *corev1.NodeSelector `json:"hardNodeAffinity"`
	Tolerations  []corev1.Toleration  `json:"tolerations"`
}

// Component is some replicas of one pod. Its Requirements are nil if Karmada knows of none.
type Component struct {
	Name         string        `json:"name"`
	Replicas     int32         `json:"replicas"`
	Requirements *Requirements `json:"replicaRequirements"`
}
