package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

// This file has `estimate` and `model` for all the clusters of a fleet server.

// answers has what the clusters said to one question.
type answers[Response proto.Message] struct {
	Clusters []message `json:"clusters"`
	Skipped  []skipped `json:"skipped"`
	typed    []Response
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
	all := answers[Response]{Clusters: []message{}, Skipped: []skipped{}}
	for _, c := range clusters {
		if !isReady(c) {
			all.Skipped = append(all.Skipped, skipped{c.GetName(), strings.TrimSuffix(c.GetState()+": "+c.GetFailure(), ": ")})
			continue
		}
		response, err := ask(c.GetName())
		switch code := statusOf(err).Code(); {
		case code == codes.NotFound || code == codes.Unavailable || code == codes.Internal:
			all.Skipped = append(all.Skipped, skipped{c.GetName(), err.Error()})
		case err != nil || !response.ProtoReflect().IsValid():
			return answers[Response]{}, err
		default:
			all.Clusters = append(all.Clusters, message{response})
			all.typed = append(all.typed, response)
		}
	}
	if len(all.typed) == 0 {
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

func (o *estimateOptions) runSideBySide(cmd *cobra.Command, c *client, workloads []workload, clusters []*headroompb.Cluster) error {
	var results perWorkload[*fleetEstimate]
	var unmet []string
	for _, w := range workloads {
		all, err := askEach(clusters, func(cluster string) (*headroompb.EstimateResponse, error) {
			return w.estimate(cmd, c, o.request(cluster))
		})
		if err != nil {
			return err
		}
		result := &fleetEstimate{Workload: message{w.name}, answers: all, workload: w}
		for _, e := range all.typed {
			result.MaxReplicas += int64(e.GetMaxReplicas())
		}
		if len(all.typed) > 0 {
			results.add(w, result)
		}
		if result.MaxReplicas < int64(o.require) {
			unmet = append(unmet, result.headline())
		}
	}
	err := write(cmd, o.output, results, func(page *display.Page) {
		for _, result := range results.all {
			result.draw(page)
		}
		page.Gap()
		page.Text(display.Faint, "Add --cluster NAME for one cluster's reasons.")
	})
	if err == nil && len(unmet) > 0 {
		return unmetError(o.require, unmet)
	}
	return err
}

func (f *fleetEstimate) headline() string {
	if len(f.typed) == 0 {
		return headline(f.workload, nil)
	}
	return fmt.Sprintf("%v: room for %s more in %s", f.workload, display.Count(f.MaxReplicas), display.Plural(len(f.typed), "cluster"))
}

func (f *fleetEstimate) draw(page *display.Page) {
	page.Gap()
	page.Text(display.Bold, f.headline())
	table := display.NewTable(
		display.Column{Title: "CLUSTER"},
		display.Column{Title: "ROOM", Number: true},
		display.Column{Title: "HELD", Number: true},
		display.Column{Title: "NODES", Number: true},
		display.Column{Title: "LIMIT"},
	)
	for _, e := range f.typed {
		room := display.Count(e.GetMaxReplicas())
		if !e.GetExact() {
			room += "+"
		}
		nodes := display.Count(e.GetReachableNodes()) + " of " + display.Count(e.GetNodes())
		table.Row(e.GetCluster(), room, display.Count(e.GetHeldReplicas()), nodes, limitWords(e.GetLimit()))
	}
	page.Table(table)
	f.drawSkipped(page)
	for _, e := range f.typed {
		drawCaveats(page, "["+e.GetCluster()+"] ", e.GetCaveats())
	}
}

func (o *modelOptions) runSideBySide(
	cmd *cobra.Command,
	c *client,
	request *headroompb.GetResourceModelRequest,
	clusters []*headroompb.Cluster,
) error {
	all, err := askEach(clusters, func(cluster string) (*headroompb.GetResourceModelResponse, error) {
		return wholeModel(cmd.Context(), c, request, cluster)
	})
	if err != nil {
		return err
	}
	return write(cmd, o.output, all, func(page *display.Page) {
		page.Table(o.fleetModelTable(all.typed))
		all.drawSkipped(page)
		page.Gap()
		page.Text(display.Faint, "Add --cluster NAME for one cluster's other resources, and its grades.")
	})
}

// fleetModelTable puts together the partitions that have the same taints.
func (o *modelOptions) fleetModelTable(models []*headroompb.GetResourceModelResponse) *display.Table {
	table := display.NewTable(
		display.Column{Title: "CLUSTER"},
		display.Column{Title: "NODES", Number: true},
		display.Column{Title: "FREE CPU", Number: true},
		display.Column{Title: "USED"},
		display.Column{Title: "FREE MEMORY", Number: true},
		display.Column{Title: "USED"},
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
