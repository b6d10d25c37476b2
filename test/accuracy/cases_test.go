package accuracy

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// sample is one folder of test/testdata/cases.
type sample struct {
	dir      string
	cluster  []*harness.Object
	workload harness.Workload
	claims   []*harness.Object // they follow the workload in its file, and travel with it
	fits     int
	reasoned bool // kube-scheduler cannot confirm fits
}

func eachSample(t *testing.T, test func(*testing.T, sample)) {
	root := harness.Path(t, "test", "testdata", "cases")
	folders, err := os.ReadDir(root)
	harness.Check(t, err)
	for _, folder := range folders {
		t.Run(folder.Name(), func(t *testing.T) { test(t, readSample(t, filepath.Join(root, folder.Name()))) })
	}
}

func readSample(t *testing.T, dir string) sample {
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		harness.Check(t, err)
		return strings.TrimSpace(string(text))
	}
	fits, err := strconv.Atoi(read("fits"))
	harness.Check(t, err)
	manifest := read("workload.yaml")
	objects := harness.Parse(t, "%s", manifest)
	return sample{
		dir:      dir,
		cluster:  harness.Parse(t, "%s", read("cluster.yaml")),
		workload: harness.NewWorkload(t, objects[0]),
		claims:   objects[1:],
		fits:     fits,
		reasoned: strings.HasPrefix(manifest, "# Reasoned:"),
	}
}

func (s sample) needsTemplate() bool { return strings.HasPrefix(filepath.Base(s.dir), "template-") }

func (s sample) memberHasNamespace() bool {
	return slices.ContainsFunc(s.cluster, func(o *harness.Object) bool {
		return o.GetKind() == "Namespace" && o.GetName() == s.workload.GetNamespace()
	})
}

var encodings = []harness.Encoding{harness.Old, harness.Both, harness.New}

// TestCases asks a fresh server once for each way: its first answer must be exact. No controller
// runs, so whatever is in flight stays so.
func TestCases(t *testing.T) {
	eachSample(t, func(t *testing.T, s sample) {
		member := emptyMember(t)
		member.Apply(t, s.cluster...)
		t.Run("control-plane", func(t *testing.T) { askAboutNewWorkload(t, s, member) })
		if s.memberHasNamespace() {
			t.Run("member", func(t *testing.T) { askAboutKnownWorkload(t, s, member) })
		}
	})
}

func askAboutNewWorkload(t *testing.T, s sample, member *harness.Plane) {
	karmada := emptyKarmada(t)
	karmada.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", s.workload.GetNamespace())
	karmada.Apply(t, s.claims...)
	stored := harness.NewWorkload(t, karmada.Apply(t, s.workload.Object)[0])
	karmada.Bind(t, stored.Object, 1)

	server := serve(t, member.Kubeconfig, "--karmada-kubeconfig="+karmada.Kubeconfig)
	for _, encoding := range encodings {
		want(t, string(encoding)+" encoding", server.Call(t, stored.Metadata(), stored.Requirements().Request(t, encoding)), s.fits)
	}
}

func askAboutKnownWorkload(t *testing.T, s sample, member *harness.Plane) {
	member.Apply(t, s.claims...)
	fits := s.fits
	if s.workload.GetKind() == "Pod" {
		member.Apply(t, s.workload.Object)
		fits-- // It is pending there, and holds its own room.
	} else {
		member.Apply(t, s.workload.Idle(t))
	}

	server := serve(t, member.Kubeconfig)
	bare := s.workload.Requirements()
	bare.Namespace = s.workload.GetNamespace()
	bare.PriorityClassName = s.workload.Template.Spec.PriorityClassName
	for _, encoding := range encodings {
		request := s.workload.Requirements().Request(t, encoding)
		want(t, string(encoding)+" encoding", server.Call(t, s.workload.Metadata(), request), fits)
		if !s.needsTemplate() {
			want(t, string(encoding)+" encoding, from the request alone", server.Call(t, "", bare.Request(t, encoding)), fits)
		}
	}
}

func TestCasesFromFiles(t *testing.T) {
	eachSample(t, func(t *testing.T, s sample) {
		t.Parallel()
		var stderr strings.Builder
		cmd := exec.Command(harness.HeadroomBinary(t), "estimate", "--from-file", "cluster.yaml", "-f", "workload.yaml", "-o", "json")
		cmd.Dir = s.dir
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%v\n%s", err, &stderr)
		}
		var answer struct{ MaxReplicas *int }
		harness.Check(t, json.Unmarshal(out, &answer))
		if answer.MaxReplicas == nil || *answer.MaxReplicas != s.fits {
			t.Errorf("want maxReplicas %d, got:\n%s", s.fits, out)
		}
	})
}
