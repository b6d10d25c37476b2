// Package dryrun asks the member's API server what it would make of a pod, and remembers the answers.
// The requests are made in the background, at a bounded rate.
package dryrun

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/contain"
)

const (
	// An admitted pod is tried again after refreshAdmitted. Anything else is tried sooner, since
	// somebody may be mending it.
	refreshAdmitted = 20 * time.Second
	refreshOthers   = 10 * time.Second
	// requestTimeout is above the longest that the API server waits for a webhook, so that its verdict comes.
	requestTimeout = 35 * time.Second
	// Karmada's scheduler has one worker. While any request has taken longer than overdueAfter, its questions wait
	// for a dry run only shortWait.
	overdueAfter, shortWait = time.Second, 50 * time.Millisecond
	maxRemembered           = 4096
)

// cluster is the member's API server.
type cluster interface {
	// DryRun has a pod admitted without storing it, and returns what would have been stored.
	DryRun(context.Context, *corev1.Pod) (*corev1.Pod, error)
	FetchWorkload(context.Context, *snapshot.Workload) (*snapshot.Workload, error)
}

// apiServer is the cluster that a live snapshot follows.
type apiServer struct {
	*snapshot.Snapshot
	client Client
}

// Client returns one of the core API.
type Client func(context.Context) (rest.Interface, error)

func (a apiServer) DryRun(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	core, err := a.client(ctx)
	if err != nil {
		return nil, errors.New(err.Error()) // without its status, which would pass for a verdict on the pod
	}
	admitted := &corev1.Pod{}
	options := &metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	err = core.Post().Namespace(pod.Namespace).Resource("pods").
		VersionedParams(options, metav1.ParameterCodec).Body(pod).MaxRetries(0).Do(ctx).Into(admitted)
	return admitted, err
}

// Runner is safe for concurrent use.
type Runner struct {
	cluster cluster
	changed Changed
	// Holds have a lane of their own, so that a backlog of them cannot keep a question waiting.
	questions, holds *lane
	overdue          atomic.Int32

	mu      sync.Mutex
	records *lru.Cache // of key and *record
	// outage is the latest record whose denial came from a webhook that is down.
	outage record
}

// Changed is told of a workload whose pods have a new outcome, or a denial that is due to be tried again.
// Mended says that they were denied, and are now admitted.
type Changed func(workload snapshot.Ref, mended bool)

// key is one revision of one pod of a workload.
type key struct {
	workload      snapshot.Ref
	set, revision string
}

// record is what is known of one key.
type record struct {
	outcome Outcome
	// at is when the outcome came, or zero for none, and policy the namespace's Policy.Version for it.
	at     time.Time
	policy uint64
	trial  *Trial // nil unless one is under way
}

// Trial is a dry run that is under way.
type Trial struct {
	done chan struct{}
	// asked is when a question first wanted it. It is zero while the trial is only in the holds' lane.
	asked time.Time
	// hurried says that it is not worth waiting long for.
	hurried bool

	record    *record
	policy    uint64
	workload  *snapshot.Workload
	namespace string
	labels    map[string]string
	owner     template.Owner
	taken     atomic.Bool // by a worker; a trial can be in both lanes
}

// New returns a Runner for a live snapshot's cluster. It makes no requests until it is Run. A nil client is the snapshot's.
func New(s *snapshot.Snapshot, client Client, changed Changed) *Runner {
	if client == nil {
		own := s.Client(corev1.SchemeGroupVersion, runtime.ContentTypeProtobuf, scheme.Codecs)
		client = func(context.Context) (rest.Interface, error) { return own, nil }
	}
	return newRunner(apiServer{s, client}, changed)
}

func newRunner(cluster cluster, changed Changed) *Runner {
	return &Runner{
		cluster:   cluster,
		changed:   changed,
		questions: newLane(50),
		holds:     newLane(5),
		records:   lru.New(maxRemembered),
	}
}

var (
	errNotYet = errors.New("it has not been answered yet")
	errBusy   = errors.New("too many others are waiting")
)

// ForQuestion returns what is known of a template that has a Workload, and starts a trial if that is
// nothing or old. It returns the trial if the question should wait for it.
func (r *Runner) ForQuestion(view snapshot.View, t *template.Template) (Outcome, *Trial) {
	return r.lookUp(view, t, true)
}

// ForHold is ForQuestion in the holds' lane. Nobody waits for that, so the trial is nil.
func (r *Runner) ForHold(view snapshot.View, t *template.Template) (Outcome, *Trial) {
	return r.lookUp(view, t, false)
}

func (r *Runner) lookUp(view snapshot.View, t *template.Template, forQuestion bool) (Outcome, *Trial) {
	policy := view.Policy(t.Namespace).Version
	r.mu.Lock()
	defer r.mu.Unlock()
	rec := r.recordOf(t)
	known := !rec.at.IsZero() && rec.policy == policy
	outcome := Outcome{Failure: errNotYet}
	if known {
		outcome = rec.outcome
	}
	age := time.Since(rec.at)
	if known && age < outcome.lifetime() {
		return outcome, nil
	}

	trial := rec.trial
	if trial == nil || trial.policy != policy {
		trial = &Trial{
			done: make(chan struct{}), record: rec, policy: policy,
			workload: t.Workload, namespace: t.Namespace, labels: maps.Clone(t.Pod.Labels), owner: t.Owner(view),
		}
	}
	if !r.enqueue(trial, forQuestion) && !known {
		outcome.Failure = errBusy
	}
	if !known && forQuestion && time.Since(r.outage.at) < requestTimeout+refreshOthers {
		outcome.Outage = r.outage.outcome.Denial
	}
	if !forQuestion || trial.asked.IsZero() {
		return outcome, nil
	}
	return outcome, trial
}

// Wait returns when the trial has an outcome, when ctx ends, or when questions have waited for it for
// so long in all. So a webhook that hangs delays one call, and not each.
func (t *Trial) Wait(ctx context.Context, patience time.Duration) {
	if t.hurried {
		patience = shortWait
	}
	select {
	case <-t.done:
	case <-ctx.Done():
	case <-time.After(time.Until(t.asked.Add(patience))):
	}
}

func (r *Runner) recordOf(t *template.Template) *record {
	k := key{workload: t.Workload.Ref, revision: t.Workload.Revision}
	k.workload.Namespace = t.Namespace
	if t.Workload.Custom != nil {
		k.set = t.Workload.Custom.SetName
	}
	if found, ok := r.records.Get(k); ok {
		return found.(*record)
	}
	rec := &record{}
	r.records.Add(k, rec)
	return rec
}

// enqueue reports whether the trial is under way.
func (r *Runner) enqueue(trial *Trial, urgent bool) bool {
	underWay := trial.record.trial == trial
	if underWay && (!trial.asked.IsZero() || !urgent) {
		return true
	}
	l := r.holds
	if urgent {
		l = r.questions
	}
	ahead, added := l.add(trial)
	if !added {
		return underWay
	}
	trial.record.trial = trial
	if urgent {
		trial.asked = time.Now()
		trial.hurried = ahead > 0 || r.overdue.Load() > 0
	}
	return true
}

// Run makes the requests until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, l := range []*lane{r.questions, r.holds} {
		running.Go(func() {
			for trial := l.next(ctx); trial != nil; trial = l.next(ctx) {
				running.Go(contain.Guarded(ctx, r.work(ctx, l, trial)))
			}
		})
	}
}

func (r *Runner) work(ctx context.Context, l *lane, trial *Trial) func() {
	return func() {
		defer l.done(trial)
		late := time.AfterFunc(overdueAfter, func() { r.overdue.Add(1) })
		outcome := r.try(ctx, trial)
		if !late.Stop() {
			r.overdue.Add(-1)
		}
		r.finish(trial, outcome)
	}
}

func (r *Runner) try(ctx context.Context, trial *Trial) Outcome {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	w, err := r.whole(ctx, trial.workload)
	if err != nil {
		return Outcome{Failure: fmt.Errorf("reading the workload: %w", err)}
	}
	sent := template.Created(w, trial.namespace, trial.labels, trial.owner)
	admitted, err := r.cluster.DryRun(ctx, sent)
	return outcomeOf(sent, admitted, err)
}

// whole reads a template of which the member's cache keeps only a part.
func (r *Runner) whole(ctx context.Context, w *snapshot.Workload) (*snapshot.Workload, error) {
	if w.Whole != "" {
		return w, nil
	}
	fetched, err := r.cluster.FetchWorkload(ctx, w)
	if err != nil {
		return nil, err
	}
	for _, set := range fetched.PodSets() {
		if set.Revision == w.Revision {
			return set, nil
		}
	}
	return nil, errors.New("the member has another revision")
}

func (r *Runner) finish(trial *Trial, outcome Outcome) {
	defer close(trial.done)
	ref := trial.workload.Ref
	ref.Namespace = trial.namespace
	before, after := r.store(trial, outcome)
	if after.Admitted != before.Admitted || after.Denial != before.Denial {
		r.changed(ref, before.Denial != "" && after.Admitted != "")
	}
	// Nothing that is watched shows a webhook coming back. So whoever waits for that is told to ask again.
	if after.Denial != "" {
		time.AfterFunc(refreshOthers, func() { r.changed(ref, false) })
	}
}

// store returns how the pod counted, and how it does now.
func (r *Runner) store(trial *Trial, outcome Outcome) (before, after Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	rec := trial.record
	if rec.trial != trial {
		return before, after // a later one has replaced it
	}
	if rec.policy == trial.policy {
		before = rec.outcome
	}
	// What was added to the pod last time is a better guess than nothing.
	if outcome.Failure != nil && before.Admitted != "" {
		outcome = before
	}
	*rec = record{outcome: outcome, at: time.Now(), policy: trial.policy}
	if strings.Contains(outcome.Denial, cannotCall) {
		r.outage = *rec
	}
	return before, outcome
}
