package bench

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

var earlier = flag.String("earlier", "", "another headroom binary, whose reading of dumps is measured too")

// mostGrowth is how much more time or memory ten times the input may take.
const mostGrowth = 12

// cost is that of one run of a command.
type cost struct {
	cpu, wall time.Duration
	megabytes float64
}

// runCommand takes a line whose words have no spaces. A verdict of 3 is no failure.
func runCommand(b *testing.B, binary, line string) (c cost) {
	var out bytes.Buffer
	cmd, began := exec.Command(binary, strings.Fields(line)...), time.Now()
	cmd.Stdout, cmd.Stderr = &out, &out
	harness.Check(b, cmd.Start())
	peak := make(chan float64)
	go func() { peak <- lastPeak(cmd.Process.Pid) }()
	err := cmd.Wait()
	c.wall, c.cpu, c.megabytes = time.Since(began), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), <-peak
	if code := cmd.ProcessState.ExitCode(); code != 0 && code != 3 {
		b.Fatalf("%s: %v\n%.2000s", line, err, &out)
	}
	return c
}

// lastPeak watches a process until it exits. The peak that Linux reports afterwards is never below its parent's.
func lastPeak(pid int) (megabytes float64) {
	for ; ; time.Sleep(5 * time.Millisecond) {
		peak, err := harness.PeakMegabytesOf(pid)
		if err != nil {
			return megabytes
		}
		megabytes = peak
	}
}

// growth words how a figure has grown, and fails the benchmark if that is too much.
func growth[T time.Duration | float64](b *testing.B, what string, large, small T) string {
	if large > mostGrowth*small {
		b.Errorf("%s grows from %v to %v", what, small, large)
	}
	return ratio(large, small)
}

// format writes one item of a List.
type format struct {
	name, head, between, tail string
	encode                    func(runtime.Object) ([]byte, error)
}

var (
	compactJSON = format{"JSON", `{"apiVersion":"v1","kind":"List","items":[`, ",\n", "]}", func(o runtime.Object) ([]byte, error) { return json.Marshal(o) }}
	kubectlJSON = format{"JSON as kubectl indents it", compactJSON.head, ",\n", "]}", func(o runtime.Object) ([]byte, error) { return json.MarshalIndent(o, "        ", "    ") }}
	kubectlYAML = format{"YAML", "apiVersion: v1\nitems:\n", "", "kind: List\n", func(o runtime.Object) ([]byte, error) { return yaml.Marshal([]runtime.Object{o}) }}
)

// dump returns the path of a file.
func (f format) dump(b *testing.B, objects iter.Seq[runtime.Object]) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "dump"))
	harness.Check(b, err)
	out, before := bufio.NewWriter(file), f.head
	for o := range objects {
		if kinds, _, err := scheme.Scheme.ObjectKinds(o); err == nil {
			o.GetObjectKind().SetGroupVersionKind(kinds[0])
		}
		text, err := f.encode(o)
		harness.Check(b, err)
		fmt.Fprintf(out, "%s%s", before, text)
		before = f.between
	}
	fmt.Fprint(out, f.tail)
	harness.Check(b, out.Flush())
	harness.Check(b, file.Close())
	return file.Name()
}

// assignedApps has each app's Deployment and binding. One in ten also has a twin that Karmada has refused.
func assignedApps(b *testing.B, apps int, member string) iter.Seq[runtime.Object] {
	return func(yield func(runtime.Object) bool) {
		for app := range apps {
			d := deployment(appName(app), app, replicas)
			objects := []runtime.Object{d, harness.Parse(b, `{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding,
 metadata: {namespace: %[1]s, name: %[2]s-deployment, uid: binding-%[2]s, generation: 2},
 spec: {resource: {apiVersion: apps/v1, kind: Deployment, namespace: %[1]s, name: %[2]s}, replicas: %[3]d, replicaRequirements: %[4]s,
  clusters: [{name: %[5]s, replicas: %[3]d}],
  placement: {replicaScheduling: {replicaSchedulingType: Divided, weightPreference: {dynamicWeight: AvailableReplicas}}}},
 status: {schedulerObservedGeneration: 2, lastScheduledTime: "2026-01-01T00:00:00Z"}}`,
				d.Namespace, d.Name, replicas, harness.JSON(b, harness.Reduce(&d.Spec.Template.Spec)), member)[0]}
			if app%10 == 0 {
				objects = append(objects, refusedBinding(b, app)...)
			}
			if slices.ContainsFunc(objects, func(o runtime.Object) bool { return !yield(o) }) {
				return
			}
		}
	}
}

// newApps are a fifth as many as the nodes, and together need more pod slots than are free.
func newApps(nodes int) (apps []runtime.Object) {
	for i := range nodes / 5 {
		apps = append(apps, deployment(fmt.Sprint("new-", i), 5*i, 420))
	}
	return apps
}

// commandLines returns those that read dumps of a fleet, in which two small members cannot take all that a large one runs.
func commandLines(b *testing.B, nodes int) (lines [][2]string) {
	large := compactJSON.dump(b, cluster{nodes, fivePools}.objects())
	small := compactJSON.dump(b, cluster{nodes / 10, fivePools}.withApps(0))
	var clusters []runtime.Object
	for _, name := range []string{"large", "east", "west"} {
		clusters = append(clusters, harness.NewCluster(b, name, "https://127.0.0.1:1", name))
	}
	plane := compactJSON.dump(b, slices.Values(slices.AppendSeq(clusters, assignedApps(b, nodes, "large"))))
	member := " --from-file=" + large
	fleet := fmt.Sprintf(" --from-file=%s --cluster=large=%s --cluster=east=%s --cluster=west=%[3]s", plane, large, small)
	app := " deployment/" + appName(1) + " -n " + namespaceOf(1)
	return [][2]string{
		{"why", "why" + app + fleet},
		{"plan", "plan --replicas=100" + app + fleet},
		{"status", "status" + fleet},
		{"drill --lose", "drill --lose=large" + fleet},
		{"drill --lose --no-eviction", "drill --lose=large --no-eviction" + fleet},
		{"drill --lose-nodes", "drill --lose-nodes=" + zone + "=zone-0" + fleet},
		{"drill", "drill" + fleet},
		{"estimate", "estimate" + app + member},
		{"estimate --together", "estimate --together -f " + compactJSON.dump(b, slices.Values(newApps(nodes))) + member},
		{"model", "model" + member},
		{"holds", "holds" + member},
		{"doctor", "doctor --from-file=" + plane},
	}
}

// BenchmarkCommands runs each command that reads dumps, on a member of a usual size and on one of ten times that.
func BenchmarkCommands(b *testing.B) {
	small, large := commandLines(b, *nodeCount/10), commandLines(b, *nodeCount)
	fmt.Printf("\nCPU time and peak memory on dumps, with %d nodes against a tenth of them\n", *nodeCount)
	var reading time.Duration
	for i, line := range large {
		few, all := runCommand(b, harness.HeadroomBinary(b), small[i][1]), runCommand(b, harness.HeadroomBinary(b), line[1])
		if i == 0 {
			reading = all.cpu
		}
		row(line[0], "%v, %s; %.0f MB, %s; %s the time of why", all.cpu.Round(time.Second/100), growth(b, line[0], all.cpu, few.cpu),
			all.megabytes, growth(b, line[0], all.megabytes, few.megabytes), ratio(all.cpu, reading))
	}
}

// BenchmarkReading has a smaller cluster, since YAML is slow.
func BenchmarkReading(b *testing.B) {
	nodes := *nodeCount / 5
	fmt.Printf("\nCPU time to read a dump of %d nodes, against a tenth of them\n", nodes)
	for _, f := range []format{compactJSON, kubectlJSON, kubectlYAML} {
		const line = "estimate --requests=cpu=1 --from-file="
		large := f.dump(b, cluster{nodes, fivePools}.objects())
		few := runCommand(b, harness.HeadroomBinary(b), line+f.dump(b, cluster{nodes / 10, fivePools}.objects()))
		all := runCommand(b, harness.HeadroomBinary(b), line+large)
		file, err := os.Stat(large)
		harness.Check(b, err)
		versus := ""
		if *earlier != "" {
			versus = "; the earlier binary takes " + ratio(runCommand(b, *earlier, line+large).cpu, all.cpu)
		}
		row(f.name, "%v for %d MB, %s%s", all.cpu.Round(time.Second/100), file.Size()>>20, growth(b, f.name, all.cpu, few.cpu), versus)
	}
}
