package manifest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	nodeYAML = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\n"
	podYAML  = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: b\n"
	nodeJSON = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}`
	podJSON  = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "b"}}`
)

func readAll(text string) ([]runtime.Object, error) {
	var objects []runtime.Object
	err := Read("dump.yaml", strings.NewReader(text), func(obj runtime.Object) error {
		objects = append(objects, obj)
		return nil
	})
	return objects, err
}

// describe gives each object's Go type, kind and name.
func describe(t *testing.T, objects []runtime.Object) []string {
	t.Helper()
	var lines []string
	for _, obj := range objects {
		m, err := meta.Accessor(obj)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, fmt.Sprintf("%T %s %s", obj, obj.GetObjectKind().GroupVersionKind().Kind, m.GetName()))
	}
	return lines
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

// item makes a YAML document an item of a block sequence.
func item(document string) string {
	return "- " + strings.ReplaceAll(strings.TrimSuffix(document, "\n"), "\n", "\n  ") + "\n"
}

// fileForms are ways to write node a and pod b.
func fileForms() map[string]string {
	documents := nodeYAML + "---\n" + podYAML
	list := "{\n  \"apiVersion\": \"v1\",\n  \"items\": [\n" + nodeJSON + ",\n" + podJSON + "\n],\n\"kind\": \"List\"\n}\n"
	utf16 := func(order unicode.Endianness, s string) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(s, "\n", "\r\n"))
		return encoded
	}
	return map[string]string{
		"documents":             documents,
		"empty documents":       "%YAML 1.1\n---\n# one\n--- # two\n" + nodeYAML + "...\n---\n\n---\nnull\n---\n{}\n---\n" + podYAML + "---",
		"appended Lists":        "apiVersion: v1\nitems:\n" + item(nodeYAML) + "kind: List\napiVersion: v1\nitems:\n" + item(podYAML) + "kind: List\n",
		"appended documents":    nodeYAML + podYAML,
		"appended items":        "items:\n" + item(nodeYAML) + "kind: List\nitems:\n" + item(podYAML) + "kind: List\n",
		"appended with CR":      strings.ReplaceAll("# both\n"+nodeYAML+podYAML, "\n", "\r"),
		"YAML after JSON":       nodeJSON + "\n" + podYAML,
		"JSON in one long line": nodeJSON + strings.Repeat(" {}", 5000) + podJSON,
		"comment after JSON":    nodeJSON + "\n# pods\n" + podJSON,
		"keys of any type":      nodeYAML + "  labels: {on: a, 1: b, 1.5: c}\n---\n" + podYAML,
		"CR":                    strings.ReplaceAll(documents, "\n", "\r"),
		"CRLF":                  strings.ReplaceAll(documents, "\n", "\r\n"),
		"BOM":                   "\ufeff" + documents,
		"UTF-16 YAML":           utf16(unicode.LittleEndian, documents),
		"UTF-16 JSON":           utf16(unicode.BigEndian, list),
		"long comment":          "# " + strings.Repeat("x", 100_000) + "\n" + documents,
		"YAML List":             "apiVersion: v1\nitems:\n" + item(nodeYAML) + item(podYAML) + "kind: List\n",
		"YAML sequence":         item(nodeYAML) + item(podYAML),
		"flow YAML":             "{\n  apiVersion: v1, kind: Node, metadata: {name: a},\n}\n--- {apiVersion: v1, kind: Pod, metadata: {name: b}}",
		"JSON List":             list,
		"JSON array":            "[" + nodeJSON + "," + podJSON + "]",
		"concatenated JSON":     nodeJSON + podJSON,
		"JSON lines":            nodeJSON + "\n" + podJSON + "\n",
		"JSON among YAML":       "# nodes\n" + nodeJSON + "\n---\n" + podYAML,
		"nested Lists":          `{"kind": "List", "items": [{"kind": "List", "items": [` + nodeJSON + `]}, null, ` + podJSON + `]}`,
		"empty Lists":           `{"kind": "List", "items": null}` + "\n---\nkind: PodList\nitems: []\n---\nkind: List\n---\n" + documents,
		"typed Lists":           `{"kind": "NodeList", "apiVersion": "v1", "items": [{"metadata": {"name": "a"}}]}` + "\n---\nkind: PodList\napiVersion: v1\nitems:\n- metadata: {name: b}\n",
		"kind after items":      nodeJSON + `{"items": [{"metadata": {"name": "b"}}], "kind": "PodList", "apiVersion": "v1"}`,
		"fields from future":    nodeYAML + "spec: {teleport: true}\n---\n" + podYAML,
	}
}

func TestReadFileForms(t *testing.T) {
	for name, text := range fileForms() {
		t.Run(name, func(t *testing.T) {
			objects, err := readAll(text)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff([]string{"*v1.Node Node a", "*v1.Pod Pod b"}, describe(t, objects)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestReadTypes(t *testing.T) {
	objects, err := readAll(`
{apiVersion: headroom-k8s.io/v1alpha1, kind: Reservation, metadata: {name: a}}
---
{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: b}}
---
{apiVersion: example.com/v1, kind: AllowList, metadata: {name: c}}`)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"*v1alpha1.Reservation Reservation a", "*unstructured.Unstructured Cluster b", "*unstructured.Unstructured AllowList c"}
	if diff := cmp.Diff(want, describe(t, objects)); diff != "" {
		t.Error(diff)
	}
}

func TestReadDefaultsAndSaturates(t *testing.T) {
	objects, err := readAll(podYAML + `  labels: {commit: "1e99999"}
spec:
  containers:
  - resources: {limits: {cpu: "1e-999999999", memory: 1e999999999}}
---
{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}, "status": {"capacity": {"cpu": "1e-999999999", "cpu": 1e999999999}}}`)
	if err != nil {
		t.Fatal(err)
	}
	pod := objects[0].(*corev1.Pod)
	node := objects[1].(*corev1.Node)
	requests := pod.Spec.Containers[0].Resources.Requests
	got := []string{pod.Namespace, pod.Labels["commit"], requests.Cpu().String(), requests.Memory().String(), node.Status.Allocatable.Cpu().String()}
	if diff := cmp.Diff([]string{"", "1e99999", "1m", saturated, saturated}, got); diff != "" {
		t.Error(diff)
	}
}

func TestReadErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "holds no objects",
		"kind: List\nitems: []\n": "holds no objects",
		"NAME STATUS\na Ready\n":  "is not a Kubernetes object",
		"apiVersion: v1\n":        "kind is missing",
		"kind: Node\n":            "apiVersion is missing",
		strings.ToLower(nodeJSON): "apiVersion is missing",

		"{kind: Node}\n{kind: Pod}":                                "text follows its end",
		"  kind: Node\napiVersion: v1\n":                           "text follows its end",
		"kind: List\nitems: {}\n":                                  "items is not an array",
		nodeYAML + "status: {capacity: {cpu: .inf}}\n":             "status.capacity.cpu",
		"apiVersion: v1\nkind: Noed\n":                             `kind "Noed" does not exist`,
		"apiVersion: v1\nkind: Node\n":                             "metadata.name is missing",
		"apiVersion: v1\nitems:\n" + item(nodeYAML):                "cut short",
		nodeYAML + "spec:\n\ttaints: []\n":                         "not tabs",
		"apiVersion: v1\nkind: node\n":                             "kind must be written Node",
		nodeYAML + "---\n" + podYAML + " x: y\n":                   "the document at line 6 is not valid YAML: line 9",
		nodeJSON + "\n{\"kind\": \"Pod\",\n\"spec\": {]}":          "line 3: invalid JSON",
		`{"items": [` + nodeJSON:                                   "ends in the middle",
		nodeYAML + "  labels: {gpu: true}\n":                       "metadata.labels.gpu must be a string",
		"items:\n" + item(nodeYAML) + item(podYAML+"spec: []\n"):   "Pod b (items[1] of the document at line 1)",
		nodeYAML + "status: {capacity: {memory: 4GB}}\n":           `Node a (the document at line 1): status.capacity.memory: "4GB" is not a quantity`,
		`{"kind": "No\u001b[2Jde"}`:                                "No [2Jde",
		strings.Repeat("[", 100) + "{}" + strings.Repeat("]", 100): "nested more than",
	} {
		_, err := readAll(text)
		wantError(t, err, "dump.yaml: ", want)
	}
}

func TestReadPlacesTheCallersError(t *testing.T) {
	err := Read("dump.yaml", strings.NewReader(podYAML+"  namespace: shop\n"), func(runtime.Object) error { return io.EOF })
	wantError(t, err, "dump.yaml: Pod shop/b")
	if !errors.Is(err, io.EOF) {
		t.Errorf("%v does not wrap the caller's error", err)
	}
}

// longList is a YAML PodList of three batches, whose items all refer to an anchor in the first.
func longList() (text string, items int) {
	var b strings.Builder
	b.WriteString("apiVersion: v1\nitems:\n  - metadata:\n      name: p0\n      labels: &labels\n        app: web\n")
	for items = 1; b.Len() < 2.5*batchBytes; items++ {
		fmt.Fprintf(&b, "  - metadata:\n      name: p%d\n      labels: *labels\n      annotations:\n        note: |\n          - %s\n# a comment\n", items, strings.Repeat("x", 1000))
	}
	return b.String(), items
}

func TestReadLongYAMLList(t *testing.T) {
	text, items := longList()
	objects, err := readAll(text + "kind: PodList\n")
	if err != nil || len(objects) != items {
		t.Fatalf("got %d objects, %v; want %d", len(objects), err, items)
	}
	for i, obj := range objects {
		if pod := obj.(*corev1.Pod); pod.Name != fmt.Sprint("p", i) || pod.Labels["app"] != "web" {
			t.Fatalf("item %d is %s with labels %v", i, pod.Name, pod.Labels)
		}
	}
	_, err = readAll(text + "  - a: b: c\nkind: PodList\n")
	wantError(t, err, fmt.Sprintf("line %d:", strings.Count(text, "\n")+1))
}

// endless repeats a text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestReadStreamsLists(t *testing.T) {
	enough := errors.New("enough")
	for head, items := range map[string]string{"items:\n": item(podYAML), `{"items": [`: podJSON + ","} {
		err := Read("pipe", io.MultiReader(strings.NewReader(head), &endless{text: items}), func(runtime.Object) error { return enough })
		if !errors.Is(err, enough) {
			t.Errorf("no item of an endless List after %q: %v", head, err)
		}
	}
}

func TestReadLimits(t *testing.T) {
	ignore := func(runtime.Object) error { return nil }
	wantError(t, Read("pipe", &endless{text: strings.Repeat("x", 4096)}, ignore), "larger than 64 MiB")

	_, err := readAll(nodeYAML + "a: &a " + strings.Repeat("1", 1<<20) + "\nb: [" + strings.Repeat("*a,", 200_000) + "]")
	wantError(t, err, "aliases")
	_, err = readAll(nodeYAML + "a: &a [*a]")
	wantError(t, err, "not valid YAML")

	sparse, err := os.Create(filepath.Join(t.TempDir(), "huge"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = sparse.Close() }()
	if err := sparse.Truncate(maxFileBytes + 1); err != nil {
		t.Fatal(err)
	}
	wantError(t, Read("huge", sparse, ignore), "larger than 16 GiB")
}
