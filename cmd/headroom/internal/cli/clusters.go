package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/server/fleet"
)

type clustersOptions struct {
	server    string
	transport transport
	output    format
}

func clustersCommand() *cobra.Command {
	o := &clustersOptions{}
	cmd := &cobra.Command{
		Use:   "clusters --server HOST:PORT",
		Short: "List a server's clusters, and why any cannot be read",
		Long: `List the clusters that a server answers for, with their state, age and size.
Karmada gets 0 for one that is lost, and -1 for any other that is not ready.`,
		Example: `  headroom clusters --server 127.0.0.1:10352 --plaintext`,
		Args:    atMost(0),
		RunE:    o.run,
	}
	o.output.addFlag(cmd)
	cmd.Flags().StringVar(&o.server, "server", "", "ask the Headroom server at `HOST:PORT`")
	o.transport.addFlags(cmd)
	return cmd
}

func (o *clustersOptions) run(cmd *cobra.Command, _ []string) error {
	if o.server == "" {
		return errors.New("name the server with --server HOST:PORT")
	}
	c, err := o.transport.dial(o.server)
	if err != nil {
		return err
	}
	defer c.close()
	all, err := c.listClusters(cmd.Context())
	if statusOf(err).Code() == codes.Unimplemented {
		return errors.New("server " + o.server + " does not list clusters: it is an older Headroom, or Karmada's stock estimator")
	} else if err != nil {
		return err
	}
	return write(cmd, o.output, message{all}, func(page *display.Page) {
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

func (c *client) listClusters(ctx context.Context) (*headroompb.ListClustersResponse, error) {
	all := &headroompb.ListClustersResponse{}
	return all, allPages(func(token string) (string, error) {
		page, err := call(ctx, c, c.fleet.ListClusters, &headroompb.ListClustersRequest{PageSize: pageSize, PageToken: token})
		all.Clusters = append(all.Clusters, page.GetClusters()...)
		all.Fleet = page.GetFleet()
		all.Failure = page.GetFailure()
		return page.GetNextPageToken(), err
	})
}

// fleetMembers is empty unless the client has a fleet server.
func (c *client) fleetMembers(ctx context.Context) ([]*headroompb.Cluster, error) {
	if c.address == "" && !c.isFleet {
		return nil, nil
	}
	all, err := c.listClusters(ctx)
	if olderServer := statusOf(err).Code() == codes.Unimplemented; olderServer || err == nil && !all.GetFleet() {
		return nil, nil
	}
	return all.GetClusters(), err
}

// sideBySide has the clusters to show together. It is empty if the command is about one.
func (s *source) sideBySide(ctx context.Context, c *client) ([]*headroompb.Cluster, error) {
	if s.cluster != "" {
		return nil, nil
	}
	clusters, err := c.fleetMembers(ctx)
	if len(clusters) < 2 {
		return nil, err
	}
	return clusters, err
}

func isReady(c *headroompb.Cluster) bool { return fleet.State(c.GetState()) == fleet.Ready }

func clusterTable(clusters []*headroompb.Cluster) *display.Table {
	table := display.NewTable(
		display.Column{Title: "CLUSTER"},
		display.Column{Title: "STATE"},
		display.Column{Title: "AGE", Number: true},
		display.Column{Title: "NODES", Number: true},
		display.Column{Title: "PODS", Number: true},
	)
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
