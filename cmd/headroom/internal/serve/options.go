package serve

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"
	logsv1 "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // --logging-format=json
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/cli"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server"
)

const (
	loopback            = "127.0.0.1"
	defaultMaxStaleness = 2 * time.Minute
	// leastStaleness is twice the shortest watch that an API server allows.
	leastStaleness = 2 * time.Second
)

var holdSources = []string{"member", "bindings", "assumed", "reservations"}

// options is the flags of `headroom serve`.
type options struct {
	kubeconfig, master, context, karmadaKubeconfig string
	qps                                            float32
	burst                                          int
	files                                          []string
	demo                                           bool
	fleet                                          fleetOptions

	engine                                          cli.Engine
	templates, quota                                bool
	holds                                           []string
	holdTTL, arrivalGrace, workBudget, maxStaleness time.Duration

	server                                         server.Config
	grpcHost                                       string
	grpcPort                                       int
	metricsAddress, probeAddress, profilingAddress string
	profiling                                      bool
	oldHost                                        string
	oldPort                                        int

	logging *logsv1.LoggingConfiguration
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	flags.StringVar(&o.server.ClusterName, "cluster-name", "", "the member cluster's name in Karmada")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "the member's kubeconfig (default: the pod's service account, or else kubectl's)")
	flags.StringVar(&o.context, "context", "", "the context of --kubeconfig to use")
	flags.StringVar(&o.master, "master", "", "the member's API server, overriding the kubeconfig")
	flags.StringVar(&o.karmadaKubeconfig, "karmada-kubeconfig", "", "the Karmada control plane's kubeconfig, for templates and bindings")
	flags.StringArrayVar(
		&o.files,
		"from-file",
		nil,
		"serve a dump, in a file or a folder, instead of a cluster; repeatable, and - is standard input",
	)
	flags.BoolVar(&o.demo, "demo", false, "serve a made-up cluster of 5,000 nodes")

	o.fleet.addFlags(flags)
	flags.BoolVar(&o.templates, "templates", true, "use the workload's whole pod template, not just Karmada's request")
	o.engine.AddLiveFlags(flags)
	flags.BoolVar(&o.quota, "quota", true, "cap answers by ResourceQuota")
	flags.StringSliceVar(&o.holds, "holds", holdSources, "the sources of holds, or none")
	flags.DurationVar(&o.holdTTL, "hold-ttl", estimator.DefaultHoldTTL, "how long a hold lasts without progress")
	flags.DurationVar(&o.arrivalGrace, "arrival-grace", time.Minute, "how long a new workload's claims and partners may be late, or 0")
	flags.DurationVar(&o.workBudget, "work-budget", estimator.DefaultWorkBudget, "how long one estimate may take; 1s with --fleet")
	flags.DurationVar(&o.maxStaleness, "max-staleness", defaultMaxStaleness, "how long to answer without word from the API server")

	flags.StringVar(&o.grpcHost, "grpc-bind-address", "", "the address for gRPC (default: all, or loopback for --demo and --from-file)")
	flags.IntVar(&o.grpcPort, "server-port", 10352, "the port for gRPC")
	flags.StringVar(&o.server.CertFile, "grpc-auth-cert-file", "", "the server's certificate, which turns on TLS")
	flags.StringVar(&o.server.KeyFile, "grpc-auth-key-file", "", "the key of that certificate")
	flags.StringVar(&o.server.ClientCAFile, "grpc-client-ca-file", "", "the CA that must have signed clients' certificates")
	flags.BoolVar(&o.server.SkipClientVerify, "insecure-skip-grpc-client-verify", false, "accept clients without a certificate")
	flags.BoolVar(&o.server.OpenReservations, "allow-unauthenticated-reservations", false, "let any client write reservations")
	flags.DurationVar(&o.server.ShutdownDelay, "shutdown-delay", 0, "how long to go on serving, unready, after SIGTERM")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", ":8080", "where to serve /metrics, or 0")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", ":10351", "where to serve /healthz and /readyz, or 0")
	flags.BoolVar(&o.profiling, "enable-pprof", false, "serve /debug/pprof")
	flags.StringVar(&o.profilingAddress, "profiling-bind-address", ":6060", "where to serve /debug/pprof")
	flags.Float32Var(&o.qps, "kube-api-qps", 20, "list requests a second to the member, for each resource")
	flags.IntVar(&o.burst, "kube-api-burst", 30, "the burst of those requests")

	// The rest are the stock estimator's, taken so that its manifests work unchanged.
	flags.StringVar(&o.oldHost, "bind-address", "", "the address for probes and metrics, as up to Karmada 1.11")
	flags.IntVar(&o.oldPort, "secure-port", 10351, "the port for probes and metrics, as up to Karmada 1.11")
	flags.Int("parallelism", 0, "accepted and ignored")
	flags.Var(cliflag.NewMapStringBool(new(map[string]bool)), "feature-gates", "accepted and ignored")

	o.logging = logsv1.NewLoggingConfiguration()
	logs.AddFlags(flags, logs.SkipLoggingConfigurationFlags())
	logsv1.AddFlags(o.logging, flags)
	klogFlags := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(klogFlags)
	klogFlags.VisitAll(func(f *flag.Flag) {
		if flags.Lookup(f.Name) == nil {
			flags.AddGoFlag(f)
			flags.Lookup(f.Name).Hidden = true
		}
	})
}

func (o *options) offline() bool { return o.demo || len(o.files) > 0 }

func (o *options) holding(source string) bool { return slices.Contains(o.holds, source) }

// complete checks the flags, and fills in the defaults that depend on others.
func (o *options) complete(flags *pflag.FlagSet) error {
	if err := o.completeFleet(flags); err != nil {
		return err
	}
	switch {
	case o.demo && len(o.files) > 0, o.offline() && o.kubeconfig+o.master+o.context != "":
		return errors.New("name one cluster: --kubeconfig, --from-file or --demo")
	case o.server.ClusterName == "" && !o.fleet.on && (!o.offline() || o.karmadaKubeconfig != "" && !o.demo):
		return errors.New("--cluster-name is needed: the member cluster's name in Karmada")
	case o.holdTTL <= 0 || o.workBudget <= 0 || o.maxStaleness <= 0:
		return errors.New("--hold-ttl, --work-budget and --max-staleness must be positive")
	case o.arrivalGrace < 0:
		return errors.New("--arrival-grace cannot be negative: 0 turns it off")
	}
	for _, source := range o.holds {
		if source != "none" && !slices.Contains(holdSources, source) {
			return fmt.Errorf("--holds: %q is not one of %s, or none", source, strings.Join(holdSources, ", "))
		}
	}
	o.maxStaleness = max(o.maxStaleness, leastStaleness)
	if o.demo && o.server.ClusterName == "" {
		o.server.ClusterName = "demo"
	}
	if o.offline() && !flags.Changed("grpc-bind-address") {
		o.grpcHost = loopback
	}
	for name, address := range map[string]*string{
		"metrics-bind-address": &o.metricsAddress, "health-probe-bind-address": &o.probeAddress, "profiling-bind-address": &o.profilingAddress,
	} {
		switch {
		case flags.Changed(name):
		case (flags.Changed("bind-address") || flags.Changed("secure-port")) && address != &o.profilingAddress:
			*address = net.JoinHostPort(o.oldHost, strconv.Itoa(o.oldPort))
		case o.offline():
			*address = loopback + *address
		}
	}
	return o.engine.Complete(o.offline())
}
