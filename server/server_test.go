package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a server for member1 on loopback, with its clients.
type fixture struct {
	*Server
	conn    *grpc.ClientConn
	karmada karmadapb.EstimatorClient
	api     headroompb.HeadroomServiceClient
}

// nodes is n nodes of 4 CPUs. Each but the first has a taint of its own.
func nodes(t testing.TB, n int) *snapshot.Snapshot {
	var dump strings.Builder
	for i := range n {
		taints := fmt.Sprintf("{key: own-%d, effect: NoSchedule}", i)
		if i == 0 {
			taints = ""
		}
		fmt.Fprintf(&dump, "---\n{apiVersion: v1, kind: Node, metadata: {name: n%d}, spec: {taints: [%s]}, status: {allocatable: {cpu: 4, pods: 110}}}\n", i, taints)
	}
	s := snapshot.New()
	if err := s.Load("test", strings.NewReader(dump.String()), func(runtime.Object) error { return nil }); err != nil {
		t.Fatal(err)
	}
	return s
}

func fleetOf(cluster *snapshot.Snapshot) *fleet.Fleet {
	return fleet.Fixed(nil, map[string]*estimator.Estimator{"member1": estimator.New(cluster, estimator.Options{WorkBudget: time.Minute})})
}

func awaitReading(t testing.TB, f *fleet.Fleet) {
	if err := f.AwaitReading(t.Context(), 0, func(fleet.Size) {}); err != nil {
		t.Fatal(err)
	}
}

func loopback(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func serve(t testing.TB, cluster *snapshot.Snapshot) fixture {
	listener := loopback(t)
	return serveOn(t, cluster, Config{}, listener, listener.Addr())
}

func serveOn(t testing.TB, cluster *snapshot.Snapshot, config Config, listener net.Listener, address net.Addr) fixture {
	s, err := New(fleetOf(cluster), config)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := grpc.NewClient(address.String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	served := make(chan error)
	go func() { served <- s.Serve(ctx, listener) }()
	t.Cleanup(func() {
		closed := conn.Close()
		stop()
		if err := errors.Join(closed, <-served); err != nil {
			t.Error(err)
		}
	})
	if !cluster.Live() {
		awaitReading(t, s.fleet)
	}
	return fixture{s, conn, karmadapb.NewEstimatorClient(conn), headroompb.NewHeadroomServiceClient(conn)}
}

// parse fills a message from YAML, in the form that grpcurl takes.
func parse[M proto.Message](t testing.TB, message M, format string, args ...any) M {
	t.Helper()
	text, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	if err == nil {
		err = protojson.Unmarshal(text, message)
	}
	if err != nil {
		t.Fatal(err)
	}
	return message
}

func (f fixture) scrape() string {
	mux := http.NewServeMux()
	reply := httptest.NewRecorder()
	f.HandleMetrics(mux)
	mux.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return reply.Body.String()
}

func wantStatus(t testing.TB, err error, code codes.Code, mention string) {
	t.Helper()
	if s := status.Convert(err); s.Code() != code || !strings.Contains(s.Message(), mention) {
		t.Errorf("got %v, want %s that mentions %q", err, code, mention)
	}
}

func TestHalfATLSConfigurationIsAnError(t *testing.T) {
	for _, config := range []Config{{CertFile: "tls.crt"}, {KeyFile: "tls.key"}, {ClientCAFile: "ca.crt"}, {ClientCAFile: "ca.crt", SkipClientVerify: true}} {
		if _, err := New(fleetOf(snapshot.New()), config); err == nil || !strings.Contains(err.Error(), "half configured") {
			t.Errorf("%+v gave %v", config, err)
		}
	}
}

// exposed is a loopback listener that claims to be on every interface.
type exposed struct{ net.Listener }

func (exposed) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

func TestWritingOffLoopbackNeedsACertificateOrTheFlag(t *testing.T) {
	for open, want := range map[bool]codes.Code{false: codes.PermissionDenied, true: codes.OK} {
		listener := loopback(t)
		f := serveOn(t, nodes(t, 1), Config{OpenReservations: open}, exposed{listener}, listener.Addr())
		_, err := f.api.Reserve(t.Context(), parse(t, &headroompb.ReserveRequest{}, "{name: r, replicas: 1, workload: {requirements: {}}}"))
		wantStatus(t, err, want, "")
		_, err = f.api.Release(t.Context(), &headroompb.ReleaseRequest{Name: "r"})
		wantStatus(t, err, want, "")
		_, err = f.api.ListReservations(t.Context(), &headroompb.ListReservationsRequest{})
		wantStatus(t, err, codes.OK, "")
	}
}

func TestPartitionLabelsStayBounded(t *testing.T) {
	metrics := serve(t, nodes(t, 300)).scrape()
	if got := strings.Count(metrics, "\nheadroom_partition_nodes{"); got != maxPartitionLabels+1 {
		t.Errorf("%d partitions are labelled, want %d and the rest", got, maxPartitionLabels)
	}
	if want := `headroom_partition_free{partition="other",resource="cpu"} 1120`; !strings.Contains(metrics, want) {
		t.Errorf("the metrics lack %s", want)
	}
}
