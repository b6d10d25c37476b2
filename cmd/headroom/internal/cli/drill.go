package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
	"github.com/headroom-k8s/headroom/server/forecast"
)

type drillOptions struct {
	options
	lose       []string
	loseNodes  string
	noEviction bool
}

// drillResult is all the scenarios of a drill.
type drillResult struct {
	// Verdict is the worst of them.
	Verdict   forecast.Verdict                    `json:"verdict"`
	Unread    messages[*headroompb.UnreadCluster] `json:"unread"`
	Scenarios messages[*headroompb.Scenario]      `json:"scenarios"`

	losesNodes, noEviction bool
}

func drillCommand() *cobra.Command {
	o := &drillOptions{}
	cmd := &cobra.Command{
		Use:   "drill",
		Short: "Say what would not run if a cluster or a zone were lost",
		Long: `Take a part of the fleet away, place all that it ran on what is left, and report
what would not run. Without --lose or --lose-nodes, each cluster is lost in
turn. Nothing is changed. The exit status is 3 if anything falls short, and 1
if something may.

With --from-file, each member's SOURCE is a dump, or a kubeconfig as
FILE[#CONTEXT]. For --lose-nodes alone, the members suffice.`,
		Example: `  headroom drill --demo
  headroom drill --karmada-kubeconfig karmada.config --lose east
  headroom drill --server headroom.example:10352 --cacert ca.crt \
      --lose-nodes topology.kubernetes.io/zone=a
  headroom drill --from-file karmada.yaml --cluster a=a.yaml --cluster b=b.yaml`,
		Args: atMost(0),
		RunE: o.run,
	}
	cmd.Flags().StringSliceVar(&o.lose, "lose", nil, "lose the cluster `NAME` (repeatable)")
	cmd.Flags().StringVar(&o.loseNodes, "lose-nodes", "", "lose the nodes with these `LABELS`")
	cmd.Flags().BoolVar(&o.noEviction, "no-eviction", false, "only taint a lost cluster, as by default")
	addModelsFlag(cmd)
	o.output.AddFlag(cmd)
	o.source.AddFleetFlags(cmd.Flags())
	return cmd
}

func (o *drillOptions) run(cmd *cobra.Command, _ []string) error {
	// An unset shell variable must not turn the drill into another.
	for i, name := range o.lose {
		o.lose[i] = strings.TrimSpace(name)
	}
	if cmd.Flags().Changed("lose") && (len(o.lose) == 0 || slices.Contains(o.lose, "")) {
		return errors.New("--lose is empty")
	}
	if cmd.Flags().Changed("lose-nodes") && strings.TrimSpace(o.loseNodes) == "" {
		return errors.New("--lose-nodes is empty")
	}
	o.source.MembersSuffice = o.loseNodes != "" && len(o.lose) == 0
	if o.noEviction && o.source.MembersSuffice {
		return errors.New("--no-eviction is about a lost cluster: add --lose, or leave out --lose-nodes")
	}
	c, err := o.connect(cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	result, err := o.follow(cmd, c)
	if err != nil {
		return err
	}
	if err := display.Write(cmd, o.output, result, result.draw); err != nil {
		return err
	}
	switch result.Verdict {
	case forecast.FallsShort:
		return noRoomError(result.verdictWords())
	case forecast.Unknown:
		return errors.New(result.verdictWords())
	}
	return nil
}

// follow shows the drill's progress. It takes as long as it needs, whatever --timeout says.
func (o *drillOptions) follow(cmd *cobra.Command, c *source.Client) (*drillResult, error) {
	var done, total atomic.Int32
	defer source.ShowProgress(cmd, func() (string, bool) {
		return fmt.Sprintf("Drilling: %d of %s done", done.Load(), display.Plural(total.Load(), "scenario")), total.Load() > 0
	})()

	result := &drillResult{losesNodes: o.loseNodes != "", noEviction: o.noEviction}
	request := &headroompb.DrillRequest{Lose: o.lose, LoseNodes: o.loseNodes, NoEviction: o.noEviction, ResourceModels: modelsOf(cmd)}
	stream, err := c.Drill(cmd.Context(), request)
	for err == nil {
		var step *headroompb.DrillResponse
		step, err = stream.Recv()
		if err == nil {
			result.add(step)
			total.Store(step.GetTotalScenarios())
			done.Store(int32(len(result.Scenarios)))
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, c.Worded(err)
	}
	if len(result.Scenarios) == 0 {
		return nil, errors.New("the fleet has no clusters")
	}
	if result.noEviction && result.Scenarios[0].GetAfresh() == nil {
		return nil, errors.New("the server knows nothing of --no-eviction: upgrade it")
	}
	result.Verdict = result.worstVerdict()
	return result, nil
}

func (r *drillResult) add(step *headroompb.DrillResponse) {
	r.Unread = step.GetUnread()
	if s := step.GetScenario(); s != nil {
		r.Scenarios = append(r.Scenarios, s)
	}
}

func (r *drillResult) worstVerdict() forecast.Verdict {
	switch {
	case len(r.having(forecast.FallsShort)) > 0:
		return forecast.FallsShort
	case len(r.having(forecast.Survives)) < len(r.Scenarios):
		return forecast.Unknown
	}
	return forecast.Survives
}

func (r *drillResult) having(verdict forecast.Verdict) []*headroompb.Scenario {
	return slices.DeleteFunc(slices.Clone(r.Scenarios), func(s *headroompb.Scenario) bool { return s.GetVerdict() != string(verdict) })
}
