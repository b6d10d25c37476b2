package faults

import (
	"net/http"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/faults/portrait"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func TestMemberDownAtStart(t *testing.T) {
	t.Parallel()
	member := newMember(t)
	member.StopAPIServer()
	s := launch(t, harness.ServerOptions{Flags: []string{"--kubeconfig=" + member.Kubeconfig}})

	harness.Await(t, "/readyz", http.StatusOK, func() int { return probe(s, "/readyz") })
	wantProbesPass(t, s)
	wantNoOpinion(t, s)
	_, err := s.API.Estimate(t.Context(), &headroompb.EstimateRequest{Workload: portrait.Manifest(t, web(t))})
	wantCode(t, "Estimate", err, codes.Unavailable)
	wantCode(t, "Reserve", reserve(t, s, "early"), codes.Unavailable)
	if s.Metric(t, "headroom_degraded_answers_total", "reason=not-synced") == 0 {
		t.Error("no answer was counted as not-synced")
	}

	member.StartAPIServer(t)
	awaitChange(t, s, -1, room)
	harness.Eventually(t, func() error { return reserve(t, s, "late") })
	awaitGoroutines(t, s, settledGoroutines(t, "--kubeconfig="+member.Kubeconfig))
}

func TestMemberRestarts(t *testing.T) {
	t.Parallel()
	member := newMember(t)
	checkOutage(t, member, member.Kubeconfig, member.StopAPIServer, func() { member.StartAPIServer(t) })
}

func TestMemberGoesSilent(t *testing.T) {
	t.Parallel()
	member := newMember(t)
	path := newLink(t, member)
	checkOutage(t, member, path.kubeconfig, path.silence, path.restore)
}

// checkOutage takes two servers through one outage: it outlasts the staleness limit of only one.
func checkOutage(t *testing.T, member *harness.Plane, kubeconfig string, begin, end func()) {
	const limit = 6 * time.Second
	patient := serve(t, "--kubeconfig="+kubeconfig, "--max-staleness=1h")
	hasty := serve(t, "--kubeconfig="+kubeconfig, "--max-staleness="+limit.String())
	patientLeaks := watchGoroutines(t, patient)
	hastyLeaks := watchGoroutines(t, hasty)

	begin()
	awaitChange(t, hasty, room, -1)
	// Retries and reconnections must not pass for news of the cluster.
	harness.Stays(t, "the stale answer", limit+time.Second, -1, func() int { return hasty.Ask(t, web(t)) })
	wantNoOpinion(t, hasty)
	wantProbesPass(t, hasty)
	wantCode(t, "Reserve while stale", reserve(t, hasty, "stale"), codes.Unavailable)
	estimate, err := hasty.API.Estimate(t.Context(), &headroompb.EstimateRequest{Workload: portrait.Manifest(t, web(t))})
	harness.Check(t, err)
	if f := estimate.GetFreshness(); !f.GetStale() || f.GetAge().AsDuration() < limit || estimate.GetMaxReplicas() != room {
		t.Errorf("Estimate says %d with freshness {%v}, want %d marked stale and older than %v", estimate.GetMaxReplicas(), f, room, limit)
	}
	if m := hasty.Metrics(t); m.Sum("headroom_snapshot_age_seconds") < limit.Seconds() || m.Sum("headroom_degraded_answers_total", "reason=stale") == 0 {
		t.Error("the metrics do not show a stale snapshot")
	}
	if got := patient.Ask(t, web(t)); got != room {
		t.Errorf("within --max-staleness the answer is %d, want %d", got, room)
	}

	end()
	member.Apply(t, harness.Node(t, "c", "4"))
	awaitChange(t, patient, room, room+4)
	hasty.AwaitAnswer(t, web(t), room+4)
	harness.Eventually(t, func() error { return reserve(t, hasty, "recovered") })
	patient.AwaitAnswer(t, web(t), room+3)
	patientLeaks()
	hastyLeaks()
}

func TestQuietClusterIsNotStale(t *testing.T) {
	t.Parallel()
	const limit = 10 * time.Second
	s := serve(t, "--kubeconfig="+steadyMember(t).Kubeconfig, "--max-staleness="+limit.String())
	wantNoLeak := watchGoroutines(t, s)
	harness.Stays(t, "the answer", 5*limit/2, room, func() int { return s.Ask(t, web(t)) })
	wantNoLeak()
}

// awaitChange waits for the answer about [web] to go from one number to another, with no other
// number in between.
func awaitChange(t *testing.T, s *harness.Server, from, to int) {
	t.Helper()
	harness.Await(t, "the answer", to, func() int {
		got := s.Ask(t, web(t))
		if got != from && got != to {
			t.Fatalf("on its way from %d to %d the answer was %d", from, to, got)
		}
		return got
	})
}

// wantNoOpinion checks that each of Karmada's methods answers -1, and no error.
func wantNoOpinion(t *testing.T, s *harness.Server) {
	t.Helper()
	sets, err := s.Karmada.MaxAvailableComponentSets(t.Context(), &karmadapb.MaxAvailableComponentSetsRequest{
		Cluster: harness.Cluster, Components: []*karmadapb.Component{web(t).Requirements().Component(t, harness.New, "web", 1)},
	})
	harness.Check(t, err)
	unschedulable, err := s.Karmada.GetUnschedulableReplicas(t.Context(), &karmadapb.UnschedulableReplicasRequest{
		Cluster: harness.Cluster, Resource: &karmadapb.ObjectReference{ApiVersion: "apps/v1", Kind: "Deployment", Namespace: "default", Name: "web"},
	})
	harness.Check(t, err)
	got := [3]int{s.Ask(t, web(t)), int(sets.GetMaxSets()), int(unschedulable.GetUnschedulableReplicas())}
	if got != [3]int{-1, -1, -1} {
		t.Errorf("replicas, sets and unschedulable replicas are %v, want -1 for each", got)
	}
}

// reserve asks for one CPU that no workload consumes.
func reserve(t *testing.T, s *harness.Server, name string) error {
	_, err := s.API.Reserve(t.Context(), &headroompb.ReserveRequest{Name: name, Replicas: 1, Workload: oneCPU()})
	return err
}

func oneCPU() *headroompb.Workload {
	return &headroompb.Workload{Source: &headroompb.Workload_Requirements{
		Requirements: &headroompb.Requirements{Requests: map[string]string{"cpu": "1"}},
	}}
}

// settledGoroutines is how many goroutines a server has that has met no fault.
func settledGoroutines(t *testing.T, flags ...string) int {
	t.Helper()
	s := serve(t, flags...)
	defer s.Kill()
	return max(goroutines(t, s), goroutines(t, s))
}
