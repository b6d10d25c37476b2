package bench

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/grpclog"
	"google.golang.org/grpc/health/grpc_health_v1"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func TestMain(m *testing.M) {
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, os.Stderr)) // not each dial before a server is up
	harness.Main(m)
}

// span is how long each thing is measured.
const span = 4 * time.Second

// call prepares the i-th call, and returns the part that is timed.
type call func(i int) func() error

// latencies are sorted.
type latencies []time.Duration

func (l latencies) median() time.Duration { return l[len(l)/2] }

func (l latencies) p99() time.Duration { return l[len(l)*99/100] }

var calls atomic.Int64 // numbers every call of a run

// alternate makes the calls in turn, from one client, so that each meets the same conditions.
func alternate(b testing.TB, kinds ...call) []latencies {
	all := make([]latencies, len(kinds))
	for began := time.Now(); time.Since(began) < span; {
		i := int(calls.Add(1))
		for k, kind := range kinds {
			send := kind(i)
			sent := time.Now()
			harness.Check(b, send())
			all[k] = append(all[k], time.Since(sent))
		}
	}
	for _, l := range all {
		slices.Sort(l)
	}
	return all
}

// throughput is the calls a second of eight clients.
func throughput(b testing.TB, kind call) float64 {
	var clients sync.WaitGroup
	began := time.Now()
	before := calls.Load()
	for range 8 {
		clients.Go(func() {
			for time.Since(began) < span {
				if err := kind(int(calls.Add(1)))(); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	clients.Wait()
	return float64(calls.Load()-before) / time.Since(began).Seconds()
}

// subject is an estimator's process, and a connection to it.
type subject struct {
	*harness.Process
	b       testing.TB
	address string
	conn    *grpc.ClientConn
	// ready is the time from its start to its first answer.
	ready time.Duration
}

// start runs an estimator with the stock flags, and waits for its first answer.
func start(b testing.TB, command ...string) *subject {
	s := &subject{b: b, address: harness.FreeAddress(b)}
	began := time.Now()
	s.Process = harness.Start(b, command[0], append(command[1:], "--cluster-name="+harness.Cluster, "--server-port="+harness.Port(s.address),
		"--metrics-bind-address=0", "--health-probe-bind-address=0")...)
	s.conn = harness.Dial(b, s.address, nil)
	s.AwaitReady(b, func() error {
		_, err := s.ask("", harness.Requirements{}.Request(b, harness.New))
		return err
	})
	s.ready = time.Since(began)
	return s
}

func startHeadroom(b testing.TB, flags ...string) *subject {
	return start(b, append([]string{harness.HeadroomBinary(b), "serve", "--grpc-bind-address=127.0.0.1"}, flags...)...)
}

// noOp is a health check: a call through the same server that does nothing.
func (s *subject) noOp(int) func() error {
	return func() error {
		_, err := grpc_health_v1.NewHealthClient(s.conn).Check(s.b.Context(), &grpc_health_v1.HealthCheckRequest{})
		return err
	}
}

// plain asks about a pod by its requirements alone.
func (s *subject) plain(namespace string) call {
	return func(i int) func() error {
		requirements := harness.Reduce(requests(i))
		requirements.Namespace = namespace
		request := requirements.Request(s.b, harness.New)
		return func() error {
			_, err := s.ask("", request)
			return err
		}
	}
}

// ask counts "no opinion" as an error.
func (s *subject) ask(object string, request *karmadapb.MaxAvailableReplicasRequest) (int32, error) {
	reply, err := karmadapb.NewEstimatorClient(s.conn).MaxAvailableReplicas(harness.About(s.b.Context(), object), request)
	if err == nil && reply.GetMaxReplicas() < 0 {
		err = errors.New("no opinion")
	}
	return reply.GetMaxReplicas(), err
}

// cpuTime is what the process has used so far. It needs Linux, which counts in hundredths of a second.
func (s *subject) cpuTime() time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.PID()))
	harness.Check(s.b, err)
	_, afterName, _ := strings.Cut(string(stat), ") ")
	var total time.Duration
	for _, field := range strings.Fields(afterName)[11:13] { // in user and in kernel mode
		ticks, err := strconv.Atoi(field)
		harness.Check(s.b, err)
		total += time.Duration(ticks) * 10 * time.Millisecond
	}
	return total
}

// row prints one line of the report.
func row(what, format string, args ...any) {
	fmt.Printf("  %-46s %s\n", what, fmt.Sprintf(format, args...))
}

func ratio[T time.Duration | float64](a, b T) string {
	r := float64(a) / float64(b)
	if r < 100 {
		return fmt.Sprintf("%.3gx", r)
	}
	return fmt.Sprintf("%.0fx", r)
}

func micro(d time.Duration) time.Duration { return d.Round(time.Microsecond) }
