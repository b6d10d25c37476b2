package serve

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/go-logr/logr"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/cli"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
)

// personalBudget replaces the work budget, since a person waits and no scheduler does.
const personalBudget = 20 * time.Second

// InProcess is a cli.Opener: the commands reach a cluster that they read themselves through the
// same server as any other.
func InProcess(
	ctx context.Context,
	cluster cli.Cluster,
	progress func(nodes, pods int),
) (conn *grpc.ClientConn, closeConn func(), err error) {
	klog.SetLogger(logr.Discard())
	if cluster.Fleet != nil {
		return fleetInProcess(ctx, cluster, progress)
	}
	member, err := open(ctx, cluster, snapshot.WatchOptions{MaxStaleness: defaultMaxStaleness}, progress)
	if err != nil {
		return nil, nil, err
	}
	e := estimator.New(member, personalOptions(cluster.Engine))
	conn, closeConn, err = serveInProcess(ctx, fleet.Of("", e))
	if err != nil {
		return nil, nil, err
	}
	if err := wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		nodes, pods, failure := member.Progress()
		if member.Live() {
			progress(nodes, pods)
		}
		return e.Ready(), failure
	}); err != nil {
		closeConn()
		return nil, nil, fmt.Errorf("reading the cluster: %w", err)
	}
	if nodes, _, _ := member.Progress(); member.Live() && nodes == 0 && probeKarmada(ctx, cluster.Config) == nil {
		closeConn()
		return nil, nil, fmt.Errorf("%s is Karmada's own API server, which has no nodes: name a member with --kubeconfig or --context",
			cluster.Config.Host)
	}
	return conn, closeConn, nil
}

func personalOptions(engine cli.Engine) estimator.Options {
	return estimator.Options{
		WorkBudget:       personalBudget,
		NoUpkeep:         true,
		DryRunPods:       engine.DryRunPods,
		IgnoredResources: engine.IgnoredResources,
	}
}

// serveInProcess runs a fleet and its server, until the connection is closed.
func serveInProcess(ctx context.Context, f *fleet.Fleet) (conn *grpc.ClientConn, closeConn func(), err error) {
	s, err := server.NewForFleet(f, server.Config{})
	if err != nil {
		return nil, nil, err
	}
	listener := bufconn.Listen(1 << 20)
	conn, err = grpc.NewClient("passthrough:///in-process", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	if err != nil {
		return nil, nil, err
	}
	stopServing := follow(ctx, func(ctx context.Context) { _ = s.Serve(ctx, listener) }) // a failure shows in the calls
	stopFollowing := follow(ctx, func(ctx context.Context) { f.Run(ctx, 0) })
	return conn, func() {
		_ = conn.Close()
		stopServing()
		stopFollowing()
	}, nil
}

// probeKarmada succeeds if an API server serves Karmada's bindings.
func probeKarmada(ctx context.Context, config *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return client.RESTClient().Get().AbsPath("/apis/work.karmada.io/v1alpha2").Do(ctx).Error()
}
