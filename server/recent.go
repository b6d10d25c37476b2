package server

import (
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/snapshot"
)

const (
	recentSize = 2048
	// One scheduler stays well below this many calls a second, so only a flood goes unlogged.
	logRate, logBurst = 200, 2000
)

// record is one answer to Karmada.
type record struct {
	estimator.Answer
	time     time.Time
	method   string
	workload snapshot.Ref
	// problem is why the answer is -1 or less than fully informed, and reason its name in a metric.
	problem, reason string
	serial          uint64 // from 1
}

// recent keeps the latest answers in a ring, and logs each.
type recent struct {
	logLimit *rate.Limiter

	mu       sync.Mutex
	ring     [recentSize]record
	added    uint64
	unlogged int
}

func newRecent() *recent { return &recent{logLimit: rate.NewLimiter(logRate, logBurst)} }

func (r *recent) add(call *record) {
	call.Limit.Detail = printable(call.Limit.Detail)
	log := r.logLimit.AllowN(call.time, 1)
	r.mu.Lock()
	r.added++
	call.serial = r.added
	r.ring[r.added%recentSize] = *call
	skipped := r.unlogged
	r.unlogged++
	if log {
		r.unlogged = 0
	}
	r.mu.Unlock()
	if log {
		call.log(skipped)
	}
}

func (call *record) log(skipped int) {
	fields := []any{
		"method", call.method, "workload", call.workload.String(), "answer", call.Replicas, "exact", call.Exact,
		"template", call.TemplateSource, "limit", call.Limit.Rule, "detail", call.Limit.Detail, "held", call.Held,
		"snapshotAge", call.Age.Round(time.Millisecond),
	}
	if codes := call.Caveats.All().Codes(); len(codes) > 0 {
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
	for s := serial - 1; s > 0 && r.added-s < recentSize && len(found) < n; s-- {
		if call := &r.ring[s%recentSize]; match(call) {
			found = append(found, *call)
		}
	}
	return found
}
