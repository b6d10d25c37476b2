package kinds

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

func objectOf(t *testing.T, apiVersion, kind, fields string) (*Kind, *unstructured.Unstructured) {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: app}, %s}", apiVersion, kind, fields), object); err != nil {
		t.Fatal(err)
	}
	return (*Table)(nil).RowOrGuess(object.GroupVersionKind().GroupKind()), object
}

func TestCounts(t *testing.T) {
	rayGroup := func(fields string) string { return "spec: {workerGroupSpecs: [{template: {}, " + fields + "}]}" }
	for _, c := range []struct{ apiVersion, kind, fields, want string }{
		{"ray.io/v1", "RayCluster", rayGroup("groupName: gpu"), "gpu=0"},
		{"ray.io/v1", "RayCluster", rayGroup("replicas: 1, minReplicas: 3"), "worker-0=3"},
		{"ray.io/v1", "RayCluster", rayGroup("replicas: 9, maxReplicas: 4, numOfHosts: 2"), "worker-0=8"},
		{"ray.io/v1", "RayCluster", rayGroup("replicas: 9, suspend: true"), "worker-0=0"},
		{"ray.io/v1", "RayCluster", rayGroup("replicas: 9999999999, numOfHosts: 9999999999"), "worker-0=2147483647"},
		{"ray.io/v1", "RayCluster", rayGroup(`replicas: "2"`), "/spec/workerGroupSpecs/0/replicas must be a whole number, 0 or more, without quotes"},
		{"ray.io/v1", "RayCluster", "spec: {workerGroupSpecs: 3, headGroupSpec: []}", ""},
		{"leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "spec: {leaderWorkerTemplate: {workerTemplate: {}}}", "leader=1 worker=0"},
		{"kubeflow.org/v1", "TFJob", "spec: {tfReplicaSpecs: {Worker: {replicas: 2, template: {}}, PS: {template: {}}}}", "ps=1 worker=2"},
		{"kubeflow.org/v2beta1", "MPIJob", "spec: {mpiReplicaSpecs: {Launcher: {template: {}}, Worker: {template: {}}}}", "launcher=1 worker=0"},
	} {
		kind, object := objectOf(t, c.apiVersion, c.kind, c.fields)
		sets, err := kind.Sets(object)
		var got []string
		for _, set := range sets {
			got = append(got, fmt.Sprint(set.Name, "=", set.Count))
		}
		if err != nil {
			got = []string{err.Error()}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.fields, got, c.want)
		}
	}
}

func TestPodsAreDividedAsKarmadaDoes(t *testing.T) {
	group := func(weight int32) Share { return Share{Divided: true, Weight: weight, Times: 1} }
	for _, c := range []struct {
		shares   []Share
		replicas int32
		want     string
	}{
		{[]Share{{}, group(5)}, 0, "[0 0]"},
		{[]Share{{}, group(5)}, 1, "[1 0]"},
		{[]Share{{}, group(5)}, 9, "[1 8]"},
		{[]Share{{}, group(3), group(1)}, 7, "[1 5 1]"},
		{[]Share{{}, group(0), group(0), group(0)}, 6, "[1 2 2 1]"},
		{[]Share{{}, {Divided: true, Weight: 4, Least: 2, Times: 3}}, 2, "[1 6]"},
	} {
		if got := fmt.Sprint(Divide(c.shares, c.replicas)); got != c.want {
			t.Errorf("%d among %v gives %s, want %s", c.replicas, c.shares, got, c.want)
		}
	}
}

func TestASettingOfOneListedJobIsReported(t *testing.T) {
	const exclusive = "{template: {metadata: {annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack}}}}"
	kind, object := objectOf(t, "jobset.x-k8s.io/v1alpha2", "JobSet", "spec: {volumeClaimPolicies: [], replicatedJobs: [{}, "+exclusive+"]}")
	if got := kind.NotModelledIn(object); !strings.HasPrefix(string(got), "/spec/replicatedJobs/1/template/") {
		t.Errorf("got %q, want the second job's annotation", got)
	}
}

func TestFinished(t *testing.T) {
	for _, c := range []struct {
		apiVersion, kind, status string
		want                     bool
	}{
		{"kubeflow.org/v1", "PyTorchJob", `conditions: [{type: Running, status: "False"}, {type: Succeeded, status: "True"}]`, true},
		{"kubeflow.org/v1", "PyTorchJob", `conditions: [{type: Running, status: "True"}, {type: Failed, status: "False"}]`, false},
		{"sparkoperator.k8s.io/v1beta2", "SparkApplication", "applicationState: {state: COMPLETED}", true},
		{"sparkoperator.k8s.io/v1beta2", "SparkApplication", "applicationState: {state: RUNNING}", false},
		{"flink.apache.org/v1beta1", "FlinkDeployment", "jobStatus: {state: FINISHED}", true},
		{"batch.volcano.sh/v1alpha1", "Job", "state: {phase: Completed}", true},
		{"ray.io/v1", "RayJob", "jobDeploymentStatus: Complete", true},
		{"ray.io/v1", "RayJob", "", false},
	} {
		if kind, object := objectOf(t, c.apiVersion, c.kind, "status: {"+c.status+"}"); kind.IsFinished(object) != c.want {
			t.Errorf("a %s with %s: want finished to be %t", c.kind, c.status, c.want)
		}
	}
}

func load(t *testing.T, text string) (*Table, error) {
	path := filepath.Join(t.TempDir(), "kinds.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestAFileAddsAndReplacesRowsHoweverItWasSaved(t *testing.T) {
	const clean = "- {group: example.com, kind: Farm, resource: farms}\n---\n- group: argoproj.io\n  kind: Rollout\n  replicas: /spec/size\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), utf16, "# Ours.\n---\n" + clean + "---\n"} {
		table, err := load(t, text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		rollout := table.Row(schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"})
		if table.Named("Farm") == nil || table.Named("RayJob") == nil || rollout.Replicas != "/spec/size" {
			t.Errorf("%q: want the new row, the built-in ones, and the file's Rollout", text)
		}
	}
}

func TestABadFileNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		"{group: a.b, kind: A}":                                   "must be a list",
		"[{group: a.b}]":                                          "row 1: kind is missing",
		"[{group: a.b, kind: A, podsets: []}]":                    "podsets not found",
		"[{group: a.b, kind: A, replicas: spec.replicas}]":        `"spec.replicas" is not a path`,
		"[{group: a.b, kind: A, podSets: [{name: a}]}]":           "has no template",
		"[{group: a.b/v1, kind: A}]":                              "has a version",
		"[{kind: Job}]":                                           "is its group missing?",
		"[{group: a.b, kind: A}, {group: a.b, kind: A}]":          "row 2",
		"[{group: a.b, kind: A, perNode: true, podSets: []}, ~ ]": "one pod set",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", text, err, want)
		}
	}
}
