package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

// tableRows is how many partitions or holds an estimate shows people. Its JSON has more.
const tableRows = 10

var errNegativeRequire = errors.New("--require cannot be negative")

type estimateOptions struct {
	source          source
	workloads       workloadFlags
	output          format
	require         int32
	excludeNodes    string
	useReservations bool
	together        bool
}

func estimateCommand(open Opener) *cobra.Command {
	o := &estimateOptions{source: source{open: open}}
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
	o.workloads.addFlags(cmd)
	cmd.Flags().Int32Var(&o.require, "require", 0, "exit with status 3 if fewer than `N` fit")
	cmd.Flags().StringVar(&o.excludeNodes, "exclude-nodes", "", "leave out the nodes that match these `LABELS`")
	cmd.Flags().BoolVar(&o.useReservations, "use-reservations", false, "count the workload's reserved room as free")
	cmd.Flags().BoolVar(&o.together, "together", false, "place all workloads; exit with 3 if short")
	o.output.addFlag(cmd)
	o.source.addFlags(cmd)
	o.source.engine.AddLiveFlags(cmd.Flags())
	return cmd
}

func (o *estimateOptions) run(cmd *cobra.Command, args []string) error {
	if o.require < 0 {
		return errNegativeRequire
	}
	if err := cmp.Or(o.checkTogether(cmd), o.source.check(cmd, o.workloads.files...)); err != nil {
		return err
	}
	workloads, err := o.workloads.workloads(cmd, args, o.source.defaultNamespace(), o.source.engine.Kinds)
	if err != nil {
		return err
	}
	c, err := o.source.connect(cmd)
	if err != nil {
		return err
	}
	defer c.close()

	if o.together {
		return o.runTogether(cmd, c, workloads)
	}
	switch clusters, err := o.source.sideBySide(cmd.Context(), c); {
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

func (o *estimateOptions) runForOne(cmd *cobra.Command, c *client, workloads []workload) error {
	var counted []workload
	var estimates []*headroompb.EstimateResponse
	var results perWorkload[message]
	var unmet []string
	for _, w := range workloads {
		e, err := w.estimate(cmd, c, o.request(o.source.cluster))
		if err != nil {
			return err
		}
		if e.GetMaxReplicas() < o.require {
			unmet = append(unmet, headline(w, e))
		}
		if e != nil {
			counted = append(counted, w)
			estimates = append(estimates, e)
			results.add(w, message{e})
		}
	}
	err := write(cmd, o.output, results, func(page *display.Page) {
		for i, e := range estimates {
			drawEstimate(page, counted[i], e)
		}
		if len(estimates) > 1 {
			page.Gap()
			page.Text(display.Plain, "Each workload is counted alone: they would share this room.")
		}
		warnIfStale(page, "the cluster's", estimates[len(estimates)-1].GetFreshness())
	})
	if err == nil && len(unmet) > 0 {
		return unmetError(o.require, unmet)
	}
	return err
}

func unmetError(require int32, reasons []string) error {
	return noRoomError(fmt.Sprintf("--require %d is not met: %s", require, strings.Join(reasons, "; ")))
}

func headline(w workload, e *headroompb.EstimateResponse) string {
	if e == nil {
		return fmt.Sprintf("%v: not counted", w)
	}
	return fmt.Sprintf("%v: %s", w, fitWords(e))
}

func drawEstimate(page *display.Page, w workload, e *headroompb.EstimateResponse) {
	fact := func(label, text string) { page.Labelled(display.Faint, fmt.Sprintf("  %-10s", label), text) }
	page.Gap()
	page.Text(display.Bold, headline(w, e))
	fact("Limit", limitWords(e.GetLimit()))
	fact("Requests", quantitiesWords(e.GetRequests()))
	fact("Nodes", fmt.Sprintf("%s of %s reachable", display.Count(e.GetReachableNodes()), display.Count(e.GetNodes())))
	if e.GetHeldReplicas() > 0 {
		fact("Held", display.Plural(e.GetHeldReplicas(), "replica")+" on those nodes")
	}
	if w.request.GetReference() != nil {
		fact("Template", "from the "+strings.ReplaceAll(e.GetTemplateSource(), "-", " "))
	}
	if policies := e.GetOverrides(); len(policies) > 0 {
		fact("Overrides", strings.Join(policies, ", "))
	}
	if age := e.GetFreshness().GetAge().AsDuration(); age >= time.Second {
		fact("Snapshot", durationWords(age)+" old")
	}

	page.Table(podSetTable(e))
	page.Table(partitionTable(e))
	exclusions := display.NewTable(display.Column{Title: "SHUT OUT BY"}, display.Column{Title: "NODES", Number: true})
	for _, x := range e.GetExclusions() {
		exclusions.Row(limitWords(x.GetLimit()), display.Count(x.GetNodes()))
	}
	page.Table(exclusions)
	ceilings := display.NewTable(display.Column{Title: "IF THE ONLY LIMIT WERE"}, display.Column{Title: "REPLICAS", Number: true})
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

func drawCaveats(page *display.Page, prefix string, caveats []*headroompb.Caveat) {
	for _, c := range caveats {
		page.Gap()
		page.Labelled(display.Yellow, caveatLabel(c), prefix+c.GetMessage())
	}
}

func podSetTable(e *headroompb.EstimateResponse) *display.Table {
	table := display.NewTable(
		display.Column{Title: "IN EACH SET"},
		display.Column{Title: "PODS", Number: true},
		display.Column{Title: "NODES", Number: true},
		display.Column{Title: "EACH REQUESTS"},
	)
	for _, s := range e.GetPodSets() {
		table.Row(s.GetName(), display.Count(s.GetPods()), display.Count(s.GetReachableNodes()), quantitiesWords(s.GetRequests()))
	}
	return table
}

func partitionTable(e *headroompb.EstimateResponse) *display.Table {
	table := display.NewTable(
		display.Column{Title: "PARTITION"},
		display.Column{Title: "NODES", Number: true},
		display.Column{Title: "REPLICAS", Number: true},
		display.Column{},
	)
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
