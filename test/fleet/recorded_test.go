package fleet

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

var recordInto = flag.String("record", "", "a folder in which to keep the dumps of TestLosingACluster")

// recording is a folder with karmada.json, a dump for each member, the name of the lost one in "lost", and
// any more "flags". A kept one also has the pods that were really missing, in "missing".
type recording string

// TestRecordedLosses has fleets that a real Karmada has lost a cluster of.
func TestRecordedLosses(t *testing.T) {
	folders, err := filepath.Glob(harness.Path(t, "test", "testdata", "losses", "*"))
	if err != nil || len(folders) == 0 {
		t.Fatalf("no recordings: %v", err)
	}
	for _, folder := range folders {
		r := recording(folder)
		if got, want := r.drill(t), r.read(t, "missing"); fmt.Sprint(got.GetShortfall()) != want {
			t.Errorf("%s: got %v, want a shortfall of %s", folder, got.GetWorkloads(), want)
		}
	}
}

func (r recording) path(name string) string { return filepath.Join(string(r), name) }

func (r recording) read(t *testing.T, name string) string {
	data, err := os.ReadFile(r.path(name))
	harness.Check(t, err)
	return strings.TrimSpace(string(data))
}

func (r recording) write(t *testing.T, name, text string) {
	harness.Check(t, os.WriteFile(r.path(name), []byte(text+"\n"), 0o644))
}

func (r recording) drill(t *testing.T) *headroompb.Scenario {
	flags := []string{"--lose=" + r.read(t, "lost"), "--from-file=" + r.path("karmada.json")}
	flags = append(flags, strings.Fields(r.read(t, "flags"))...)
	for _, name := range []string{"m1", "m2", "m3"} {
		flags = append(flags, "--cluster="+name+"="+r.path(name+".json"))
	}
	return drillCommand(t, flags...)[0]
}

// drillCommand checks that the exit status goes with the result.
func drillCommand(t *testing.T, flags ...string) (scenarios []*headroompb.Scenario) {
	t.Helper()
	cmd := exec.Command(harness.HeadroomBinary(t), append([]string{"drill", "-o", "json"}, flags...)...)
	out, err := cmd.Output()
	var result struct {
		Verdict   string
		Scenarios []json.RawMessage
	}
	if failed, exited := errors.AsType[*exec.ExitError](err); exited && len(out) == 0 {
		t.Fatalf("%s", failed.Stderr)
	}
	harness.Check(t, json.Unmarshal(out, &result))
	if want := map[string]int{"falls-short": 3, "unknown": 1}[result.Verdict]; cmd.ProcessState.ExitCode() != want {
		t.Errorf("%s, with %v", result.Verdict, err)
	}
	for i, text := range result.Scenarios {
		scenarios = append(scenarios, &headroompb.Scenario{})
		harness.Check(t, protojson.Unmarshal(text, scenarios[i]))
	}
	return scenarios
}

func (r recording) record(t *testing.T, name string, missing int) {
	if *recordInto != "" {
		r.write(t, "missing", fmt.Sprint(missing))
		harness.Check(t, os.CopyFS(filepath.Join(*recordInto, name), os.DirFS(string(r))))
	}
}

func (l *loss) dump() recording {
	r := recording(l.TempDir())
	r.write(l.T, "lost", l.members[0].name)
	r.write(l.T, "flags", "")
	shared := []string{"apps/v1 Deployment", "apps/v1 StatefulSet", "batch/v1 Job", "example.com/v1 Farm", "v1 Namespace", "v1 PersistentVolumeClaim"}
	r.write(l.T, "karmada.json", l.list(l.Plane, append(shared,
		"cluster.karmada.io/v1alpha1 Cluster", "work.karmada.io/v1alpha2 ResourceBinding", "work.karmada.io/v1alpha2 ClusterResourceBinding",
		"policy.karmada.io/v1alpha1 OverridePolicy", "policy.karmada.io/v1alpha1 PropagationPolicy")))
	for _, m := range l.members {
		r.write(l.T, m.name+".json", l.list(m.Plane, append(shared,
			"v1 Node", "v1 Pod", "v1 ResourceQuota", "apps/v1 ReplicaSet", "v1 PersistentVolume", "storage.k8s.io/v1 StorageClass")))
	}
	return r
}

// bulk is what a recording leaves out.
var bulk = []string{
	"metadata.managedFields", "metadata.finalizers", "spec.apiEndpoint",
	"status.apiEnablements",
}

// list has a line for each object of the seed's.
func (l *loss) list(plane *harness.Plane, kinds []string) string {
	var lines []string
	for _, kind := range kinds {
		version, name, _ := strings.Cut(kind, " ")
		resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(version, name))
		all, err := dynamic.NewForConfigOrDie(plane.Config).Resource(resource).List(l.Context(), metav1.ListOptions{})
		harness.Check(l.T, err)
		for _, o := range all.Items {
			if namespace := o.GetNamespace(); namespace != "" && namespace != l.dice.namespace && namespace != l.dice.privateNamespace() {
				continue
			}
			for _, field := range bulk {
				unstructured.RemoveNestedField(o.Object, strings.Split(field, ".")...)
			}
			lines = append(lines, harness.JSON(l.T, o.Object))
		}
	}
	return strings.Join(lines, "\n")
}
