package accuracy

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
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
	// karmada has the control plane's objects, and delivered the workload after their overrides.
	karmada   []*harness.Object
	delivered harness.Workload
	flags     []string // of the member's API server
	kubelets  bool     // fits is what is left once pods have become ready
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
		if !errors.Is(err, fs.ErrNotExist) {
			harness.Check(t, err)
		}
		return strings.TrimSpace(string(text))
	}
	fits, err := strconv.Atoi(read("fits"))
	harness.Check(t, err)
	manifest := read("workload.yaml")
	objects := harness.Parse(t, "%s", manifest)
	needs := strings.Fields(read("needs"))
	return sample{
		dir:       dir,
		cluster:   harness.Parse(t, "%s", read("cluster.yaml")),
		workload:  harness.NewWorkload(t, objects[0]),
		claims:    objects[1:],
		fits:      fits,
		reasoned:  strings.HasPrefix(manifest, "# Reasoned:"),
		karmada:   harness.Parse(t, "%s", read("karmada.yaml")),
		delivered: harness.ParseWorkload(t, "%s", cmp.Or(read("delivered.yaml"), manifest)),
		kubelets:  slices.Contains(needs, "kubelet"),
		flags:     slices.DeleteFunc(needs, func(need string) bool { return !strings.HasPrefix(need, "--") }),
	}
}

func (s sample) is(prefixes ...string) bool {
	prefix, _, _ := strings.Cut(filepath.Base(s.dir), "-")
	return slices.Contains(prefixes, prefix)
}

func (s sample) needsTemplate() bool {
	return s.is("template", "admit", "dryrun", "kind", "override", "storage")
}

// member has the case's objects. A case with admission policies gets an API server of its own, which
// has them in force once it has started again.
func (s sample) member(t *testing.T) *harness.Plane {
	if !s.is("dryrun") {
		member := emptyMember(t)
		member.Apply(t, s.cluster...)
		return member
	}
	member := sharedEtcd(t).StartPlane(t, harness.PlaneOptions{Flags: s.flags})
	member.Apply(t, s.cluster...)
	member.StopAPIServer()
	member.StartAPIServer(t)
	return member
}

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
		if s.is("doubt", "file") {
			t.Skip("the case is about files")
		}
		member := s.member(t)
		t.Run("control-plane", func(t *testing.T) { askAboutNewWorkload(t, s, member) })
		if s.memberHasNamespace() && !s.is("override") {
			t.Run("member", func(t *testing.T) { askAboutKnownWorkload(t, s, member) })
		}
	})
}

func askAboutNewWorkload(t *testing.T, s sample, member *harness.Plane) {
	karmada := emptyKarmada(t)
	karmada.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", s.workload.GetNamespace())
	karmada.Apply(t, slices.Concat(s.claims, s.karmada)...)
	karmada.DefineKindOf(t, s.workload.Object)
	stored := harness.NewWorkload(t, karmada.Apply(t, s.workload.Object)[0])
	karmada.Patch(t, karmada.Bind(t, stored.Object, 1), "spec: {propagateDeps: true}")

	server := serve(t, member.Kubeconfig, "--karmada-kubeconfig="+karmada.Kubeconfig)
	for _, encoding := range encodings {
		want(t, string(encoding)+" encoding", server.Call(t, stored.Metadata(), stored.Requirements().Request(t, encoding)), s.fits)
	}
}

func askAboutKnownWorkload(t *testing.T, s sample, member *harness.Plane) {
	member.Apply(t, s.claims...)
	member.DefineKindOf(t, s.workload.Object)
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

// estimate runs the command, and returns its maxReplicas.
func estimate(t *testing.T, args ...string) int {
	t.Helper()
	return *estimateWithNotes(t, args...).MaxReplicas
}

type estimateOutput struct {
	MaxReplicas    *int
	Notes, Caveats []struct{ Code string }
}

func estimateWithNotes(t *testing.T, args ...string) (answer estimateOutput) {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(harness.HeadroomBinary(t), append([]string{"estimate", "-o", "json"}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil || json.Unmarshal(out, &answer) != nil || answer.MaxReplicas == nil {
		t.Fatalf("%v\n%s%s", err, out, &stderr)
	}
	return answer
}

// A dump has no API server to ask, and what it lacks may just not have been read. Then the answer must say so.
func TestCasesFromFiles(t *testing.T) {
	eachSample(t, func(t *testing.T, s sample) {
		workload := "workload.yaml"
		if s.is("override") {
			workload = "delivered.yaml"
		}
		answer := estimateWithNotes(t, "--from-file", filepath.Join(s.dir, "cluster.yaml"), "-f", filepath.Join(s.dir, workload))
		// Most cases have no pods, which says nothing of their point.
		caveats := slices.DeleteFunc(answer.Caveats, func(c struct{ Code string }) bool { return c.Code == "no-pods" })
		switch mayDoubt := s.is("admit", "doubt", "dryrun", "owed", "storage"); {
		case !mayDoubt || len(caveats) == 0:
			want(t, "maxReplicas", *answer.MaxReplicas, s.fits)
		case *answer.MaxReplicas != s.fits:
			t.Logf("%d fit, and the answer is %d with the caveats %v", s.fits, *answer.MaxReplicas, caveats)
		}
	})
}
