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

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server"
)

const (
	loopback = "127.0.0.1"
	// leastStaleness is twice the shortest watch that an API server allows.
	leastStaleness = 2 * time.Second
)

var holdSources = []string{"member", "bindings", "assumed", "reservations"}

// options is the flags of `headroom serve`.
type options struct {
	resourceModels       bool
	source               source.Source
	advertised, selector string
	checkAddress         string
	quota                bool
	holds                []string

	server                                         server.Config
	authorize                                      bool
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
	s := &o.source
	flags.StringVar(&s.Name, "cluster-name", "", "the member cluster's name in Karmada")
	flags.StringVar(&s.Kubeconfig.Path, "kubeconfig", "", "the member's kubeconfig (default: the pod's service account, or else kubectl's)")
	flags.StringVar(&s.Kubeconfig.Context, "context", "", "the context of --kubeconfig to use")
	flags.StringVar(&s.Kubeconfig.Master, "master", "", "the member's API server, overriding the kubeconfig")
	flags.StringVar(&s.Karmada.Path, "karmada-kubeconfig", "", "the Karmada control plane's kubeconfig, for templates and bindings")
	flags.StringArrayVar(&s.Files, "from-file", nil, "serve a dump, in a file or a folder, or - for standard input; repeatable")
	flags.BoolVar(&s.Demo, "demo", false, "serve a made-up cluster of 5,000 nodes")
	o.addFleetFlags(flags)

	e := &s.Config.Estimator
	flags.BoolVar(&s.Config.ControlPlane.Templates, "templates", true, "use the workload's whole pod template, not just Karmada's request")
	s.AddEstimatorFlags(flags)
	flags.BoolVar(&o.quota, "quota", true, "cap answers by ResourceQuota")
	flags.StringSliceVar(&o.holds, "holds", holdSources, "the sources of holds, or none")
	flags.DurationVar(&e.HoldTTL, "hold-ttl", estimator.DefaultHoldTTL, "how long a hold lasts without progress")
	flags.DurationVar(
		&e.ArrivalGrace,
		"arrival-grace",
		estimator.DefaultArrivalGrace,
		"how long a new workload's claims and partners may be late, or 0",
	)
	flags.DurationVar(&e.WorkBudget, "work-budget", estimator.DefaultWorkBudget, "how long one estimate may take; 1s with --fleet")
	flags.DurationVar(&s.Config.Watch.MaxStaleness, "max-staleness", source.DefaultMaxStaleness,
		"how long to answer without word from the API server")

	flags.BoolVar(&o.server.Feedback.Wake, "wake", true, "requeue the bindings that Karmada has refused, once they fit")
	flags.BoolVar(&o.server.Feedback.PublishSummary, "publish-summary", false, "write the summaries of the Clusters in Karmada's place")

	flags.StringVar(&o.grpcHost, "grpc-bind-address", "", "the address for gRPC (default: all, or loopback for --demo and --from-file)")
	flags.IntVar(&o.grpcPort, "server-port", 10352, "the port for gRPC")
	flags.StringVar(&o.server.CertFile, "grpc-auth-cert-file", "", "the server's certificate, which turns on TLS")
	flags.StringVar(&o.server.KeyFile, "grpc-auth-key-file", "", "the key of that certificate")
	flags.StringVar(&o.server.ClientCAFile, "grpc-client-ca-file", "", "the CA that must have signed clients' certificates")
	flags.BoolVar(&o.server.SkipClientVerify, "insecure-skip-grpc-client-verify", false, "accept clients without a certificate")
	flags.BoolVar(&o.server.OpenReservations, "allow-unauthenticated-reservations", false, "let any client write reservations")
	flags.BoolVar(
		&o.authorize,
		"authorize",
		false,
		"have the control plane decide who may use Headroom's own API (default: with one, beyond loopback)",
	)
	flags.DurationVar(&o.server.ShutdownDelay, "shutdown-delay", 0, "how long to go on serving, unready, after SIGTERM")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", ":8080", "where to serve /metrics, or 0")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", ":10351", "where to serve /healthz and /readyz, or 0")
	flags.BoolVar(&o.profiling, "enable-pprof", false, "serve /debug/pprof")
	flags.StringVar(&o.profilingAddress, "profiling-bind-address", ":6060", "where to serve /debug/pprof")
	flags.Float32Var(&s.Config.QPS, "kube-api-qps", 20, "list requests a second to the member, for each resource")
	flags.IntVar(&s.Config.Burst, "kube-api-burst", 30, "the burst of those requests")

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

// complete checks the flags, and fills in the defaults that depend on others.
func (o *options) complete(flags *pflag.FlagSet) error {
	if err := o.completeFleet(flags); err != nil {
		return err
	}
	s := &o.source
	config := &s.Config
	switch {
	case s.Demo && len(s.Files) > 0, s.Offline() && s.Kubeconfig != source.Kubeconfig{}:
		return errors.New("name one cluster: --kubeconfig, --from-file or --demo")
	case s.Name == "" && !s.Whole && (!s.Offline() || s.Karmada.Path != "" && !s.Demo):
		return errors.New("--cluster-name is needed: the member cluster's name in Karmada")
	case config.Estimator.HoldTTL <= 0 || config.Estimator.WorkBudget <= 0 || config.Watch.MaxStaleness <= 0:
		return errors.New("--hold-ttl, --work-budget and --max-staleness must be positive")
	case o.server.Feedback.PublishSummary && (s.Karmada.Path == "" || s.Offline()):
		return errors.New("--publish-summary needs --karmada-kubeconfig, and live members")
	case o.authorize && (s.Karmada.Path == "" || o.server.OpenReservations):
		return errors.New("--authorize needs --karmada-kubeconfig, and cannot go with --allow-unauthenticated-reservations")
	case config.Estimator.ArrivalGrace < 0:
		return errors.New("--arrival-grace cannot be negative: 0 turns it off")
	}
	for _, hold := range o.holds {
		if hold != "none" && !slices.Contains(holdSources, hold) {
			return fmt.Errorf("--holds: %q is not one of %s, or none", hold, strings.Join(holdSources, ", "))
		}
	}
	config.ControlPlane.Assignments = slices.Contains(o.holds, "bindings")
	config.Estimator.NoMemberHolds = !slices.Contains(o.holds, "member")
	config.Estimator.NoAssumedHolds = !slices.Contains(o.holds, "assumed")
	config.Estimator.NoReservations = !slices.Contains(o.holds, "reservations")
	config.Estimator.NoTemplates = !config.ControlPlane.Templates
	config.Estimator.NoQuota = !o.quota
	config.Watch.SkipQuotas = config.Estimator.NoQuota
	config.Watch.SkipReservations = config.Estimator.NoReservations
	config.Watch.MaxStaleness = max(config.Watch.MaxStaleness, leastStaleness)
	if s.Demo && s.Name == "" {
		s.Name = "demo"
	}
	if s.Offline() && !flags.Changed("grpc-bind-address") {
		o.grpcHost = loopback
	}
	if !flags.Changed("authorize") {
		o.authorize = s.Karmada.Path != "" && !o.server.OpenReservations && !isLoopback(o.grpcHost)
	}
	s.NeedsKarmada = o.server.Feedback.PublishSummary || flags.Changed("authorize") && o.authorize
	for name, address := range map[string]*string{
		"metrics-bind-address":      &o.metricsAddress,
		"health-probe-bind-address": &o.probeAddress,
		"profiling-bind-address":    &o.profilingAddress,
	} {
		switch {
		case flags.Changed(name):
		case (flags.Changed("bind-address") || flags.Changed("secure-port")) && address != &o.profilingAddress:
			*address = net.JoinHostPort(o.oldHost, strconv.Itoa(o.oldPort))
		case s.Offline():
			*address = loopback + *address
		}
	}
	return s.Complete()
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
