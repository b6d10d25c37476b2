package holds

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom-k8s/headroom/estimator/internal/fixture"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// books is a ledger, and what its changes add up to.
type books struct {
	*Ledger
	t        *testing.T
	snapshot *snapshot.Snapshot
	version  uint64
	now      time.Time
	holds    map[Key]*Hold
	endings  []string
}

func newBooks(t *testing.T, objects ...string) *books {
	b := &books{Ledger: NewLedger(template.Resolver{}, true), t: t, snapshot: snapshot.New(), now: time.Now(), holds: map[Key]*Hold{}}
	b.put(objects...)
	return b
}

func (b *books) put(objects ...string) {
	fixture.Put(b.t, b.snapshot, objects...)
	b.update(false)
}

func (b *books) delete(objects ...string) {
	fixture.Delete(b.t, b.snapshot, objects...)
	b.update(false)
}

func (b *books) assign(ref snapshot.Ref, components ...karmada.Component) {
	b.Assign(ref, &controlplane.Assignment{Components: components, Decided: b.now})
	b.update(false)
}

func (b *books) update(reread bool) (changes []Change) {
	view := b.snapshot.View()
	defer view.Close()
	if since, _ := view.ChangesSince(b.version); reread {
		b.Reread(view)
	} else {
		b.Follow(view, since)
	}
	b.version = view.Version()
	changes, _ = b.Update(view, b.now)
	for _, change := range changes {
		if change.Hold != nil {
			b.holds[change.Key] = change.Hold
			continue
		}
		delete(b.holds, change.Key)
		b.endings = append(b.endings, fmt.Sprint(change.Key.Source, " ", change.Ending))
	}
	return changes
}

// want takes holds as "SOURCE NAME REPLICAS".
func (b *books) want(holds ...string) {
	b.t.Helper()
	var got []string
	for _, h := range b.holds {
		got = append(got, fmt.Sprint(h.Source, " ", h.Workload.Name, " ", h.Wanted))
	}
	if diff := cmp.Diff(holds, got, cmpopts.SortSlices(strings.Compare)); diff != "" {
		b.t.Fatalf("holds -want +got:\n%s", diff)
	}
}

var (
	train    = fixture.Pod{Name: "train", CPU: 1, Labels: "app: train"}
	trainRef = fixture.Ref(snapshot.KindJob, "train")
)

// worker is a pod of the Indexed Job.
func worker(i int) fixture.Pod {
	p := train.Named(fmt.Sprint("train-", i))
	p.Owner = trainRef
	p.Labels += fmt.Sprintf(`, batch.kubernetes.io/job-completion-index: "%d"`, i)
	return p
}

func TestAReplicaIsHeldByItsLatestStage(t *testing.T) {
	b := newBooks(t)
	b.assign(trainRef, karmada.Component{Replicas: 2})
	b.want("binding train 2")
	b.put(train.Workload(snapshot.KindJob, 2))
	b.want("controller train 2")
	b.put(worker(0).String())
	b.want("controller train 1", "pending train 1")
	b.put(worker(1).String())
	b.want("pending train 2")
	b.put(worker(0).On("a").String(), worker(1).On("a").String())
	b.want()
	if diff := cmp.Diff([]string{"binding landed", "controller landed", "pending landed"}, b.endings); diff != "" {
		t.Errorf("endings -want +got:\n%s", diff)
	}
}

func TestHoldsThatLeadToNoPodAreWithdrawn(t *testing.T) {
	b := newBooks(t, worker(0).String(), train.Workload(snapshot.KindJob, 2))
	other := fixture.Ref(snapshot.KindDeployment, "other")
	b.assign(other, karmada.Component{Replicas: 1})
	b.Assign(other, nil)
	b.update(false)
	b.delete(train.Workload(snapshot.KindJob, 2))
	b.delete(worker(0).String())
	b.want()
	if diff := cmp.Diff([]string{"binding withdrawn", "controller withdrawn", "pending withdrawn"}, b.endings); diff != "" {
		t.Errorf("endings -want +got:\n%s", diff)
	}
	if left := len(b.accounts) + len(b.counts) + len(b.pending.byKey) + len(b.otherKinds); left > 0 {
		t.Errorf("%d entries outlive the last object", left)
	}
}

func TestPodsThatDifferOnlyByTheirIndexAreOneHold(t *testing.T) {
	larger := worker(3)
	larger.CPU = 2
	nominated := worker(4)
	nominated.Status = "nominatedNodeName: a"
	b := newBooks(t, worker(0).String(), worker(1).String(), worker(2).String(), larger.String(), nominated.String())
	b.want("pending train 3", "pending train 1", "pending train 1")
}

func TestPodsWhoseOwnRulesReadTheirIndexStayApart(t *testing.T) {
	b := newBooks(t)
	for i := range 2 {
		p := worker(i)
		p.Spec = fixture.Follows(`batch.kubernetes.io/job-completion-index: "0"`, corev1.LabelHostname)
		b.put(p.String())
	}
	b.want("pending train 1", "pending train 1")
}

func TestBeingFoundUnschedulableIsNoProgress(t *testing.T) {
	b := newBooks(t, worker(0).String(), worker(1).String())
	first := b.now
	b.now = b.now.Add(time.Minute)
	refused := worker(0)
	refused.Status = fixture.Unschedulable
	b.put(refused.String())
	b.want("pending train 2")
	for _, h := range b.holds {
		if h.Unschedulable != 1 || !h.Since.Equal(first) {
			t.Errorf("%d are unschedulable since %v, want 1 since %v", h.Unschedulable, h.Since, first)
		}
	}
}

func TestRereadingChangesOnlyWhatHasChanged(t *testing.T) {
	b := newBooks(t, train.Workload(snapshot.KindJob, 3), worker(0).String(), fixture.Pod{Name: "lone"}.String())
	if changes := b.update(true); len(changes) > 0 {
		t.Errorf("with nothing new, the changes are %v", changes)
	}
	fixture.Delete(t, b.snapshot, fixture.Pod{Name: "lone"}.String())
	fixture.Put(t, b.snapshot, worker(1).On("a").String())
	b.update(true)
	b.want("pending train 1", "controller train 1")
}

func component(name string, replicas int32, cpu string) karmada.Component {
	requests := corev1.ResourceList{"cpu": resource.MustParse(cpu)}
	return karmada.Component{Name: name, Replicas: replicas, Requirements: &karmada.Requirements{Requests: requests}}
}

func TestAPodOfAnotherKindStandsForTheLargestComponentThatItCovers(t *testing.T) {
	flink := fixture.Ref("FlinkDeployment", "flink")
	b := newBooks(t)
	b.assign(flink, component("manager", 1, "1"), component("worker", 3, "4"))
	b.put(fixture.Pod{Name: "first", CPU: 4, Owner: flink}.On("a").String())
	b.want("binding flink 1", "binding flink 2")
	b.put(fixture.Pod{Name: "second", CPU: 2, Owner: flink}.On("a").String())
	b.want("binding flink 2")
}

func TestAnAssumedWorkloadAddsOnlyWhatIsNotChargedYet(t *testing.T) {
	b := newBooks(t, train.Workload(snapshot.KindJob, 2))
	view := b.snapshot.View()
	defer view.Close()
	var got []string
	for _, h := range b.Assumed(view, []AssumedWorkload{
		{fixture.Namespace, []karmada.Component{component("train", 5, "1")}},
		{fixture.Namespace, []karmada.Component{component("unknown", 4, "1")}},
	}) {
		got = append(got, fmt.Sprint(h.Name, " ", h.Wanted))
	}
	if diff := cmp.Diff([]string{"train 3", "unknown 4"}, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
