package feedback

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/fleet/shard"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

const (
	// Room that comes free while no wake needs it is published at once in a calm member, and every riseEvery in a busy one.
	riseEvery, riseBurst = 10 * time.Second, 3
	// Any other change waits until the summary is otherChangesAfter old. One that is too high caps nothing.
	otherChangesAfter = time.Minute
	// After a write has failed, the next waits from firstRetry to lastRetry.
	firstRetry, lastRetry = time.Second, 30 * time.Second
)

// keeper writes one Cluster's summary. It goes by the summary that is in force, and not by what it last wrote, so
// it mends one that was put back, and two servers need not know of each other. It is safe for concurrent use.
type keeper struct {
	*summaries
	member *fleet.Member
	// stopped says that the summary is not ours to write.
	stopped atomic.Bool

	mu    sync.Mutex
	rises *rate.Limiter
	retry backoff
	// patched is the version of the Cluster that was last patched. While the watch shows it, the watch is behind.
	patched string
	rivalry rivalry
}

func newKeeper(s *summaries, m *fleet.Member) *keeper {
	return &keeper{summaries: s, member: m, rises: rate.NewLimiter(rate.Every(riseEvery), riseBurst)}
}

// keep writes the summary if that is due. If it is urgent, any room that has come free is. It reports whether the
// watch has yet to show a write.
func (k *keeper) keep(ctx context.Context, urgent bool) (behind bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := k.clock.Now()
	c := k.fleet.ControlPlane().Cluster(k.member.Name)
	switch {
	case c == nil || now.Before(k.retry.until):
		return false
	case c.Version == k.patched:
		return true
	case k.member.Counting() == nil:
		return false
	}
	totals, err := fleet.Ask(ctx, k.member, func(e *estimator.Estimator) (estimator.Totals, error) { return e.Totals(ctx) })
	if err != nil {
		return false
	}
	fresh := published{
		karmada.NewSummary(totals.Allocatable, totals.Taken, now),
		&karmada.NodeSummary{Total: totals.Nodes, Ready: totals.ReadyNodes},
	}
	if k.rivalry.contested(now, publishedOf(c), fresh) {
		k.stop(shard.Contested, "Karmada writes it too. Start karmada-controller-manager, or the member's karmada-agent, "+
			"with --enable-cluster-resource-modeling=false")
		return false
	}
	return k.due(now, publishedOf(c), fresh, urgent) && k.write(ctx, c, fresh)
}

func (k *keeper) due(now time.Time, inForce, fresh published, urgent bool) bool {
	at, ours := inForce.Summary.PublishedAt()
	switch age := now.Sub(at).Abs(); {
	case !ours || age > karmada.Heartbeat:
		return true
	case fresh.Summary.Exceeds(inForce.Summary) && (urgent || k.rises.AllowN(now, 1)):
		return true
	default:
		return age > otherChangesAfter && !fresh.saysTheSame(inForce)
	}
}

func (k *keeper) stop(mark, cause string) {
	if !k.stopped.Swap(true) {
		klog.InfoS("Not publishing a cluster's summary", "cluster", k.member.Name, "cause", cause)
	}
	k.fleet.Mark(k.member.Name, shard.SummaryAnnotation, mark)
}

// write reports whether the Cluster now has a newer version than the watch has shown.
func (k *keeper) write(ctx context.Context, c *controlplane.Cluster, fresh published) bool {
	err := k.writer.publish(ctx, c, fresh)
	switch {
	case err == nil:
		k.writes.Inc()
		k.rivalry.wasOurs = true
		k.retry = backoff{}
		k.stopped.Store(false)
		k.fleet.Mark(k.member.Name, shard.SummaryAnnotation, "")
	case apierrors.IsConflict(err):
	case apierrors.IsForbidden(err):
		k.stop(shard.Denied, err.Error())
		k.retry.begin(k.clock.Now(), lastRetry, lastRetry)
		return false
	default:
		if k.retry.next == 0 && ctx.Err() == nil {
			klog.InfoS("Cannot publish a cluster's summary; retrying", "cluster", k.member.Name, "cause", err.Error())
		}
		k.retry.begin(k.clock.Now(), firstRetry, lastRetry)
		return false
	}
	k.patched = c.Version
	return true
}
