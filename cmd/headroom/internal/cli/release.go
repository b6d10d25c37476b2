package cli

import (
	"github.com/spf13/cobra"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

func releaseCommand() *cobra.Command {
	o := &options{}
	cmd := &cobra.Command{
		Use:               "release NAME",
		Short:             "Give a reservation's room back",
		Long:              "Give a reservation's room back. Releasing one that does not exist succeeds.",
		Example:           `  headroom release rollout --server 127.0.0.1:10352 --plaintext`,
		Args:              reservationArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              o.release,
	}
	o.addClusterFlags(cmd)
	return cmd
}

func (o *options) release(cmd *cobra.Command, args []string) error {
	if o.source.Offline() {
		return errNowhereToKeep
	}
	c, err := o.connect(cmd)
	if err != nil {
		return err
	}
	defer c.Close()

	response, err := c.Release(cmd.Context(), &headroompb.ReleaseRequest{Cluster: o.source.Cluster, Name: args[0]})
	if err != nil {
		return err
	}
	return display.Write(cmd, o.output, message{response}, func(page *display.Page) {
		if response.GetReleased() {
			page.Text(display.Plain, "Released "+args[0]+".")
		} else {
			page.Text(display.Plain, "There is no reservation "+args[0]+": nothing to release.")
		}
	})
}
