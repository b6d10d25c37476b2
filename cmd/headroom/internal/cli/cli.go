// Package cli holds the commands that ask Headroom questions. Each is a client of HeadroomService,
// which is either a running server or one that an Opener starts in this process.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

// Cluster says where to read a cluster from. Exactly one of Config, Files and Demo is set.
type Cluster struct {
	Config *rest.Config
	// Files are dumps. The one named "-" is Stdin.
	Files []string
	Demo  bool
	Stdin io.Reader
	// Fleet, if not nil, says that those are of Karmada's control plane.
	Fleet *Fleet
	Engine
}

// Fleet says how to read the members of a control plane.
type Fleet struct {
	// Access is for a control plane that has a Config, and Members for one that has Files.
	Access  Access
	Members map[string]Cluster
	// MembersSuffice says that no binding is needed, nor any control plane.
	MembersSuffice bool
	// Patience is how long to wait for members while none of them sends anything. With 0, there is no limit.
	Patience time.Duration
}

// Opener serves a cluster in this process, and returns once the cluster has been read. Meanwhile
// it may call progress, from any goroutine, with how much has arrived. ctx outlives the connection.
type Opener func(ctx context.Context, c Cluster, progress func(nodes, pods int)) (conn *grpc.ClientConn, closeConn func(), err error)

// Commands returns the commands. The text of their errors is one printable line.
func Commands(open Opener) []*cobra.Command {
	commands := []*cobra.Command{
		estimateCommand(open),
		modelCommand(open),
		clustersCommand(),
		holdsCommand(open),
		recentCommand(open),
		planCommand(open),
		drillCommand(open),
		whyCommand(open),
		reserveCommand(open),
		releaseCommand(open),
		reservationsCommand(open),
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

// stdin returns standard input, on which a read ends when the command is interrupted.
func stdin(cmd *cobra.Command) io.Reader {
	ctx := cmd.Context()
	in := cmd.InOrStdin()
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(w, in)
		w.CloseWithError(err)
	}()
	return r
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

// noRoomError is a refused reservation, an unmet --require, or a shortfall.
type noRoomError string

func (e noRoomError) Error() string { return string(e) }

type printableError struct{ error }

func (e printableError) Error() string { return display.Clean(e.error.Error()) }
func (e printableError) Unwrap() error { return e.error }
