package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

type whyOptions struct {
	options
	namespace string
}

func whyCommand() *cobra.Command {
	o := &whyOptions{}
	cmd := &cobra.Command{
		Use:   "why KIND/NAME",
		Short: "Show how each cluster looks to Karmada, for one workload",
		Long: `Show, for a workload that Karmada has refused or placed oddly, how each cluster
looks to its scheduler now: what filters it out, Karmada's own estimate of more
replicas, the number that Headroom would tell it, and what is assigned. Also say
what the binding needs, what is missing, and whether it waits to be woken.`,
		Example: `  headroom why deployment/ranker -n shop --demo
  headroom why deployment/web --context karmada-apiserver`,
		Args:              atMost(1),
		ValidArgsFunction: completeKinds,
		RunE:              o.run,
	}
	cmd.Flags().StringVarP(&o.namespace, "namespace", "n", "", "the workload's namespace `NAME`")
	addModelsFlag(cmd)
	o.output.AddFlag(cmd)
	o.source.AddFleetFlags(cmd.Flags())
	return cmd
}

func (o *whyOptions) run(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name a workload as KIND/NAME, such as deployment/web")
	}
	if err := o.source.Check(cmd); err != nil {
		return err
	}
	name, err := parseReference(args[0], cmp.Or(o.namespace, o.source.DefaultNamespace()), o.source.Kinds())
	if err != nil {
		return err
	}
	c, err := o.source.Connect(cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	b, err := c.ExplainBinding(cmd.Context(), &headroompb.ExplainBindingRequest{Workload: name, ResourceModels: modelsOf(cmd)})
	if status.Code(err) == codes.NotFound {
		return fmt.Errorf("%w: give its namespace with -n, and check that a propagation policy selects it", err)
	} else if err != nil {
		return err
	}
	return display.Write(cmd, o.output, message{b}, func(page *display.Page) { drawBinding(page, b) })
}

func drawBinding(page *display.Page, b *headroompb.ExplainBindingResponse) {
	page.Text(display.Bold, workloadWords(b.GetWorkload())+": "+display.Plural(b.GetReplicas(), "replica"))
	drawFact(page, "Strategy", strings.ReplaceAll(b.GetStrategy(), "-", " "))
	drawFact(page, "Group", b.GetGroup())
	if b.GetSpills() {
		drawFact(page, "Check", "on, and it spills what does not fit under the weights")
	} else if b.GetChecked() {
		drawFact(page, "Check", "on")
	}
	drawFact(page, "Refused", b.GetRefusal())
	drawNeeds(page, b)
	drawFact(page, "Not shown", b.GetNotShown())

	table := display.NewTable(
		column("CLUSTER"),
		numbers("KARMADA"),
		numbers("HEADROOM"),
		column("DECIDED BY"),
		numbers("ASSIGNED"),
		column("LIMIT OR FILTER"),
	)
	hasModels := false
	for _, c := range b.GetClusters() {
		addVerdict(table, c)
		hasModels = hasModels || c.KarmadaReplicasByModels != nil
	}
	page.Table(table)
	page.Gap()
	page.Text(display.Plain, "The estimates are of more replicas, as of now. Where the placement goes by room, the lower decides.")
	if hasModels {
		page.Text(
			display.Plain,
			"Karmada goes by the figure in brackets, from its resource models. If those are off, give --resource-models=false.",
		)
	}
	for _, c := range b.GetClusters() {
		drawCaveats(page, "["+c.GetName()+"] ", c.GetCaveats())
	}
}

func drawNeeds(page *display.Page, b *headroompb.ExplainBindingResponse) {
	if needed := b.GetNeededReplicas(); needed > 0 {
		drawFact(page, "Needs", display.Plural(needed, "more replica")+", each with "+quantitiesWords(b.GetRequests()))
		if missing := b.GetMissingReplicas(); missing > 0 {
			drawFact(page, "Missing", "room for "+display.Count(missing))
		} else if b.GetWaitsForRoom() {
			drawFact(page, "Missing", "nothing: its clusters have the room now")
		}
	}
	switch {
	case !b.GetWaitsForRoom():
	case b.WillBeWoken == nil:
		drawFact(page, "Waiting", "to be woken, which a Headroom server does once it fits")
	case b.GetWillBeWoken():
		drawFact(page, "Waiting", "to be woken, which this server does once it fits")
	default:
		drawFact(page, "Waiting", "for Karmada's own retry, which takes minutes: this server does not wake it")
	}
	if first := b.GetPreferredGroup(); first != "" {
		drawFact(page, "Fallback", "its first choice, "+first+", has room again. Karmada moves it back only for a WorkloadRebalancer")
	}
}

func addVerdict(table *display.Table, c *headroompb.ClusterVerdict) {
	count := func(n *int32) string {
		if n == nil {
			return none
		}
		return display.Count(*n)
	}
	coarse := count(c.KarmadaReplicas)
	if c.KarmadaReplicasByModels != nil {
		coarse += " (" + count(c.KarmadaReplicasByModels) + ")"
	}
	cells := display.PlainCells(
		c.GetName(),
		coarse,
		count(c.HeadroomReplicas),
		cmp.Or(c.GetDecidedBy(), none),
		display.Count(c.GetAssignedReplicas()),
	)
	table.Cells(append(cells, limitOrFilter(c.GetLimit(), c.GetFilteredBy()))...)
	remarkOnMade(table, c.GetMade())
	remarkOnCheck(table, c.GetCheck())
	if c.GetFailure() != "" {
		table.Remark("  no count: ", c.GetFailure())
	}
	if last := c.GetLastAnswer(); last != nil {
		ago := durationWords(time.Since(last.GetTime().AsTime()))
		table.Remark(
			"  last told: ",
			fmt.Sprintf("%s, %s ago (%s)", display.Count(last.GetAnswer()), ago, cmp.Or(last.GetDegraded(), limitWords(last.GetLimit()))),
		)
	}
}

// limitOrFilter takes a nil filter for a candidate.
func limitOrFilter(limit, filter *headroompb.Limit) display.Cell {
	if filter != nil {
		return display.Cell{Text: "filtered out by " + limitWords(filter), Style: display.Yellow}
	}
	return display.Cell{Text: limitWords(limit)}
}
