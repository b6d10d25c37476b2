package serve

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/cli"
	"github.com/headroom-k8s/headroom/server/fleet"
)

// fleetWorkBudget is longer than one member's, since all clusters are asked at once and share the cores.
const fleetWorkBudget = time.Second

// fleetOptions is the flags of `headroom serve --fleet`.
type fleetOptions struct {
	on                bool
	address, selector string
	access            cli.Access
	services          fleet.Services
	drillInterval     time.Duration

	parsedSelector labels.Selector
}

var (
	fleetFlags = []string{
		"advertise-address",
		"cluster-selector",
		"member-access",
		"service-namespace",
		"service-prefix",
		"service-port",
		"drill-interval",
	}
	memberFlags = []string{"cluster-name", "kubeconfig", "context", "master", "from-file", "demo"}
)

func (o *fleetOptions) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.on, "fleet", false, "serve every Cluster of --karmada-kubeconfig")
	flags.StringVar(&o.address, "advertise-address", "", "the HOST[:PORT] at which karmada-scheduler reaches a fleet server")
	flags.StringVar(&o.selector, "cluster-selector", "", "serve only the Clusters with these labels")
	o.access.AddFlag(flags)
	flags.StringVar(&o.services.Namespace, "service-namespace", "karmada-system", "where karmada-scheduler looks for estimators' Services")
	flags.StringVar(&o.services.Prefix, "service-prefix", "karmada-scheduler-estimator", "what comes before the cluster in their names")
	flags.Int32Var(&o.services.Port, "service-port", 10352, "the port that it looks for in them")
	flags.DurationVar(&o.drillInterval, "drill-interval", 10*time.Minute, "how often to drill the loss of each cluster, or 0")
}

// completeFleet checks the flags that say what a server is for.
func (o *options) completeFleet(flags *pflag.FlagSet) (err error) {
	f := &o.fleet
	if !f.on {
		if i := slices.IndexFunc(fleetFlags, flags.Changed); i >= 0 {
			return fmt.Errorf("--%s needs --fleet", fleetFlags[i])
		}
		return nil
	}
	switch i := slices.IndexFunc(memberFlags, flags.Changed); {
	case i >= 0:
		return fmt.Errorf("--%s is for one member: --fleet takes the members from Karmada", memberFlags[i])
	case o.karmadaKubeconfig == "":
		return errors.New("--fleet needs --karmada-kubeconfig")
	case f.address == "":
		return errors.New("--fleet needs --advertise-address: the HOST[:PORT] at which karmada-scheduler reaches this server")
	case f.drillInterval < 0:
		return errors.New("--drill-interval cannot be negative: 0 turns it off")
	}
	o.server.DrillInterval = f.drillInterval
	if !flags.Changed("work-budget") {
		o.workBudget = fleetWorkBudget
	}
	f.parsedSelector, err = labels.Parse(f.selector)
	if err != nil {
		return fmt.Errorf("--cluster-selector: %w", err)
	}
	return f.parseAddress()
}

func (o *fleetOptions) parseAddress() error {
	host, port, hasPort := strings.Cut(strings.ToLower(o.address), ":")
	number, err := netutils.ParsePort(port, false)
	if hasPort && err != nil || len(validation.IsDNS1123Subdomain(strings.TrimSuffix(host, "."))) > 0 {
		return fmt.Errorf("--advertise-address: %q is not HOST[:PORT], with a DNS name or an IPv4 address", o.address)
	}
	o.services.Host = host
	o.services.TargetPort = number
	return nil
}

func (o *options) followClusters() (*fleet.Fleet, error) {
	config, err := o.karmadaConfig()
	if err != nil {
		return nil, err
	}
	// client-go decodes a member's objects in goroutines of its own. A panic there must end only that watch.
	utilruntime.ReallyCrash = false
	return fleet.New(fleet.Config{
		Karmada: config, ControlPlane: o.controlPlaneOptions(),
		Selector: o.fleet.parsedSelector, ViaProxy: o.fleet.access == cli.Proxy, Services: o.fleet.services,
		QPS: o.qps, Burst: o.burst, Watch: o.watchOptions(), Estimator: o.estimatorOptions(),
	})
}
