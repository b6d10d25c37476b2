package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Access is the value of --member-access.
type Access string

// A member is reached with its Cluster's Secret, or through Karmada's cluster proxy.
const (
	Direct Access = "direct"
	Proxy  Access = "proxy"
)

// AddFlag sets the default too.
func (a *Access) AddFlag(flags *pflag.FlagSet) {
	*a = Direct
	flags.Var(a, "member-access", "direct, or by Karmada's proxy")
}

func (a *Access) String() string { return string(*a) }

// Type implements pflag.Value.
func (a *Access) Type() string { return "WAY" }

// Set implements pflag.Value.
func (a *Access) Set(value string) error {
	*a = Access(value)
	if *a != Direct && *a != Proxy {
		return errors.New("it is neither direct nor proxy")
	}
	return nil
}

// fleetSource is the flags that say which fleet a command asks about.
type fleetSource struct {
	open               Opener
	server, kubeconfig string
	access             Access
	files, clusters    []string
	demo               bool
	engine             Engine
	// membersSuffice is for a question that no binding bears on.
	membersSuffice bool
	transport
}

// addLiveFlags adds those for a fleet that runs.
func (s *fleetSource) addLiveFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.server, "server", "", "ask the fleet server at `HOST:PORT`")
	flags.StringVar(&s.kubeconfig, "karmada-kubeconfig", "", "read Karmada, and its members, by `FILE`")
	s.access.AddFlag(flags)
	s.transport.addFlags(cmd)
	s.engine.AddFlags(flags)
}

func (s *fleetSource) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&s.files, "from-file", nil, "read a dump of Karmada from `PATH`")
	flags.StringArrayVar(&s.clusters, "cluster", nil, "and a member, as `NAME=SOURCE`")
	flags.BoolVar(&s.demo, "demo", false, "read a small made-up fleet")
	s.addLiveFlags(cmd)
}

// fleetFlags each name a whole fleet.
var fleetFlags = []string{"server", "karmada-kubeconfig", "from-file", "demo"}

func (s *fleetSource) check(cmd *cobra.Command) error {
	named, err := givenSources(cmd, fleetFlags...)
	forServer := firstChanged(cmd, transportFlags...)
	switch {
	case err != nil:
		return err
	case len(named) > 1:
		return fmt.Errorf("%s each name a fleet: give only one", strings.Join(named, " and "))
	case len(s.clusters) > 0 && len(named) > 0 && len(s.files) == 0:
		return fmt.Errorf("%s finds the clusters itself: leave out --cluster", named[0])
	case len(s.clusters) > 0 && len(s.files) == 0 && !s.membersSuffice:
		return errors.New("the members' dumps do not say where workloads may go: add a dump of Karmada's control plane, with --from-file")
	case len(named)+len(s.clusters) == 0:
		return errors.New("no fleet to read: give --server, --karmada-kubeconfig or --from-file, or try --demo")
	case forServer != "" && s.server == "":
		return fmt.Errorf("%s is for a server: add --server HOST:PORT", forServer)
	case cmd.Flags().Changed("member-access") && s.kubeconfig == "":
		return errors.New("--member-access needs --karmada-kubeconfig")
	case cmd.Flags().Changed("ignored-resources") && s.server != "":
		return errors.New("--ignored-resources cannot go with --server: start the server with it")
	}
	return s.engine.Complete(true)
}

// connect returns a client, which the caller must close.
func (s *fleetSource) connect(cmd *cobra.Command) (*client, error) {
	if err := s.check(cmd); err != nil {
		return nil, err
	}
	if s.server != "" {
		return s.dial(s.server)
	}
	plane := Cluster{Files: s.files, Demo: s.demo, Engine: s.engine}
	plane.Fleet = &Fleet{Access: s.access, Members: map[string]Cluster{}, MembersSuffice: s.membersSuffice, Patience: s.timeout}
	members, err := parseMembers(s.clusters, s.engine)
	for _, m := range members {
		if m.address != "" {
			return nil, fmt.Errorf("--cluster %s: give a dump or a kubeconfig, or ask a fleet server with --server", m.name)
		}
		plane.Fleet.Members[m.name] = m.cluster
	}
	if err := cmp.Or(err, checkStdin(plane.allFiles())); err != nil {
		return nil, err
	}
	if s.kubeconfig != "" {
		plane.Config, err = (&source{kubeconfig: s.kubeconfig}).clientConfig().ClientConfig()
		if err != nil {
			return nil, fmt.Errorf("--karmada-kubeconfig: %w", err)
		}
	}
	return load(cmd, s.open, plane, s.timeout)
}
