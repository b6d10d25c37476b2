package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/tap"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/server/feedback"
	"github.com/headroom-k8s/headroom/server/feedback/check"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/forecast"
	"github.com/headroom-k8s/headroom/server/internal/access"
	"github.com/headroom-k8s/headroom/server/internal/certs"
)

const (
	maxStreams     = 256
	maxHeaderBytes = 64 << 10
	// shutdownTimeout is how long calls in flight get to finish.
	shutdownTimeout = 15 * time.Second
	// handshakeTimeout is as long as karmada-scheduler waits for a connection. gRPC tells no client to
	// reconnect until all handshakes have ended.
	handshakeTimeout = 5 * time.Second
	// streamTimeout lets a watch of health deliver its last status.
	streamTimeout = 200 * time.Millisecond
)

var errShuttingDown = errors.New("shutting down")

// Config configures a Server.
type Config struct {
	// CertFile and KeyFile turn on TLS, and ClientCAFile makes it mutual unless SkipClientVerify
	// is set. The files are read again for each new connection.
	CertFile, KeyFile, ClientCAFile string
	SkipClientVerify                bool
	// OpenReservations lets clients without a verified certificate write reservations.
	OpenReservations bool
	// Authority, if not nil, is the control plane that decides who may call our own API.
	Authority *rest.Config
	// RolePrefix begins the names of the roles that a denial advises.
	RolePrefix string
	// ShutdownDelay is how long the server goes on serving, unready, once it is told to stop.
	ShutdownDelay time.Duration
	// DrillInterval is how often the server of a fleet drills the loss of each member. With 0, it never does.
	DrillInterval time.Duration
	// NoResourceModels says that karmada-scheduler's are turned off.
	NoResourceModels bool
	// Feedback is what the server writes to the control plane.
	Feedback feedback.Config
	// Check is the commit check.
	Check CheckConfig
	// Registry, if not nil, has metrics to serve beside the server's own.
	Registry *prometheus.Registry
}

// forecastOptions takes what a request says of resource models, or nil.
func (c Config) forecastOptions(models *bool) forecast.Options {
	return forecast.Options{NoModels: !ptr.Deref(models, !c.NoResourceModels)}
}

// Server answers for a fleet, which it runs while it serves.
type Server struct {
	config   Config
	fleet    *fleet.Fleet
	grpc     *grpc.Server
	health   *health.Server
	metrics  *metrics
	headroom *headroomService
	drills   *drillService
	feedback *feedback.Feedback
	keys     *certs.Files   // nil without TLS
	gate     *access.Gate   // nil without an Authority
	checker  *check.Checker // nil if the commit check is off
	// unready is nil while the server is ready.
	unready atomic.Pointer[error]
	// streamsEnd is closed to end the watches of health, which their clients never would.
	streamsEnd chan struct{}
}

// New registers every service. It fails if TLS is half configured or its files are bad.
func New(f *fleet.Fleet, config Config) (*Server, error) {
	keys, err := certs.Load(config.CertFile, config.KeyFile, config.ClientCAFile, config.SkipClientVerify)
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, fleet: f, keys: keys, health: health.NewServer(), streamsEnd: make(chan struct{})}
	s.metrics = newMetrics(cmp.Or(config.Registry, prometheus.NewRegistry()), f, keys)
	s.feedback, err = feedback.New(f, config.Feedback, s.metrics.registry)
	if err != nil {
		return nil, err
	}
	if config.Authority != nil {
		if s.gate, err = access.NewGate(config.Authority, config.RolePrefix, keys.ClientCA()); err != nil {
			return nil, err
		}
	}
	if s.gate != nil && keys.ClientCA() != nil {
		keys.AllowAnonymous = true
	}
	s.setUnready(fleet.ErrReading)
	unary, stream := s.interceptors()
	options := []grpc.ServerOption{
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.InTapHandle(s.beginCall),
		grpc.ForceServerCodecV2(newCodec()),
		unary,
		stream,
		grpc.MaxRecvMsgSize(maxReadBytes),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		// Workers keep their grown stacks, and fixed windows spare each call a bandwidth probe.
		grpc.NumStreamWorkers(streamWorkers(f)),
		grpc.StaticStreamWindowSize(1 << 20),
		grpc.StaticConnWindowSize(4 << 20),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	}
	if keys != nil {
		options = append(options, grpc.Creds(keys.Credentials()))
	}
	s.grpc = grpc.NewServer(options...)

	members := newMembers(f, s.metrics)
	recent := newRecent(members)
	if plane := f.ControlPlane(); plane != nil {
		plane.OnDecision(recent.decided)
	}
	if s.checker, err = newChecker(f, config, recent, s.metrics); err != nil {
		return nil, err
	}
	karmada := &karmadaService{members: members, metrics: s.metrics, recent: recent, feedback: s.feedback}
	karmada.offerer = &forecast.Offerer{Fleet: f, Options: config.forecastOptions(nil)}
	s.headroom = &headroomService{members: members, recent: recent, turns: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))}
	s.grpc.RegisterService(guard(karmadapb.Estimator_ServiceDesc, karmada.undecodable), karmada)
	s.grpc.RegisterService(guard(headroompb.HeadroomService_ServiceDesc, refuseUndecodable), s.headroom)
	whole := &fleetService{headroom: s.headroom, karmada: karmada, config: config}
	s.grpc.RegisterService(guard(headroompb.FleetService_ServiceDesc, refuseUndecodable), whole)
	s.drills = &drillService{headroom: s.headroom, config: config, giveWay: karmada.giveWay, queue: newDrillQueue()}
	s.grpc.RegisterService(guard(headroompb.DrillService_ServiceDesc, refuseUndecodable), s.drills)
	grpc_health_v1.RegisterHealthServer(s.grpc, s.health)
	reflection.Register(s.grpc)
	s.setHealth(grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	return s, nil
}

// beginCall sees a call's headers, and must not wait.
func (s *Server) beginCall(ctx context.Context, call *tap.Info) (context.Context, error) {
	if s.keys != nil && s.keys.AllowAnonymous {
		if err := turnAway(ctx, call); err != nil {
			return nil, err
		}
	}
	return limitUploadTime(ctx, call), nil
}

// streamWorkers allows for the scheduler, which asks about all of a fleet's members at once.
func streamWorkers(f *fleet.Fleet) uint32 {
	if f.FollowsClusters() {
		return maxStreams
	}
	return uint32(8 * runtime.GOMAXPROCS(0))
}

// Serve runs the fleet and answers on a listener until ctx ends, and then lets calls in flight finish. It is called once.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	address, onNetwork := listener.Addr().(*net.TCPAddr)
	s.headroom.open = s.config.OpenReservations || !onNetwork || address.IP.IsLoopback()
	var running sync.WaitGroup
	defer running.Wait()
	// The clusters are followed until the last call has been answered.
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	s.markInstall(following)
	running.Go(func() { wait.UntilWithContext(following, s.markInstall, time.Minute) })
	running.Go(func() { s.fleet.Run(following, ptr.Deref(address, net.TCPAddr{}).Port) })
	running.Go(func() { s.feedback.Run(following) })
	if s.gate != nil {
		running.Go(func() { s.gate.Run(following) })
	}
	if s.checker != nil {
		running.Go(func() { s.serveCheck(following) })
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(func() {
		defer stopFollowing()
		s.awaitReadiness(ctx)
		if s.checker != nil {
			running.Go(func() { s.checker.Run(ctx) })
		}
		if s.config.DrillInterval > 0 && s.fleet.FollowsClusters() {
			newStandingDrill(s.drills, s.metrics).run(ctx, s.config.DrillInterval)
		}
		<-ctx.Done()
		s.stop()
	})
	if err := s.grpc.Serve(newMeteredListener(listener)); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

func (s *Server) awaitReadiness(ctx context.Context) {
	if s.fleet.AwaitReadiness(ctx, s.setUnready) == nil {
		s.unready.Store(nil)
		s.setHealth(grpc_health_v1.HealthCheckResponse_SERVING)
	}
}

func (s *Server) setUnready(why error) { s.unready.Store(&why) }

func (s *Server) setHealth(status grpc_health_v1.HealthCheckResponse_ServingStatus) {
	for _, service := range []string{
		"", karmadapb.Estimator_ServiceDesc.ServiceName, headroompb.HeadroomService_ServiceDesc.ServiceName,
		headroompb.FleetService_ServiceDesc.ServiceName, headroompb.DrillService_ServiceDesc.ServiceName,
	} {
		s.health.SetServingStatus(service, status)
	}
}

func (s *Server) stop() {
	s.setUnready(errShuttingDown)
	s.health.Shutdown()
	time.Sleep(s.config.ShutdownDelay)
	time.AfterFunc(streamTimeout, func() { close(s.streamsEnd) })
	forceStop := time.AfterFunc(shutdownTimeout, s.grpc.Stop)
	defer forceStop.Stop()
	s.grpc.GracefulStop()
}

// HandleProbes adds /healthz and /readyz to a mux. A stale snapshot fails neither.
func (s *Server) HandleProbes(mux *http.ServeMux) {
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if why := s.unready.Load(); why != nil {
			http.Error(w, encodeError(*why), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}

// HandleMetrics adds /metrics to a mux.
func (s *Server) HandleMetrics(mux *http.ServeMux) {
	mux.Handle("/metrics", promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
}
