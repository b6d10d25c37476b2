package server

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

const (
	recentSize = 2048
	// One scheduler stays well below this many calls a second, so only a flood goes unlogged.
	logRate, logBurst = 200, 2000
	// fleetScale multiplies those for a fleet, where one decision is a call for each cluster.
	fleetScale = 16
)

// record is one answer to Karmada.
type record struct {
	estimator.Answer
	time     time.Time
	method   string
	cluster  string
	workload snapshot.Ref
	// offered is how many of its Replicas are for room that has to be made.
	offered int32
	// fromKarmada says that the call had Karmada's metadata.
	fromKarmada bool
	// requestsNothing says that it was about a replica with no resource requests.
	requestsNothing bool
	// metrics are the cluster's, or nil. The ring does not keep them, since the cluster may leave.
	metrics *callMetrics
	// problem is why the answer is -1 or less than fully informed, and reason its name in a metric.
	problem, reason string
	serial          uint64 // from 1
	// earlier is the serial of the answer before, about the same workload, that also waits for a decision.
	earlier  uint64
	decision *decision // nil until there is one
	// review is nil unless the commit check has counted.
	review *review
}

func newRecord(ctx context.Context, method, cluster string) record {
	call := record{time: time.Now(), method: method, cluster: cluster}
	call.workload, call.fromKarmada = workloadOf(ctx)
	return call
}

func (call *record) isEstimate() bool {
	return call.method == methodReplicas || call.method == methodSets
}

// recent keeps the latest answers in a ring, and logs each.
type recent struct {
	members  *members
	logLimit *rate.Limiter

	mu       sync.Mutex
	ring     []record
	added    uint64
	unlogged int
	// undecided has the serial of the latest answer about each workload that waits for a decision.
	undecided map[snapshot.Ref]uint64
}

func newRecent(all *members) *recent {
	scale := 1
	if all.FollowsClusters() {
		scale = fleetScale
	}
	return &recent{
		members:   all,
		logLimit:  rate.NewLimiter(rate.Limit(scale*logRate), scale*logBurst),
		ring:      make([]record, scale*recentSize),
		undecided: map[snapshot.Ref]uint64{},
	}
}

// at is nil for a serial that has been overwritten, or is 0. It is called under mu.
func (r *recent) at(serial uint64) *record {
	if size := uint64(len(r.ring)); serial > 0 && r.added-serial < size {
		return &r.ring[serial%size]
	}
	return nil
}

func (r *recent) add(call *record) {
	call.Limit.Detail = limits.Printable(call.Limit.Detail)
	call.cluster = limits.Printable(call.cluster)
	log := r.logLimit.AllowN(call.time, 1)
	if skipped := r.keep(call, log); log {
		call.log(skipped)
	}
}

// keep puts a call in the ring. It returns how many have gone unlogged before it.
func (r *recent) keep(call *record, logged bool) (skipped int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.added++
	call.serial = r.added
	slot := r.at(call.serial)
	r.awaitDecision(call, slot)
	*slot = *call
	slot.metrics = nil
	skipped = r.unlogged
	r.unlogged++
	if logged {
		r.unlogged = 0
	}
	return skipped
}

func (call *record) log(skipped int) {
	fields := []any{
		"cluster", call.cluster, "method", call.method, "workload", call.workload.String(), "answer", call.Replicas, "exact", call.Exact,
		"template", call.TemplateSource, "limit", call.Limit.Rule, "detail", call.Limit.Detail, "held", call.Held,
		"snapshotAge", call.Age.Round(time.Millisecond),
	}
	if call.offered > 0 {
		fields = append(fields, "toBeMade", call.offered)
	}
	if codes := call.Caveats.Codes(); len(codes) > 0 {
		fields = append(fields, "caveats", strings.Join(codes, ","))
	}
	if call.problem != "" {
		fields = append(fields, "degraded", call.problem)
	}
	if skipped > 0 {
		fields = append(fields, "unloggedBefore", skipped)
	}
	klog.InfoS("Answered Karmada", fields...)
}

// before returns up to n matching records older than a serial number, or than any if that is 0,
// newest first.
func (r *recent) before(serial uint64, n int, match func(*record) bool) (found []record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if serial == 0 || serial > r.added {
		serial = r.added + 1
	}
	for s := serial - 1; r.at(s) != nil && len(found) < n; s-- {
		if call := r.at(s); match(call) {
			found = append(found, *call)
		}
	}
	return found
}

// lastAbout has each cluster's last estimate for a workload.
func (r *recent) lastAbout(workload snapshot.Ref) map[string]record {
	workload.Group = "" // Karmada's calls have none
	last := map[string]record{}
	r.before(0, len(r.ring), func(call *record) bool {
		if _, later := last[call.cluster]; !later && call.workload == workload && call.isEstimate() {
			last[call.cluster] = *call
		}
		return false
	})
	return last
}
