package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
	"github.com/headroom-k8s/headroom/server/fleet"
)

func clustersCommand() *cobra.Command {
	o := &options{}
	cmd := &cobra.Command{
		Use:   "clusters",
		Short: "List the fleet's clusters, and why any cannot be read",
		Long: `List the clusters that a server answers for, with their state, age and size.
Karmada gets 0 for one that is lost, and -1 for any other that is not ready.`,
		Example: `  headroom clusters --context karmada-apiserver
  headroom clusters --server 127.0.0.1:10352 --plaintext`,
		Args: atMost(0),
		RunE: o.listClusters,
	}
	o.output.AddFlag(cmd)
	o.source.AddServerFlags(cmd.Flags())
	return cmd
}

func (o *options) listClusters(cmd *cobra.Command, _ []string) error {
	c, err := o.connect(cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	all, err := allClusters(cmd.Context(), c)
	if err != nil {
		return err
	}
	return display.Write(cmd, o.output, message{all}, func(page *display.Page) {
		if len(all.GetClusters()) == 0 {
			page.Text(display.Plain, "No clusters.")
		}
		page.Table(clusterTable(all.GetClusters()))
		if all.GetFailure() != "" {
			page.Gap()
			page.Labelled(display.Red, "Karmada's Clusters cannot be read: ", all.GetFailure())
		}
	})
}

func allClusters(ctx context.Context, c *source.Client) (*headroompb.ListClustersResponse, error) {
	all := &headroompb.ListClustersResponse{}
	return all, allPages(func(token string) (string, error) {
		page, err := c.ListClusters(ctx, &headroompb.ListClustersRequest{PageSize: pageSize, PageToken: token})
		all.Clusters = append(all.Clusters, page.GetClusters()...)
		all.Fleet = page.GetFleet()
		all.Failure = page.GetFailure()
		return page.GetNextPageToken(), err
	})
}

// fleetMembers is empty unless the client has a fleet server.
func fleetMembers(ctx context.Context, c *source.Client) ([]*headroompb.Cluster, error) {
	all, err := allClusters(ctx, c)
	if olderServer := status.Code(err) == codes.Unimplemented; olderServer || err == nil && !all.GetFleet() {
		return nil, nil
	}
	return all.GetClusters(), err
}

// sideBySide has the clusters to show together. It is empty if the command is about one.
func (o *options) sideBySide(ctx context.Context, c *source.Client) ([]*headroompb.Cluster, error) {
	if o.source.Cluster != "" {
		return nil, nil
	}
	clusters, err := fleetMembers(ctx, c)
	if len(clusters) < 2 {
		return nil, err
	}
	return clusters, err
}

func isReady(c *headroompb.Cluster) bool { return fleet.State(c.GetState()) == fleet.Ready }

func clusterTable(clusters []*headroompb.Cluster) *display.Table {
	table := display.NewTable(column("CLUSTER"), column("STATE"), numbers("AGE"), numbers("NODES"), numbers("PODS"))
	for _, c := range clusters {
		cells := display.PlainCells(cmp.Or(c.GetName(), none), c.GetState(), durationWords(c.GetFreshness().GetAge().AsDuration()),
			display.Count(c.GetNodes()), display.Count(c.GetPods()))
		if !isReady(c) {
			cells[1].Style = display.Red
		}
		table.Cells(cells...)
		if c.GetFailure() != "" {
			table.Remark("  cause: ", c.GetFailure())
		}
		if c.GetServiceProblem() != "" {
			table.Remark("  Service: ", c.GetServiceProblem())
		}
	}
	return table
}
