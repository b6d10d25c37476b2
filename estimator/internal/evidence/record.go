package evidence

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

const (
	// A record is remembered from firstMemory to longestMemory after its workload has left, twice as long each time.
	firstMemory, longestMemory = 45 * time.Second, 15 * time.Minute
	// longestRetry is the longest that Kubernetes' controllers, and Karmada's, wait before they try again.
	longestRetry = 1000 * time.Second
)

// record is what has been found against one revision of a workload.
type record struct {
	workload snapshot.Ref
	subject
	// finding is the latest, and stands says that the member still shows it.
	finding
	stands bool
	// While it stands, it has since began, and is believed from believedFrom, or once it is confirmed.
	began, believedFrom time.Time
	confirmed           atomic.Bool
	// Whether it stands or not, it is believed until rememberedUntil. memory is how long that was last set for.
	rememberedUntil time.Time
	memory          time.Duration
	// keptUntil is when memory starts afresh, if nothing more is found.
	keptUntil time.Time
	// announced is whether it was believed at the last review, and renewed that it has had another subject since.
	announced, renewed bool
}

// subject is the pods that a record is about.
type subject struct {
	// found is the revision that the finding had. Revisions has it with its other names, such as the control plane's.
	found     string
	revisions []string
	// costs recognise a pod of which only the request is known.
	costs []snapshot.Amounts
}

func (s *subject) add(w *snapshot.Workload) {
	if w == nil {
		return
	}
	for _, set := range w.PodSets() {
		s.revisions = append(s.revisions, set.Revision)
		s.costs = append(s.costs, template.Cost(set))
	}
}

// isAbout is true of any pod if the subject's own are not known.
func (s *subject) isAbout(t *template.Template) bool {
	switch {
	case len(s.revisions) == 0:
		return true
	case t.Workload != nil:
		return slices.Contains(s.revisions, t.Workload.Revision)
	}
	cost := t.Cost()
	return slices.ContainsFunc(s.costs, func(own snapshot.Amounts) bool { return slices.Equal(own, cost) })
}

func (r *record) isOf(f *finding) bool { return r.Rule == f.Rule && r.found == f.revision }

func (r *record) believed(now time.Time) bool {
	settled := r.stands && (!now.Before(r.believedFrom) || r.confirmed.Load())
	return settled && !r.modelled || now.Before(r.rememberedUntil)
}

// begin forgets all that was found before.
func (r *record) begin(s subject) {
	r.mend()
	r.subject, r.renewed = s, true
}

// stand takes what the member shows now. If that is new, it has stood since some time.
func (r *record) stand(f finding, since, now time.Time) {
	settled := since.Add(settling[f.Rule])
	switch {
	case !r.stands:
		r.began, r.believedFrom = since, settled
	case f.succeeded > r.succeeded: // some pods still get through
		r.disbelieve(now.Add(settling[f.Rule]))
	case f.attempt != r.attempt && settled.Before(r.believedFrom):
		r.believedFrom = now.Add(settling[f.Rule])
	}
	r.finding, r.stands = f, true
}

func (r *record) disbelieve(until time.Time) {
	r.believedFrom, r.rememberedUntil = until, time.Time{}
	r.confirmed.Store(false)
}

// leave is for pods that are no longer wanted here, although they never ran.
func (r *record) leave(now time.Time) {
	if r.believed(now) && !r.modelled {
		r.memory = min(max(firstMemory, 2*r.memory), longestMemory)
		r.rememberedUntil = now.Add(r.memory)
		r.keptUntil = r.rememberedUntil.Add(longestMemory)
	}
	r.stands = false
	r.confirmed.Store(false)
}

// mend is for pods that have got through after all.
func (r *record) mend() {
	r.disbelieve(time.Time{})
	r.stands, r.memory, r.keptUntil = false, 0, time.Time{}
}

// doubt waits for the next try. A controller's pauses double, so that comes within as long as it has been failing.
// Pods, though, show at all times whether they are gated or unschedulable.
func (r *record) doubt(now time.Time) {
	if !r.stands || !r.ofPods() {
		r.disbelieve(now.Add(settling[r.Rule] + min(now.Sub(r.began), longestRetry)))
	}
}

// nextChange is zero if time alone brings none.
func (r *record) nextChange(now time.Time) time.Time {
	switch {
	case now.Before(r.rememberedUntil):
		return r.rememberedUntil
	case r.stands && now.Before(r.believedFrom):
		return r.believedFrom
	case !r.stands && now.Before(r.keptUntil):
		return r.keptUntil
	}
	return time.Time{}
}
