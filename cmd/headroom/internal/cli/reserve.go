package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/apimachinery/pkg/api/validate/content"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

var errNowhereToKeep = errors.New("with --demo or --from-file the change would vanish when this command ends: " +
	"run `headroom serve` with that flag, and name the server with --server")

type reserveOptions struct {
	workloadOptions
	replicas int32
	ttl      time.Duration
	consumer string
}

func reserveCommand() *cobra.Command {
	o := &reserveOptions{}
	cmd := &cobra.Command{
		Use:   "reserve NAME [KIND/NAME] --replicas N",
		Short: "Take room for more replicas, all or nothing",
		Long: `Take room for more replicas of a workload, all or nothing. The room is kept
until the workload's new pods use it, it is released, or its TTL passes. The
same NAME again resizes or renews it. A refusal exits with status 3.`,
		Example: `  headroom reserve rollout -f web.yaml --replicas 20 --ttl 10m --context prod
  headroom reserve sale deployment/web -n shop --replicas 50 \
      --server 127.0.0.1:10352 --plaintext`,
		Args:              reservationArgs(2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              o.run,
	}
	o.addWorkloadFlags(cmd)
	cmd.Flags().Int32Var(&o.replicas, "replicas", 0, "take room for `N` more replicas")
	cmd.Flags().DurationVar(&o.ttl, "ttl", 0, "keep it this `TIME` (default: the server's, 5m)")
	cmd.Flags().StringVar(&o.consumer, "for", "", "the `KIND/NAME` that will use it, if another")
	o.addClusterFlags(cmd)
	o.source.AddEstimatorFlags(cmd.Flags())
	return cmd
}

// reservationArgs wants a reservation's name, and so many arguments at most.
func reservationArgs(most int) cobra.PositionalArgs {
	return cobra.MatchAll(atMost(most), func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0:
			return fmt.Errorf("name the reservation: %s NAME", cmd.CommandPath())
		case len(content.IsDNS1123Subdomain(args[0])) > 0:
			return fmt.Errorf("%q cannot name a reservation: use lower-case letters, digits, '-' and '.'", args[0])
		}
		return nil
	})
}

func (o *reserveOptions) request(cmd *cobra.Command, args []string) (*headroompb.ReserveRequest, error) {
	switch {
	case o.source.Offline():
		return nil, errNowhereToKeep
	case o.replicas < 1:
		return nil, errors.New("--replicas must say how many more replicas to make room for: 1 or more")
	}
	workloads, err := o.workloads(cmd, args[1:])
	if err != nil {
		return nil, err
	}
	workloads = slices.DeleteFunc(workloads, func(w workload) bool { return w.extra })
	if len(workloads) > 1 {
		return nil, fmt.Errorf("a reservation is for one workload: after %s, name one of %s", args[0], listWorkloads(workloads))
	}
	if fault := workloads[0].fault; fault != nil {
		return nil, fault
	}
	request := &headroompb.ReserveRequest{Cluster: o.source.Cluster, Name: args[0], Workload: workloads[0].request, Replicas: o.replicas}
	if cmd.Flags().Changed("ttl") {
		request.Ttl = durationpb.New(o.ttl)
	}
	if o.consumer != "" {
		request.Consumer, err = parseReference(o.consumer, request.GetWorkload().GetNamespace(), o.source.Kinds())
		if err != nil {
			return nil, fmt.Errorf("--for: %w", err)
		}
	}
	return request, nil
}

func (o *reserveOptions) run(cmd *cobra.Command, args []string) error {
	request, err := o.request(cmd, args)
	if err != nil {
		return err
	}
	c, err := o.source.Connect(cmd)
	if err != nil {
		return err
	}
	defer c.Close()

	response, err := c.Reserve(cmd.Context(), request)
	if err != nil {
		return o.failure(cmd, request, err)
	}
	return display.Write(cmd, o.output, message{response}, func(page *display.Page) {
		r := response.GetReservation()
		room := display.Plural(r.GetReplicas(), "replica")
		if r.GetWorkload() != nil {
			room += " of " + workloadWords(r.GetWorkload())
		}
		ttl := timeLeft(r)
		if request.GetTtl() != nil {
			ttl = durationWords(o.ttl) // The two clocks need not agree.
		}
		page.Text(display.Plain, fmt.Sprintf("Reserved %s: %s, for %s.", r.GetName(), room, ttl))
	})
}

// failure tells a refusal, which programs also get as output, from a call that went wrong.
func (o *reserveOptions) failure(cmd *cobra.Command, request *headroompb.ReserveRequest, err error) error {
	s := status.Convert(err)
	for _, detail := range s.Details() {
		if refusal, ok := detail.(*headroompb.ReservationRefusal); ok {
			if err := display.Write(cmd, o.output, message{refusal}, func(*display.Page) {}); err != nil {
				return err
			}
			return noRoomError(fmt.Sprintf("reservation %s is refused: there is room for %s of %s (%s)", request.GetName(),
				display.Count(refusal.GetMaxReplicas()), display.Plural(request.GetReplicas(), "replica"), limitWords(refusal.GetLimit())))
		}
	}
	if s.Code() == codes.DeadlineExceeded || s.Code() == codes.Aborted {
		return fmt.Errorf("%w; the same command is safe to repeat", err)
	}
	return err
}

func timeLeft(r *headroompb.Reservation) string {
	return durationWords(time.Until(r.GetExpireTime().AsTime()).Round(time.Second))
}
