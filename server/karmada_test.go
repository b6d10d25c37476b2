package server

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

func about(ctx context.Context, name string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "object", "kind=Deployment, name=shop/"+name)
}

// recorded returns requests that three releases of karmada-scheduler sent, by file name.
func recorded(t testing.TB) map[string][]byte {
	paths, _ := filepath.Glob("testdata/wire/*.bin")
	if len(paths) != 5 {
		t.Fatalf("found %d recorded requests, want 5", len(paths))
	}
	requests := map[string][]byte{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		requests[filepath.Base(path)] = data
	}
	return requests
}

func TestEveryReleasesRequestDecodesTheSame(t *testing.T) {
	pod := &karmada.Requirements{
		PriorityClassName: "high",
		Requests:          corev1.ResourceList{"cpu": resource.MustParse("500m"), "memory": resource.MustParse("1Gi"), "nvidia.com/gpu": resource.MustParse("1")},
		NodeClaim: karmada.NodeClaim{
			NodeSelector: map[string]string{"pool": "gpu"},
			NodeAffinity: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{"a", "b"}},
			}}}},
			Tolerations: []corev1.Toleration{
				{Key: "dedicated", Operator: corev1.TolerationOpEqual, Value: "ml", Effect: corev1.TaintEffectNoSchedule},
				{Key: "maintenance", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300))},
			},
		},
	}
	for name, data := range recorded(t) {
		want := estimator.Question{Subject: estimator.Subject{Namespace: "default", Requirements: pod}, FromScheduler: true, UseReservations: true}
		if component := map[string]string{"v1.18.2-assumed.bin": "app-0", "v1.19-assumed.bin": "app-1"}[name]; component != "" {
			want.Assumed = []estimator.AssumedWorkload{{Namespace: "default", Components: []karmada.Component{{Name: component, Replicas: 5, Requirements: pod}}}}
		}
		request := &karmadapb.MaxAvailableReplicasRequest{}
		if err := proto.Unmarshal(data, request); err != nil || request.GetCluster() != "member1" {
			t.Fatalf("%s is for cluster %q: %v", name, request.GetCluster(), err)
		}
		got, err := decodeReplicasQuestion(request, snapshot.Ref{})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v, -want +got:\n%s", name, err, diff)
		}
	}
}

func TestABadRequestIsAnErrorUnlessKarmadaSentIt(t *testing.T) {
	f := serve(t, nodes(t, 1))
	bad := map[string]string{
		"cluster: ":                             `{cluster: member2}`,
		`resourceRequest["cpu"]: "-1"`:          `{cluster: member1, replicaRequirements: {resourceRequest: {cpu: {string: "-1"}}}}`,
		`resourceRequest["memory"]: "lots"`:     `{cluster: member1, replicaRequirements: {resourceRequest: {memory: {string: lots}}}}`,
		`resourceRequestBytes["cpu"]`:           `{cluster: member1, replicaRequirements: {resourceRequestBytes: {cpu: "/w=="}}}`,
		"nodeClaim.nodeAffinityBytes":           `{cluster: member1, replicaRequirements: {nodeClaim: {nodeAffinityBytes: "/w=="}}}`,
		"nodeClaim.tolerationsBytes[0]":         `{cluster: member1, replicaRequirements: {nodeClaim: {tolerationsBytes: ["/w=="]}}}`,
		"assumedWorkloads[0].components[0].rep": `{cluster: member1, assumedWorkloads: [{components: [{replicas: -1}]}]}`,
	}
	for field, text := range bad {
		request := parse(t, &karmadapb.MaxAvailableReplicasRequest{}, "%s", text)
		_, err := f.karmada.MaxAvailableReplicas(t.Context(), request)
		wantStatus(t, err, codes.InvalidArgument, field)
		if reply, err := f.karmada.MaxAvailableReplicas(about(t.Context(), "web"), request); err != nil || reply.GetMaxReplicas() != -1 {
			t.Errorf("Karmada got %v and %v for %s, want -1", reply, err, text)
		}
	}
	if want := fmt.Sprintf(`headroom_degraded_answers_total{reason="invalid-request"} %d`, 2*len(bad)); !strings.Contains(f.scrape(), want) {
		t.Errorf("the metrics lack %s", want)
	}
}

func TestBytesThatAreNoMessageFollowTheSameRule(t *testing.T) {
	f := serve(t, nodes(t, 1))
	garbage := &emptypb.Empty{}
	reply := &karmadapb.MaxAvailableComponentSetsResponse{}
	garbage.ProtoReflect().SetUnknown([]byte{0x0a, 0x7f})
	const method = karmadapb.Estimator_MaxAvailableComponentSets_FullMethodName
	wantStatus(t, f.conn.Invoke(t.Context(), method, garbage, reply), codes.InvalidArgument, "request")
	if err := f.conn.Invoke(about(t.Context(), "web"), method, garbage, reply); err != nil || reply.GetMaxSets() != -1 {
		t.Errorf("Karmada got %v and %v, want -1", reply, err)
	}
}

func TestAnswers(t *testing.T) {
	f := serve(t, nodes(t, 2))
	for requirements, want := range map[string]int32{
		`null`:                                   110,
		`{resourceRequest: {cpu: {string: 5m}}}`: 110,
		`{resourceRequest: {cpu: {string: "5"}}}`:                                          0,
		`{resourceRequest: {cpu: {string: "1e999999999"}}}`:                                0,
		`{resourceRequest: {cpu: {string: "1e-999999999"}}}`:                               110,
		`{resourceRequest: {example.com/gpu: {string: "0"}}}`:                              110,
		`{nodeClaim: {tolerations: [{operator: Exists}]}}`:                                 220,
		`{nodeClaim: {tolerations: [` + strings.Repeat("{operator: Exists},", 257) + `]}}`: -1,
	} {
		reply, err := f.karmada.MaxAvailableReplicas(t.Context(), parse(t, &karmadapb.MaxAvailableReplicasRequest{}, "{cluster: member1, replicaRequirements: %s}", requirements))
		if err != nil || reply.GetMaxReplicas() != want {
			t.Errorf("%.80s: got %v and %v, want %d", requirements, reply, err, want)
		}
	}
	for kind, want := range map[string]int32{"apiVersion: apps/v1, kind: Deployment": 0, "kind: DaemonSet": -1, "apiVersion: example.com/v1, kind: Job": -1} {
		reply, err := f.karmada.GetUnschedulableReplicas(t.Context(), parse(t, &karmadapb.UnschedulableReplicasRequest{}, "{cluster: member1, resource: {%s, namespace: shop, name: web}}", kind))
		if err != nil || reply.GetUnschedulableReplicas() != want {
			t.Errorf("%s: got %v and %v, want %d", kind, reply, err, want)
		}
	}
}

func TestBeforeTheFirstSyncKarmadaGetsNoOpinion(t *testing.T) {
	silent := loopback(t)
	defer func() { _ = silent.Close() }()
	unread, err := snapshot.Watch(&rest.Config{Host: silent.Addr().String()}, snapshot.WatchOptions{})
	if err != nil {
		t.Fatal(err)
	}
	f := serve(t, unread)
	if reply, err := f.karmada.MaxAvailableReplicas(t.Context(), &karmadapb.MaxAvailableReplicasRequest{Cluster: "member1"}); err != nil || reply.GetMaxReplicas() != -1 {
		t.Errorf("got %v and %v, want -1", reply, err)
	}
	_, err = f.api.ListHolds(t.Context(), &headroompb.ListHoldsRequest{})
	wantStatus(t, err, codes.Unavailable, "not been read")
}

func TestObjectMetadata(t *testing.T) {
	for text, want := range map[string]snapshot.Ref{
		"kind=Deployment, name=shop/web":      {Kind: "Deployment", Namespace: "shop", Name: "web"},
		"kind=ClusterRole, name=/system:view": {Kind: "ClusterRole", Name: "system:view"},
		"kind=Deployment, name=shop/":         {},
		"kind=Deployment, name=../secrets":    {},
		"kind=Deployment, name=shop/a/b":      {},
		"kind=Deployment, name=shop/\x1b[2J":  {},
		"name=shop/web":                       {},
	} {
		if got := parseObject(text); got != want {
			t.Errorf("%q names %v, want %v", text, got, want)
		}
	}
}

func FuzzObjectMetadata(f *testing.F) {
	f.Add("kind=Deployment, name=shop/web")
	f.Add("kind=,name=/\n")
	f.Fuzz(func(t *testing.T, text string) {
		ref := parseObject(text)
		if ref == (snapshot.Ref{}) {
			return
		}
		if again := parseObject("kind=" + ref.Kind + ", name=" + ref.Namespace + "/" + ref.Name); again != ref || limits.Printable(ref.String()) != ref.String() {
			t.Errorf("%q names %q, which is not plain text or reads back as %q", text, ref, again)
		}
	})
}

func FuzzRequests(f *testing.F) {
	for _, data := range recorded(f) {
		f.Add(data)
	}
	e := estimator.New(nodes(f, 3), estimator.Options{})
	members := fleet.Fixed(nil, map[string]*estimator.Estimator{"": e})
	var running sync.WaitGroup
	f.Cleanup(running.Wait)
	ctx := f.Context()
	running.Go(func() { members.Run(ctx, 0) })
	awaitReading(f, members)
	f.Fuzz(func(t *testing.T, data []byte) {
		check := func(question estimator.Question, err error) {
			if err != nil {
				if failureOf(err).code != codes.InvalidArgument {
					t.Errorf("decoding failed with %v", err)
				}
			} else if answer, err := e.Estimate(t.Context(), question); err == nil && (answer.Replicas < 0 || answer.Replicas > 330 && question.Components == nil) {
				t.Errorf("%d replicas fit in 330 pod slots", answer.Replicas)
			}
		}
		if request := (&karmadapb.MaxAvailableReplicasRequest{}); proto.Unmarshal(data, request) == nil {
			check(decodeReplicasQuestion(request, snapshot.Ref{}))
		}
		if request := (&karmadapb.MaxAvailableComponentSetsRequest{}); proto.Unmarshal(data, request) == nil {
			check(decodeSetsQuestion(request, snapshot.Ref{}))
		}
	})
}
