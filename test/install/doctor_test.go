package install

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func doctor(t *testing.T, args ...string) (string, error) {
	out, err := exec.CommandContext(t.Context(), harness.HeadroomBinary(t), append([]string{"doctor"}, args...)...).CombinedOutput()
	return string(out), err
}

// findings returns how many objects each finding has, by code.
func findings(t *testing.T, args ...string) map[string]int {
	t.Helper()
	out, err := doctor(t, append(args, "-o", "json")...)
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	var report struct {
		Findings []struct {
			Code  string
			Count int
		}
	}
	harness.Check(t, json.Unmarshal([]byte(out), &report))
	counts := map[string]int{}
	for _, f := range report.Findings {
		counts[f.Code] = f.Count
	}
	return counts
}

const staticPolicy = `
apiVersion: policy.karmada.io/v1alpha1
kind: %s
metadata: {name: %s}
spec:
  placement:
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}
`

func TestDoctorOnAControlPlane(t *testing.T) {
	karmada := etcd(t).StartPlane(t, harness.PlaneOptions{})
	live := "--kubeconfig=" + karmada.Kubeconfig
	if out, err := doctor(t, live); err == nil || !strings.Contains(out, "at the Karmada API server") {
		t.Errorf("on a plain cluster: got %v, %q; want advice on the kubeconfig", err, out)
	}
	karmada.InstallKarmada(t)
	karmada.Define(t, "Namespaced", "policy.karmada.io/v1alpha1", "PropagationPolicy", "propagationpolicies")
	karmada.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	example := func(name string) string { return harness.Path(t, "examples", "doctor", name+".yaml") }

	t.Run("examples read as their dumps do", func(t *testing.T) {
		for name, want := range map[string]map[string]int{
			"healthy":            {},
			"toleration-seconds": {"toleration-seconds": 1},
			"static-weights":     {"off-weights": 1, "exposed-weights": 1},
			"estimator":          {"estimator-service": 1, "resource-models": 1},
		} {
			karmada.ApplyFile(t, example(name))
			const noDials = "--skip=unreachable-estimator" // the examples' addresses are made up
			if diff := cmp.Diff(want, findings(t, live, noDials)); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
			fromServer, _ := doctor(t, live, noDials)
			fromFile, _ := doctor(t, "--from-file", example(name))
			// The API server has a Service of its own, so the last line's counts differ.
			if a, b := strings.SplitN(fromServer, " in 2 Clusters", 2)[0], strings.SplitN(fromFile, " in 2 Clusters", 2)[0]; a != b {
				t.Errorf("%s: the control plane gives:\n%s\nand the file:\n%s", name, a, b)
			}
			karmada.Wipe(t)
		}
	})

	t.Run("a stuck eviction goes when the scheduler catches up", func(t *testing.T) {
		defer karmada.Wipe(t)
		binding := karmada.ApplyFile(t, example("stuck-eviction"))[2]
		for observed, want := range []int{1, 0} {
			karmada.Patch(t, binding, fmt.Sprintf("status: {schedulerObservedGeneration: %d}", observed), "status")
			if got := findings(t, live)["stuck-eviction"]; got != want {
				t.Errorf("with generation %d of 1 observed, %d evictions are stuck, want %d", observed, got, want)
			}
		}
	})

	t.Run("patches end the exposure", func(t *testing.T) {
		defer karmada.Wipe(t)
		karmada.ApplyFile(t, example("static-weights"))
		const many = 510 // more than one page of a list
		for i := range many {
			karmada.ApplyYAML(t, staticPolicy, "PropagationPolicy", fmt.Sprint("policy-", i))
		}
		edited := karmada.ApplyYAML(t, staticPolicy, "ClusterPropagationPolicy", "edited")[0]
		if got := findings(t, live)["exposed-weights"]; got != many+2 {
			t.Fatalf("%d policies are exposed, want %d", got, many+2)
		}

		script, err := doctor(t, live, "--patches")
		harness.Check(t, err)
		karmada.Patch(t, edited, "spec: {placement: {clusterTolerations: [{key: added-since, operator: Exists}]}}")
		if refused := runPatches(t, karmada, script); !slices.Equal(refused, []string{"edited"}) {
			t.Errorf("the patches of %v were refused, want only the one that would have lost an edit", refused)
		}
		script, err = doctor(t, live, "--patches")
		harness.Check(t, err)
		if refused := runPatches(t, karmada, script); len(refused) > 0 || findings(t, live)["exposed-weights"] != 0 {
			t.Errorf("policies are still exposed after:\n%s", script)
		}
		if stored := harness.JSON(t, karmada.Get(t, edited)); !strings.Contains(stored, "added-since") {
			t.Errorf("the patch lost a toleration: %s", stored)
		}
	})

	t.Run("under the chart's role it finds the estimators that are missing", func(t *testing.T) {
		defer karmada.Wipe(t)
		r := release{karmada, "karmada-system"}
		r.install(t, "part=doctor", "clusterName=")
		defer r.uninstall(t)
		karmada.AwaitRole(t, "headroom-doctor", "system:serviceaccount:karmada-system:headroom-doctor")
		up := harness.Serve(t, "--demo").Address
		for name, address := range map[string]string{"up": up, "also-up": up, "down": harness.FreeAddress(t), "bare": ""} {
			karmada.Apply(t, harness.NewCluster(t, name, "", "none"))
			if address != "" {
				karmada.ApplyYAML(t, `{apiVersion: v1, kind: Service, metadata: {namespace: karmada-system, name: karmada-scheduler-estimator-%s},
  spec: {type: ExternalName, externalName: 127.0.0.1, ports: [{port: 10352, targetPort: %s}]}}`, name, harness.Port(address))
			}
		}
		out, err := doctor(t, "--kubeconfig="+karmada.ServiceAccountKubeconfig(t, "karmada-system", "headroom-doctor"))
		want := regexp.MustCompile(`(?s)^unreachable-estimator: .*\(2\)\n  - bare.*no Service.*- down.*connection refused`)
		if err != nil || !want.MatchString(out) || strings.Contains(out, "Not checked") {
			t.Errorf("got %v and:\n%s", err, out)
		}
	})

	t.Run("what may not be read is named", func(t *testing.T) {
		karmada.ApplyYAML(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: clusters}
rules: [{apiGroups: [cluster.karmada.io], resources: [clusters], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: clusters}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clusters}
subjects: [{kind: User, name: viewer}]
`)
		viewer := "--kubeconfig=" + karmada.UserKubeconfig(t, "viewer")
		harness.Eventually(t, func() error {
			if out, err := doctor(t, viewer); err != nil || !strings.Contains(out, "Not checked: resourcebindings.work.karmada.io") {
				return fmt.Errorf("got %q, want a note about bindings", out)
			}
			return nil
		})
	})
}

// runPatches has a shell read the script, does what each kubectl command asks, and returns the
// names of the policies whose patch was refused.
func runPatches(t *testing.T, plane *harness.Plane, script string) (refused []string) {
	t.Helper()
	shell := exec.CommandContext(t.Context(), "sh")
	shell.Stdin = strings.NewReader(`kubectl() { printf '%s\t' "$@"; echo; }` + "\n" + script)
	out, err := shell.Output()
	harness.Check(t, err)
	for line := range strings.Lines(string(out)) {
		flags := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
		kubeconfig := flags.String("kubeconfig", "", "")
		patchType := flags.String("type", "", "")
		namespace := flags.StringP("namespace", "n", "", "")
		patch := flags.StringP("patch", "p", "", "")
		harness.Check(t, flags.Parse(strings.Split(strings.TrimSpace(line), "\t")))
		if flags.Arg(0) != "patch" || *patchType != "json" || *kubeconfig != plane.Kubeconfig {
			t.Fatalf("not a JSON patch for this control plane: %s", line)
		}
		resource := schema.ParseGroupResource(strings.Replace(flags.Arg(1), "policy.", "policies.", 1)).WithVersion("v1alpha1")
		_, err := plane.Dynamic.Resource(resource).Namespace(*namespace).Patch(t.Context(), flags.Arg(2), types.JSONPatchType, []byte(*patch), metav1.PatchOptions{})
		if err != nil {
			refused = append(refused, flags.Arg(2))
		}
	}
	return refused
}
