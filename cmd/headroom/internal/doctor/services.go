package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var estimatorServiceCheck = check{
	code:  "estimator-service",
	title: "Estimator Services that the scheduler cannot use",
	cause: "karmada-scheduler follows a Service on the Karmada API server only if it has the " +
		"expected name and namespace, the type ExternalName, the estimator's port and a numeric " +
		"targetPort. It merely logs a wrong one, and every estimate that involves that cluster fails.",
	remedy: "Correct the Service and restart karmada-scheduler, which keeps a connection once it has " +
		"one. An estimator on the host cluster needs no Service here: delete it.",
	find: findUnusableServices,
}

// serviceLookup is how karmada-scheduler was told to find estimators.
type serviceLookup struct {
	namespace, prefix string
	port              int32
}

func findUnusableServices(e *exam) []subject {
	var found []subject
	for r, s := range sorted(e.services) {
		name, ok := strings.CutPrefix(s.Name, e.lookup.prefix+"-")
		if !ok {
			continue
		}
		if faults := e.serviceFaults(s, r.Namespace, name); len(faults) > 0 {
			found = append(found, subject{ref: r, Detail: strings.Join(faults, "; "), Clusters: []string{name}})
		}
	}
	return found
}

func (e *exam) serviceFaults(s *corev1.Service, namespace, clusterName string) []string {
	external := s.Spec.Type == corev1.ServiceTypeExternalName
	joined := e.clusters[ref{Kind: "Cluster", Name: clusterName}] != nil
	if namespace != e.lookup.namespace {
		// Elsewhere, a Service is a mistake only if it was plainly meant as the route to a cluster.
		if external && joined && e.services[ref{"Service", e.lookup.namespace, s.Name}] == nil {
			return []string{"the scheduler looks only in the namespace " + e.lookup.namespace}
		}
		return nil
	}

	var faults []string
	if !joined && len(e.clusters) > 0 {
		faults = append(faults, "no Cluster is named "+clusterName)
	}
	if !external {
		faults = append(faults, fmt.Sprintf("its type is %s, not ExternalName", cmp.Or(s.Spec.Type, corev1.ServiceTypeClusterIP)))
	} else if s.Spec.ExternalName == "" {
		faults = append(faults, "it has no externalName")
	}
	i := slices.IndexFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == e.lookup.port })
	if i < 0 {
		faults = append(faults, fmt.Sprintf("it has no port %d", e.lookup.port))
	} else if target := s.Spec.Ports[i].TargetPort; target.Type == intstr.String {
		faults = append(faults, fmt.Sprintf("its targetPort is the name %q, not a number", target.StrVal))
	}
	return faults
}
