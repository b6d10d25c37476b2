package cli

import (
	"github.com/spf13/cobra"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

// listOptions are the flags of the commands that list things.
type listOptions struct {
	options
	namespace string
}

func (o *listOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&o.namespace, "namespace", "n", "", "show only the namespace of this `NAME`")
	o.addClusterFlags(cmd)
}

func (o *listOptions) shows(namespace string) bool {
	return o.namespace == "" || o.namespace == namespace
}

// nothing is the sentence for an empty list.
func (o *listOptions) nothing(things string) string {
	if o.namespace != "" {
		things += " in namespace " + o.namespace
	}
	return "No " + things + "."
}

func holdsCommand() *cobra.Command {
	o := &listOptions{}
	cmd := &cobra.Command{
		Use:   "holds",
		Short: "List the room promised to replicas that have no node yet",
		Long: `List the room that is promised to replicas that have no node yet: pending pods,
pods that a controller still owes, and reservations. A server that reads the
Karmada control plane also knows the bindings that have not landed.`,
		Example: `  headroom holds --server 127.0.0.1:10352 --plaintext
  headroom holds --from-file dump.yaml -n shop`,
		Args: atMost(0),
		RunE: o.listHolds,
	}
	o.addFlags(cmd)
	return cmd
}

func (o *listOptions) listHolds(cmd *cobra.Command, _ []string) error {
	c, err := o.connect(cmd)
	if err != nil {
		return err
	}
	defer c.Close()

	all := &headroompb.ListHoldsResponse{}
	err = allPages(func(token string) (string, error) {
		request := &headroompb.ListHoldsRequest{Cluster: o.source.Cluster, PageSize: pageSize, PageToken: token}
		page, err := c.ListHolds(cmd.Context(), request)
		for _, hold := range page.GetHolds() {
			// A reservation that names no workload could be in any namespace.
			if hold.GetWorkload() == nil || o.shows(hold.GetWorkload().GetNamespace()) {
				all.Holds = append(all.Holds, hold)
			}
		}
		all.Cluster = page.GetCluster()
		all.Freshness = page.GetFreshness()
		return page.GetNextPageToken(), err
	})
	if err != nil {
		return err
	}
	return display.Write(cmd, o.output, message{all}, func(page *display.Page) {
		if len(all.GetHolds()) == 0 {
			page.Text(display.Plain, o.nothing("holds"))
		}
		page.Table(holdTable("WORKLOAD", all.GetHolds()))
		warnIfStale(page, "the cluster's", all.GetFreshness())
	})
}

func holdTable(title string, holds []*headroompb.Hold) *display.Table {
	table := display.NewTable(column(title), column("SOURCE"), numbers("REPLICAS"), numbers("AGE"), column("EACH REQUESTS"))
	for _, h := range holds {
		origin := h.GetSource()
		replicas := display.Count(h.GetReplicas())
		if h.GetName() != "" {
			origin += " " + h.GetName()
		}
		if h.GetWantedReplicas() > h.GetReplicas() {
			replicas += " of " + display.Count(h.GetWantedReplicas())
		}
		table.Row(
			workloadWords(h.GetWorkload()),
			origin,
			replicas,
			durationWords(h.GetAge().AsDuration()),
			quantitiesWords(h.GetRequests()),
		)
	}
	return table
}
