package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
	"github.com/headroom-k8s/headroom/server/fleet/shard"
)

type options struct {
	input        source.Input
	timeout      time.Duration
	output       display.Format
	all, patches bool
	skip         []string
	lookup       serviceLookup
}

// Command returns the doctor command. The text of its errors is one printable line.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the install, and find Karmada settings that defeat estimates",
		Long: `Reads the Clusters, policies, bindings and Services of a Karmada control plane,
or a dump of them, and gives each finding with its cause and its remedy.
On a live one, it then checks each link of a fleet's install.
It changes nothing, and exits with 0 whatever it finds.`,
		Example: `  headroom doctor --context karmada-apiserver
  headroom doctor --from-file fleet.yaml --skip resource-models
  headroom doctor --context karmada-apiserver --patches > keep-split.sh`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		SilenceUsage:      true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.run(cmd); err != nil {
				return errors.New(display.Clean(err.Error()))
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.input.Kubeconfig.Path, "kubeconfig", "", "kubeconfig `FILE` of the Karmada API server")
	flags.StringVar(&o.input.Kubeconfig.Context, "context", "", "`NAME` of the kubeconfig's context")
	flags.DurationVar(&o.timeout, "timeout", 30*time.Second, "`TIME` that a request may take")
	flags.StringArrayVar(&o.input.Files, "from-file", nil, "read a dump from `PATH`, or - (repeatable)")
	o.output.AddFlag(cmd)
	flags.BoolVar(&o.all, "all", false, "name every object, not only the first few")
	flags.BoolVar(&o.patches, "patches", false, "print only kubectl commands that keep the split")
	flags.StringSliceVar(&o.skip, "skip", nil, "leave out the findings with these `CODES`")
	flags.StringVar(&o.lookup.namespace, "service-namespace", shard.DefaultNamespace, "`NAME` of the estimator Services' namespace\n")
	flags.StringVar(&o.lookup.prefix, "service-prefix", "karmada-scheduler-estimator", "`TEXT` before the cluster in their names\n")
	flags.Int32Var(&o.lookup.port, "service-port", 10352, "their `PORT`")
	cmd.MarkFlagsMutuallyExclusive("patches", "output")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("skip", cobra.FixedCompletions(checkCodes(), cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (o *options) run(cmd *cobra.Command) error {
	for _, code := range o.skip {
		if !slices.Contains(checkCodes(), code) {
			return fmt.Errorf("--skip %q: use %s", code, strings.Join(checkCodes(), ", "))
		}
	}
	f, config, err := o.read(cmd)
	if err != nil {
		return err
	}
	e := &exam{fleet: f, lookup: o.lookup, now: time.Now()}
	if !o.input.Offline() && !o.patches {
		e.dial = dialWithin(cmd.Context())
	}
	r := e.run(o.skip)
	if e.dial != nil {
		r.Install = e.links(cmd.Context(), config)
	}
	if !o.patches {
		return display.Write(cmd, o.output, r, func(page *display.Page) { r.draw(page, o.all) })
	}
	for _, note := range r.Notes {
		cmd.PrintErrln(note)
	}
	return writePatches(cmd.OutOrStdout(), r, o.kubectlFlags())
}

// read also returns the way to a control plane that is live.
func (o *options) read(cmd *cobra.Command) (f *fleet, config *rest.Config, err error) {
	if _, err := source.Named(cmd.Flags()); err != nil {
		return nil, nil, err
	}
	if o.input.Offline() {
		f, err = readFiles(cmd, o.input.Files)
		return f, nil, err
	}
	config, err = o.input.Kubeconfig.Load().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, nil, errors.New("no control plane to read: give --kubeconfig or --from-file")
	} else if err != nil {
		return nil, nil, fmt.Errorf("kubeconfig: %w", err)
	}
	// Pages are asked for one at a time, which is limit enough.
	config.QPS = -1
	config.Timeout = o.timeout
	config.WarningHandler = rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, nil, fmt.Errorf("kubeconfig: %w", err)
	}
	f, err = readControlPlane(cmd.Context(), client)
	return f, config, err
}

func (o *options) kubectlFlags() (flags []string) {
	if o.input.Kubeconfig.Path != "" {
		flags = append(flags, "--kubeconfig="+o.input.Kubeconfig.Path)
	}
	if o.input.Kubeconfig.Context != "" {
		flags = append(flags, "--context="+o.input.Kubeconfig.Context)
	}
	return flags
}
