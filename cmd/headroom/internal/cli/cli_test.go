package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

const twoWorkloads = `
{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: main}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: b, namespace: shop}, spec: {containers: [{name: main}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}
`

func wantIn(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in:\n%s", part, got)
		}
	}
}

func TestListsFollowEveryPage(t *testing.T) {
	for _, command := range []string{"model", "holds", "recent", "reservations"} {
		for _, output := range []string{"table", "json", "yaml"} {
			out, err := new(fakeServer).run(t, "", command+" --server SERVER --plaintext -o "+output)
			if err != nil {
				t.Fatal(err)
			}
			wantIn(t, out, "entry0", "entry1", "entry2")
		}
	}
	if out, _ := new(fakeServer).run(t, "", "recent --server SERVER --plaintext --limit 2"); !strings.Contains(out, "entry1") || strings.Contains(out, "entry2") {
		t.Errorf("--limit 2 shows:\n%s", out)
	}
	if allPages(func(string) (string, error) { return "again", nil }) == nil {
		t.Error("no error for a list that does not end")
	}
}

func TestServersTextStaysTextAndStalenessShows(t *testing.T) {
	const controls = "\x1b\a\r\u009b\u202e"
	server := &fakeServer{text: controls + "end", reserveErr: status.Error(codes.Internal, controls)}
	for _, command := range []string{
		"estimate --requests cpu=1 --server SERVER", "model --server SERVER", "holds --server SERVER", "recent --server SERVER",
		"plan --requests cpu=1 --replicas 1 --cluster a=SERVER",
	} {
		for _, output := range []string{"table", "json", "yaml"} {
			out, err := server.run(t, "", command+" --plaintext -o "+output)
			if err != nil || strings.ContainsAny(out, controls) {
				t.Errorf("%s -o %s: %v, %q", command, output, err, out)
			}
			wantIn(t, strings.ToLower(out), "end", "stale")
		}
	}
	_, err := server.run(t, "", "reserve r --requests cpu=1 --replicas 1 --server SERVER --plaintext")
	if err == nil || strings.ContainsAny(err.Error(), controls) {
		t.Errorf("got error %q", err)
	}
}

func TestFlagsBecomeRequests(t *testing.T) {
	web := &headroompb.WorkloadReference{Kind: "Deployment", Namespace: "shop", Name: "web"}
	short := &headroompb.Workload{Namespace: "shop", Source: &headroompb.Workload_Requirements{Requirements: &headroompb.Requirements{
		Requests:          map[string]string{"cpu": "500m", "example.com/gpu": "1"},
		NodeSelector:      map[string]string{"pool": "a"},
		PriorityClassName: "high",
		Tolerations: []*headroompb.Toleration{
			{Key: "a", Operator: "Exists"},
			{Key: "b", Operator: "Equal", Value: "c", Effect: "NoSchedule"},
			{Operator: "Exists", Effect: "NoExecute"},
		},
	}}}
	const shortFlags = "-n shop --requests cpu=500m,example.com/gpu=1 -l pool=a --priority-class high --tolerate a,b=c:NoSchedule --tolerate *:NoExecute"
	for line, want := range map[string]proto.Message{
		"estimate deploy.apps/web -n shop --exclude-nodes zone=a --use-reservations": &headroompb.EstimateRequest{
			Workload:     &headroompb.Workload{Namespace: "shop", Source: &headroompb.Workload_Reference{Reference: web}},
			ExcludeNodes: "zone=a", UseReservations: true,
		},
		"reserve r --replicas 3 --ttl 1h --for deployment/web " + shortFlags: &headroompb.ReserveRequest{
			Name: "r", Workload: short, Replicas: 3, Ttl: durationpb.New(time.Hour), Consumer: web,
		},
	} {
		server := &fakeServer{}
		if _, err := server.run(t, "", line+" --server SERVER --plaintext"); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]proto.Message{want}, server.received(), protocmp.Transform()); diff != "" {
			t.Errorf("%s:\n%s", line, diff)
		}
	}
}

func TestEachWorkloadGoesWithItsNamespacesClaims(t *testing.T) {
	server := &fakeServer{}
	out, err := server.run(t, twoWorkloads, "estimate -f - --server SERVER --plaintext -o json")
	if err != nil {
		t.Fatal(err)
	}
	wantIn(t, out, `"items": [`, `"heldReplicas": 0`)
	var got [][2]int
	for _, request := range server.received() {
		var sent manifest.Set
		if err := sent.Read("request", strings.NewReader(request.(*headroompb.EstimateRequest).GetWorkload().GetManifest())); err != nil {
			t.Fatal(err)
		}
		got = append(got, [2]int{len(sent.Items), len(sent.Companions)})
	}
	if diff := cmp.Diff([][2]int{{1, 1}, {1, 0}}, got); diff != "" {
		t.Errorf("workloads and claims in each request:\n%s", diff)
	}
}

func TestSeveralWorkloadsAlwaysGiveItems(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: main}]}}\n---\n"
	const template = "{template: {spec: {containers: [{name: main}]}}}"
	for files, want := range map[string]int{
		pod: 0,
		pod + "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: b}, spec: " + template + "}":               2,
		pod + "{apiVersion: keda.sh/v1alpha1, kind: ScaledJob, metadata: {name: b}, spec: {jobTargetRef: " + template + "}}": 2,
		pod + "{apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, metadata: {name: b}}":                      1,
	} {
		for _, command := range []string{"estimate --server SERVER", "plan --cluster a=SERVER"} {
			out, err := new(fakeServer).run(t, files, command+" --plaintext -f - -o json")
			if err != nil {
				t.Fatal(err)
			}
			var got struct {
				MaxReplicas *int
				Items       []struct{ MaxReplicas int }
			}
			if err := json.Unmarshal([]byte(out), &got); err != nil || len(got.Items) != want || (got.MaxReplicas == nil) == (want == 0) {
				t.Errorf("%s of\n%s\ngives %v and\n%s\nwant %d items", command, files, err, out, want)
			}
		}
	}
}

func TestMistakesNameTheWayOut(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for line, want := range map[string]string{
		"model":                                           "try --demo",
		"model --demo --server SERVER":                    "--server and --demo each name a source",
		"model --context a --from-file b":                 "--context and --from-file each name a source",
		"model --server=":                                 "--server is empty",
		"model --demo --plaintext":                        "add --server",
		"model --server https://SERVER":                   "is not HOST:PORT",
		"model --server SERVER":                           "add --plaintext",
		"model --server SERVER --cert a":                  "--cert and --key go together",
		"model --server SERVER --plaintext --key a":       "--plaintext turns TLS off",
		"model dump.yaml":                                 "see `headroom model --help`",
		"model --demo -o xml":                             "use table, json or yaml",
		"model --demo --tolerate a:Never":                 "the effect must be",
		"model --demo --grade cpu":                        "RESOURCE=QUANTITY",
		"estimate --demo":                                 "name a workload",
		"estimate --demo web":                             "such as deployment/web",
		"estimate --demo cli.go":                          "put -f before it",
		"estimate --demo --requests mem=1":                `"mem" is not a resource`,
		"estimate --demo --requests cpu=-1":               "negative",
		"estimate --demo -f - --tolerate a":               "cannot go with -f",
		"estimate --demo -f - -n other":                   "Pod shop/b names its own namespace",
		"estimate --demo -f - pod/c":                      "only pod/a, pod/b",
		"estimate --from-file - -f -":                     "only once",
		"reserve r --demo -f - --replicas 1":              "would vanish",
		"release r --from-file a":                         "would vanish",
		"release R --server SERVER":                       "lower-case",
		"release r --server SERVER --plaintext":           "stock estimator",
		"reserve r --server SERVER -f -":                  "--replicas",
		"reserve r --server SERVER -f - --replicas 1":     "name one of pod/a, pod/b",
		"plan -f -":                                       "name the clusters",
		"plan -f - --cluster a=absent.yaml":               "neither HOST:PORT nor a file",
		"plan -f - --cluster a=SERVER --cluster a=SERVER": "given twice",
		"plan -f - --cluster a=SERVER --without b":        "they are a",
		"plan --requests cpu=1 --cluster a=SERVER":        "--replicas",
	} {
		_, err := new(fakeServer).run(t, twoWorkloads, line)
		if ExitCode(err) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want status 1 and %q", line, err, want)
		}
	}
}

func TestOnlyARefusalOfRoomExitsWithThree(t *testing.T) {
	exhausted := status.New(codes.ResourceExhausted, "too much")
	refused, err := exhausted.WithDetails(&headroompb.ReservationRefusal{MaxReplicas: 2})
	if err != nil {
		t.Fatal(err)
	}
	const line = "reserve r --requests cpu=1 --replicas 3 --server SERVER --plaintext -o json"
	out, err := (&fakeServer{reserveErr: refused.Err()}).run(t, "", line)
	if ExitCode(err) != 3 {
		t.Errorf("a refusal has status %d", ExitCode(err))
	}
	wantIn(t, out, `"maxReplicas": 2`)
	// gRPC uses the same code for a message that is too large.
	if _, err := (&fakeServer{reserveErr: exhausted.Err()}).run(t, "", line); ExitCode(err) != 1 {
		t.Errorf("%v has status %d", err, ExitCode(err))
	}
}

func TestASilentAPIServerIsGivenUp(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	defer silent.CloseClientConnections()
	kubeconfig := filepath.Join(t.TempDir(), "config")
	err := os.WriteFile(kubeconfig, []byte(`{clusters: [{name: c, cluster: {server: "`+silent.URL+`"}}],
  contexts: [{name: prod, context: {cluster: c}}]}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", kubeconfig)
	_, err = execute(t, "", "model --context prod --timeout 10ms")
	if err == nil {
		t.Fatal("no error")
	}
	wantIn(t, err.Error(), silent.URL+" sent nothing for 10ms")

	out, _ := execute(t, "", "__complete model --context=")
	wantIn(t, out, "prod\n")
}

func TestHelpFitsEightyColumns(t *testing.T) {
	for _, cmd := range Commands() {
		out, err := execute(t, "", cmd.Name()+" --help")
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(out) {
			if len(strings.TrimSuffix(line, "\n")) > 80 {
				t.Errorf("%s: %s", cmd.Name(), line)
			}
		}
	}
}
