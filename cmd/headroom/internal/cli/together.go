package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/utils/ptr"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
)

func (o *estimateOptions) checkTogether(cmd *cobra.Command) error {
	switch {
	case !o.together:
	case len(o.files) == 0:
		return errors.New("--together places the workloads of files: give them with -f")
	case cmd.Flags().Changed("require"):
		return errors.New("--together requires each workload's own replicas: leave out --require")
	}
	return nil
}

// runTogether fails for a workload that cannot be counted, since the rest would seem to fit without it.
func (o *estimateOptions) runTogether(cmd *cobra.Command, c *source.Client, workloads []workload) error {
	request := &headroompb.PlaceTogetherRequest{Cluster: o.source.Cluster, ExcludeNodes: o.excludeNodes, UseReservations: o.useReservations}
	for _, w := range workloads {
		if w.fault != nil {
			return w.fault
		}
		request.Workloads = append(request.Workloads, &headroompb.Submission{Workload: w.request, Replicas: ptr.Deref(w.replicas, 1)})
	}
	response, err := c.PlaceTogether(cmd.Context(), request)
	if err != nil {
		return err
	}
	result := response.GetResult()
	subject := fmt.Sprintf("%s of %s", display.Plural(result.GetDisplaced(), "replica"), display.Plural(len(workloads), "workload"))
	verdict := "All fit together: " + subject
	var unmet error
	if n := result.GetShortfall(); n > 0 {
		unmet = noRoomError(fmt.Sprintf("they do not fit together: %s short of %s", display.Count(n), subject))
		verdict = upperFirst(unmet.Error())
	}
	if err := display.Write(cmd, o.output, message{result}, func(page *display.Page) {
		page.Text(display.Bold, verdict)
		drawScenario(page, result)
	}); err != nil {
		return err
	}
	return unmet
}
