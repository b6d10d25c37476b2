package faults

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/faults/portrait"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// wantExactBurst plays the scheduler for twice as many one-CPU replicas as fit.
func wantExactBurst(t *testing.T, s *harness.Server, karmada *harness.Plane, fit int) {
	t.Helper()
	each, assigned := fit/4, 0
	for i := range 8 {
		w := harness.Deployment(t, "default", fmt.Sprint("burst-", i), each, "1")
		binding := karmada.Submit(t, w, each)
		got, err := askInTime(t, s.Karmada, w)
		if err != nil || got < 0 {
			t.Fatalf("Karmada got %d, %v", got, err)
		} else if got >= each {
			karmada.Assign(t, binding, each)
			assigned += each
		}
	}
	if assigned != fit {
		t.Errorf("%d replicas were assigned, and %d fit", assigned, fit)
	}
}

const serialName = "n0000000000"

// copies streams a list of an object that never ends, each under a new name.
func copies(t *testing.T, kind string, object runtime.Object) http.HandlerFunc {
	object.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
	object.(metav1.Object).SetName(serialName)
	raw, err := runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), object)
	harness.Check(t, err)
	event, err := (&metav1.WatchEvent{Type: "ADDED", Object: runtime.RawExtension{Raw: raw}}).Marshal()
	harness.Check(t, err)
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
		frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(event))), event...)
		before, _, _ := bytes.Cut(frame, []byte(serialName))
		var err error
		for i := 0; err == nil; i++ {
			copy(frame[len(before):], fmt.Sprintf("n%010d", i))
			_, err = w.Write(frame)
		}
	}
}

func endlessEvent(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_, err := io.WriteString(w, `{"type": "ADDED", "object": {"kind": "`)
	for text := bytes.Repeat([]byte("x"), 1<<20); err == nil; {
		_, err = w.Write(text)
	}
}

// joinEndless adds a member that is like a small one, but for the watch of one resource.
func joinEndless(t *testing.T, karmada *harness.Plane, resource string, watch http.HandlerFunc) {
	small, err := url.Parse(harness.StartProxy(t, steadyMember(t).Kubeconfig).URL())
	harness.Check(t, err)
	rest := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(small) }, FlushInterval: -1}
	rest.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path.Base(r.URL.Path) == resource && r.URL.Query().Has("watch") {
			watch(w, r)
		} else {
			rest.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() { _ = server.Config.Close() })
	karmada.ApplyYAML(t, "{apiVersion: v1, kind: Secret, metadata: {namespace: karmada-cluster, name: endless}, stringData: {token: any, caBundle: %q}}",
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	karmada.Apply(t, harness.NewCluster(t, "endless", server.URL, "endless"))
}

func TestAMemberPastALimitFailsAlone(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default"}, Spec: corev1.PodSpec{NodeName: "a", Containers: []corev1.Container{{Name: "main"}}}}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", Controller: new(true)}}
	bulky := &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Annotations: map[string]string{"bulk": strings.Repeat("x", 250<<10)}}}
	karmada := newControlPlane(t)
	for _, c := range []struct {
		resource  string
		watch     http.HandlerFunc
		cause     string
		megabytes float64
	}{
		{"nodes", copies(t, "Node", &corev1.Node{}), "more than 150000 nodes", 300},
		{"pods", copies(t, "Pod", pod), "more than 1500000 pods", 1500},
		{"limitranges", copies(t, "LimitRange", bulky), "more than 1024 MiB", 2500},
		{"reservations", endlessEvent, "more than 256 MiB in one piece", 1500},
	} {
		t.Run(c.resource, func(t *testing.T) {
			if c.resource == "pods" && hasRaceDetector(t) {
				t.Skip("so many take minutes, and go the way of the nodes")
			}
			karmada.StoreCredentials(t, c.resource, steadyMember(t))
			karmada.Apply(t, harness.NewCluster(t, harness.Cluster, steadyMember(t).Config.Host, c.resource))
			defer karmada.Wipe(t)
			s := launch(t, harness.ServerOptions{Fleet: true, Flags: []string{"--karmada-kubeconfig=" + karmada.Kubeconfig}})
			s.AwaitAnswers(t)
			joinEndless(t, karmada, c.resource, c.watch)
			wantExactBurst(t, s, karmada, room)
			s.AwaitReady(t, func() error {
				if got := s.Status(t, "endless"); got.GetState() != "failed" || !strings.Contains(got.GetFailure(), c.cause) {
					return fmt.Errorf("the member is {%v}", got)
				}
				return nil
			})
			if got := s.For("endless").Ask(t, web(t)); got != -1 {
				t.Errorf("Karmada gets %d for it, want -1", got)
			}
			s.AwaitState(t, harness.Cluster, "ready")
			wantProbesPass(t, s)
			wantMemoryWithin(t, s, c.megabytes)
		})
	}
}

func TestDrillsPastTheQueueAreToldToTryLater(t *testing.T) {
	const nodes, callers, queue = 100, 64, 16
	member, karmada := newMember(t), newControlPlane(t)
	hard := laborious(t, member, nodes)
	s := serve(t, "--kubeconfig="+member.Kubeconfig, "--karmada-kubeconfig="+karmada.Kubeconfig)
	s.AwaitAnswer(t, web(t), room+nodes)

	flood, giveUp := context.WithCancel(t.Context())
	var flooding sync.WaitGroup
	var refused atomic.Int32
	defer flooding.Wait()
	defer giveUp()
	request := &headroompb.PlaceTogetherRequest{Workloads: []*headroompb.Submission{{Workload: portrait.Manifest(t, hard), Replicas: 1_000_000}}}
	for range callers {
		flooding.Go(func() {
			if _, err := s.Drills.PlaceTogether(flood, request); status.Code(err) == codes.ResourceExhausted {
				refused.Add(1)
			}
		})
	}
	harness.Await(t, "the calls refused", callers-queue, refused.Load)
	drill, err := s.Drills.Drill(t.Context(), &headroompb.DrillRequest{LoseNodes: "zone=z0"})
	harness.Check(t, err)
	_, err = drill.Recv()
	wantCode(t, "a drill behind them", err, codes.ResourceExhausted)
	wantExactBurst(t, s, karmada, room+nodes)
	wantMemoryWithin(t, s, 500)

	giveUp()
	request = &headroompb.PlaceTogetherRequest{Workloads: []*headroompb.Submission{{Workload: oneCPU(), Replicas: 1}}}
	harness.Eventually(t, func() error {
		_, err := s.Drills.PlaceTogether(t.Context(), request)
		return err
	})
}

func TestTheSearchForNodesSaysWhenItHasRunOut(t *testing.T) {
	const nodes, pools, workloads, each = 3000, 6, 1000, 5
	member, karmada := newMember(t), newControlPlane(t)
	member.StopAPIServer()
	etcd(t).Store(t, member).PutAll(t, func(yield func(runtime.Object) bool) {
		for i := range nodes {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i), Labels: map[string]string{"pool": fmt.Sprint("p", i%pools)}}}
			node.Spec.Taints = []corev1.Taint{{Key: "batch", Effect: corev1.TaintEffectNoSchedule}}
			node.Status.Allocatable = corev1.ResourceList{"example.com/slot": resource.MustParse("1"), "pods": resource.MustParse("110")}
			if !yield(node) {
				return
			}
		}
	})
	member.StartAPIServer(t)
	s := serve(t, "--kubeconfig="+member.Kubeconfig, "--karmada-kubeconfig="+karmada.Kubeconfig)
	request := &headroompb.PlaceTogetherRequest{}
	for i := range workloads {
		w := harness.Deployment(t, "default", fmt.Sprint("batch-", i), each, "0").
			With(t, "{tolerations: [{key: batch, operator: Exists}], containers: [{name: main, image: app, resources: {limits: {example.com/slot: 1}}}]}")
		request.Workloads = append(request.Workloads, &headroompb.Submission{Workload: portrait.Manifest(t, w), Replicas: each})
	}
	harness.Await(t, "the nodes", nodes+2, func() int { return int(s.Status(t, harness.Cluster).GetNodes()) })

	var placing sync.WaitGroup
	placing.Go(func() {
		reply, err := s.Drills.PlaceTogether(t.Context(), request)
		const missing = workloads*each - nodes
		remedy, more := reply.GetResult().GetRemedy(), 0
		for _, pool := range remedy.GetNodes() {
			more += int(pool.GetCount())
		}
		if err != nil || reply.GetResult().GetShortfall() != missing || !remedy.GetOutOfBudget() || remedy.GetShortfall() != 0 || more < missing || more > missing*5/4 {
			t.Errorf("got %v, a shortfall of %d and {%v}; want at least %d nodes from a search that has run out", err, reply.GetResult().GetShortfall(), remedy, missing)
		}
	})
	defer placing.Wait()
	wantExactBurst(t, s, karmada, room)
	placing.Wait()
	wantMemoryWithin(t, s, 500)
}
