package install

import (
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headroom-k8s/headroom/snapshot/kinds"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// tableResources has GROUP/RESOURCE for each row of the table of kinds.
func tableResources() sets.Set[string] {
	resources := sets.Set[string]{}
	for _, row := range (*kinds.Table)(nil).Rows() {
		resources.Insert(path.Join(row.Group, row.Resource))
	}
	return resources
}

func render(t *testing.T, values ...string) []*harness.Object {
	t.Helper()
	out, err := helm(t, append([]string{"template", chart}, set(values...)...)...)
	harness.Check(t, err)
	return harness.Parse(t, "%s", out)
}

func ofKind[T any](t *testing.T, objects []*harness.Object, kind string) *T {
	t.Helper()
	return harness.FromObject[T](t, objects[slices.IndexFunc(objects, func(o *harness.Object) bool { return o.GetKind() == kind })])
}

// granted has GROUP/RESOURCE for all that some roles allow a verb on.
func granted(t *testing.T, objects []*harness.Object, verb string) sets.Set[string] {
	resources := sets.Set[string]{}
	var rules []rbacv1.PolicyRule
	for _, o := range objects {
		if o.GetKind() == "ClusterRole" {
			rules = append(rules, harness.FromObject[rbacv1.ClusterRole](t, o).Rules...)
		}
	}
	for _, rule := range rules {
		if slices.Contains(slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs), "*") {
			t.Errorf("a rule has a wildcard: %v", rule)
		}
		for _, resource := range rule.Resources {
			if slices.Contains(rule.Verbs, verb) {
				resources.Insert(path.Join(rule.APIGroups[0], resource))
			}
		}
	}
	return resources
}

func TestRolesNameEveryKindOfTheTable(t *testing.T) {
	for _, part := range []string{"estimator", "control-plane"} {
		readable := granted(t, render(t, append(slices.Clone(everyOption), "part="+part)...), "watch")
		if missing := tableResources().Insert("example.com/farms").Difference(readable); len(missing) > 0 {
			t.Errorf("the role of part %s lacks %v", part, sets.List(missing))
		}
	}
}

func TestTheServerTakesTheChartsKinds(t *testing.T) {
	rows := ofKind[corev1.ConfigMap](t, render(t, "kinds[0].group=example.com,kinds[0].kind=Farm,kinds[0].resource=farms"), "ConfigMap").Data["kinds.yaml"]
	table, err := kinds.Load(harness.WriteFile(t, "kinds.yaml", []byte(rows)))
	if err != nil || table.Named("Farm") == nil {
		t.Errorf("%v, reading %q", err, rows)
	}
}

func TestCreatingPodsIsGrantedOnlyAfterItsPolicy(t *testing.T) {
	const guarded = "ClusterRole ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ClusterRoleBinding"
	for _, test := range []struct{ version, values, want string }{
		{"1.30.0", "home=member", guarded},
		{"1.30.0", "home=host,part=member-access", guarded},
		{"1.30.0", "dryRunPods=false", ""},
		{"1.29.9", "home=member", ""},
		{"1.30.0", "home=fleet,part=control-plane,fleet.access=proxy", guarded},
		{"1.30.0", "home=fleet,part=control-plane,fleet.access=proxy,dryRunPods=true", guarded + " ClusterPropagationPolicy"},
	} {
		out, err := helm(t, append([]string{"template", chart, "--kube-version=" + test.version}, set(test.values)...)...)
		harness.Check(t, err)
		objects := harness.Parse(t, "%s", out)
		var got []string
		for _, o := range objects {
			if strings.Contains(o.GetName(), "-dry-run") && o.GetKind() != "Namespace" {
				got = append(got, o.GetKind())
			}
		}
		// Where the policy that sends them on comes is of no account.
		slices.SortStableFunc(got, func(a, b string) int { return strings.Count(a, "Propagation") - strings.Count(b, "Propagation") })
		if strings.Join(got, " ") != test.want {
			t.Errorf("with %s on %s, Helm creates %v", test.values, test.version, got)
		}
	}
	out, err := helm(t, append([]string{"template", chart, "--kube-version=1.29.9"}, set("dryRunPods=true")...)...)
	if err == nil || !strings.Contains(out, "needs Kubernetes 1.30") {
		t.Errorf("on 1.29 got %v, want a refusal", err)
	}
}

func TestOnlyAFleetMayPatchBindingsAndNeverWithoutItsPolicy(t *testing.T) {
	const bindings = "work.karmada.io/clusterresourcebindings work.karmada.io/resourcebindings"
	for _, test := range []struct {
		version, values, patches string
		policies                 int
	}{
		{"1.30.0", "home=fleet", bindings, 1},
		{"1.30.0", "home=fleet,wake=null", bindings, 1},
		{"1.30.0", "home=fleet,wake=false", "", 0},
		{"1.29.9", "home=fleet", "", 0},
		{"1.30.0", "home=host", "", 0},
		{"1.30.0", "home=host,publishSummary=true,templates=false,holds={member}", "cluster.karmada.io/clusters/status", 1},
	} {
		out, err := helm(t, append([]string{"template", chart, "--kube-version=" + test.version}, set("part=control-plane,check.enabled=false", test.values)...)...)
		harness.Check(t, err)
		patches := strings.Join(sets.List(granted(t, harness.Parse(t, "%s", out), "patch")), " ")
		if policies := strings.Count(out, "kind: ValidatingAdmissionPolicy\n"); patches != test.patches || policies != test.policies {
			t.Errorf("with %s on %s, the role may patch %q, under %d policies", test.values, test.version, patches, policies)
		}
	}
}

func TestTheChartsAccountCreatesPodsOnlyInADryRun(t *testing.T) {
	member := etcd(t).StartPlane(t, harness.PlaneOptions{})
	addNodes(t, member)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "real-"}, Spec: web(t).Template.Spec}
	const subjects = "home=host,part=member-access,member.subjects[0].apiGroup=rbac.authorization.k8s.io,member.subjects[0].name=estimators,member.subjects[0].kind="
	for values, kubeconfig := range map[string]func() string{
		noPods:             func() string { return member.ServiceAccountKubeconfig(t, "headroom", "headroom") },
		subjects + "User":  func() string { return member.UserKubeconfig(t, "estimators") },
		subjects + "Group": func() string { return member.UserKubeconfig(t, "someone", "estimators") },
	} {
		r := release{member, "headroom"}
		r.install(t, values)
		member.StopAPIServer() // it starts again with the role and the policy in force
		member.StartAPIServer(t)
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig())
		harness.Check(t, err)
		pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods("default")
		_, err = pods.Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		harness.Check(t, err)
		if _, err := pods.Create(t.Context(), pod, metav1.CreateOptions{}); err == nil || !strings.Contains(err.Error(), "only in a dry run") {
			t.Errorf("%s: a real create got %v", values, err)
		}
		_, err = member.Kube.CoreV1().Pods("default").Create(t.Context(), pod, metav1.CreateOptions{})
		harness.Check(t, err) // others are left alone
		r.uninstall(t)
	}
}
