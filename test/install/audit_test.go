package install

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// auditedPlane is an API server that records what service accounts ask of it.
type auditedPlane struct {
	*harness.Plane
	logPath string
}

func startAuditedPlane(t *testing.T) auditedPlane {
	t.Helper()
	policy := harness.WriteFile(t, "policy.yaml", []byte(`
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, userGroups: ["system:serviceaccounts"]}]
`))
	logPath := filepath.Join(t.TempDir(), "audit.log")
	return auditedPlane{etcd(t).StartPlane(t, harness.PlaneOptions{Flags: []string{"--audit-policy-file=" + policy, "--audit-log-path=" + logPath}}), logPath}
}

// account is a service account that is bound to the ClusterRole of the same name.
type account struct {
	plane           auditedPlane
	namespace, name string
}

func (a account) user() string { return "system:serviceaccount:" + a.namespace + ":" + a.name }

// kubeconfig waits until the authorizer has seen the account's role, and returns its kubeconfig.
func (a account) kubeconfig(t *testing.T) string {
	t.Helper()
	a.plane.AwaitRole(t, a.name, a.user())
	return a.plane.ServiceAccountKubeconfig(t, a.namespace, a.name)
}

// wantExactRole checks that the account has been forbidden nothing, and has used every resource
// that its role names, apart from those of the table of kinds, which are read only on demand.
func (a account) wantExactRole(t *testing.T) {
	t.Helper()
	role, err := a.plane.Kube.RbacV1().ClusterRoles().Get(t.Context(), a.name, metav1.GetOptions{})
	harness.Check(t, err)
	onDemand := tableResources().Insert("karpenter.sh/nodepools", "karpenter.sh/nodeclaims", "cluster.x-k8s.io/machinedeployments")
	// These are for authorization, which is off on loopback.
	onDemand.Insert("authentication.k8s.io/tokenreviews", "authorization.k8s.io/subjectaccessreviews", "rbac.authorization.k8s.io/rolebindings")
	onDemand.Insert("events") // for a decision that the commit check changes
	harness.Eventually(t, func() error {
		used := map[string]bool{}
		for _, e := range a.requests(t) {
			if e.Annotations["authorization.k8s.io/decision"] == "forbid" {
				t.Fatalf("%s was forbidden to %s %s", a.user(), e.Verb, e.RequestURI)
			}
			if o := e.ObjectRef; o != nil {
				used[path.Join(o.APIGroup, o.Resource, o.Subresource)] = true
			}
		}
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				if name := path.Join(rule.APIGroups[0], resource); !used[name] && !onDemand.Has(name) {
					return fmt.Errorf("%s may use %s, and never did", a.user(), name)
				}
			}
		}
		return nil
	})
}

func (a account) requests(t *testing.T) (events []auditv1.Event) {
	t.Helper()
	for line := range bytes.Lines(readFile(t, a.plane.logPath)) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // It is still being written.
		}
		var e auditv1.Event
		harness.Check(t, json.Unmarshal(line, &e))
		if e.User.Username == a.user() {
			events = append(events, e)
		}
	}
	return events
}
