package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
)

const stdinName = "-"

// source is the flags that say which cluster a command asks about.
type source struct {
	open       Opener
	server     string
	cluster    string
	kubeconfig string
	context    string
	files      []string
	demo       bool
	engine     Engine
	transport
}

func (s *source) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.server, "server", "", "ask the Headroom server at `HOST:PORT`")
	flags.StringVar(&s.cluster, "cluster", "", "the `NAME` of one of that server's clusters")
	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "read the cluster in this kubeconfig `FILE`")
	flags.StringVar(&s.context, "context", "", "read the cluster of this kubeconfig `CONTEXT`")
	flags.StringArrayVar(&s.files, "from-file", nil, "read a dump from `PATH`, or - (repeatable)")
	flags.BoolVar(&s.demo, "demo", false, "read the built-in cluster of 5,000 nodes")
	s.transport.addFlags(cmd)
}

// offline reports whether the cluster exists only while the command runs.
func (s *source) offline() bool { return s.demo || len(s.files) > 0 }

// check refuses flags that contradict each other. otherInputs are the command's other files.
func (s *source) check(cmd *cobra.Command, otherInputs ...string) error {
	named, err := givenSources(cmd, "server", "kubeconfig", "context", "from-file", "demo")
	if err != nil {
		return err
	}
	if s.kubeconfig != "" {
		named = slices.DeleteFunc(named, func(flag string) bool { return flag == "--context" })
	}
	if len(named) > 1 {
		return fmt.Errorf("%s each name a cluster: give only one", strings.Join(named, " and "))
	}
	if flag := cmp.Or(firstChanged(cmd, "cluster"), firstChanged(cmd, transportFlags...)); flag != "" && s.server == "" {
		return fmt.Errorf("%s is for a server: add --server HOST:PORT", flag)
	}
	if cmd.Flags().Changed("cluster") && s.cluster == "" {
		return errors.New("--cluster is empty")
	}
	if flag := firstChanged(cmd, serverOnlyFlags...); flag != "" && s.server != "" {
		return fmt.Errorf("%s cannot go with --server: start the server with it", flag)
	}
	return cmp.Or(checkStdin(slices.Concat(s.files, otherInputs)), s.engine.Complete(s.offline()))
}

// givenSources lists those of some flags that the command has, and that are in use.
func givenSources(cmd *cobra.Command, names ...string) (given []string, err error) {
	for _, name := range names {
		switch flag := cmd.Flags().Lookup(name); {
		case flag == nil || !flag.Changed || name == "demo" && flag.Value.String() == "false":
		case flag.Value.String() == "":
			// An unset shell variable must not send the command to the default cluster.
			return nil, fmt.Errorf("--%s is empty", name)
		default:
			given = append(given, "--"+name)
		}
	}
	return given, nil
}

func checkStdin(files []string) error {
	if i := slices.Index(files, stdinName); i >= 0 && slices.Contains(files[i+1:], stdinName) {
		return errors.New("standard input (-) can be read only once: put the rest in files")
	}
	return nil
}

// firstChanged returns the first of the named flags that was given, or "".
func firstChanged(cmd *cobra.Command, names ...string) string {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return "--" + name
		}
	}
	return ""
}

func (s *source) clientConfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: s.context})
}

// defaultNamespace is that of the kubeconfig's context, if a kubeconfig is the source.
func (s *source) defaultNamespace() string {
	var namespace string
	if s.server == "" && !s.offline() {
		namespace, _, _ = s.clientConfig().Namespace() // connect reports a broken kubeconfig.
	}
	return cmp.Or(namespace, "default")
}

// connect returns a client, which the caller must close.
func (s *source) connect(cmd *cobra.Command) (*client, error) {
	if err := s.check(cmd); err != nil {
		return nil, err
	}
	if s.server != "" {
		return s.dial(s.server)
	}
	cluster := Cluster{Files: s.files, Demo: s.demo, Engine: s.engine}
	if !s.offline() {
		var err error
		cluster.Config, err = s.clientConfig().ClientConfig()
		if clientcmd.IsEmptyConfig(err) {
			return nil, errors.New("no cluster to read: give --server, --kubeconfig or --from-file, or try --demo")
		} else if err != nil {
			return nil, fmt.Errorf("kubeconfig: %w", err)
		}
	}
	return load(cmd, s.open, cluster, s.timeout)
}
