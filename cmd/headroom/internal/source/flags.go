package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headroom-k8s/headroom/snapshot/autoscaling"
)

// Flags say whom a command asks: a running server, or one in this process that reads the Source.
// A command adds one group of them, and calls Check before it uses any.
type Flags struct {
	Source
	Server string
	// Cluster is one of that server's, or empty.
	Cluster string

	members   []string
	transport transport
	// unnamed is the error if kubectl's rules find no source either. Without one, a member is a source too.
	unnamed        error
	usesKubeconfig bool
}

// AddServerFlags is for a command that asks a running server, or a live fleet.
func (f *Flags) AddServerFlags(flags *pflag.FlagSet) {
	f.unnamed = errors.New("no fleet to read: give --kubeconfig, or name the server with --server HOST:PORT")
	flags.StringVar(&f.Server, "server", "", "ask the Headroom server at `HOST:PORT`")
	f.addKubeconfigFlags(flags)
	f.transport.addFlags(flags)
}

func (f *Flags) addKubeconfigFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.Kubeconfig.Path, "kubeconfig", "", "the kubeconfig `FILE`, if not kubectl's")
	flags.StringVar(&f.Kubeconfig.Context, "context", "", "the kubeconfig's `CONTEXT`")
}

// AddClusterFlags is for a command about one member.
func (f *Flags) AddClusterFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.Server, "server", "", "ask the Headroom server at `HOST:PORT`")
	flags.StringVar(&f.Cluster, "cluster", "", "the `NAME` of one of a fleet's clusters")
	f.addKubeconfigFlags(flags)
	flags.StringArrayVar(&f.Files, "from-file", nil, "read a dump from `PATH`, or - (repeatable)")
	flags.BoolVar(&f.Demo, "demo", false, "read the built-in cluster of 5,000 nodes")
	f.transport.addFlags(flags)
}

// AddFleetFlags is for a command about the members and their control plane together.
func (f *Flags) AddFleetFlags(flags *pflag.FlagSet) {
	f.Whole = true
	f.unnamed = errors.New("no fleet to read: give --kubeconfig, --server or --from-file, or try --demo")
	flags.BoolVar(&f.Demo, "demo", false, "read a small made-up fleet")
	flags.StringArrayVar(&f.Files, "from-file", nil, "read a dump of Karmada from `PATH`")
	flags.StringArrayVar(&f.members, "cluster", nil, "a member, as `NAME=SOURCE`")
	flags.StringVar(&f.Server, "server", "", "ask the fleet server at `HOST:PORT`")
	f.addKubeconfigFlags(flags)
	flags.StringVar(&f.Karmada.Path, "karmada-kubeconfig", "", "read the fleet by `FILE`, with no server")
	f.AddAccessFlag(flags)
	f.transport.addFlags(flags)
	f.AddEstimatorFlags(flags)
}

// AllowMembersAlone follows AddFleetFlags, for a command that can do without a control plane.
func (f *Flags) AllowMembersAlone() {
	f.MembersSuffice = true
	f.unnamed = errors.New("name the clusters: --kubeconfig, --server, or --cluster NAME=SOURCE for each")
}

// Check refuses flags that contradict each other, and finds out what a kubeconfig is for. otherFiles are what else the command reads.
func (f *Flags) Check(cmd *cobra.Command, otherFiles ...string) error {
	flags := cmd.Flags()
	named, err := Named(flags)
	if err != nil {
		return err
	}
	forServer := FirstChanged(flags, transportFlags...)
	forEstimator := FirstChanged(flags, estimatorFlags...)
	onlyMembers := named == "" && len(f.members) > 0
	byKubeconfig := named == "" && !onlyMembers || named == "--kubeconfig" || named == "--context"
	switch {
	case len(f.members) > 0 && named != "" && named != "--from-file":
		return fmt.Errorf("%s finds the clusters itself: leave out --cluster", named)
	case onlyMembers && !f.MembersSuffice:
		return errors.New("the members' dumps do not say where workloads may go: add a dump of Karmada's control plane, with --from-file")
	case forServer != "" && f.Server == "" && !onlyMembers:
		return fmt.Errorf("%s is for a server: add --server HOST:PORT", forServer)
	case flags.Changed("cluster") && f.Cluster == "" && !f.Whole:
		return errors.New("--cluster is empty")
	case flags.Changed("member-access") && f.Karmada.Path == "" && !byKubeconfig:
		return errors.New("--member-access needs a live fleet, from --kubeconfig or --karmada-kubeconfig")
	case forEstimator != "" && f.Server != "":
		return fmt.Errorf("%s cannot go with --server: start the server with it", forEstimator)
	}

	f.Members, err = parseMembers(f.members)
	if err != nil {
		return err
	}
	files := slices.Concat(f.Files, otherFiles)
	for _, m := range f.Members {
		files = append(files, m.Files...)
	}
	if i := slices.Index(files, Stdin); i >= 0 && slices.Contains(files[i+1:], Stdin) {
		return errors.New("standard input (-) can be read only once: put the rest in files")
	}
	if err := f.Complete(); err != nil {
		return err
	}
	if f.Server != "" && f.Kubeconfig != (Kubeconfig{}) {
		f.transport.identity, err = f.Kubeconfig.Load().ClientConfig()
	} else if byKubeconfig {
		err = f.followKubeconfig(cmd)
	}
	if f.usesKubeconfig = byKubeconfig || f.transport.identity != nil; err == nil && f.Cluster != "" && f.Server == "" && !f.Whole {
		return errors.New("--cluster is for a server or a fleet: add --server HOST:PORT, or use Karmada's kubeconfig")
	}
	return err
}

// Named returns the flag that names a command's source, or "". It fails if several do.
func Named(flags *pflag.FlagSet) (string, error) {
	var given []string
	for _, name := range []string{"server", "karmada-kubeconfig", "kubeconfig", "context", "from-file", "demo"} {
		switch flag := flags.Lookup(name); {
		case !flags.Changed(name), name == "demo" && flag.Value.String() == "false":
		case flag.Value.String() == "":
			// An unset shell variable must not send the command to the default cluster.
			return "", fmt.Errorf("--%s is empty", name)
		case name == "kubeconfig" && flags.Changed("server"), name == "context" && flags.Changed("server"): // it says who asks
		case name != "context" || !flags.Changed("kubeconfig"):
			given = append(given, "--"+name)
		}
	}
	if len(given) > 1 {
		return "", fmt.Errorf("%s each name a source: give only one", strings.Join(given, " and "))
	}
	return strings.Join(given, ""), nil
}

// FirstChanged returns the first of the named flags that was given, or "".
func FirstChanged(flags *pflag.FlagSet, names ...string) string {
	if i := slices.IndexFunc(names, flags.Changed); i >= 0 {
		return "--" + names[i]
	}
	return ""
}

// DefaultNamespace is that of the kubeconfig's context, if a kubeconfig is the source.
func (f *Flags) DefaultNamespace() string {
	var namespace string
	if f.usesKubeconfig {
		namespace, _, _ = f.Kubeconfig.Load().Namespace() // Connect reports a broken kubeconfig.
	}
	return cmp.Or(namespace, "default")
}

// Connect returns a client, which the caller must close.
func (f *Flags) Connect(cmd *cobra.Command) (*Client, error) {
	if f.Server != "" {
		return f.transport.dial(f.Server)
	}
	return serveInProcess(cmd, f.Source, f.transport.timeout)
}

// ConnectMember is Connect for one of the Members alone.
func (f *Flags) ConnectMember(cmd *cobra.Command, m Member) (*Client, error) {
	if m.address != "" {
		return f.transport.dial(m.address)
	}
	alone := Source{Input: m.Input, Config: f.Config}
	alone.Config.Estimator.NodePools = autoscaling.In(m.Name, f.Config.Estimator.NodePools)
	return serveInProcess(cmd, alone, f.transport.timeout)
}
