// Package serve wires a snapshot, an estimator and a server together: as `headroom serve`, and in
// the process of a command that reads a cluster itself.
package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"

	"github.com/spf13/cobra"
	logsv1 "k8s.io/component-base/logs/api/v1"
	"k8s.io/klog/v2"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/server"
)

// Command returns `headroom serve`.
func Command() *cobra.Command {
	o := &options{}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Answer Karmada's scheduler for one member cluster, or for all",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.complete(cmd.Flags()); err != nil {
				return err
			}
			if err := logsv1.ValidateAndApply(o.logging, nil); err != nil {
				return err
			}
			return o.run(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
	o.addFlags(cmd.Flags())
	return cmd
}

func (o *options) run(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	f, err := o.newFleet(ctx, stdin)
	if err != nil {
		return err
	}
	s, err := server.NewForFleet(f, o.server)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(o.grpcHost, strconv.Itoa(o.grpcPort)))
	if err != nil {
		return fmt.Errorf("%w; choose another with --server-port", err)
	}
	closeHTTP, err := o.serveHTTP(s)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	defer closeHTTP()

	// The clusters are followed until the last call has been answered.
	port := listener.Addr().(*net.TCPAddr).Port
	defer follow(context.WithoutCancel(ctx), func(ctx context.Context) { f.Run(ctx, port) })()
	klog.InfoS("Serving", "cluster", o.server.ClusterName, "fleet", o.fleet.on,
		"address", listener.Addr().String(), "tls", o.server.CertFile != "")
	if o.demo {
		printDemoCall(stdout, o.server.ClusterName, listener.Addr())
	}
	return s.Serve(ctx, listener)
}

// follow calls run, and ends its context when the function that it returns is called.
func follow(ctx context.Context, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func printDemoCall(w io.Writer, cluster string, address net.Addr) {
	fmt.Fprintf(w, "Serving a made-up cluster of 5,000 nodes. Ask it what Karmada would:\n\n"+
		`grpcurl -plaintext -d '{"cluster": %q, "replicaRequirements": {"resourceRequest": {"cpu": {"string": "500m"}}}}' %s %s`+"\n\n",
		cluster, address, karmadapb.Estimator_MaxAvailableReplicas_FullMethodName[1:])
}
