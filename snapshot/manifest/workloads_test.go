package manifest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  template:
    spec:
      containers:
      - name: main
        resources:
          requests: {cpu: 1}
`

const chart = `# Source: shop/templates/service.yaml
apiVersion: v1
kind: Service
metadata: {name: web, name: web}
spec: {prots: []}
---
` + deployment + `status: {fromTheFuture: 1}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: other}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  jobTemplate:
    spec:
      template:
        spec:
          containers:
          - &main {name: a, image: app}
          - {<<: *main, name: b}
`

func readWorkloads(text string) (*Set, error) {
	set := &Set{}
	if err := set.Read("app.yaml", strings.NewReader(text)); err != nil {
		return set, err
	}
	return set, set.Complete("app.yaml")
}

func TestReadWorkloadsOfAChart(t *testing.T) {
	got, err := readWorkloads(chart)
	if err != nil {
		t.Fatal(err)
	}
	want := [][]string{{"*v1.Deployment Deployment web", "*v1.CronJob CronJob nightly"}, {"*v1.PersistentVolumeClaim PersistentVolumeClaim data"}}
	if diff := cmp.Diff(want, [][]string{describe(t, got.Items), describe(t, got.Companions)}); diff != "" {
		t.Error(diff)
	}
}

func TestAnAppendedObjectDoesNotHideAWorkload(t *testing.T) {
	got, err := readWorkloads(deployment + "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {}\n")
	if err != nil || len(got.Items) != 1 {
		t.Errorf("got %d workloads and %v, want the Deployment", len(got.Items), err)
	}
}

func TestARolloutBorrowsAPodFromTheSameFiles(t *testing.T) {
	got, err := readWorkloads(`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: canary, namespace: shop},
  spec: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}` + "\n---\n" + deployment)
	if err != nil {
		t.Fatal(err)
	}
	rollout := got.Others[0]
	if sets, _ := got.Kinds.Of(rollout.Object).Sets(rollout.Object); rollout.Fault != nil || len(sets) != 1 {
		t.Errorf("got %d pod sets and %v, want the Deployment's pod", len(sets), rollout.Fault)
	}
}

func TestReadBareTemplate(t *testing.T) {
	got, err := readWorkloads("metadata: {namespace: shop, labels: {app: web}}\nspec: {containers: [{name: main}]}")
	if err != nil {
		t.Fatal(err)
	}
	template := got.Items[0].(*corev1.PodTemplate)
	if template.Kind != "PodTemplate" || template.Namespace != "shop" || template.Template.Labels["app"] != "web" ||
		template.Template.Spec.SchedulerName != corev1.DefaultSchedulerName {
		t.Errorf("got %+v", template)
	}
}

func TestReadWorkloadsErrors(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(deployment, from, to, 1) }
	const resources = "spec.template.spec.containers[0].resources"
	for text, want := range map[string]string{
		edit("requests", "reqests"):                 `Deployment shop/web (the document at line 1): unknown field "` + resources + `.reqests"`,
		edit("requests", "Requests"):                `unknown field "` + resources + `.Requests"`,
		edit("cpu: 1", "cpu: 1, cpu: 2"):            `duplicate field "` + resources + `.requests.cpu"`,
		edit("cpu: 1", "cpu: -1"):                   resources + ".requests.cpu: -1 is negative",
		edit("cpu: 1", "cpu: -1e999999999"):         "is negative",
		edit("cpu: 1", "cpu: one"):                  resources + `.requests.cpu: "one" is not a quantity`,
		edit("Deployment", "Deploymnet"):            `kind "Deploymnet" does not exist in apps/v1`,
		edit("Deployment", "deployment"):            "kind must be written Deployment",
		edit("spec:\n", "spec:\n  replicas: '3'\n"): `spec.replicas must be a 32-bit whole number, not "3"`,
		edit("- name", "  name"):                    "spec.template.spec.containers must be a list",
		edit("kind", "knid"):                        "kind is missing",
		edit("apps/v1", "extensions/v1beta1"):       "use apps/v1",
		edit("apps/v1", "v1"):                       "use apps/v1",
		edit("containers", "initContainers"):        "spec.template.spec.containers is empty",
		edit("Deployment", "ControllerRevision"):    "only 1 ControllerRevision",
		edit("main", "{{ .Values.name }}"):          "helm template",
		edit("- name: main", "- {}\n      "+strings.Repeat("- {}\n      ", 30_000)+"- name: main"): "the object is too large",

		edit("spec:\n", "status: {new: 1}\nspec:\n  new: 1\n"): `unknown field "spec.new"`,
		"spec: {container: []}":                                `unknown field "spec.container"`,

		"kind: List\nitems:\n" + item(deployment) + item(edit("web", "a, name: b")): `shop/b (items[1] of the document at line 1): duplicate field "metadata.name"`,
		`{"spec": {"containers": [{"name": "a", "name": "b"}]}}`:                    `duplicate field "spec.containers[0].name"`,
	} {
		_, err := readWorkloads(text)
		wantError(t, err, "app.yaml: ", want)
	}
}

// FuzzRead checks that no file panics or hangs a reader, that errors are printable, and that the
// workloads that were accepted are accepted again as JSON, which is how a server gets them.
func FuzzRead(f *testing.F) {
	for _, text := range fileForms() {
		if len(text) < 4096 {
			f.Add(text)
		}
	}
	f.Add(chart)
	f.Add(strings.Replace(deployment, "cpu: 1", `cpu: "1e-999999999", memory: 1e999999999`, 1))
	f.Add("a: &a [x, x]\nb: &b [*a, *a]\nc: [*b, *b]\n")
	f.Fuzz(func(t *testing.T, text string) {
		_, dumpErr := readAll(text)
		workloads, err := readWorkloads(text)
		for _, err := range []error{dumpErr, err} {
			if err != nil && strings.ContainsAny(err.Error(), "\x1b\r\n") {
				t.Errorf("control character in %q", err)
			}
		}
		for _, obj := range workloads.Items {
			data, err := json.Marshal(obj)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := readWorkloads(string(data)); err != nil {
				t.Errorf("%s: %v", data, err)
			}
		}
	})
}
