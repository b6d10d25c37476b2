package bench

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// timedServer is a fleet server with every feature on, and what has been timed of it.
type timedServer struct {
	*harness.Server
	*members
	b     *testing.B
	nodes int

	names []string
	times []time.Duration
}

// BenchmarkMethods calls each method of a live fleet server, and runs each command against it. Its two members have a usual
// size, and then ten times that.
func BenchmarkMethods(b *testing.B) {
	var runs [2]*timedServer
	var megabytes [2]float64
	for i, nodes := range []int{*nodeCount / 10, *nodeCount} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			s := newTimedServer(b, nodes)
			s.timeKarmadasCalls()
			s.timeOwnAPI()
			s.timeCommands()
			s.timeFeedback()
			runs[i], megabytes[i] = s, s.PeakMegabytes(b)
		})
	}
	if b.Failed() {
		return
	}
	fmt.Printf("\nMedians on a fleet server, with members of %d nodes against a tenth of them\n", *nodeCount)
	for i, name := range runs[1].names {
		row(name, "%v, %s the %v", micro(runs[1].times[i]), growth(b, name, runs[1].times[i], runs[0].times[i]), micro(runs[0].times[i]))
	}
	row("peak memory", "%.0f MB, %s", megabytes[1], growth(b, "memory", megabytes[1], megabytes[0]))
}

func newTimedServer(b *testing.B, nodes int) *timedServer {
	s := &timedServer{members: newMembers(b, nodes, nodes*replicas), b: b, nodes: nodes}
	s.karmada.StopAPIServer()
	s.etcd.Store(b, s.karmada).PutAll(b, assignedApps(b, nodes, "member0"))
	s.karmada.StartAPIServer(b)
	check := harness.FreeAddress(b)
	pools := harness.WriteFile(b, "pools.yaml", []byte("[{name: spare, labels: {pool: spare}, allocatable: {cpu: 16, memory: 64Gi}, maxNodes: 100}]"))
	var reading time.Duration
	s.Server, reading = s.start(b, 2, append(s.karmada.CheckFlags(b, check), "--node-pools="+pools,
		"--publish-summary", "--dry-run-pods=true", "--drill-interval=0", "--allow-unauthenticated-reservations")...)
	s.note("start to ready", reading)
	for _, name := range []string{"member0", "member1"} {
		s.karmada.Patch(b, harness.NewCluster(b, name, "", ""), "status: "+harness.RoomyStatus, "status")
	}
	s.karmada.Apply(b, checkRegistration(b, s.karmada, check))
	return s
}

func (s *timedServer) note(name string, took time.Duration) {
	s.names, s.times = append(s.names, name), append(s.times, took)
}

// time notes the median of five calls and as many more as a second allows.
func (s *timedServer) time(name string, call func(i int) error) {
	var all latencies
	for began := time.Now(); len(all) < 5 || time.Since(began) < time.Second; {
		sent := time.Now()
		if err := call(len(all)); err != nil {
			s.b.Fatalf("%s: %v", name, err)
		}
		all = append(all, time.Since(sent))
	}
	slices.Sort(all)
	s.note(name, all.median())
}

func failure[R any](_ R, err error) error { return err }

// drain reads a stream to its end.
func drain[R any](stream grpc.ServerStreamingClient[R], err error) error {
	for err == nil {
		_, err = stream.Recv()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *timedServer) timeKarmadasCalls() {
	b, ctx := s.b, s.b.Context()
	plain := harness.Reduce(requests(1)).Request(b, harness.New)
	s.time("MaxAvailableReplicas", func(int) error { return failure(s.Karmada.MaxAvailableReplicas(ctx, plain)) })
	sets := &karmadapb.MaxAvailableComponentSetsRequest{Cluster: harness.Cluster}
	for i, size := range []int32{1, 4, 12} {
		sets.Components = append(sets.Components, harness.Reduce(requests(1000-400*i)).Component(b, harness.New, fmt.Sprint("part", i), size))
	}
	s.time("MaxAvailableComponentSets", func(int) error { return failure(s.Karmada.MaxAvailableComponentSets(ctx, sets)) })
	app := &karmadapb.ObjectReference{ApiVersion: "apps/v1", Kind: "Deployment", Namespace: namespaceOf(1), Name: appName(1)}
	s.time("GetUnschedulableReplicas", func(int) error {
		return failure(s.Karmada.GetUnschedulableReplicas(ctx, &karmadapb.UnschedulableReplicasRequest{Cluster: harness.Cluster, Resource: app}))
	})
}

func (s *timedServer) timeOwnAPI() {
	b, ctx, member := s.b, s.b.Context(), harness.Cluster
	app := &headroompb.WorkloadReference{Kind: "Deployment", Namespace: namespaceOf(1), Name: appName(1)}
	byName := &headroompb.Workload{Source: &headroompb.Workload_Reference{Reference: app}}
	manifest := func(name string, app int) *headroompb.Workload {
		return &headroompb.Workload{Source: &headroompb.Workload_Manifest{Manifest: harness.JSON(b, harness.ToObject(b, deployment(name, app, 1)))}}
	}
	s.time("Estimate, with growth", func(int) error {
		return failure(s.API.Estimate(ctx, &headroompb.EstimateRequest{Cluster: member, Workload: byName}))
	})
	var dryRuns latencies
	for i := range 9 { // few, since they have a rate limit
		request, began := &headroompb.EstimateRequest{Cluster: member, Workload: manifest(fmt.Sprint("unseen-", i), i)}, time.Now()
		harness.Check(b, failure(s.API.Estimate(ctx, request)))
		dryRuns = append(dryRuns, time.Since(began))
	}
	slices.Sort(dryRuns)
	s.note("Estimate, with a dry run", dryRuns.median())
	s.time("GetResourceModel", func(int) error {
		return failure(s.API.GetResourceModel(ctx, &headroompb.GetResourceModelRequest{Cluster: member, ByNamespace: true}))
	})
	s.time("Reserve and Release", func(int) error {
		_, err := s.API.Reserve(ctx, &headroompb.ReserveRequest{Cluster: member, Name: "sale", Workload: byName, Replicas: 10})
		return errors.Join(err, failure(s.API.Release(ctx, &headroompb.ReleaseRequest{Cluster: member, Name: "sale"})))
	})
	s.time("ListReservations", func(int) error {
		return failure(s.API.ListReservations(ctx, &headroompb.ListReservationsRequest{Cluster: member}))
	})
	s.time("ListHolds", func(int) error { return failure(s.API.ListHolds(ctx, &headroompb.ListHoldsRequest{Cluster: member})) })
	s.time("ListRecentEstimates", func(int) error {
		return failure(s.API.ListRecentEstimates(ctx, &headroompb.ListRecentEstimatesRequest{}))
	})
	s.time("ListClusters", func(int) error { return failure(s.Fleet.ListClusters(ctx, &headroompb.ListClustersRequest{})) })
	s.time("ExplainBinding", func(int) error {
		return failure(s.Fleet.ExplainBinding(ctx, &headroompb.ExplainBindingRequest{Workload: app}))
	})
	s.time("GetStatus", func(int) error { return drain(s.Fleet.GetStatus(ctx, &headroompb.GetStatusRequest{})) })
	s.time("Plan", func(int) error {
		return failure(s.Drills.Plan(ctx, &headroompb.PlanRequest{Workload: byName, Replicas: new(int32(100))}))
	})
	s.time("Drill", func(int) error {
		return drain(s.Drills.Drill(ctx, &headroompb.DrillRequest{Lose: []string{"member0"}}))
	})
	together := &headroompb.PlaceTogetherRequest{Cluster: member}
	for i := range s.nodes / 50 {
		together.Workloads = append(together.Workloads, &headroompb.Submission{Workload: manifest(appName(i), i), Replicas: 50})
	}
	s.time("PlaceTogether", func(int) error { return failure(s.Drills.PlaceTogether(ctx, together)) })
}

func (s *timedServer) timeCommands() {
	app, member := " deployment/"+appName(1)+" -n "+namespaceOf(1), " --cluster="+harness.Cluster
	for _, line := range [][2]string{
		{"estimate", app + member}, {"model", member}, {"reserve", " sale --replicas=10" + app + member}, {"reservations", member}, {"holds", member},
		{"recent", ""}, {"clusters", ""}, {"why", app}, {"plan", " --replicas=100" + app}, {"status", ""},
	} {
		s.time("headroom "+line[0], func(int) error {
			runCommand(s.b, harness.HeadroomBinary(s.b), line[0]+line[1]+" --plaintext --server="+s.Address)
			return nil
		})
	}
	s.note("headroom release", runCommand(s.b, harness.HeadroomBinary(s.b), "release sale"+member+" --plaintext --server="+s.Address).wall)
}

func (s *timedServer) timeFeedback() {
	b := s.b
	for i := range 20 {
		s.karmada.Assign(b, s.karmada.Submit(b, harness.Deployment(b, "default", fmt.Sprint("checked-", i), 5, "1"), 5), 5)
	}
	s.note("the commit check, on average", meanCheck(b, s.Server))

	published := func() int64 {
		cluster := s.karmada.Get(b, harness.NewCluster(b, harness.Cluster, "", ""))
		nodes, _, _ := unstructured.NestedInt64(cluster.Object, "status", "nodeSummary", "totalNum")
		return nodes
	}
	harness.Await(b, "the nodes in the summary", int64(s.nodes), published)
	began := time.Now()
	s.member.Apply(b, harness.Node(b, "small", "1"))
	harness.Await(b, "the nodes in the summary", int64(s.nodes+1), published)
	s.note("from a new node to the summary", time.Since(began))
	s.note("from a large node to the first wake", timeFirstWake(b, s.members, s.Server))
}
