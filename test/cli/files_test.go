package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// West has room for 24 replicas of web, after a running pod.
const (
	west = "examples/failover/west.yaml"
	web  = "examples/failover/web.yaml"
)

func TestFilesAsPeopleHaveThem(t *testing.T) {
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	jsonDocuments := func(text string) (documents []string) {
		for _, obj := range harness.Parse(t, "%s", text) {
			documents = append(documents, harness.JSON(t, obj))
		}
		return documents
	}
	jsonList := func(text string) string {
		return `{"apiVersion": "v1", "items": [` + strings.Join(jsonDocuments(text), ",\n") + `], "kind": "List"}`
	}
	for name, rewrite := range map[string]func(string) string{
		"CRLF and BOM":    func(text string) string { return "\ufeff" + crlf(text) },
		"empty documents": func(text string) string { return "---\n# nothing\n---\n" + text + "---\n" },
		"JSON List":       jsonList,
		"JSON lines":      func(text string) string { return strings.Join(jsonDocuments(text), "\n") },
		"YAML List": func(text string) string {
			list, err := yaml.JSONToYAML([]byte(jsonList(text)))
			harness.Check(t, err)
			return string(list)
		},
		"PowerShell": func(text string) string {
			encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(text))
			harness.Check(t, err)
			return encoded
		},
		"other kinds": func(text string) string {
			return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n---\napiVersion: example.com/v1\nkind: Widget\nmetadata: {name: b}\n---\n" + text
		},
	} {
		t.Run(name, func(t *testing.T) {
			sh := newShell(t)
			sh.write("dump", rewrite(sh.read(west)))
			sh.write("workload", rewrite(sh.read(web)))
			sh.wantFits("--from-file dump -f - < workload", 24)
			sh.wantFits("--from-file - -f workload < dump", 24)
		})
	}
}

func TestSeveralFilesAndWorkloads(t *testing.T) {
	sh := newShell(t)
	// The hand-written pod gets its request from its limit, as the API server would have it.
	sh.write("chart.yaml", sh.read(web)+`---
{apiVersion: v1, kind: Pod, metadata: {name: big}, spec: {containers: [{name: main, resources: {limits: {cpu: 10}}}]}}
---
spec: {containers: [{name: main, resources: {requests: {cpu: "1e999999999"}}}]}
`)
	const flags = "--from-file " + west + " --from-file examples/failover/east.yaml -f chart.yaml"
	type estimate struct{ MaxReplicas *int }
	want := []estimate{{new(72)}, {new(4)}, {new(0)}}
	var got struct{ Items []estimate }
	harness.Check(t, json.Unmarshal([]byte(sh.run("headroom estimate -o json "+flags).want(0).stdout), &got))
	if diff := cmp.Diff(want, got.Items); diff != "" {
		t.Error(diff)
	}
	sh.wantFits(flags+" pod/big", 4)
	sh.run("headroom estimate -o yaml "+flags+" deployment/web").want(0, "maxReplicas: 72", "heldReplicas: 0")
}

func TestTimeStandsStillInADump(t *testing.T) {
	sh := newShell(t)
	sh.write("old.yaml", sh.read(west)+`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: old, namespace: default, creationTimestamp: "2020-01-01T00:00:00Z"}
spec:
  replicas: 4
  selector: {matchLabels: {app: old}}
  template:
    metadata: {labels: {app: old}}
    spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}
`)
	sh.wantFits("--from-file old.yaml -f "+web, 20)
	sh.run("headroom holds --from-file old.yaml").want(0, "Deployment default/old controller 4")
	sh.run("headroom holds --from-file old.yaml -n shop").want(0, "No holds in namespace shop")
}

func TestExitStatus(t *testing.T) {
	sh := newShell(t)
	sh.write("typo.yaml", strings.Replace(sh.read(web), "requests", "reqests", 1))
	sh.write("broken.yaml", strings.Replace(sh.read(west), "64Gi", "64GB", 1))
	const estimate = "headroom estimate --from-file " + west + " -f "

	sh.run(estimate+web+" --require 24").want(0, "24 more replicas fit")
	if r := sh.run(estimate+web+" --require 25 -o json").want(3, `"maxReplicas": 24`, "--require 25"); !json.Valid([]byte(r.stdout)) {
		t.Errorf("standard output is not JSON alone:\n%s", r.stdout)
	}
	for line, want := range map[string]string{
		estimate + "typo.yaml":                    `unknown field "spec.template.spec.containers[0].resources.reqests"`,
		estimate + "absent.yaml":                  "absent.yaml",
		estimate + web + " --exclude-nodes 'a b'": "exclude",
		estimate + web + " --no-such-flag":        "--no-such-flag",
		"headroom model --from-file broken.yaml":  "broken.yaml: Node west-1",
		"headroom model --from-file absent.yaml":  "absent.yaml",
		"headroom model":                          "--demo",

		"headroom estimate deployment/absent --from-file " + west: "absent",
	} {
		if r := sh.run(line).want(1, want); r.stdout != "" {
			t.Errorf("%s printed:\n%s", line, r.stdout)
		}
	}
}

func TestVersionAndCompletion(t *testing.T) {
	sh := newShell(t)
	sh.run("headroom version").want(0, "headroom ", "Kubernetes v1.")
	sh.run("headroom completion bash").want(0, "__start_headroom")
	sh.run("headroom __complete estimate -o ''").want(0, "table json yaml")
}
