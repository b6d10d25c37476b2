package accuracy

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

var optionalResources = []string{
	"events", "namespaces", "resourcequotas", "limitranges", "persistentvolumeclaims", "persistentvolumes",
	"deployments", "replicasets", "statefulsets", "jobs", "cronjobs", "runtimeclasses", "priorityclasses",
	"storageclasses", "csinodes", "csidrivers", "csistoragecapacities", "volumeattachments",
	"deviceclasses", "resourceslices", "devicetaintrules", "resourceclaims", "resourceclaimtemplates", "reservations",
	"mutatingwebhookconfigurations", "mutatingadmissionpolicies", "mutatingadmissionpolicybindings", "daemonsets", "configmaps",
	"validatingwebhookconfigurations", "validatingadmissionpolicies", "validatingadmissionpolicybindings",
}

// reader returns the kubeconfig of a new user who may list and watch nodes, pods and the resources.
func reader(t *testing.T, member *harness.Plane, resources []string) string {
	name := strings.ToLower(strings.ReplaceAll(t.Name(), "/", "."))
	member.ApplyYAML(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s}
rules: [{apiGroups: ["*"], resources: %[2]s, verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: User, name: %[1]s}]
`, name, harness.JSON(t, append(resources, "nodes", "pods")))
	return member.UserKubeconfig(t, name)
}

func TestForbiddenAPITurnsOffItsRuleAlone(t *testing.T) {
	member := emptyMember(t)
	member.Apply(t, harness.Node(t, "n1", "12"))
	member.ApplyYAML(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: capped}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: ranged}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {namespace: capped, name: team}
spec: {hard: {pods: "3"}}
status: {hard: {pods: "3"}, used: {pods: "0"}}
---
apiVersion: v1
kind: LimitRange
metadata: {namespace: ranged, name: small}
spec: {limits: [{type: Container, max: {cpu: 500m}}]}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: sandbox
overhead: {podFixed: {cpu: "1"}}
`)
	const unlimited = 12
	app := func(namespace, name string) harness.Workload { return harness.Deployment(t, namespace, name, 0, "1") }
	rules := []struct {
		resource string
		workload harness.Workload
		fits     int
	}{
		{"resourcequotas", app("capped", "web"), 3},
		{"limitranges", app("ranged", "web"), 0},
		{"runtimeclasses", app("default", "sandboxed").With(t, "runtimeClassName: sandbox"), 6},
		{"persistentvolumeclaims", app("default", "stateful").With(t, "volumes: [{name: data, persistentVolumeClaim: {claimName: missing}}]"), 0},
		{"resourceclaims", app("default", "trainer").With(t, "resourceClaims: [{name: gpu, resourceClaimName: missing}]"), 0},
	}
	for _, rule := range rules {
		member.Apply(t, rule.workload.Object)
	}

	for _, forbidden := range rules {
		t.Run(forbidden.resource, func(t *testing.T) {
			t.Parallel()
			allowed := slices.DeleteFunc(slices.Clone(optionalResources), func(r string) bool { return r == forbidden.resource })
			server := serve(t, reader(t, member, allowed))
			for _, rule := range rules {
				fits := rule.fits
				available := 1
				if rule.resource == forbidden.resource {
					fits = unlimited
					available = 0
				}
				want(t, "the answer that depends on "+rule.resource, server.Ask(t, rule.workload), fits)
				if available == 0 && !slices.Contains(server.LastCaveats(t), "unread") {
					t.Errorf("without %s, the answer has no caveat", rule.resource)
				}
				want(t, "headroom_api_available for "+rule.resource,
					int(server.Metric(t, "headroom_api_available", "cluster=member", "resource="+rule.resource)), available)
			}
			// That is long enough for a watch to be tried again.
			harness.Stays(t, "the number of log lines about "+forbidden.resource, 3*time.Second, 1, func() (lines int) {
				for line := range strings.Lines(server.Log()) {
					if strings.Contains(line, forbidden.resource) {
						lines++
					}
				}
				return lines
			})
		})
	}

	t.Run("all-but-nodes-and-pods", func(t *testing.T) {
		server := serve(t, reader(t, member, nil))
		for _, rule := range rules {
			wantFrom(t, server, rule.workload, "request", unlimited)
		}
	})
}

func TestForbiddenControlPlaneLeavesTheMemberAndTheRequest(t *testing.T) {
	member := threeNodes(t)
	karmada := emptyKarmada(t)
	known := harness.Deployment(t, "default", "known", 0, "1").With(t, hostPort)
	fresh := harness.Deployment(t, "default", "fresh", 0, "1").With(t, hostPort)
	member.Apply(t, known.Object)
	karmada.Submit(t, fresh, 1)

	server := serve(t, member.Kubeconfig, "--karmada-kubeconfig="+karmada.UserKubeconfig(t, "guest"))
	wantFrom(t, server, known, "member", 3)
	wantFrom(t, server, fresh, "request", 9)
}
