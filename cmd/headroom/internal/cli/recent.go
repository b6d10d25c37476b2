package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

type recentOptions struct {
	listOptions
	workload string
	limit    int
}

func recentCommand() *cobra.Command {
	o := &recentOptions{}
	cmd := &cobra.Command{
		Use:   "recent",
		Short: "List what Karmada was told lately",
		Long: `List a server's latest answers to Karmada, newest first, with their reasons.
Each server remembers only its own. Older answers are in its log.`,
		Example: `  headroom recent --server 127.0.0.1:10352 --plaintext --workload shop/web`,
		Args:    atMost(0),
		RunE:    o.run,
	}
	cmd.Flags().StringVar(&o.workload, "workload", "", "show only this `NAME` or NAMESPACE/NAME")
	cmd.Flags().IntVar(&o.limit, "limit", 0, "show only the newest `N`")
	o.addFlags(cmd)
	return cmd
}

func (o *recentOptions) run(cmd *cobra.Command, _ []string) error {
	if o.limit < 0 {
		return errors.New("--limit cannot be negative")
	}
	c, err := o.connect(cmd)
	if err != nil {
		return err
	}
	defer c.Close()

	all := &headroompb.ListRecentEstimatesResponse{}
	request := &headroompb.ListRecentEstimatesRequest{Cluster: o.source.Cluster, PageSize: pageSize, Workload: o.workload}
	err = allPages(func(token string) (string, error) {
		request.PageToken = token
		page, err := c.ListRecentEstimates(cmd.Context(), request)
		for _, e := range page.GetEstimates() {
			if !o.shows(e.GetWorkload().GetNamespace()) {
				continue
			}
			all.Estimates = append(all.Estimates, e)
			if len(all.Estimates) == o.limit {
				return "", nil
			}
		}
		return page.GetNextPageToken(), err
	})
	if err != nil {
		return err
	}
	if o.source.Server == "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "Only a running server has answered Karmada: name it with --server.")
	}
	return display.Write(cmd, o.output, message{all}, func(page *display.Page) {
		switch {
		case len(all.GetEstimates()) > 0:
			page.Table(recentTable(all.GetEstimates()))
		case o.workload != "":
			page.Text(display.Plain, o.nothing("recent answers about "+o.workload))
		default:
			page.Text(display.Plain, o.nothing("recent answers to Karmada"))
		}
	})
}

func recentTable(estimates []*headroompb.RecentEstimate) *display.Table {
	table := display.NewTable(
		numbers("TIME (UTC)"),
		column("WORKLOAD"),
		numbers("ANSWER"),
		numbers("HELD"),
		column("TEMPLATE"),
		numbers("SNAPSHOT"),
	)
	several := slices.ContainsFunc(
		estimates,
		func(e *headroompb.RecentEstimate) bool { return e.GetCluster() != estimates[0].GetCluster() },
	)
	for _, e := range estimates {
		workload := workloadWords(e.GetWorkload())
		if several {
			workload += " in " + e.GetCluster()
		}
		answer := display.Cell{Text: display.Count(e.GetAnswer())}
		switch {
		case e.GetAnswer() < 0:
			answer.Style = display.Red
		case !e.GetExact():
			answer.Text += "+"
		}
		age := display.Cell{Text: durationWords(e.GetFreshness().GetAge().AsDuration())}
		if e.GetFreshness().GetStale() {
			age = display.Cell{Text: age.Text + " stale", Style: display.Red}
		}
		table.Cells(
			display.Cell{Text: e.GetTime().AsTime().Format("01-02 15:04:05")},
			display.Cell{Text: workload},
			answer,
			display.Cell{Text: display.Count(e.GetHeldReplicas())},
			display.Cell{Text: cmp.Or(e.GetTemplateSource(), none)},
			age,
		)
		if e.GetMethod() != "MaxAvailableReplicas" {
			table.Remark("  method: ", e.GetMethod())
		}
		if e.GetLimit().GetRule() != "" {
			table.Remark("  limit: ", limitWords(e.GetLimit()))
		}
		if d := e.GetDecision(); d != nil {
			table.Remark("  assigned: ", decisionWords(d))
		}
		remarkOnCheck(table, e.GetCheck())
		for _, c := range e.GetCaveats() {
			table.Remark("  "+strings.ToLower(caveatLabel(c)), c.GetMessage())
		}
		if e.GetDegraded() != "" {
			table.Remark("  degraded: ", e.GetDegraded())
		}
	}
	return table
}

func decisionWords(d *headroompb.Decision) string {
	words := fmt.Sprintf("%s (%+d)", display.Count(d.GetAssignedReplicas()), d.GetAddedReplicas())
	if d.GetIgnoredAnswer() {
		words += ", more than the answer: Karmada did not use it"
	}
	return words
}

// remarkOnCheck takes nil for no check.
func remarkOnCheck(table *display.Table, c *headroompb.Check) {
	if c != nil {
		table.Remark("  check: ", fmt.Sprintf("%s: the scheduler gave it %s, and it has %s",
			c.GetOutcome(), display.Count(c.GetAskedReplicas()), display.Count(c.GetAssignedReplicas())))
	}
}
