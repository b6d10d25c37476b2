package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func TestFivePools(t *testing.T) {
	sh := newShell(t)
	model := &headroompb.GetResourceModelResponse{}
	for flags, want := range map[string]int32{"": 1000, "--tolerate taint1": 2000, "--tolerate taint1 -l pool=pool1": 1000} {
		sh.decode("headroom model --demo "+flags, model)
		if model.GetMerged().GetNodes() != want {
			t.Errorf("model %s reaches %d nodes, want %d", flags, model.GetMerged().GetNodes(), want)
		}
	}
	nodes := map[string]int32{}
	for _, p := range model.GetPartitions() {
		var keys string
		for _, taint := range p.GetTaints() {
			keys += taint.GetKey()
		}
		nodes[keys] = p.GetModel().GetNodes()
	}
	if diff := cmp.Diff(map[string]int32{"": 1000, "taint1": 1000, "taint2": 1000, "taint3": 1000, "taint4": 1000}, nodes); diff != "" {
		t.Errorf("nodes by taint:\n%s", diff)
	}

	tolerant := sh.estimate("--demo -f examples/pools/tolerant.yaml")
	dedicated := sh.estimate("--demo -f examples/pools/dedicated.yaml")
	general := sh.estimate("--demo --requests cpu=2,memory=4Gi")
	if tolerant.GetReachableNodes() != 2000 || dedicated.GetReachableNodes() != 1000 {
		t.Errorf("the workloads reach %d and %d nodes, want 2,000 and 1,000", tolerant.GetReachableNodes(), dedicated.GetReachableNodes())
	}
	if both, a, b := tolerant.GetMaxReplicas(), general.GetMaxReplicas(), dedicated.GetMaxReplicas(); both != a+b || a == 0 || b == 0 {
		t.Errorf("%d fit in both pools, but %d and %d in each", both, a, b)
	}
	sh.wantFits("--demo -f examples/pools/tolerant.yaml --exclude-nodes pool=general", dedicated.GetMaxReplicas())
}

type plan struct {
	Fits      bool
	Shortfall int
	Clusters  []share
}

type share struct {
	Name                  string
	MaxReplicas, Replicas int
}

func (sh *shell) wantPlan(flags string, want plan) {
	sh.t.Helper()
	var got plan
	harness.Check(sh.t, json.Unmarshal([]byte(sh.run("headroom plan -o json "+flags).want(0).stdout), &got))
	if diff := cmp.Diff(want, got); diff != "" {
		sh.t.Errorf("plan %s:\n%s", flags, diff)
	}
}

func TestTwoClustersWithDifferentTaints(t *testing.T) {
	sh := newShell(t)
	server := harness.Serve(t, "--from-file="+harness.Path(t, "examples/two-clusters/two.yaml"))
	for _, two := range []string{"examples/two-clusters/two.yaml", server.Address + " --plaintext"} {
		flags := "--cluster one=examples/two-clusters/one.yaml --cluster two=" + two + " -f examples/two-clusters/"
		sh.wantPlan(flags+"tolerates-taint1.yaml", plan{Fits: true, Clusters: []share{{"one", 100, 10}, {"two", 200, 20}}})
		sh.wantPlan(flags+"tolerates-taint2.yaml", plan{Fits: true, Clusters: []share{{"one", 100, 30}, {"two", 0, 0}}})
	}
}

// note returns the message of an estimate's note, or "".
func note(e *headroompb.EstimateResponse, code string) string {
	for _, n := range e.GetNotes() {
		if n.GetCode() == code {
			return n.GetMessage()
		}
	}
	return ""
}

func TestCordonedZone(t *testing.T) {
	sh := newShell(t)
	const flags = "--from-file examples/zones/cluster.yaml -f examples/zones/"

	hard := sh.wantFits(flags+"hard-spread.yaml", 1)
	if limit := hard.GetLimit(); limit.GetRule() != "topology-spread" || !strings.Contains(limit.GetDetail(), "backup") ||
		!strings.Contains(note(hard, "honor-taints"), "nodeTaintsPolicy: Honor") {
		t.Errorf("a hard spread does not name the zone and the remedy: %v", hard)
	}
	if honor := sh.wantFits(flags+"honor-taints.yaml", 8); len(honor.GetNotes()) > 0 {
		t.Errorf("notes after the remedy: %v", honor.GetNotes())
	}
	soft := sh.wantFits(flags+"soft-spread.yaml", 8)
	if soft.GetLimit().GetRule() != "resource" || !strings.Contains(note(soft, "soft-spread"), "backup") {
		t.Errorf("a soft spread limits, or has no note about the zone: %v", soft)
	}
}

func TestTolerationSeconds(t *testing.T) {
	sh := newShell(t)
	const flags = "--from-file examples/toleration-seconds/cluster.yaml -f examples/toleration-seconds/"

	if e := sh.wantFits(flags+"refuses-spot.yaml", 8); !strings.Contains(note(e, "toleration-seconds"), "spot") {
		t.Errorf("no warning about the toleration: %v", e)
	}
	e := sh.wantFits(flags+"five-minutes.yaml", 8)
	evicted := map[int64]int32{}
	for _, p := range e.GetPartitions() {
		evicted[p.GetEvictedAfterSeconds()] += p.GetReplicas()
	}
	if !cmp.Equal(evicted, map[int64]int32{0: 4, 300: 4}) || note(e, "temporary-room") == "" || note(e, "toleration-seconds") != "" {
		t.Errorf("half the room should be marked as lasting 300 s: %v", e)
	}
}

func TestLosingACluster(t *testing.T) {
	sh := newShell(t)
	const flags = "-f examples/failover/web.yaml --cluster east=examples/failover/east.yaml --cluster west=examples/failover/west.yaml"
	sh.wantPlan(flags, plan{Fits: true, Clusters: []share{{"east", 48, 20}, {"west", 24, 10}}})
	sh.wantPlan(flags+" --without west", plan{Fits: true, Clusters: []share{{"east", 48, 30}, {"west", 0, 0}}})
	sh.wantPlan(flags+" --without east", plan{Shortfall: 6, Clusters: []share{{"east", 0, 0}, {"west", 24, 24}}})
	sh.wantPlan(flags+" --without east --replicas 15", plan{Fits: true, Clusters: []share{{"east", 0, 0}, {"west", 24, 15}}})
	sh.run("headroom plan "+flags+" --without east --require 30").want(3, "30 replicas do not fit without east: 6 short")

	down := " --plaintext --cluster north=" + harness.FreeAddress(t)
	sh.run("headroom plan "+flags+down).want(1, "cluster north", "--without north")
	sh.run("headroom plan "+flags+down+" --without north").want(0, "30 replicas fit without north")
}
