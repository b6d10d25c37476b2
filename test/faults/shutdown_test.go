package faults

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const callsMetric = "karmada_scheduler_estimator_estimating_request_total"

// dialService connects as Karmada does through a Service: once, to a replica that is ready.
func dialService(t *testing.T, replicas ...*harness.Server) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient("passthrough:///estimator", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			for _, s := range replicas {
				if probe(s, "/readyz") == http.StatusOK {
					return new(net.Dialer).DialContext(ctx, "tcp", s.Address)
				}
			}
			return nil, errors.New("no replica is ready")
		}))
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestTerminationUnderLoad(t *testing.T) {
	flags := []string{"--kubeconfig=" + steadyMember(t).Kubeconfig, "--shutdown-delay=3s"}
	first := serve(t, flags...)
	second := serve(t, flags...)
	conn := dialService(t, first, second)
	request := web(t).Requirements().Request(t, harness.New)
	awaitLoad := func(s *harness.Server) {
		before := s.Metric(t, callsMetric)
		harness.Await(t, "the replica is under load", true, func() bool { return s.Metric(t, callsMetric) > before+200 })
	}

	load, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for range 8 {
		callers.Go(func() {
			for load.Err() == nil {
				reply, err := karmadapb.NewEstimatorClient(conn).MaxAvailableReplicas(t.Context(), request)
				if err != nil || reply.GetMaxReplicas() != room {
					t.Errorf("a call got %v, %v; want %d", reply, err, room)
					return
				}
			}
		})
	}
	awaitLoad(first)

	// This call is certain to be in flight: its request is sent only after the listener has closed.
	slow, err := conn.NewStream(t.Context(), &grpc.StreamDesc{}, karmadapb.Estimator_MaxAvailableReplicas_FullMethodName)
	harness.Check(t, err)
	awaitLoad(first)

	first.Signal(t, syscall.SIGTERM)
	harness.Await(t, "/readyz", http.StatusServiceUnavailable, func() int { return probe(first, "/readyz") })
	harness.Await(t, "the listener has closed", true, func() bool {
		c, err := net.Dial("tcp", first.Address)
		if err == nil {
			_ = c.Close()
		}
		return err != nil
	})
	reply := &karmadapb.MaxAvailableReplicasResponse{}
	harness.Check(t, slow.SendMsg(request))
	if err := slow.RecvMsg(reply); err != nil || reply.GetMaxReplicas() != room {
		t.Errorf("the call in flight got %v, %v; want %d", reply, err, room)
	}

	if status := first.Wait(t); status != 0 {
		t.Errorf("the server exited with %d, want 0", status)
	}
	awaitLoad(second)
}

func TestTerminationWhileTheMemberIsSilent(t *testing.T) {
	t.Parallel()
	path := newLink(t, steadyMember(t))
	s := serve(t, "--kubeconfig="+path.kubeconfig)
	path.silence()
	s.Signal(t, syscall.SIGTERM)
	if status := s.Wait(t); status != 0 {
		t.Errorf("the server exited with %d, want 0", status)
	}
}

func TestIdleClientsDoNotDelayTermination(t *testing.T) {
	t.Parallel()
	s := serve(t, "--kubeconfig="+steadyMember(t).Kubeconfig)
	silent, err := net.Dial("tcp", s.Address)
	harness.Check(t, err)
	defer func() { _ = silent.Close() }()
	watch, err := grpc_health_v1.NewHealthClient(s.Conn).Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	harness.Check(t, err)
	_, err = watch.Recv()
	harness.Check(t, err)

	began := time.Now()
	s.Signal(t, syscall.SIGTERM)
	// At 15 s the server would be cutting off what is left.
	if status := s.Wait(t); status != 0 || time.Since(began) > 14*time.Second {
		t.Errorf("the server exited with %d after %v", status, time.Since(began))
	}
}
