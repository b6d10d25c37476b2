// Package serve is `headroom serve`: its flags, and the listeners that it puts a fleet behind.
package serve

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
	"github.com/headroom-k8s/headroom/server"
	"github.com/headroom-k8s/headroom/server/fleet"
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
			if err := startLogging(o.logging); err != nil {
				return err
			}
			return o.run(cmd)
		},
	}
	o.addFlags(cmd.Flags())
	return cmd
}

// run assembles the server and runs it, in the same way for one member and for many.
func (o *options) run(cmd *cobra.Command) error {
	// client-go decodes a member's objects in goroutines of its own. Among many members, a panic there must end only that watch.
	utilruntime.ReallyCrash = !o.source.Whole

	// 1. The fleet. From here on, o.source.Config.Karmada reaches the control plane, if one is read.
	f, err := o.source.Open(cmd, func(fleet.Size) {})
	if errors.Is(err, source.ErrNoCluster) {
		return fmt.Errorf("%w: name the member with --kubeconfig, or try --demo", err)
	} else if err != nil {
		return err
	}

	// 2. The server, and its metrics. A dump or the demo says nothing of the room that there is now, and so wakes nothing.
	if !o.source.Offline() {
		o.server.Feedback.Karmada = o.source.Config.Karmada
	}
	if o.authorize {
		o.server.Authority, o.server.RolePrefix = o.source.Config.Karmada, strings.TrimSuffix("headroom-"+o.source.Name, "-")
	}
	o.server.Registry = prometheus.NewRegistry()
	o.server.Registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if o.checkAddress != "" {
		if o.server.Check.Listener, err = net.Listen("tcp", o.checkAddress); err != nil {
			return fmt.Errorf("%w; choose another with --webhook-bind-address", err)
		}
	}
	s, err := server.New(f, o.server)
	if err != nil {
		return err
	}

	// 3. The listeners.
	listener, err := net.Listen("tcp", net.JoinHostPort(o.grpcHost, strconv.Itoa(o.grpcPort)))
	if err != nil {
		return fmt.Errorf("%w; choose another with --server-port", err)
	}
	closeHTTP, err := o.serveHTTP(s)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	defer closeHTTP()

	// 4. Follow the fleet and answer, until the process is told to stop.
	klog.InfoS("Serving", "cluster", o.source.Name, "fleet", o.source.Whole,
		"address", listener.Addr().String(), "tls", o.server.CertFile != "")
	if o.source.Demo {
		printDemoCall(cmd.OutOrStdout(), o.source.Name, listener.Addr())
	}
	return s.Serve(cmd.Context(), listener)
}

func printDemoCall(w io.Writer, cluster string, address net.Addr) {
	fmt.Fprintf(w, "Serving a made-up cluster of 5,000 nodes. Ask it what Karmada would:\n\n"+
		`grpcurl -plaintext -d '{"cluster": %q, "replicaRequirements": {"resourceRequest": {"cpu": {"string": "500m"}}}}' %s %s`+"\n\n",
		cluster, address, karmadapb.Estimator_MaxAvailableReplicas_FullMethodName[1:])
}
