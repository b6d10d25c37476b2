package dryrun

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/fixture"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

func refusal(code int32, reason metav1.StatusReason, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Reason: reason, Message: message}}
}

func forbidden(why string) error {
	return refusal(403, metav1.StatusReasonForbidden, `pods "web-x7k2p" is forbidden: `+why)
}

func TestOnlyARefusalOfThePodItselfIsADenial(t *testing.T) {
	for err, want := range map[error]bool{
		forbidden(`violates PodSecurity "restricted:latest"`):                                               true,
		forbidden("maximum cpu usage per Container is 1, but limit is 2"):                                   true,
		forbidden("ValidatingAdmissionPolicy 'a' with binding 'a' denied request: label not found"):         true,
		refusal(422, metav1.StatusReasonInvalid, `Pod "web-" is invalid: volumeMounts[0].name: Not found`):  true,
		refusal(400, "", `admission webhook "a.example" denied the request: use the company registry`):      true,
		refusal(400, "", `admission webhook "a.example" denied the request: serviceaccounts "a" not found`): false,
		refusal(500, "", `admission webhook "a.example" denied the request: database is down`):              true,
		refusal(500, metav1.StatusReasonInternalError, `failed calling webhook "a.example"`):                true,
		refusal(404, metav1.StatusReasonNotFound, `namespaces "shop" not found`):                            false,
		refusal(401, metav1.StatusReasonUnauthorized, "Unauthorized"):                                       false,
		refusal(429, metav1.StatusReasonTooManyRequests, "slow down"):                                       false,
		forbidden(`User "headroom" cannot create resource "pods" in API group "" in the namespace "shop"`):  false,
		forbidden("exceeded quota: team, requested: cpu=1"):                                                 false,
		forbidden(`error looking up service account shop/web: serviceaccount "web" not found`):              false,
		forbidden("no PriorityClass with name high was found"):                                              false,
		context.DeadlineExceeded: false,
	} {
		if isDenial(err) != want {
			t.Errorf("%v: want a denial to be %t", err, want)
		}
	}
}

// member adds a sidecar to each pod, unless it has been given an error.
type member struct {
	requests atomic.Int32
	failure  atomic.Pointer[error]
	hangs    atomic.Bool
}

func (m *member) DryRun(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	m.requests.Add(1)
	if m.hangs.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if err := m.failure.Load(); err != nil {
		return nil, *err
	}
	pod = pod.DeepCopy()
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "proxy"})
	return pod, nil
}

func (*member) FetchWorkload(context.Context, *snapshot.Workload) (*snapshot.Workload, error) {
	return nil, errors.New("forbidden")
}

// story is a running Runner in made-up time.
type story struct {
	*testing.T
	member
	snapshot *snapshot.Snapshot
	runner   *Runner
	changes  atomic.Int32
}

func tell(t *testing.T, play func(*story)) {
	synctest.Test(t, func(t *testing.T) {
		s := &story{T: t, snapshot: snapshot.New()}
		s.runner = newRunner(&s.member, func(snapshot.Ref, bool) { s.changes.Add(1) })
		go s.runner.Run(t.Context())
		play(s)
	})
}

func (s *story) lookUp(name string, cpu int, forQuestion bool) (Outcome, *Trial) {
	return s.lookUpIn(fixture.Namespace, name, cpu, forQuestion)
}

func (s *story) lookUpIn(namespace, name string, cpu int, forQuestion bool) (Outcome, *Trial) {
	view := s.snapshot.View()
	defer view.Close()
	w := snapshot.WorkloadOf(fixture.Parse(s, fixture.Pod{Name: name, CPU: cpu}.Workload(snapshot.KindDeployment, 1)))
	w.Namespace = namespace
	return s.runner.lookUp(view, new(template.Resolver{}.Of(view, w, template.Caller)), forQuestion)
}

// ask does as a question does.
func (s *story) ask(cpu int) Outcome {
	outcome, trial := s.lookUp("web", cpu, true)
	if trial != nil {
		trial.Wait(s.Context(), 250*time.Millisecond)
		outcome, _ = s.lookUp("web", cpu, true)
	}
	synctest.Wait()
	return outcome
}

func (s *story) want(requests, changes int32) {
	s.Helper()
	synctest.Wait()
	if s.requests.Load() != requests || s.changes.Load() != changes {
		s.Fatalf("%d requests and %d changes, want %d and %d", s.requests.Load(), s.changes.Load(), requests, changes)
	}
}

func TestEachRevisionIsTriedOnceAndThenRefreshed(t *testing.T) {
	tell(t, func(s *story) {
		for range 10 {
			if s.ask(1).Admitted == "" {
				s.Fatal("the first call did not wait")
			}
		}
		s.want(1, 1)
		s.ask(2)
		s.want(2, 2)
		time.Sleep(refreshAdmitted)
		s.ask(1)
		s.want(3, 2)
		fixture.Put(s, s.snapshot, "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {mesh: yes-please}}}")
		s.ask(1)
		s.want(4, 3)
	})
}

func TestAFailureKeepsThePodButEndsADenial(t *testing.T) {
	tell(t, func(s *story) {
		s.ask(1)
		s.failure.Store(new(forbidden("no")))
		if s.ask(2).Denial != `pods "web-x7k2p" is forbidden: no` {
			s.Fatal("want the API server's words")
		}
		s.hangs.Store(true)
		time.Sleep(2 * refreshAdmitted)
		s.ask(1)
		s.ask(2)
		time.Sleep(requestTimeout)
		synctest.Wait()
		if s.ask(1).Admitted == "" || s.ask(2).Failure == nil {
			s.Fatalf("got %+v and %+v", s.ask(1), s.ask(2))
		}
	})
}

func TestAHangDelaysOnlyTheFirstCall(t *testing.T) {
	tell(t, func(s *story) {
		s.hangs.Store(true)
		began := time.Now()
		for range 10 {
			s.ask(1)
		}
		if waited := time.Since(began); waited != 250*time.Millisecond {
			s.Fatalf("ten calls waited %v in all", waited)
		}
		s.want(1, 0)
	})
}

func TestABacklogOfHoldsIsSlowAndDelaysNoQuestion(t *testing.T) {
	tell(t, func(s *story) {
		for i := range 200 {
			s.lookUp(fmt.Sprint("held-", i), 1, false)
		}
		s.lookUp("web", 1, false)
		if s.ask(1).Admitted == "" {
			s.Fatal("the question waited behind the holds")
		}
		time.Sleep(10 * time.Second)
		if n := s.requests.Load(); n < 55 || n > 62 {
			s.Fatalf("%d requests in 10 s, want the holds' burst of 10 and 5 a second", n)
		}
	})
}

func TestANamespaceWithManyRevisionsKeepsNoOtherWaiting(t *testing.T) {
	tell(t, func(s *story) {
		for cpu := range 1000 {
			s.lookUpIn("greedy", "web", cpu, true)
			synctest.Wait()
		}
		if s.ask(1).Admitted == "" {
			s.Fatal("the question waited behind the other namespace's")
		}
	})
}

func TestTheOutcomeLeavesRoomForTheNextPodsHash(t *testing.T) {
	const spread = `topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [hash],
  labelSelector: {matchExpressions: [{key: app, operator: In, values: [web]}, {key: hash, operator: In, values: [abc]}]}}]`
	sent := fixture.Parse(t, fixture.Pod{Name: "web", Labels: "hash: abc"}.String()).(*corev1.Pod)
	admitted := fixture.Parse(t, fixture.Pod{Name: "web", Labels: "hash: abc, mesh: joined", Spec: spread}.String()).(*corev1.Pod)
	pod := outcomeOf(sent, admitted, nil).Admitted.Decode()
	if got := fmt.Sprint(pod.Labels, " ", metav1.FormatLabelSelector(pod.Spec.TopologySpreadConstraints[0].LabelSelector)); got != "map[mesh:joined] app in (web)" {
		t.Errorf("the labels and the selector are %s", got)
	}
}
