package fleet

import (
	"encoding/json"
	"flag"
	"fmt"
	"os/exec"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

var changes = flag.Int("changes", 30, "changes to plan, and then to apply")

// changesPerFleet is how many are made to each fleet that is drawn.
const changesPerFleet = 5

// planned is what `headroom plan` says.
type planned struct {
	Running  int
	Fits     bool
	Refusal  string
	Caveats  []struct{ Code string }
	Clusters []struct {
		Name              string
		Replicas, Running int
	}
}

// TestPlansComeTrue plans a change, has a real Karmada apply it, and compares the pods that run.
func TestPlansComeTrue(t *testing.T) {
	f := startEvictable(t)
	for seed := *firstSeed; seed < *firstSeed+*changes/changesPerFleet; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			l := f.draw(t, seed)
			defer l.clear()
			l.build()
			for step := range changesPerFleet {
				l.change(step)
			}
		})
	}
}

// change adds a Deployment, scales one, or gives it another template. One that does not run whole is then deleted.
func (l *loss) change(step int) {
	d := l.dice
	a, name := app{}, fmt.Sprint("app", step)
	replicas, cpu, revision := d.between(3, 14), oneOf(d, "500m", "1", "1", "2"), name
	isNew := len(l.apps) == 0 || d.percent(30)
	if isNew {
		a.placement, _ = d.placement(namesOf(l.members))
	} else {
		a = l.apps[len(l.apps)-1]
		name = a.workload.GetName()
		if d.percent(50) {
			cpu, revision = a.workload.GetAnnotations()["cpu"], a.workload.GetAnnotations()["revision"]
		} else if d.percent(70) {
			replicas = replicasOf(a.workload)
		}
	}
	a.workload = harness.Parse(l.T, `{apiVersion: apps/v1, kind: Deployment,
  metadata: {namespace: %s, name: %s, annotations: {cpu: %q, revision: %s}}, spec: {replicas: %d, selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s, revision: %[4]s}}, spec: {containers: [{name: main, image: app, resources: {requests: {cpu: %[3]q}}}]}}}}`,
		d.namespace, name, cpu, revision, replicas)[0]
	if isNew {
		l.claim(l.T, a.workload, a.placement, "")
	}
	l.awaitSummaries()
	p := l.plan(a.workload)
	if isNew {
		l.Apply(l.T, a.workload)
		a.binding = l.awaitVerdict(l.T, l.bindingOf(l.T, a.workload))
		l.apps = append(l.apps, a)
	} else {
		l.Patch(l.T, a.workload, harness.JSON(l.T, a.workload.Object))
		l.apps[len(l.apps)-1] = a
	}
	l.calm(l.members)
	l.compare(p, revision, fmt.Sprintf("%s to %d of %s CPUs, revision %s, under %s", name, replicas, cpu, revision, a.placement))
	if !p.Fits {
		l.Delete(l.T, a.workload)
		l.apps = l.apps[:len(l.apps)-1]
		l.calm(l.members)
	}
}

// awaitSummaries gives Karmada the time to see the members as they are.
func (*loss) awaitSummaries() { time.Sleep(2 * time.Second) }

func (l *loss) plan(w *harness.Object) (p planned) {
	file := harness.WriteFile(l.T, "change.json", []byte(harness.JSON(l.T, w.Object)))
	out, err := exec.Command(harness.HeadroomBinary(l.T), "plan", "-o", "json", "-f", file, "--plaintext", "--server", l.server.Address).Output()
	harness.Check(l.T, err)
	harness.Check(l.T, json.Unmarshal(out, &p))
	return p
}

// compare allows one replica more or less in a cluster, since the UID of a new workload breaks Karmada's ties.
func (l *loss) compare(p planned, revision, change string) {
	total, near := 0, true
	running := map[string]int{}
	for _, m := range l.members {
		list, err := m.Kube.CoreV1().Pods(l.dice.namespace).List(l.Context(), metav1.ListOptions{
			LabelSelector: "revision=" + revision, FieldSelector: "status.phase=Running",
		})
		harness.Check(l.T, err)
		running[m.name] = len(list.Items)
		total += len(list.Items)
	}
	for _, c := range p.Clusters {
		near = near && max(c.Running-running[c.Name], running[c.Name]-c.Running) <= 1
	}
	l.Logf("%s: planned %+v, and %v run", change, p, running)
	// A plan that depends on the order is the worst case.
	if dependsOnOrder := len(p.Caveats) > 0; total < p.Running || !dependsOnOrder && (total != p.Running || !near) {
		l.Errorf("the plan is wrong")
	}
}
