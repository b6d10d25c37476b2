package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
)

type modelOptions struct {
	options
	tolerations []string
	selector    string
	grades      []string
	byNamespace bool
}

func modelCommand() *cobra.Command {
	o := &modelOptions{}
	cmd := &cobra.Command{
		Use:   "model",
		Short: "Show a cluster's capacity for each set of taints",
		Long: `Show a cluster's capacity for each partition: the nodes that share one set of
taints. With --tolerate or --selector, also show all that such a pod can reach.
A fleet server shows all its clusters side by side, unless --cluster picks one.`,
		Example: `  headroom model --demo
  headroom model --demo --tolerate taint1 --selector pool=pool1
  headroom model --context prod --grade cpu=0 --grade cpu=8 --grade cpu=32`,
		Args: atMost(0),
		RunE: o.run,
	}
	addTolerateFlag(cmd, &o.tolerations)
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "the `LABELS` of the nodes that the pod selects")
	cmd.Flags().StringArrayVar(&o.grades, "grade", nil,
		"a grade's minimums, a `LIST`: cpu=4,memory=8Gi\n(repeat, lowest first; default Karmada's)")
	cmd.Flags().BoolVar(&o.byNamespace, "by-namespace", false, "show who has taken each partition's room")
	o.addClusterFlags(cmd)
	o.source.AddEstimatorFlags(cmd.Flags())
	return cmd
}

func (o *modelOptions) run(cmd *cobra.Command, _ []string) error {
	tolerations, err := parseTolerations(o.tolerations)
	if err != nil {
		return err
	}
	request := &headroompb.GetResourceModelRequest{
		PageSize:     pageSize,
		Tolerations:  tolerations,
		NodeSelector: o.selector,
		ByNamespace:  o.byNamespace,
	}
	for _, grade := range o.grades {
		minimums, err := parseQuantities(grade)
		if err != nil {
			return fmt.Errorf("--grade: %w", err)
		}
		request.Grades = append(request.Grades, &headroompb.Grade{Min: minimums})
	}
	c, err := o.connect(cmd)
	if err != nil {
		return err
	}
	defer c.Close()

	switch clusters, err := o.sideBySide(cmd.Context(), c); {
	case err != nil:
		return err
	case len(clusters) > 0:
		return o.runSideBySide(cmd, c, request, clusters)
	}
	model, err := wholeModel(cmd.Context(), c, request, o.source.Cluster)
	if err != nil {
		return err
	}
	return display.Write(cmd, o.output, message{model}, func(page *display.Page) { o.draw(page, model) })
}

// wholeModel joins the pages of one cluster's model.
func wholeModel(
	ctx context.Context,
	c *source.Client,
	request *headroompb.GetResourceModelRequest,
	cluster string,
) (model *headroompb.GetResourceModelResponse, err error) {
	request.Cluster = cluster
	err = allPages(func(token string) (string, error) {
		request.PageToken = token
		page, err := c.GetResourceModel(ctx, request)
		if model == nil {
			model = page
		} else {
			model.Partitions = append(model.Partitions, page.GetPartitions()...)
		}
		return page.GetNextPageToken(), err
	})
	if err == nil {
		model.NextPageToken = ""
	}
	return model, err
}

func (o *modelOptions) draw(page *display.Page, model *headroompb.GetResourceModelResponse) {
	var nodes int32
	partitions := modelTable()
	for _, p := range model.GetPartitions() {
		nodes += p.GetModel().GetNodes()
		addModel(partitions, partitionWords(p.GetTaints()), p.GetModel())
	}
	page.Text(display.Bold, display.Plural(nodes, "node")+" in "+display.Plural(len(model.GetPartitions()), "partition"))
	page.Table(partitions)
	page.Table(tenantTable(model))
	drawMeans(page, model)

	if title := o.mergedTitle(); title != "" {
		merged := modelTable()
		addModel(merged, title, model.GetMerged())
		page.Table(merged)
	}
	page.Table(gradeTable(model))
	warnIfStale(page, "the cluster's", model.GetFreshness())
}

// mergedTitle is empty unless the flags describe a pod.
func (o *modelOptions) mergedTitle() string {
	var asked []string
	if len(o.tolerations) > 0 {
		asked = append(asked, "tolerates "+strings.Join(o.tolerations, ", "))
	}
	if o.selector != "" {
		asked = append(asked, "selects "+o.selector)
	}
	if len(asked) == 0 {
		return ""
	}
	return "reached by a pod that " + strings.Join(asked, " and ")
}

func usageBar(r *headroompb.ResourceAmounts) display.Cell {
	return display.Bar(amountOf(r.GetRequested()), amountOf(r.GetHeld()), amountOf(r.GetAllocatable()))
}

func modelTable() *display.Table {
	return display.NewTable(column(""), numbers("ALLOCATABLE"), numbers("REQUESTED"), numbers("HELD"), numbers("FREE"), column("USED"))
}

func addModel(table *display.Table, title string, model *headroompb.ResourceModel) {
	table.Heading(title + " (" + display.Plural(model.GetNodes(), "node") + ")")
	for _, r := range model.GetResources() {
		if amountOf(r.GetAllocatable()) == 0 && amountOf(r.GetRequested()) == 0 {
			continue
		}
		cells := display.PlainCells("  " + r.GetName())
		for _, quantity := range []string{r.GetAllocatable(), r.GetRequested(), r.GetHeld(), r.GetFree()} {
			cells = append(cells, display.Cell{Text: amountWords(r.GetName(), quantity)})
		}
		table.Cells(append(cells, usageBar(r))...)
	}
	var grades []string
	for grade, nodes := range model.GetNodesByGrade() {
		if nodes > 0 {
			grades = append(grades, fmt.Sprintf("%d (%s)", grade, display.Count(nodes)))
		}
	}
	if len(grades) > 0 {
		table.Remark("  grades (nodes): ", strings.Join(grades, ", "))
	}
}

// gradeTable explains the grades that some node is in.
func gradeTable(model *headroompb.GetResourceModelResponse) *display.Table {
	nodes := map[int]int32{}
	for _, p := range model.GetPartitions() {
		for grade, n := range p.GetModel().GetNodesByGrade() {
			nodes[grade] += n
		}
	}
	table := display.NewTable(numbers("GRADE"), numbers("NODES"), display.Column{Title: "FREE ON EACH, AT LEAST"})
	for i, grade := range model.GetGrades() {
		if nodes[i] > 0 {
			table.Row(display.Count(i), display.Count(nodes[i]), quantitiesWords(grade.GetMin()))
		}
	}
	return table
}
