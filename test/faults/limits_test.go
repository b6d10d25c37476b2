package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/faults/portrait"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func times[T any](n int, each func(i int) T) []T {
	items := make([]T, n)
	for i := range items {
		items[i] = each(i)
	}
	return items
}

// podLimits each make a pod large in one way, without changing how many fit.
var podLimits = []struct {
	name  string
	limit int
	grow  func(pod *corev1.PodSpec, n int)
}{
	{"tolerations", 256, func(pod *corev1.PodSpec, n int) {
		pod.Tolerations = times(n, func(i int) corev1.Toleration {
			return corev1.Toleration{Key: fmt.Sprint("k", i), Operator: corev1.TolerationOpExists}
		})
	}},
	{"affinity terms", 1024, func(pod *corev1.PodSpec, n int) {
		pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: times(n, func(i int) corev1.NodeSelectorTerm {
				return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: fmt.Sprint("k", i), Operator: corev1.NodeSelectorOpDoesNotExist}}}
			}),
		}}}
	}},
}

func TestPodLimits(t *testing.T) {
	s := serve(t, "--kubeconfig="+steadyMember(t).Kubeconfig, "--work-budget=1m")
	for _, c := range podLimits {
		for n, want := range map[int]int{c.limit: room, c.limit + 1: -1} {
			pod := &corev1.Pod{Spec: web(t).Template.Spec}
			pod.Name = "large"
			c.grow(&pod.Spec, n)
			w := harness.NewWorkload(t, harness.ToObject(t, pod))
			for _, encoding := range []harness.Encoding{harness.Old, harness.Both, harness.New} {
				if got := s.Call(t, "", w.Requirements().Request(t, encoding)); got != want {
					t.Errorf("%d %s, in the %s encoding: Karmada gets %d, want %d", n, c.name, encoding, got, want)
				}
			}
			_, err := s.API.Estimate(t.Context(), &headroompb.EstimateRequest{Workload: portrait.Manifest(t, w)})
			if want == room {
				harness.Check(t, err)
			} else {
				wantCode(t, fmt.Sprint(n, " ", c.name), err, codes.InvalidArgument)
			}
		}
	}
	if s.Metric(t, "headroom_degraded_answers_total", "reason=too-large") == 0 {
		t.Error("no answer was counted as too-large")
	}
}

func TestRequestLimits(t *testing.T) {
	s := serve(t, "--kubeconfig="+steadyMember(t).Kubeconfig, "--work-budget=1m")
	tiny := harness.Requirements{ResourceRequest: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m")}}
	for _, c := range []struct {
		name  string
		limit int
		ask   func(n int) int
	}{
		{"resources", 256, func(n int) int {
			r := harness.Requirements{ResourceRequest: corev1.ResourceList{}}
			for i := range n {
				r.ResourceRequest[corev1.ResourceName(fmt.Sprint("example.com/r", i))] = resource.MustParse("1")
			}
			return s.Call(t, "", r.Request(t, harness.New))
		}},
		{"components", 64, func(n int) int {
			reply, err := s.Karmada.MaxAvailableComponentSets(t.Context(), &karmadapb.MaxAvailableComponentSetsRequest{
				Cluster:    harness.Cluster,
				Components: times(n, func(i int) *karmadapb.Component { return tiny.Component(t, harness.New, fmt.Sprint("c", i), 1) }),
			})
			harness.Check(t, err)
			return int(reply.GetMaxSets())
		}},
		{"assumed workloads", 10_000, func(n int) int {
			request := tiny.Request(t, harness.New)
			request.AssumedWorkloads = times(n, func(i int) *karmadapb.AssumedWorkload {
				return &karmadapb.AssumedWorkload{Namespace: "default", Components: []*karmadapb.Component{tiny.Component(t, harness.New, fmt.Sprint("w", i), 1)}}
			})
			return s.Call(t, "", request)
		}},
	} {
		if at, past := c.ask(c.limit), c.ask(c.limit+1); at < 0 || past != -1 {
			t.Errorf("%d %s give %d, and one more gives %d; want a number and then -1", c.limit, c.name, at, past)
		}
	}
}

func TestMessageLimits(t *testing.T) {
	s := serve(t, "--kubeconfig="+steadyMember(t).Kubeconfig)
	sized := func(mebibytes int) *karmadapb.MaxAvailableReplicasRequest {
		padding := corev1.Toleration{Key: "padding", Value: strings.Repeat("x", mebibytes<<20)}
		r := web(t).Requirements()
		r.NodeClaim = &harness.NodeClaim{Tolerations: []corev1.Toleration{padding}}
		return r.Request(t, harness.New)
	}
	for mebibytes, want := range map[int]int{3: room, 4: -1, 15: -1} {
		if got := s.Call(t, "", sized(mebibytes)); got != want {
			t.Errorf("just over %d MiB gives %d, want %d", mebibytes, got, want)
		}
	}
	_, err := s.Karmada.MaxAvailableReplicas(t.Context(), sized(16))
	wantCode(t, "over 16 MiB", err, codes.ResourceExhausted)

	_, err = s.API.Estimate(t.Context(), &headroompb.EstimateRequest{Workload: &headroompb.Workload{Source: &headroompb.Workload_Requirements{
		Requirements: &headroompb.Requirements{NodeSelector: map[string]string{"padding": strings.Repeat("x", 4<<20)}},
	}}})
	wantCode(t, "over 4 MiB to Headroom's own API", err, codes.InvalidArgument)
	s.AwaitAnswer(t, web(t), room)
}

func TestReservationLimit(t *testing.T) {
	const limit = 5000
	member := newMember(t)
	const nowhere = `namespace: default, replicas: 1, template: {spec: {nodeSelector: {pool: none}, containers: [{name: main}]}}`
	granted := harness.Parse(t, `
apiVersion: headroom-k8s.io/v1alpha1
kind: Reservation
metadata: {generation: 1}
spec: {%[1]s, ttlSeconds: 3600}
status: {observedGeneration: 1, grant: {%[1]s, expiresAt: %[2]q}}
`, nowhere, time.Now().Add(time.Hour).UTC().Format(metav1.RFC3339Micro))[0]
	granted.SetCreationTimestamp(metav1.Now())
	member.StopAPIServer() // it starts again with all of them in its cache
	etcd(t).Store(t, member).PutAll(t, slices.Values(times(limit-1, func(i int) runtime.Object {
		reservation := granted.DeepCopy()
		reservation.SetName(fmt.Sprint("r", i))
		reservation.SetUID(types.UID(reservation.GetName()))
		return reservation
	})))
	member.StartAPIServer(t)
	s := serve(t, "--kubeconfig="+member.Kubeconfig, "--work-budget=1m")
	harness.Check(t, reserve(t, s, "last"))
	wantCode(t, "one reservation too many", reserve(t, s, "extra"), codes.InvalidArgument)
	if err := reserve(t, s, "last"); err != nil {
		t.Errorf("renewing at the limit: %v", err)
	}
}

// gRPC clients queue calls past the limit that the server announces in its HTTP/2 settings.
func TestStreamLimit(t *testing.T) {
	t.Parallel()
	s := serve(t, "--kubeconfig="+steadyMember(t).Kubeconfig)
	wantNoLeak := watchGoroutines(t, s)
	open := func(ctx context.Context) error {
		_, err := s.Conn.NewStream(ctx, &grpc.StreamDesc{}, karmadapb.Estimator_MaxAvailableReplicas_FullMethodName)
		return err
	}
	held, release := context.WithTimeout(t.Context(), harness.Patience)
	defer release()
	for range 256 {
		harness.Check(t, open(held))
	}
	brief, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	wantCode(t, "stream 257", open(brief), codes.DeadlineExceeded)
	if _, err := askInTime(t, karmadapb.NewEstimatorClient(harness.Dial(t, s.Address, nil)), web(t)); err != nil {
		t.Errorf("another connection: %v", err)
	}
	release()
	s.AwaitAnswer(t, web(t), room)
	wantNoLeak()
}

// Every call names a new workload, namespace, resource, label and taint.
func TestCallersGrowNothing(t *testing.T) {
	t.Parallel()
	profiles := harness.FreeAddress(t)
	s := serve(t, "--kubeconfig="+steadyMember(t).Kubeconfig, "--karmada-kubeconfig="+newControlPlane(t).Kubeconfig,
		"--enable-pprof", "--profiling-bind-address="+profiles)
	wantNoLeak := watchGoroutines(t, s)
	const calls = 3000
	round := func(n int) (heap float64, series int) {
		for i := range calls {
			name := fmt.Sprintf("n%d-%d-%s", n, i, strings.Repeat("x", 50))
			domain := strings.Repeat(name+".", 4) + "io/"
			r := harness.Requirements{Namespace: name, PriorityClassName: name,
				ResourceRequest: corev1.ResourceList{corev1.ResourceName(domain + name): resource.MustParse("1")},
				NodeClaim:       &harness.NodeClaim{NodeSelector: map[string]string{domain + name: name}, Tolerations: []corev1.Toleration{{Key: domain + name}}},
			}
			request := r.Request(t, harness.New)
			request.AssumedWorkloads = []*karmadapb.AssumedWorkload{{Namespace: name, Components: []*karmadapb.Component{r.Component(t, harness.New, name, 1)}}}
			s.Call(t, fmt.Sprintf("kind=K%d, name=%s/%[2]s", n*calls+i, name), request)
			if i%10 == 0 {
				request.Cluster = name
				if _, err := s.Karmada.MaxAvailableReplicas(t.Context(), request); err == nil {
					t.Fatal("a call about another cluster succeeded")
				}
				wantCode(t, "an unknown method", s.Conn.Invoke(t.Context(), "/"+name+"/"+name, request, request), codes.Unimplemented)
			}
		}
		for _, family := range s.Metrics(t) {
			series += len(family.GetMetric())
		}
		return portrait.LiveHeap(t, profiles), series
	}
	round(0) // fills the server's bounded buffers
	heapBefore, seriesBefore := round(1)
	heapAfter, seriesAfter := round(2)
	// Keeping any one of a call's long names would cost 300 bytes.
	if perCall := (heapAfter - heapBefore) / calls; perCall > 200 {
		t.Errorf("the live heap grew by %.0f bytes a call", perCall)
	}
	// A slow machine may show a new reason for degraded answers.
	if seriesAfter > seriesBefore+10 {
		t.Errorf("the metrics grew from %d series to %d", seriesBefore, seriesAfter)
	}
	wantNoLeak()
}

func TestMetricsStayBoundedWithATaintOnEveryNode(t *testing.T) {
	const nodes = 200
	member := etcd(t).StartPlane(t, harness.PlaneOptions{})
	for i := range nodes {
		member.ApplyYAML(t, `
apiVersion: v1
kind: Node
metadata: {name: n%[1]d}
spec: {taints: [{key: t%[1]d, effect: NoSchedule}]}
status: {allocatable: {cpu: "1", pods: "10", example.com/r%[1]d: "1"}}
`, i)
	}
	m := serve(t, "--kubeconfig="+member.Kubeconfig).Metrics(t)
	if got := len(m["headroom_partition_free"].GetMetric()); got > 21*16 || len(m["headroom_partition_nodes"].GetMetric()) != 21 {
		t.Errorf("there are %d series of free capacity, want 21 partitions of at most 16", got)
	}
	if counted, cpus := m.Sum("headroom_partition_nodes"), m.Sum("headroom_partition_free", "resource=cpu"); counted != nodes || cpus != nodes {
		t.Errorf("the partitions add up to %v nodes and %v CPUs, want %d of each", counted, cpus, nodes)
	}
}
