package member

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/fixture"
	"github.com/headroom-k8s/headroom/snapshot"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newIdleMember(t *testing.T, objects ...string) (*Member, *snapshot.Snapshot) {
	s := snapshot.New()
	fixture.Put(t, s, objects...)
	return New(Config{Snapshot: s, Admitter: admission.New(s, admission.Config{ApplyQuota: true}), MemberHolds: true, HoldTTL: 5 * time.Minute, WorkBudget: 250 * time.Millisecond}), s
}

func newMember(t *testing.T, objects ...string) (*Member, *snapshot.Snapshot) {
	m, s := newIdleMember(t, objects...)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { m.Run(t.Context()) })
	return m, s
}

// freeCPUs is what pods and holds leave of each node.
func freeCPUs(t *testing.T, m *Member) (free []int64) {
	var resources fit.Resources
	if err := m.Read(t.Context(), time.Now().Add(time.Minute), func(state State) { resources = state.Placements.CopyResources() }); err != nil {
		t.Error(err)
	}
	for node := range resources.Nodes.List {
		free = append(free, resources.Left("cpu", int32(node))/1000)
	}
	return free
}

func batches(m *Member) uint64 {
	view := m.config.Snapshot.View()
	defer view.Close()
	return m.writer.sequence
}

func TestAnIdleWriterWakesOnlyForAnExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := newMember(t, fixture.Node("a", 4), fixture.Pod{Name: "fits", CPU: 1}.String(), fixture.Pod{Name: "never", CPU: 9}.String())
		time.Sleep(time.Minute)
		before := batches(m)
		time.Sleep(3 * time.Minute)
		if woke := batches(m) - before; woke > 0 {
			t.Errorf("the writer woke %d times with nothing to do", woke)
		}
		time.Sleep(24 * time.Hour)
		if woke := batches(m) - before; woke > 3 || freeCPUs(t, m)[0] != 4 {
			t.Errorf("the writer woke %d times in a day, and %v CPUs are free; want just the expiry, and 4", woke, freeCPUs(t, m))
		}
	})
}

func TestHoldsArePlacedAfreshOnceTheClusterIsQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, s := newMember(t, fixture.Node("a", 4), fixture.Pod{Name: "web", CPU: 1}.Workload(snapshot.KindDeployment, 4))
		synctest.Wait()
		fixture.Put(t, s, fixture.Node("b", 4))
		if got := fmt.Sprint(freeCPUs(t, m)); got != "[0 4]" {
			t.Errorf("at once, %s CPUs are free; want the hold where it was", got)
		}
		time.Sleep(2 * quietTime)
		if got := fmt.Sprint(freeCPUs(t, m)); got != "[2 2]" {
			t.Errorf("later, %s CPUs are free; want the hold where kube-scheduler would put it", got)
		}
	})
}

func TestHoldsOutlastMoreChangesThanTheJournalKeeps(t *testing.T) {
	m, s := newIdleMember(t, fixture.Node("a", 4), fixture.Node("b", 1), fixture.Pod{Name: "web", CPU: 2}.Workload(snapshot.KindDeployment, 2))
	catchUp := func() {
		for m.writer.step(t.Context()); m.writer.placements.Busy(); {
			m.writer.step(t.Context())
		}
	}
	catchUp()
	if got := fmt.Sprint(freeCPUs(t, m)); got != "[0 1]" {
		t.Fatalf("%s CPUs are free", got)
	}
	fixture.Put(t, s, fixture.Pod{Name: "other", CPU: 1}.On("a").String(), fixture.Node("b", 3))
	for range 5000 {
		fixture.Put(t, s, "{apiVersion: v1, kind: Namespace, metadata: {name: busy}}")
	}
	catchUp()
	if got := fmt.Sprint(freeCPUs(t, m)); got != "[1 1]" {
		t.Errorf("%s CPUs are free, want a replica on each node", got)
	}
}

// Each pod's events leave the total as it is, so any other total is a state that was half made.
func TestNoReaderSeesAReplicaTwiceOrNotAtAll(t *testing.T) {
	const replicas = 60
	job := fixture.Pod{Name: "train", CPU: 1}
	m, s := newMember(t, fixture.Node("a", 50), fixture.Node("b", 50), job.Workload(snapshot.KindJob, replicas))

	done := make(chan struct{})
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for {
				if free := freeCPUs(t, m); free[0]+free[1] != 100-replicas {
					t.Errorf("%v CPUs are free, want %d in all", free, 100-replicas)
					return
				}
				select {
				case <-done:
					return
				default:
				}
			}
		})
	}
	job.Owner = fixture.Ref(snapshot.KindJob, job.Name)
	for i := range replicas {
		pod := job.Named(fmt.Sprint("train-", i))
		fixture.Put(t, s, pod.String(), pod.On([]string{"a", "a", "b"}[i%3]).String())
	}
	close(done)
	readers.Wait()
}
