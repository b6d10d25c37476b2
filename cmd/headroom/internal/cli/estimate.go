package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
)

// tableRows is how many partitions or holds an estimate shows people. Its JSON has more.
const tableRows = 10

type estimateOptions struct {
	countOptions
	excludeNodes    string
	useReservations bool
	together        bool
}

func estimateCommand() *cobra.Command {
	o := &estimateOptions{}
	cmd := &cobra.Command{
		Use:   "estimate [KIND/NAME]",
		Short: "Say how many more replicas fit, and why",
		Long: `Say how many more replicas of a workload fit in a cluster, and what stops the
next one. Each workload of a file is counted on its own, unless KIND/NAME picks
one. Without -f, KIND/NAME is a workload that exists already. A fleet server
shows all its clusters side by side, unless --cluster picks one.

With --together, all the workloads are placed at their own replica counts.`,
		Example: `  headroom estimate --demo --requests cpu=4,memory=8Gi --tolerate taint1
  headroom estimate -f web.yaml --from-file dump.yaml
  headroom estimate -f app/ --together
  headroom estimate deployment/web -n shop --exclude-nodes pool=old --require 20`,
		Args:              atMost(1),
		ValidArgsFunction: completeKinds,
		RunE:              o.run,
	}
	o.addWorkloadFlags(cmd)
	cmd.Flags().Int32Var(&o.require, "require", 0, "exit with status 3 if fewer than `N` fit")
	cmd.Flags().StringVar(&o.excludeNodes, "exclude-nodes", "", "leave out the nodes that match these `LABELS`")
	cmd.Flags().BoolVar(&o.useReservations, "use-reservations", false, "count the workload's reserved room as free")
	cmd.Flags().BoolVar(&o.together, "together", false, "place all workloads; exit with 3 if short")
	o.addClusterFlags(cmd)
	o.source.AddEstimatorFlags(cmd.Flags())
	return cmd
}

func (o *estimateOptions) run(cmd *cobra.Command, args []string) error {
	if o.require < 0 {
		return errNegativeRequire
	}
	if err := o.checkTogether(cmd); err != nil {
		return err
	}
	workloads, err := o.workloads(cmd, args)
	if err != nil {
		return err
	}
	c, err := o.source.Connect(cmd)
	if err != nil {
		return err
	}
	defer c.Close()

	if o.together {
		return o.runTogether(cmd, c, workloads)
	}
	switch clusters, err := o.sideBySide(cmd.Context(), c); {
	case err != nil:
		return err
	case len(clusters) > 0:
		return o.runSideBySide(cmd, c, workloads, clusters)
	}
	return o.runForOne(cmd, c, workloads)
}

func (o *estimateOptions) request(cluster string) *headroompb.EstimateRequest {
	return &headroompb.EstimateRequest{Cluster: cluster, ExcludeNodes: o.excludeNodes, UseReservations: o.useReservations}
}

// clusterEstimate is one workload's room in one cluster. Its JSON is the message's.
type clusterEstimate struct {
	message
	estimate *headroompb.EstimateResponse
	workload workload
}

func (e clusterEstimate) room() (int64, string) {
	return int64(e.estimate.GetMaxReplicas()), fitWords(e.estimate)
}

func (o *estimateOptions) runForOne(cmd *cobra.Command, c *source.Client, workloads []workload) error {
	ask := func(w workload) (clusterEstimate, error) {
		e, err := w.estimate(cmd.Context(), c, o.request(o.source.Cluster))
		return clusterEstimate{message{e}, e, w}, err
	}
	return answerEach(cmd, &o.countOptions, workloads, ask, func(page *display.Page, all []clusterEstimate) {
		for _, e := range all {
			drawHeadline(page, e.workload, e)
			drawEstimate(page, e.workload, e.estimate)
		}
		if len(all) > 1 {
			page.Gap()
			page.Text(display.Plain, "Each workload is counted alone: they would share this room.")
		}
		warnIfStale(page, "the cluster's", all[len(all)-1].estimate.GetFreshness())
	})
}

func drawEstimate(page *display.Page, w workload, e *headroompb.EstimateResponse) {
	drawFact(page, "Limit", limitWords(e.GetLimit()))
	drawFact(page, "Can make", madeWithNodes(e.GetMade()))
	drawFact(page, "Requests", quantitiesWords(e.GetRequests()))
	drawFact(page, "Nodes", fmt.Sprintf("%s of %s reachable", display.Count(e.GetReachableNodes()), display.Count(e.GetNodes())))
	if e.GetHeldReplicas() > 0 {
		drawFact(page, "Held", display.Plural(e.GetHeldReplicas(), "replica")+" on those nodes")
	}
	if w.request.GetReference() != nil {
		drawFact(page, "Template", "from the "+strings.ReplaceAll(e.GetTemplateSource(), "-", " "))
	}
	drawFact(page, "Overrides", strings.Join(e.GetOverrides(), ", "))
	if age := e.GetFreshness().GetAge().AsDuration(); age >= time.Second {
		drawFact(page, "Snapshot", durationWords(age)+" old")
	}

	page.Table(podSetTable(e))
	page.Table(partitionTable(e))
	exclusions := display.NewTable(column("SHUT OUT BY"), numbers("NODES"))
	for _, x := range e.GetExclusions() {
		exclusions.Row(limitWords(x.GetLimit()), display.Count(x.GetNodes()))
	}
	page.Table(exclusions)
	ceilings := display.NewTable(column("IF THE ONLY LIMIT WERE"), numbers("REPLICAS"))
	for _, c := range e.GetCeilings() {
		ceilings.Row(limitWords(c.GetLimit()), display.Count(c.GetReplicas()))
	}
	page.Table(ceilings)
	holds := holdTable("HELD FOR", e.GetHolds()[:min(len(e.GetHolds()), tableRows)])
	if len(e.GetHolds()) > tableRows {
		holds.Remark("... ", "and smaller holds: see `headroom holds`")
	}
	page.Table(holds)
	for _, note := range e.GetNotes() {
		// Some notes say no more than the caveat with their code.
		if !slices.ContainsFunc(e.GetCaveats(), func(c *headroompb.Caveat) bool { return c.GetCode() == note.GetCode() }) {
			page.Gap()
			page.Labelled(display.Yellow, "Note: ", note.GetMessage())
		}
	}
	drawCaveats(page, "", e.GetCaveats())
}

// drawFact leaves out one that has no text.
func drawFact(page *display.Page, label, text string) {
	if text != "" {
		page.Labelled(display.Faint, fmt.Sprintf("  %-10s", label), text)
	}
}

func drawCaveats(page *display.Page, prefix string, caveats []*headroompb.Caveat) {
	for _, c := range caveats {
		page.Gap()
		page.Labelled(display.Yellow, caveatLabel(c), prefix+c.GetMessage())
	}
}

func podSetTable(e *headroompb.EstimateResponse) *display.Table {
	table := display.NewTable(column("IN EACH SET"), numbers("PODS"), numbers("NODES"), column("EACH REQUESTS"))
	for _, s := range e.GetPodSets() {
		table.Row(s.GetName(), display.Count(s.GetPods()), display.Count(s.GetReachableNodes()), quantitiesWords(s.GetRequests()))
	}
	return table
}

func partitionTable(e *headroompb.EstimateResponse) *display.Table {
	table := display.NewTable(column("PARTITION"), numbers("NODES"), numbers("REPLICAS"), column(""))
	shown := e.GetPartitions()[:min(len(e.GetPartitions()), tableRows)]
	for _, p := range shown {
		var remark display.Cell
		switch {
		case !p.GetTolerated():
			remark = display.Cell{Text: "not tolerated", Style: display.Faint}
		case p.EvictedAfterSeconds != nil:
			remark = display.Cell{Text: "evicted after " + display.Count(p.GetEvictedAfterSeconds()) + "s", Style: display.Yellow}
		}
		cells := display.PlainCells(partitionWords(p.GetTaints()), display.Count(p.GetNodes()), display.Count(p.GetReplicas()))
		table.Cells(append(cells, remark)...)
	}
	if rest := int(e.GetTotalPartitions()) - len(shown); rest > 0 {
		table.Remark("... ", "and "+display.Plural(rest, "more partition"))
	}
	return table
}
