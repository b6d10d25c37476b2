package holds

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

var reservationResource = v1alpha1.GroupVersion.WithResource("reservations")

// wish asks for an hour's room for replicas of one CPU, which no workload will consume.
func wish(name string, replicas int) *headroompb.ReserveRequest {
	return &headroompb.ReserveRequest{
		Name: name, Replicas: int32(replicas), Ttl: durationpb.New(time.Hour),
		Workload: &headroompb.Workload{Source: &headroompb.Workload_Requirements{
			Requirements: &headroompb.Requirements{Requests: map[string]string{"cpu": "1"}},
		}},
	}
}

// wishFor is wish for a workload's own replicas.
func (w world) wishFor(workload harness.Workload, name string, replicas int) *headroompb.ReserveRequest {
	request := wish(name, replicas)
	request.Workload.Source = &headroompb.Workload_Manifest{Manifest: harness.JSON(w, workload.Object)}
	return request
}

func (w world) reserve(request *headroompb.ReserveRequest) *headroompb.Reservation {
	w.Helper()
	reply, err := w.server.API.Reserve(w.Context(), request)
	harness.Check(w, err)
	return reply.GetReservation()
}

func (w world) wantRefusal(request *headroompb.ReserveRequest, wouldFit int32) {
	w.Helper()
	_, err := w.server.API.Reserve(w.Context(), request)
	details := status.Convert(err).Details()
	if status.Code(err) != codes.ResourceExhausted || len(details) != 1 {
		w.Fatalf("got %v with details %v, want a refusal", err, details)
	}
	if refusal, _ := details[0].(*headroompb.ReservationRefusal); refusal == nil || refusal.GetMaxReplicas() != wouldFit {
		w.Errorf("the refusal is %v, want it to offer %d", details[0], wouldFit)
	}
}

func granted(r *v1alpha1.Reservation) int {
	if r.Status.Grant == nil {
		return 0
	}
	return int(r.Status.Grant.Replicas)
}

// storedGrants reads the member's Reservation objects, and returns their replicas by name.
func storedGrants(t testing.TB, member *harness.Plane) map[string]int {
	list, err := member.Dynamic.Resource(reservationResource).List(t.Context(), metav1.ListOptions{})
	harness.Check(t, err)
	grants := map[string]int{}
	for _, o := range list.Items {
		grants[o.GetName()] = granted(harness.FromObject[v1alpha1.Reservation](t, &o))
	}
	return grants
}

// awaitStored waits until the member has exactly these Reservation objects.
func (w world) awaitStored(want map[string]int) {
	w.Helper()
	harness.Await(w, "the difference in stored grants (-want +got)", "", func() string { return cmp.Diff(want, storedGrants(w, w.member)) })
}

func TestReservationIsResizedRenewedAndReleased(t *testing.T) {
	w := newWorld(t)
	first := w.reserve(wish("batch", 8))
	if got := storedGrants(t, w.member)["batch"]; got != 8 {
		t.Errorf("when acknowledged, the stored grant is %d, want 8", got)
	}
	w.wantFree(12)
	w.awaitHeld("reservation", 8)

	renewal := wish("batch", 8)
	renewal.Ttl = durationpb.New(2 * time.Hour)
	if renewed := w.reserve(renewal); !renewed.GetExpireTime().AsTime().After(first.GetExpireTime().AsTime()) {
		t.Errorf("the renewal ends at %v, no later than the first grant", renewed.GetExpireTime().AsTime())
	}
	w.wantFree(12)

	w.reserve(wish("other", 5))
	w.reserve(wish("batch", 15))
	w.wantFree(0)
	w.reserve(wish("batch", 3))
	w.wantFree(12)

	w.server.Restart(t)
	w.wantFree(12)

	for _, existed := range []bool{true, false} {
		reply, err := w.server.API.Release(t.Context(), &headroompb.ReleaseRequest{Name: "batch"})
		if err != nil || reply.GetReleased() != existed {
			t.Errorf("Release returned %v, %v; want released=%v", reply, err, existed)
		}
	}
	w.settlesAt(15)
	w.awaitStored(map[string]int{"other": 5})
}

func TestRefusalTakesNothingAndKeepsTheGrant(t *testing.T) {
	w := newWorld(t)
	w.assign(w.app("web", 2), 2)
	w.settlesAt(18)
	w.reserve(wish("batch", 8))

	w.wantRefusal(wish("greedy", 11), 10)
	w.wantRefusal(wish("batch", 19), 18)
	w.settlesAt(10)
	w.awaitStored(map[string]int{"batch": 8})
	w.reserve(wish("rest", 10))
}

func TestReservationExpires(t *testing.T) {
	w := newWorld(t)
	wantCourse := w.sample()
	brief := wish("brief", 6)
	brief.Ttl = durationpb.New(4 * time.Second)
	end := w.reserve(brief).GetExpireTime().AsTime()
	harness.Await(t, "the room", 20, w.free)
	if time.Now().Before(end) {
		t.Errorf("the room came back before the grant's end at %v", end)
	}
	wantCourse(20, 14, 20)
	w.awaitStored(map[string]int{})
	w.awaitEnded("reservation", "expired")
}

func TestReservationIsConsumedByItsWorkload(t *testing.T) {
	w := newWorld(t)
	web := w.app("web", 5)
	w.reserve(w.wishFor(web, "launch", 5))
	w.wantFree(15)
	if got := w.server.Ask(t, web); got != 20 {
		t.Errorf("Karmada is told %d for the workload itself, want its reserved room too: 20", got)
	}

	wantCourse := w.sample()
	w.run(web, 5)
	w.awaitStored(map[string]int{})
	w.awaitHeld("", 0)
	wantCourse(15)
	w.awaitEnded("reservation", "landed")
}

func TestReservationsForOneWorkloadAddUp(t *testing.T) {
	w := newWorld(t)
	web := w.app("web", 2)
	w.run(web, 2)
	w.reserve(w.wishFor(web, "first", 3))
	w.reserve(w.wishFor(web, "second", 4))
	w.settlesAt(11) // The two running replicas consume nothing.

	wantCourse := w.sample()
	w.member.Patch(t, web.Object, "spec: {replicas: 7}")
	w.awaitBound(7)
	w.awaitHeld("reservation", 2)
	wantCourse(11)

	w.server.Restart(t)
	wantCourse = w.sample()
	w.member.Patch(t, web.Object, "spec: {replicas: 9}")
	w.awaitBound(9)
	w.awaitStored(map[string]int{})
	wantCourse(11)
}

func TestWithoutTheDefinitionOnlyReservationsFail(t *testing.T) {
	// The control plane has no Reservation resource, so it can play such a member.
	member := borrow(t, sharedKarmada)
	member.Apply(t, harness.Node(t, "n1", "20"))
	w := world{T: t, member: member, server: harness.Serve(t, "--kubeconfig="+member.Kubeconfig)}
	w.wantFree(20)

	_, reserve := w.server.API.Reserve(t.Context(), wish("batch", 1))
	_, release := w.server.API.Release(t.Context(), &headroompb.ReleaseRequest{Name: "batch"})
	_, list := w.server.API.ListReservations(t.Context(), &headroompb.ListReservationsRequest{})
	for method, err := range map[string]error{"Reserve": reserve, "Release": release, "ListReservations": list} {
		if status.Code(err) != codes.FailedPrecondition || !strings.Contains(err.Error(), "deploy/crds") {
			t.Errorf("%s: got %v, want FailedPrecondition that points to deploy/crds", method, err)
		}
	}
}
