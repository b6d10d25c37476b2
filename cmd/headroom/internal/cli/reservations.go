package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

func reservationsCommand() *cobra.Command {
	o := &listOptions{}
	cmd := &cobra.Command{
		Use:     "reservations",
		Short:   "List the granted reservations",
		Example: `  headroom reservations --server 127.0.0.1:10352 --plaintext`,
		Args:    atMost(0),
		RunE:    o.listReservations,
	}
	o.addFlags(cmd)
	return cmd
}

func (o *listOptions) listReservations(cmd *cobra.Command, _ []string) error {
	c, err := o.connect(cmd)
	if err != nil {
		return err
	}
	defer c.Close()

	all := &headroompb.ListReservationsResponse{}
	err = allPages(func(token string) (string, error) {
		request := &headroompb.ListReservationsRequest{Cluster: o.source.Cluster, PageSize: pageSize, PageToken: token}
		page, err := c.ListReservations(cmd.Context(), request)
		all.Cluster = page.GetCluster()
		for _, r := range page.GetReservations() {
			if o.shows(r.GetNamespace()) {
				all.Reservations = append(all.Reservations, r)
			}
		}
		return page.GetNextPageToken(), err
	})
	if err != nil {
		return err
	}
	return display.Write(cmd, o.output, message{all}, func(page *display.Page) {
		if len(all.GetReservations()) == 0 {
			page.Text(display.Plain, o.nothing("reservations"))
		}
		page.Table(o.reservationTable(all.GetReservations()))
	})
}

func (o *listOptions) reservationTable(reservations []*headroompb.Reservation) *display.Table {
	table := display.NewTable(
		column("NAME"),
		column("WORKLOAD"),
		numbers("REPLICAS"),
		numbers("USED"),
		numbers("FIT"),
		numbers("ENDS IN"),
		column("EACH REQUESTS"),
	)
	for _, r := range reservations {
		workload := workloadWords(r.GetWorkload())
		left := timeLeft(r)
		if r.GetWorkload() == nil {
			workload = "none, in " + cmp.Or(r.GetNamespace(), "default")
		}
		if o.source.Offline() {
			left = none // Time stands still in a dump.
		}
		table.Row(
			r.GetName(),
			workload,
			display.Count(r.GetReplicas()),
			display.Count(r.GetConsumedReplicas()),
			fittingWords(r),
			left,
			quantitiesWords(r.GetRequests()),
		)
	}
	return table
}

func fittingWords(r *headroompb.Reservation) string {
	switch unused := r.GetReplicas() - r.GetConsumedReplicas(); {
	case r.FittingReplicas == nil:
		return none // The server does not say.
	case r.GetFittingReplicas() < unused:
		return display.Count(r.GetFittingReplicas()) + " of " + display.Count(unused)
	}
	return display.Count(r.GetFittingReplicas())
}
