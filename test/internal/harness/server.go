package harness

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
)

// Cluster is the member's name, unless ServerOptions give another.
const Cluster = "member1"

// ServerOptions say how to run `headroom serve`.
type ServerOptions struct {
	// Flags follow the harness's own, which are the cluster's name and the loopback addresses.
	Flags []string
	// Cluster replaces [Cluster] as the name to serve.
	Cluster string
	// Fleet serves every Cluster of the --karmada-kubeconfig among the Flags.
	Fleet bool
	// TLS is what the Server's clients dial with. They use plaintext if it is nil.
	TLS *tls.Config
	// Env adds NAME=value pairs to the environment.
	Env []string
}

// Server is `headroom serve`, with clients that outlast its restarts.
type Server struct {
	// Process is the current process: Restart replaces it.
	*Process
	// The listeners, each as host:port.
	Address, ProbeAddress, MetricsAddress string

	Conn    *grpc.ClientConn
	Karmada karmadapb.EstimatorClient
	API     headroompb.HeadroomServiceClient
	Fleet   headroompb.FleetServiceClient
	Drills  headroompb.DrillServiceClient

	owner   testing.TB // decides how long the process lives, across restarts
	options ServerOptions
}

// Serve starts a plaintext server and waits until it answers.
func Serve(t testing.TB, flags ...string) *Server {
	t.Helper()
	s := Launch(t, ServerOptions{Flags: flags})
	s.AwaitAnswers(t)
	return s
}

// Launch starts a server and does not wait for it.
func Launch(t testing.TB, options ServerOptions) *Server {
	t.Helper()
	options.Cluster = cmp.Or(options.Cluster, Cluster)
	s := &Server{Address: FreeAddress(t), ProbeAddress: FreeAddress(t), MetricsAddress: FreeAddress(t), owner: t, options: options}
	s.start(t)
	s.Conn = Dial(t, s.Address, options.TLS)
	s.Karmada, s.API = karmadapb.NewEstimatorClient(s.Conn), headroompb.NewHeadroomServiceClient(s.Conn)
	s.Fleet = headroompb.NewFleetServiceClient(s.Conn)
	s.Drills = headroompb.NewDrillServiceClient(s.Conn)
	return s
}

func (s *Server) start(t testing.TB) {
	t.Helper()
	whom := []string{"--cluster-name=" + s.options.Cluster}
	if s.options.Fleet {
		whom = []string{"--fleet", "--advertise-address=127.0.0.1"}
	}
	cmd := exec.Command(HeadroomBinary(t), slices.Concat([]string{
		"serve", "--grpc-bind-address=127.0.0.1", "--server-port=" + Port(s.Address),
		"--health-probe-bind-address=" + s.ProbeAddress, "--metrics-bind-address=" + s.MetricsAddress,
	}, whom, s.options.Flags)...)
	cmd.Env = append(os.Environ(), s.options.Env...)
	s.Process = StartCommand(s.owner, cmd)
}

// Relaunch kills the server if it still runs, and starts it at the same addresses.
func (s *Server) Relaunch(t testing.TB) {
	t.Helper()
	s.Kill()
	s.start(t)
}

// Restart is Relaunch, and waits until the server answers.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Relaunch(t)
	s.AwaitAnswers(t)
}

// AwaitAnswers waits until Karmada would get a number. Its calls show in the server's metrics.
func (s *Server) AwaitAnswers(t testing.TB) {
	t.Helper()
	s.AwaitReady(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), Patience)
		defer cancel()
		reply, err := s.Karmada.MaxAvailableReplicas(ctx, &karmadapb.MaxAvailableReplicasRequest{Cluster: s.options.Cluster})
		if err == nil && reply.GetMaxReplicas() < 0 {
			return errors.New("the answer is still -1")
		}
		return err
	})
}

// Ask makes the newest karmada-scheduler's call about a workload, and returns the answer.
func (s *Server) Ask(t testing.TB, w Workload) int {
	t.Helper()
	request := w.Requirements().Request(t, New)
	request.Cluster = s.options.Cluster
	return s.Call(t, w.Metadata(), request)
}

// Call sends a request with the given "object" metadata, if any, and returns the answer.
func (s *Server) Call(t testing.TB, object string, request *karmadapb.MaxAvailableReplicasRequest) int {
	t.Helper()
	ctx, cancel := context.WithTimeout(About(t.Context(), object), Patience)
	defer cancel()
	reply, err := s.Karmada.MaxAvailableReplicas(ctx, request)
	Check(t, err)
	return int(reply.GetMaxReplicas())
}

// LastCaveats has the codes of the caveats of the latest answer to Karmada.
func (s *Server) LastCaveats(t testing.TB) (codes []string) {
	t.Helper()
	reply, err := s.API.ListRecentEstimates(t.Context(), &headroompb.ListRecentEstimatesRequest{PageSize: 1})
	Check(t, err)
	for _, c := range reply.GetEstimates()[0].GetCaveats() {
		codes = append(codes, c.GetCode())
	}
	return codes
}

// AwaitAnswer polls until the answer about a workload is want.
func (s *Server) AwaitAnswer(t testing.TB, w Workload, want int) {
	t.Helper()
	Await(t, "the answer for "+w.GetName(), want, func() int { return s.Ask(t, w) })
}

// Dial returns a connection that comes back promptly after a restart. A nil config is plaintext.
func Dial(t testing.TB, address string, config *tls.Config) *grpc.ClientConn {
	t.Helper()
	transport := insecure.NewCredentials()
	if config != nil {
		transport = credentials.NewTLS(config)
	}
	conn, err := grpc.NewClient(
		"passthrough:///"+address,
		grpc.WithTransportCredentials(transport),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: pollInterval, Multiplier: 1, MaxDelay: pollInterval},
			MinConnectTimeout: 20 * time.Second,
		}),
	)
	Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}
