package serve

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
	"github.com/headroom-k8s/headroom/server/fleet/shard"
)

// fleetWorkBudget is longer than one member's, since all clusters are asked at once and share the cores.
const fleetWorkBudget = time.Second

func (o *options) addFleetFlags(flags *pflag.FlagSet) {
	services := &o.source.Config.Services
	flags.BoolVar(&o.source.Whole, "fleet", false, "serve every Cluster of --karmada-kubeconfig")
	flags.StringVar(&o.advertised, "advertise-address", "", "the HOST[:PORT] at which karmada-scheduler reaches a fleet server")
	flags.StringVar(&o.selector, "cluster-selector", "", "serve only the Clusters with these labels")
	o.source.AddAccessFlag(flags)
	flags.StringVar(
		&services.Namespace,
		"service-namespace",
		shard.DefaultNamespace,
		"where karmada-scheduler looks for estimators' Services",
	)
	flags.StringVar(&services.Prefix, "service-prefix", "karmada-scheduler-estimator", "what comes before the cluster in their names")
	flags.Int32Var(&services.Port, "service-port", 10352, "the port that it looks for in them")
	flags.DurationVar(&o.server.DrillInterval, "drill-interval", 10*time.Minute, "how often to drill the loss of each cluster, or 0")
	flags.BoolVar(&o.resourceModels, "resource-models", true, "have forecasts take karmada-scheduler to go by resource models")
	flags.StringVar(&o.checkAddress, "webhook-bind-address", "", "where to serve the commit check, such as :8443")
	flags.StringVar(&o.server.Check.CertDir, "webhook-cert-dir", "", "the folder with its tls.crt and tls.key")
	flags.BoolVar(&o.source.Config.ControlPlane.SpillStaticWeights, "spill-static-weights", false,
		"have the check move what does not fit under static weights")
}

// completeFleet checks the flags that say what a server is for.
func (o *options) completeFleet(flags *pflag.FlagSet) (err error) {
	forFleet := source.FirstChanged(flags,
		"advertise-address", "cluster-selector", "member-access", "service-namespace", "service-prefix", "service-port", "drill-interval",
		"resource-models", "webhook-bind-address", "webhook-cert-dir", "spill-static-weights")
	forMember := source.FirstChanged(flags, "cluster-name", "kubeconfig", "context", "master", "from-file", "demo")
	switch {
	case !o.source.Whole && forFleet != "":
		return fmt.Errorf("%s needs --fleet", forFleet)
	case !o.source.Whole:
		return nil
	case forMember != "":
		return fmt.Errorf("%s is for one member: --fleet takes the members from Karmada", forMember)
	case o.source.Karmada.Path == "":
		return errors.New("--fleet needs --karmada-kubeconfig")
	case o.advertised == "":
		return errors.New("--fleet needs --advertise-address: the HOST[:PORT] at which karmada-scheduler reaches this server")
	case o.server.DrillInterval < 0:
		return errors.New("--drill-interval cannot be negative: 0 turns it off")
	case (o.checkAddress == "") != (o.server.Check.CertDir == ""):
		return errors.New("--webhook-bind-address and --webhook-cert-dir go together: give both")
	case o.checkAddress == "" && o.source.Config.ControlPlane.SpillStaticWeights:
		return errors.New("--spill-static-weights needs --webhook-bind-address")
	case o.checkAddress != "" && !slices.Contains(o.holds, "bindings"):
		return errors.New("--webhook-bind-address needs bindings among the --holds")
	}
	o.server.Check.LeaseNamespace, o.server.Check.Lease = o.source.Config.Services.Namespace, shard.CheckLease(o.selector)
	o.server.NoResourceModels = !o.resourceModels
	config := &o.source.Config
	if !flags.Changed("work-budget") {
		config.Estimator.WorkBudget = fleetWorkBudget
	}
	config.Selector, err = labels.Parse(o.selector)
	if err != nil {
		return fmt.Errorf("--cluster-selector: %w", err)
	}
	host, port, hasPort := strings.Cut(strings.ToLower(o.advertised), ":")
	config.Services.Host = host
	config.Services.TargetPort, err = netutils.ParsePort(port, false)
	if hasPort && err != nil || len(validation.IsDNS1123Subdomain(strings.TrimSuffix(host, "."))) > 0 {
		return fmt.Errorf("--advertise-address: %q is not HOST[:PORT], with a DNS name or an IPv4 address", o.advertised)
	}
	return nil
}
