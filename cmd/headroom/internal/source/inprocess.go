package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server"
	"github.com/headroom-k8s/headroom/server/fleet"
)

const (
	// personalBudget replaces the work budget, since a person waits and no scheduler does.
	personalBudget = 20 * time.Second
	// largeFleet is the number of nodes and pods from which a log hears of their loading.
	largeFleet = 10_000
)

// serveInProcess puts a source behind the same server as any other, and returns once it has been read. That may take as
// long as it needs, but API servers that send no node or pod for the length of timeout are given up.
func serveInProcess(cmd *cobra.Command, s Source, timeout time.Duration) (*Client, error) {
	ctx := cmd.Context()
	s.Config.Selector = labels.Everything()
	s.Config.QPS = -1
	s.Config.Watch.MaxStaleness = DefaultMaxStaleness
	s.Config.ControlPlane.Templates = true
	s.Config.ControlPlane.Assignments = true
	s.Config.Estimator.WorkBudget = personalBudget
	s.Config.Estimator.NoUpkeep = true
	if s.hasKarmada() {
		s.Config.Estimator.ArrivalGrace = estimator.DefaultArrivalGrace
	}
	progress, stopShowing := s.showLoading(cmd)
	defer stopShowing()

	f, err := s.Open(cmd, progress)
	if errors.Is(err, ErrNoCluster) {
		err = fmt.Errorf("%w: give --server, --kubeconfig or --from-file, or try --demo", err)
	} else if err == nil && s.hasKarmada() {
		err = checkKarmada(ctx, s.Config.Karmada, timeout, "--karmada-kubeconfig")
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	c, err := clientOf(ctx, f, timeout)
	if err != nil {
		return nil, err
	}
	err = f.AwaitReading(ctx, timeout, progress)
	if err == nil && s.live != nil {
		err = checkMember(f.Members()[0], s.live, timeout)
	}
	if err != nil {
		c.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return c, nil
}

// showLoading shows how much has arrived, until stop is called.
func (s *Source) showLoading(cmd *cobra.Command) (progress func(fleet.Size), stop func()) {
	var nodes, pods atomic.Int64
	subject := "Loading the cluster"
	if s.Whole {
		subject = "Loading the fleet"
	}
	stop = ShowProgress(cmd, func() (string, bool) {
		nodes, pods := nodes.Load(), pods.Load()
		if nodes+pods == 0 {
			return subject, false
		}
		return fmt.Sprintf("%s: %s nodes, %s pods", subject, display.Count(nodes), display.Count(pods)), nodes+pods >= largeFleet
	})
	return func(size fleet.Size) {
		nodes.Store(int64(size.Nodes))
		pods.Store(int64(size.Pods))
	}, stop
}

// ShowProgress runs display.Progress on standard error, until stop is called.
func ShowProgress(cmd *cobra.Command, current func() (line string, worthLogging bool)) (stop func()) {
	return background(cmd.Context(), func(ctx context.Context) { display.Progress(cmd.ErrOrStderr(), ctx.Done(), current) })
}

// background starts run. stop ends its context, and waits for it.
func background(ctx context.Context, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		run(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}

// clientOf serves a fleet until the client is closed.
func clientOf(ctx context.Context, f *fleet.Fleet, timeout time.Duration) (*Client, error) {
	s, err := server.New(f, server.Config{})
	if err != nil {
		return nil, err
	}
	listener := bufconn.Listen(1 << 20)
	c, err := newClient("", &transport{timeout: timeout}, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	if err != nil {
		return nil, err
	}
	c.stopServer = background(ctx, func(ctx context.Context) { _ = s.Serve(ctx, listener) }) // a failure shows in the calls
	return c, nil
}

// checkMember fails unless an only member has been read, since there is then nothing else to show.
func checkMember(m *fleet.Member, config *rest.Config, timeout time.Duration) error {
	e, err := m.Estimator()
	if err != nil {
		return err
	}
	switch _, _, failure := e.Snapshot().Progress(); {
	case failure != nil:
		return fmt.Errorf("reading the cluster: %w", failure)
	case !e.Ready():
		const format = "the API server at %s sent nothing for %v: check that kubectl reaches it, or raise --timeout"
		return fmt.Errorf(format, config.Host, timeout)
	}
	return nil
}

// checkKarmada succeeds if an API server serves Karmada's bindings.
func checkKarmada(ctx context.Context, config *rest.Config, timeout time.Duration, flag string) error {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err == nil {
		err = client.RESTClient().Get().AbsPath("/apis/work.karmada.io/v1alpha2").Timeout(timeout).Do(ctx).Error()
	}
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%s has no bindings: point %s at the Karmada API server", config.Host, flag)
	} else if err != nil {
		return fmt.Errorf("reading the control plane: %w", err)
	}
	return nil
}
