package cli

import (
	"github.com/spf13/cobra"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

type releaseOptions struct {
	source source
	output format
}

func releaseCommand(open Opener) *cobra.Command {
	o := &releaseOptions{source: source{open: open}}
	cmd := &cobra.Command{
		Use:               "release NAME",
		Short:             "Give a reservation's room back",
		Long:              "Give a reservation's room back. Releasing one that does not exist succeeds.",
		Example:           `  headroom release rollout --server 127.0.0.1:10352 --plaintext`,
		Args:              reservationArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              o.run,
	}
	o.output.addFlag(cmd)
	o.source.addFlags(cmd)
	return cmd
}

func (o *releaseOptions) run(cmd *cobra.Command, args []string) error {
	if o.source.offline() {
		return errNowhereToKeep
	}
	c, err := o.source.connect(cmd)
	if err != nil {
		return err
	}
	defer c.close()

	response, err := call(cmd.Context(), c, c.api.Release, &headroompb.ReleaseRequest{Cluster: o.source.cluster, Name: args[0]})
	if err != nil {
		return err
	}
	return write(cmd, o.output, message{response}, func(page *display.Page) {
		if response.GetReleased() {
			page.Text(display.Plain, "Released "+args[0]+".")
		} else {
			page.Text(display.Plain, "There is no reservation "+args[0]+": nothing to release.")
		}
	})
}
