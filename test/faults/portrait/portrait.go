// Package portrait records a server's state from outside, so that a server with a history can be
// compared with a fresh one, or with its earlier self.
package portrait

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

type portrait struct {
	Partitions   []*headroompb.Partition
	Holds        []*headroompb.Hold
	Reservations []*headroompb.Reservation
	Estimates    map[string]*headroompb.EstimateResponse
	Answers      map[string]int
}

// AwaitEqual polls until both servers have the same resource model, holds and reservations, and
// say the same about each workload. Ages may differ.
func AwaitEqual(t testing.TB, fresh, seasoned *harness.Server, workloads ...harness.Workload) {
	t.Helper()
	harness.Eventually(t, func() error {
		diff := cmp.Diff(take(t, fresh, workloads), take(t, seasoned, workloads), protocmp.Transform(),
			protocmp.IgnoreMessages(&headroompb.Freshness{}), protocmp.IgnoreFields(&headroompb.Hold{}, "age"))
		if diff != "" {
			return fmt.Errorf("the servers differ (-fresh +seasoned):\n%s", diff)
		}
		return nil
	})
}

func take(t testing.TB, s *harness.Server, workloads []harness.Workload) portrait {
	t.Helper()
	const everything = 1000
	model, err := s.API.GetResourceModel(t.Context(), &headroompb.GetResourceModelRequest{PageSize: everything})
	harness.Check(t, err)
	holds, err := s.API.ListHolds(t.Context(), &headroompb.ListHoldsRequest{PageSize: everything})
	harness.Check(t, err)
	reservations, err := s.API.ListReservations(t.Context(), &headroompb.ListReservationsRequest{PageSize: everything})
	harness.Check(t, err)
	p := portrait{
		model.GetPartitions(),
		holds.GetHolds(),
		reservations.GetReservations(),
		map[string]*headroompb.EstimateResponse{},
		map[string]int{},
	}
	for _, w := range workloads {
		p.Estimates[w.GetName()], err = s.API.Estimate(t.Context(), &headroompb.EstimateRequest{Workload: Manifest(t, w)})
		harness.Check(t, err)
		p.Answers[w.GetName()] = s.Ask(t, w)
	}
	return p
}

// Manifest puts a workload into a request to Headroom's own API.
func Manifest(t testing.TB, w harness.Workload) *headroompb.Workload {
	t.Helper()
	return &headroompb.Workload{Source: &headroompb.Workload_Manifest{Manifest: harness.JSON(t, w.Object)}}
}
