// Package differential compares Headroom with the real kube-scheduler on random clusters.
// A scenario is one workload on one cluster.
package differential

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/headroom-k8s/headroom/test/internal/harness"
	"github.com/headroom-k8s/headroom/test/internal/oracle"
)

var (
	firstSeed = flag.Uint64("seed", 1, "seed of the first cluster; the others follow it")
	clusters  = flag.Uint64("clusters", 16, "clusters to draw, each with five workloads")
	runs      = flag.Int("runs", 1, "times that kube-scheduler fills each scenario; a mismatch gets more")
)

const runsOnMismatch = 24

// verdict compares an answer with the lowest total that kube-scheduler reached. A scenario is
// tie-dependent if its runs gave different totals.
type verdict string

const (
	exact          verdict = "exact"
	exactTied      verdict = "tie-dependent, exactly the lowest total"
	smallestDomain verdict = "self-affinity, the total of the worst first node"
	lowTied        verdict = "tie-dependent, too low"
	highTied       verdict = "tie-dependent, too high"
	low            verdict = "too low"
	high           verdict = "too high"
)

func TestAgainstScheduler(t *testing.T) {
	member := harness.StartEtcd(t).StartPlane(t, harness.PlaneOptions{})
	tally := map[verdict]int{}
	var nothingFits, doubted int
	for seed := *firstSeed; seed < *firstSeed+*clusters; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			for _, s := range prepare(t, member, seed) {
				t.Run(s.trial.Workload.GetName(), func(t *testing.T) {
					v, totals := s.judge(t)
					tally[v]++
					if len(s.caveats) > 0 {
						doubted++
					}
					if slices.Max(totals) == 0 {
						nothingFits++
					}
					if v != exact {
						t.Logf("%s: Headroom says %d, with the caveats %v, and kube-scheduler placed %v", v, s.answer, s.caveats, totals)
					}
					if len(s.caveats) == 0 && (v == high || v == highTied || v == low) {
						s.save(t, slices.Min(totals))
						t.Errorf("to keep it as a case, run with -seed=%d -clusters=1 -artifacts", seed)
					}
				})
			}
		})
	}
	for _, v := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%4d %s", tally[v], v)
	}
	t.Logf("In %d of these scenarios nothing fits, and %d have a caveat.", nothingFits, doubted)
}

type scenario struct {
	cluster []*harness.Object
	nodes   []string
	trial   oracle.Trial
	answer  int
	caveats []string
}

// prepare creates a cluster and gets Headroom's answers. Both programs start after the last
// write, so neither can be behind.
func prepare(t *testing.T, member *harness.Plane, seed uint64) []scenario {
	t.Cleanup(func() { member.Wipe(t) })
	d := newDice(seed)
	drawn, nodes := d.cluster()
	var cluster []*harness.Object
	for _, o := range drawn {
		cluster = append(cluster, harness.ToObject(t, o))
	}
	member.Apply(t, cluster...)
	var scenarios []scenario
	for _, deployment := range []*appsv1.Deployment{
		d.workload("w1"), d.workload("w2"), d.workload("w3"), d.workload("w4"), d.tangledWorkload("tangled"),
	} {
		w := harness.NewWorkload(t, harness.ToObject(t, deployment))
		member.Apply(t, w.Object)
		scenarios = append(scenarios, scenario{cluster: cluster, nodes: nodes, trial: oracle.Trial{Plane: member, Workload: w}})
	}

	member.StartScheduler(t, "--config="+randomTies(t, member))
	server := harness.Serve(t, "--kubeconfig="+member.Kubeconfig, "--work-budget=10s", "--arrival-grace=0")
	defer server.Kill()
	for i, s := range scenarios {
		scenarios[i].answer = server.Ask(t, s.trial.Workload)
		scenarios[i].caveats = server.LastCaveats(t)
	}
	return scenarios
}

// judge returns the verdict and the total of each run.
func (s scenario) judge(t *testing.T) (verdict, []int) {
	var totals []int
	for len(totals) < max(*runs, 1) || slices.Min(totals) != s.answer && len(totals) < runsOnMismatch {
		totals = append(totals, s.trial.CountAndUndo(t))
	}
	lowest := slices.Min(totals)
	tied := slices.Max(totals) != lowest
	switch {
	case s.answer == lowest && tied:
		return exactTied, totals
	case s.answer == lowest:
		return exact, totals
	case s.answer > lowest && tied:
		return highTied, totals
	case s.answer > lowest:
		return high, totals
	case attractsItself(&s.trial.Workload.Template.Spec) && s.answer == s.worstFirstNode(t):
		return smallestDomain, totals
	case tied:
		return lowTied, totals
	default:
		return low, totals
	}
}

// worstFirstNode is the lowest total over every choice of the first replica's node, which for
// self-affinity decides the domain of all the others.
func (s scenario) worstFirstNode(t *testing.T) int {
	var totals []int
	for _, node := range s.nodes {
		steered := s.trial
		steered.FirstNode = node
		totals = append(totals, steered.CountAndUndo(t))
	}
	return slices.Min(totals)
}

// save writes the scenario in the format of test/testdata/cases.
func (s scenario) save(t *testing.T, fits int) {
	documents := func(objects ...*harness.Object) []byte {
		var texts [][]byte
		for _, o := range objects {
			text, err := yaml.Marshal(o)
			harness.Check(t, err)
			texts = append(texts, text)
		}
		return bytes.Join(texts, []byte("---\n"))
	}
	for name, text := range map[string][]byte{
		"cluster.yaml":  documents(s.cluster...),
		"workload.yaml": documents(s.trial.Workload.Object),
		"fits":          fmt.Appendln(nil, fits),
	} {
		harness.Check(t, os.WriteFile(filepath.Join(t.ArtifactDir(), name), text, 0o644))
	}
}
