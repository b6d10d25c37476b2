package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
)

// This file has `estimate` and `model` for all the clusters of a fleet server.

// answers has what the clusters said to one question.
type answers[Response proto.Message] struct {
	Clusters messages[Response] `json:"clusters"`
	Skipped  []skipped          `json:"skipped"`
}

// skipped is a cluster that has no answer.
type skipped struct {
	Cluster string `json:"cluster"`
	Cause   string `json:"cause"`
}

// askEach passes over the clusters that cannot answer. It fails if none can, or if the question is at fault.
func askEach[Response proto.Message](
	clusters []*headroompb.Cluster,
	ask func(cluster string) (Response, error),
) (answers[Response], error) {
	all := answers[Response]{Skipped: []skipped{}}
	for _, c := range clusters {
		if !isReady(c) {
			all.Skipped = append(all.Skipped, skipped{c.GetName(), strings.TrimSuffix(c.GetState()+": "+c.GetFailure(), ": ")})
			continue
		}
		response, err := ask(c.GetName())
		switch code := status.Code(err); {
		case code == codes.NotFound || code == codes.Unavailable || code == codes.Internal:
			all.Skipped = append(all.Skipped, skipped{c.GetName(), err.Error()})
		case err != nil:
			return answers[Response]{}, err
		default:
			all.Clusters = append(all.Clusters, response)
		}
	}
	if len(all.Clusters) == 0 {
		return all, fmt.Errorf("no cluster has an answer; %s: %s", all.Skipped[0].Cluster, all.Skipped[0].Cause)
	}
	return all, nil
}

func (a *answers[Response]) drawSkipped(page *display.Page) {
	if len(a.Skipped) > 0 {
		page.Gap()
	}
	for _, s := range a.Skipped {
		page.Labelled(display.Red, "Not counted: ", s.Cluster+": "+s.Cause)
	}
}

// fleetEstimate is one workload's room in each cluster.
type fleetEstimate struct {
	Workload message `json:"workload"`
	// MaxReplicas is the room in all clusters together.
	MaxReplicas int64 `json:"maxReplicas"`
	answers[*headroompb.EstimateResponse]
	workload workload
}

func (o *estimateOptions) runSideBySide(cmd *cobra.Command, c *source.Client, workloads []workload, clusters []*headroompb.Cluster) error {
	ask := func(w workload) (*fleetEstimate, error) {
		all, err := askEach(clusters, func(cluster string) (*headroompb.EstimateResponse, error) {
			return w.estimate(cmd.Context(), c, o.request(cluster))
		})
		result := &fleetEstimate{Workload: message{w.name}, answers: all, workload: w}
		for _, e := range all.Clusters {
			result.MaxReplicas += int64(e.GetMaxReplicas())
		}
		return result, err
	}
	return answerEach(cmd, &o.countOptions, workloads, ask, func(page *display.Page, all []*fleetEstimate) {
		for _, result := range all {
			result.draw(page)
		}
		page.Gap()
		page.Text(display.Faint, "Add --cluster NAME for one cluster's reasons.")
	})
}

func (f *fleetEstimate) room() (int64, string) {
	return f.MaxReplicas, fmt.Sprintf("room for %s more in %s", display.Count(f.MaxReplicas), display.Plural(len(f.Clusters), "cluster"))
}

func (f *fleetEstimate) draw(page *display.Page) {
	drawHeadline(page, f.workload, f)
	table := display.NewTable(column("CLUSTER"), numbers("ROOM"), numbers("HELD"), numbers("NODES"), column("LIMIT"))
	for _, e := range f.Clusters {
		room := display.Count(e.GetMaxReplicas())
		if !e.GetExact() {
			room += "+"
		}
		nodes := display.Count(e.GetReachableNodes()) + " of " + display.Count(e.GetNodes())
		table.Row(e.GetCluster(), room, display.Count(e.GetHeldReplicas()), nodes, limitWords(e.GetLimit()))
		remarkOnMade(table, e.GetMade())
	}
	page.Table(table)
	f.drawSkipped(page)
	for _, e := range f.Clusters {
		drawCaveats(page, "["+e.GetCluster()+"] ", e.GetCaveats())
	}
}

func (o *modelOptions) runSideBySide(
	cmd *cobra.Command,
	c *source.Client,
	request *headroompb.GetResourceModelRequest,
	clusters []*headroompb.Cluster,
) error {
	all, err := askEach(clusters, func(cluster string) (*headroompb.GetResourceModelResponse, error) {
		return wholeModel(cmd.Context(), c, request, cluster)
	})
	if err != nil {
		return err
	}
	return display.Write(cmd, o.output, all, func(page *display.Page) {
		page.Table(o.fleetModelTable(all.Clusters))
		page.Table(tenantTable(all.Clusters...))
		drawMeans(page, all.Clusters...)
		all.drawSkipped(page)
		page.Gap()
		page.Text(display.Faint, "Add --cluster NAME for one cluster's other resources, and its grades.")
	})
}

// fleetModelTable puts together the partitions that have the same taints.
func (o *modelOptions) fleetModelTable(models []*headroompb.GetResourceModelResponse) *display.Table {
	table := display.NewTable(
		column("CLUSTER"),
		numbers("NODES"),
		numbers("FREE CPU"),
		column("USED"),
		numbers("FREE MEMORY"),
		column("USED"),
	)
	rows := map[string][][]display.Cell{}
	for _, model := range models {
		for _, p := range model.GetPartitions() {
			taints := partitionWords(p.GetTaints())
			rows[taints] = append(rows[taints], modelCells(model.GetCluster(), p.GetModel()))
		}
	}
	commonestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(len(rows[b]), len(rows[a])), cmp.Compare(a, b)) }
	for _, taints := range slices.SortedFunc(maps.Keys(rows), commonestFirst) {
		table.Heading(taints)
		for _, cells := range rows[taints] {
			table.Cells(cells...)
		}
	}
	if title := o.mergedTitle(); title != "" {
		table.Heading(title)
		for _, model := range models {
			table.Cells(modelCells(model.GetCluster(), model.GetMerged())...)
		}
	}
	return table
}

func modelCells(cluster string, model *headroompb.ResourceModel) []display.Cell {
	cells := display.PlainCells("  "+cluster, display.Count(model.GetNodes()))
	for _, r := range model.GetResources() {
		if name := corev1.ResourceName(r.GetName()); name == corev1.ResourceCPU || name == corev1.ResourceMemory {
			cells = append(cells, display.Cell{Text: amountWords(r.GetName(), r.GetFree())}, usageBar(r))
		}
	}
	return cells
}
