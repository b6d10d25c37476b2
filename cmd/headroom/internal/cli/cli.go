// Package cli holds the commands that ask Headroom questions. Each is a client of HeadroomService,
// which is either a running server or one that package source starts in this process.
package cli

import (
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
)

const pageSize = 1000

// options are the flags of every command that asks a server.
type options struct {
	source source.Flags
	output display.Format
}

// addClusterFlags is for a command about one member.
func (o *options) addClusterFlags(cmd *cobra.Command) {
	o.output.AddFlag(cmd)
	o.source.AddClusterFlags(cmd.Flags())
}

const modelsFlag = "resource-models"

// addModelsFlag is for a command that says what Karmada's scheduler would do.
func addModelsFlag(cmd *cobra.Command) {
	cmd.Flags().Bool(modelsFlag, true, "the scheduler has them on")
}

// modelsOf is nil unless that flag is given, since a server has a setting of its own.
func modelsOf(cmd *cobra.Command) *bool {
	if flag := cmd.Flags().Lookup(modelsFlag); flag.Changed {
		return new(flag.Value.String() == "true")
	}
	return nil
}

// connect checks the flags, and returns a client that the caller must close.
func (o *options) connect(cmd *cobra.Command) (*source.Client, error) {
	if err := o.source.Check(cmd); err != nil {
		return nil, err
	}
	return o.source.Connect(cmd)
}

// allPages calls fetch with each page's token, until it returns no next one.
func allPages(fetch func(token string) (next string, err error)) error {
	seen := map[string]bool{}
	for token := ""; !seen[token]; {
		seen[token] = true
		var err error
		token, err = fetch(token)
		if err != nil || token == "" {
			return err
		}
	}
	return errors.New("the server's list does not end: it gave the same page token twice")
}

// Commands returns the commands. The text of their errors is one printable line.
func Commands() []*cobra.Command {
	commands := []*cobra.Command{
		statusCommand(),
		estimateCommand(),
		modelCommand(),
		clustersCommand(),
		holdsCommand(),
		recentCommand(),
		planCommand(),
		drillCommand(),
		whyCommand(),
		reserveCommand(),
		releaseCommand(),
		reservationsCommand(),
		versionCommand(),
	}
	for _, cmd := range commands {
		run := cmd.RunE
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			// gRPC and client-go log their retries. A command reports the outcome itself.
			klog.SetLogger(logr.Discard())
			if err := run(cmd, args); err != nil {
				return printableError{err}
			}
			return nil
		}
		cmd.SetFlagErrorFunc(usageError)
		cmd.SilenceUsage = true
		cmd.Flags().SortFlags = false
		completeFlags(cmd)
	}
	return commands
}

func usageError(cmd *cobra.Command, err error) error {
	return printableError{fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())}
}

// atMost accepts up to n arguments.
func atMost(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > n {
			return usageError(cmd, fmt.Errorf("unexpected argument %q", args[n]))
		}
		return nil
	}
}

// ExitCode is the exit status for a command's error: 3 if the answer is that there is not enough
// room, 1 for any other error, and 0 for none.
func ExitCode(err error) int {
	if _, ok := errors.AsType[noRoomError](err); ok {
		return 3
	}
	if err != nil {
		return 1
	}
	return 0
}

// noRoomError is a refused reservation, an unmet --require, a shortfall, or something that is stuck.
type noRoomError string

func (e noRoomError) Error() string { return string(e) }

type printableError struct{ error }

func (e printableError) Error() string { return display.Clean(e.error.Error()) }
func (e printableError) Unwrap() error { return e.error }
