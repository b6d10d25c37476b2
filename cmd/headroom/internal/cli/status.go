package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
)

type statusOptions struct {
	options
	namespace string
}

func statusCommand() *cobra.Command {
	o := &statusOptions{}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List what is stuck in the fleet, why, and what would help",
		Long: `List each workload that Karmada has refused or cannot deliver, or whose pods a
member rejects or leaves Pending. Also list the members that cannot be read, and
the reservations that have shrunk. The exit status is 3 if there is any of that.`,
		Example: `  headroom status --demo
  headroom status --karmada-kubeconfig karmada.config -n shop`,
		Args: atMost(0),
		RunE: o.run,
	}
	cmd.Flags().StringVarP(&o.namespace, "namespace", "n", "", "look only at the namespace `NAME`")
	o.output.AddFlag(cmd)
	o.source.AddFleetFlags(cmd.Flags())
	o.source.MembersSuffice = true
	return cmd
}

func (o *statusOptions) run(cmd *cobra.Command, _ []string) error {
	c, err := o.connect(cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	status, err := wholeStatus(cmd.Context(), c, o.namespace)
	if err != nil {
		return err
	}
	if err := display.Write(cmd, o.output, message{status}, func(page *display.Page) { drawStatus(page, status) }); err != nil {
		return err
	}
	if words := troubleWords(status); words != "" {
		return noRoomError(words)
	}
	return nil
}

func wholeStatus(ctx context.Context, c *source.Client, namespace string) (*headroompb.GetStatusResponse, error) {
	ctx, cancel := c.WithTimeout(ctx)
	defer cancel()
	whole := &headroompb.GetStatusResponse{}
	stream, err := c.GetStatus(ctx, &headroompb.GetStatusRequest{Namespace: namespace})
	for err == nil {
		var part *headroompb.GetStatusResponse
		if part, err = stream.Recv(); err == nil {
			proto.Merge(whole, part)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, c.Worded(err)
	}
	return whole, nil
}

// troubleWords is empty for a healthy fleet.
func troubleWords(s *headroompb.GetStatusResponse) string {
	stuck := sets.Set[string]{}
	for _, w := range s.GetWorkloads() {
		stuck.Insert(workloadWords(w.GetWorkload()) + w.GetWorkload().GetNamespace())
	}
	var words []string
	for _, part := range []struct {
		n           int
		noun, state string
	}{{len(stuck), "workload", "stuck"}, {len(s.GetUnread()), "cluster", "unreadable"}, {len(s.GetReservations()), "reservation", "shrunk"}} {
		if part.n > 0 {
			words = append(words, display.Plural(part.n, part.noun)+" "+part.state)
		}
	}
	return strings.Join(words, ", ")
}

func drawStatus(page *display.Page, s *headroompb.GetStatusResponse) {
	words := troubleWords(s)
	if words == "" {
		scope := display.Plural(s.GetTotalClusters(), "cluster")
		if n := s.GetTotalWorkloads(); n > 0 {
			scope = display.Plural(n, "workload") + " in " + scope
		}
		page.Text(display.Green, "Nothing is stuck: "+scope+".")
		return
	}
	page.Text(display.Bold, words+".")
	page.Table(stuckTable(s.GetWorkloads()))
	for _, u := range s.GetUnread() {
		page.Gap()
		page.Labelled(display.Red, cmp.Or(u.GetName(), "The cluster")+" cannot be read: ", u.GetCause())
	}
	table := display.NewTable(column("RESERVATION"), column("CLUSTER"), column("WORKLOAD"), numbers("FIT"))
	for _, shrunk := range s.GetReservations() {
		r := shrunk.GetReservation()
		table.Row(r.GetName(), cmp.Or(shrunk.GetCluster(), none), workloadWords(r.GetWorkload()), fittingWords(r))
		table.Remark("  help: ", "Pods that were made in the cluster itself have its room. Free that, or reserve less.")
	}
	page.Table(table)
}

func stuckTable(workloads []*headroompb.StuckWorkload) *display.Table {
	table := display.NewTable(column("WORKLOAD"), column("STATE"), column("CLUSTER"), numbers("REPLICAS"), numbers("FOR"))
	for _, w := range workloads[:min(len(workloads), listedWorkloads)] {
		age := none
		if w.GetSince() != nil {
			age = durationWords(time.Since(w.GetSince().AsTime()))
		}
		name := workloadWords(w.GetWorkload())
		if w.GetWorkload().GetName() == "" {
			name = "Pods in " + w.GetWorkload().GetNamespace()
		}
		cells := display.PlainCells(name, w.GetCause(), cmp.Or(w.GetCluster(), none), display.Count(w.GetReplicas()), age)
		cells[1].Style = display.Red
		table.Cells(cells...)
		table.Remark("  cause: ", w.GetDetail())
		table.Remark("  help:  ", w.GetHelp())
	}
	remarkOnRest(table, len(workloads), "more workload")
	return table
}
