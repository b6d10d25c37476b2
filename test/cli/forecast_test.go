package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// Each folder's "drill" file has a story, the flags, and the verdict with any shortfall.
func TestEveryKeptDrillGivesItsVerdict(t *testing.T) {
	files, err := filepath.Glob(harness.Path(t, "test", "testdata", "drills", "*", "drill"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no drills: %v", err)
	}
	sh := newShell(t)
	for _, file := range files {
		text, err := os.ReadFile(file)
		harness.Check(t, err)
		lines := strings.Split(strings.TrimSpace(string(text)), "\n")
		if got := sh.verdict("cd " + filepath.Dir(file) + "; headroom drill " + lines[1]); !strings.HasPrefix(got+" ", lines[2]+" ") {
			t.Errorf("%s: got %q, want %q", lines[0], got, lines[2])
		}
	}
}

// verdict is that of a drill's only scenario, with its shortfall and any unknown replicas.
func (sh *shell) verdict(line string) string {
	sh.t.Helper()
	var result struct {
		Scenarios []struct {
			Verdict            string
			Shortfall, Unknown int
		}
	}
	r := sh.run(line + " -o json")
	if err := json.Unmarshal([]byte(r.stdout), &result); err != nil {
		sh.t.Fatalf("%s: %v: %+v", line, err, r)
	}
	s := result.Scenarios[0]
	return strings.TrimSuffix(fmt.Sprint(s.Verdict, " ", s.Shortfall, " +", s.Unknown), " +0")
}

const (
	twoClusters = "--from-file karmada.yaml --cluster a=a.yaml --cluster b=b.yaml"
	byRoom      = "replicaScheduling: {replicaSchedulingType: Divided, weightPreference: {dynamicWeight: AvailableReplicas}}"
	equally     = "replicaScheduling: {replicaSchedulingType: Divided}"
)

// smallFleet has the clusters a and b, of 40 and 20 CPUs, and a workload "web" whose pods take one each.
type smallFleet struct {
	// inA and inB are its replicas, which run.
	inA, inB int
	// The rest are fields of its placement, of its binding's spec and status, and of its own spec.
	placement, binding, status, spec string
	// kind is Deployment if it is empty.
	kind string
}

func (f smallFleet) workload(replicas int, cpu, image string) string {
	head := fmt.Sprintf("apiVersion: apps/v1, kind: %s, spec: {replicas: %d, selector: {matchLabels: {app: web}}", cmp.Or(f.kind, "Deployment"), replicas)
	if f.kind == "Job" {
		head = fmt.Sprintf("apiVersion: batch/v1, kind: Job, spec: {parallelism: %d", replicas)
	}
	return fmt.Sprintf("---\n{metadata: {name: web}, %s, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: %s, "+
		"resources: {requests: {cpu: %s}}}]}}, %s}}\n", head, image, cpu, f.spec)
}

func (f smallFleet) write(sh *shell) {
	kind, version := cmp.Or(f.kind, "Deployment"), map[bool]string{false: "apps/v1", true: "batch/v1"}[f.kind == "Job"]
	owner := "name: web, kind: " + kind
	if f.kind == "" {
		owner = "name: web-v1, kind: ReplicaSet"
	}
	var plane, shares string
	for name, c := range map[string]struct{ nodes, pods int }{"a": {4, f.inA}, "b": {2, f.inB}} {
		plane += "---\n{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: " + name + "}}\n"
		dump := "---\n{apiVersion: v1, kind: Pod, metadata: {name: idle}, spec: {nodeName: n0, containers: [{name: main}]}}\n"
		for i := range c.nodes {
			dump += fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: n%d, labels: {node: n%[1]d}}, status: {allocatable: {cpu: 10, pods: 110}}}\n", i)
		}
		for i := range c.pods {
			dump += fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: web-%d, labels: {app: web, pod-template-hash: v1}, ownerReferences: "+
				"[{apiVersion: %s, %s, controller: true}]}, spec: {nodeName: n%d, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}\n",
				i, version, owner, i%c.nodes)
		}
		if c.pods > 0 {
			shares += fmt.Sprintf("{name: %s, replicas: %d}, ", name, c.pods)
			dump += f.workload(c.pods, "1", "old")
		}
		sh.write(name+".yaml", dump)
	}
	if replicas := f.inA + f.inB; replicas > 0 {
		plane += f.workload(replicas, "1", "old") + fmt.Sprintf(`---
{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, status: {%s},
  metadata: {name: web-%s, annotations: {propagationpolicy.karmada.io/namespace: default, propagationpolicy.karmada.io/name: web}},
  spec: {resource: {apiVersion: %s, kind: %s, name: web}, replicas: %d, replicaRequirements: {resourceRequest: {cpu: 1}}, clusters: [%s], placement: {%s}, %s}}
`, f.status, strings.ToLower(kind), version, kind, replicas, shares, f.placement, f.binding)
	}
	if f.placement != "" {
		plane += policy(f.placement)
	}
	sh.write("karmada.yaml", plane)
}

func policy(placement string) string {
	return "---\n{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: web}, " +
		"spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], placement: {" + placement + "}}}\n"
}

func TestWhatKeepsAWorkloadFromMoving(t *testing.T) {
	tolerating := func(tolerations string) string { return byRoom + ", clusterTolerations: [" + tolerations + "]" }
	sh := newShell(t)
	for name, test := range map[string]struct {
		smallFleet
		want string
	}{
		"nothing":                      {smallFleet{placement: byRoom}, "survives 0"},
		"Karmada's own taint for ever": {smallFleet{placement: tolerating("{key: cluster.karmada.io/not-ready, operator: Exists}")}, "falls-short 6"},
		"some other taint for ever":    {smallFleet{placement: tolerating("{key: drained, operator: Exists}")}, "unknown 0 +6"},
		"only NoSchedule":              {smallFleet{placement: tolerating("{operator: Exists, effect: NoSchedule}")}, "survives 0"},
		"a while, which matches first": {smallFleet{placement: tolerating("{operator: Exists, effect: NoExecute, tolerationSeconds: 9}, {operator: Exists}")}, "survives 0"},
		"a purge":                      {smallFleet{placement: byRoom, binding: "failover: {cluster: {purgeMode: Directly}}"}, "falls-short 6"},
		"suspended dispatching":        {smallFleet{placement: byRoom, binding: "suspension: {dispatchingOnClusters: {clusterNames: [b]}}"}, "falls-short 6"},
		"another scheduler":            {smallFleet{placement: byRoom, binding: "schedulerName: other"}, "unknown 0 +6"},
		"a Job's completions":          {smallFleet{placement: byRoom, kind: "Job", spec: "completions: 100"}, "falls-short 6"},
		"a Job without any":            {smallFleet{placement: byRoom, kind: "Job"}, "survives 0"},
		"an elastic Job":               {smallFleet{placement: byRoom, kind: "Job", spec: "completions: 10, completionMode: Indexed"}, "survives 0"},
		"a suspended Job":              {smallFleet{placement: byRoom, kind: "Job", spec: "completions: 100, suspend: true"}, "survives 0"},
	} {
		test.inA, test.inB = 6, 4
		test.write(sh)
		if got := sh.verdict("headroom drill --lose a " + twoClusters); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestPodsOnADarkNodeThatAreNotReplaced(t *testing.T) {
	sh := newShell(t)
	for fleet, want := range map[smallFleet]string{
		{inA: 8}:                      "survives 0",
		{inA: 8, kind: "StatefulSet"}: "falls-short 2",
		{inA: 8, kind: "Job"}:         "survives 0",
		{inA: 8, kind: "Job", spec: "podReplacementPolicy: Failed"}: "falls-short 2",
	} {
		fleet.write(sh)
		if got := sh.verdict("headroom drill --lose-nodes node=n0 --cluster a=a.yaml"); got != want {
			t.Errorf("%+v: got %q, want %q", fleet, got, want)
		}
	}
}

func TestAnOutageWithNoEviction(t *testing.T) {
	sh := newShell(t)
	smallFleet{inA: 15, inB: 15, placement: equally}.write(sh)
	sh.run("headroom drill --no-eviction --lose a "+twoClusters).want(3, "15 replicas would stay down", "afresh meanwhile, 10 replicas would not run")
	sh.run("headroom drill --no-eviction --lose b "+twoClusters).want(3, "15 replicas would stay down", "afresh meanwhile, 0 replicas would not run")
	sh.run("headroom drill --no-eviction --lose-nodes node=n0 "+twoClusters).want(1, "add --lose")
}

func TestResourceModelsAreOnUnlessAFlagSaysOtherwise(t *testing.T) {
	sh := newShell(t)
	line := "cd " + harness.Path(t, "test", "testdata", "drills", "models-gpu") +
		"; headroom drill --from-file karmada.json --cluster east=east.json --cluster west=west.json --lose east"
	sh.run(line).want(3, "resource models off, the shortfall is 0")
	sh.run(line+" --resource-models=false").want(0, "The fleet survives")
}

func TestPlansFollowThePolicy(t *testing.T) {
	const inA, inB = "clusterAffinity: {clusterNames: [a]}, ", "clusterAffinity: {clusterNames: [b]}, "
	const groups = "clusterAffinities: [{affinityName: near, clusterNames: [b]}, {affinityName: far, clusterNames: [a]}], "
	sh := newShell(t)
	for name, test := range map[string]struct {
		smallFleet
		replicas   int
		cpu, image string
		// brought is the placement of a policy in the file.
		brought string
		status  int
		want    string
	}{
		"pinned to too little":   {smallFleet{placement: inB + byRoom}, 40, "1", "new", "", 3, "Refused 20 of 40 fit"},
		"the same, by weights":   {smallFleet{placement: inB + equally}, 40, "1", "new", "", 3, "b 20 0 40 20 resource: cpu"},
		"a fallback group":       {smallFleet{placement: groups + byRoom}, 30, "1", "new", "", 0, "Group far"},
		"a policy in the file":   {smallFleet{}, 30, "1", "new", inB + equally, 3, "only 20 of 30"},
		"no policy":              {smallFleet{}, 60, "1", "new", "", 0, "60 replicas fit"},
		"no change":              {smallFleet{inA: 30, placement: inA + byRoom}, 30, "1", "old", "", 0, "a 10 30 30 0"},
		"a scale-up":             {smallFleet{inA: 30, placement: inA + byRoom}, 40, "1", "old", "", 0, "a 10 30 40 0"},
		"one too many":           {smallFleet{inA: 30, placement: inA + byRoom}, 41, "1", "old", "", 3, "only 30 of 41"},
		"a revision of its size": {smallFleet{inA: 30, placement: inA + byRoom}, 30, "1", "new", "", 0, "30 replicas would run"},
		"one of twice the size":  {smallFleet{inA: 30, placement: inA + byRoom}, 30, "2", "new", "", 3, "the rollout stops with"},
		"no room for a surge": {
			smallFleet{inA: 40, placement: inA + byRoom, spec: "strategy: {rollingUpdate: {maxUnavailable: 0}}"}, 40, "1", "new", "", 3, "only 0 of 40",
		},
		"all at once":   {smallFleet{inA: 40, placement: inA + byRoom, spec: "strategy: {type: Recreate}"}, 40, "1", "new", "", 0, "40 replicas would run"},
		"a StatefulSet": {smallFleet{inA: 40, placement: inA + byRoom, kind: "StatefulSet"}, 40, "1", "new", "", 0, "40 replicas would run"},
		"a new policy":  {smallFleet{inA: 18, placement: inA + byRoom}, 18, "1", "old", inB + byRoom, 0, "b 20 0 18 0"},
	} {
		t.Log(name)
		test.write(sh)
		file := test.workload(test.replicas, test.cpu, test.image)
		if test.brought != "" {
			file += policy(test.brought)
		}
		sh.write("change.yaml", file)
		sh.run(fmt.Sprint("headroom plan -f change.yaml --require ", test.replicas, " ", twoClusters)).want(test.status, test.want)
	}
	smallFleet{inA: 10, inB: 5, placement: byRoom}.write(sh)
	sh.run("headroom plan deploy/web --without a "+twoClusters).want(0, "15 replicas would run without a", "b 15 5 15 0")
	sh.run("headroom plan deploy/web --from-file karmada.yaml --cluster b=b.yaml").want(1, "cannot be read: a", "--without")
}

func TestWhySaysThatTheFirstChoiceHasRoomAgain(t *testing.T) {
	const groups = "clusterAffinities: [{affinityName: near, clusterNames: [b]}, {affinityName: far, clusterNames: [a]}], "
	sh := newShell(t)
	for replicas, want := range map[int]bool{20: true, 21: false} {
		smallFleet{inA: replicas, placement: groups + byRoom, status: "schedulerObservingAffinityName: far"}.write(sh)
		if out := sh.run("headroom why deploy/web " + twoClusters).want(0).stdout; strings.Contains(out, "near, has room again") != want {
			t.Errorf("with %d replicas: %s", replicas, out)
		}
	}
}

func TestStatusOfDumps(t *testing.T) {
	sh := newShell(t)
	smallFleet{inA: 6, inB: 4, placement: byRoom}.write(sh)
	if out := sh.run("headroom status " + twoClusters).want(0).stdout; out != "Nothing is stuck: 1 workload in 2 clusters.\n" {
		t.Errorf("a healthy fleet gives %q", out)
	}
	sh.run("headroom status --from-file karmada.yaml --cluster a=a.yaml").want(3, "b cannot be read")
	smallFleet{inA: 6, inB: 4, placement: byRoom, status: "aggregatedStatus: [{clusterName: b, appliedMessage: no such namespace}]"}.write(sh)
	sh.run("headroom status "+twoClusters).want(3, "default/web undelivered b 4", "no such namespace")
	sh.run("headroom status -n other " + twoClusters).want(0)
	sh.run("headroom status --demo -n finance -o json").want(3, `"cause": "pending"`, `"replicas": 1`)
}

func TestTheModelByNamespace(t *testing.T) {
	sh := newShell(t)
	fleet := smallFleet{inA: 6}
	fleet.write(sh)
	sh.write("more.yaml", strings.ReplaceAll(fleet.workload(3, "2", "new"), "{name: web}", "{name: web, namespace: shop}"))
	sh.run("headroom model --by-namespace --from-file a.yaml --from-file more.yaml").want(0, "default cpu 6 0 0", "shop cpu 0 6 0")
}
