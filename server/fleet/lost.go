package fleet

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/snapshot"
)

const (
	// readinessPoll is how often a member's Cluster is looked at.
	readinessPoll = 200 * time.Millisecond
	// While that is not ready, the member is pinged every pingInterval, and has pingTimeout to answer.
	pingInterval, pingTimeout = 2 * time.Second, 1500 * time.Millisecond
)

// ErrLost is a member that is Lost.
var ErrLost = errors.New("the cluster does not answer, and Karmada calls it not ready")

// LostLimit goes with the 0 that Karmada gets for a member that is Lost.
var LostLimit = estimator.Limit{Rule: estimator.Rule(Lost), Detail: "Karmada calls it not ready"}

// Lost reports that neither we nor Karmada can reach the member.
func (m *Member) Lost() bool {
	unheard := m.silent.Load() || m.reading.Load().failure != nil || m.Freshness().Stale
	return unheard && m.callsNotReady != nil && m.callsNotReady(m.Name)
}

// listen finds out whether a member that Karmada calls not ready still answers us, until ctx ends. The watches cannot
// tell: on a dead connection they look like those of a quiet cluster, for many seconds.
func (m *Member) listen(ctx context.Context, s *snapshot.Snapshot) {
	if m.callsNotReady == nil || !s.Live() {
		return
	}
	core := s.Client(corev1.SchemeGroupVersion, runtime.ContentTypeProtobuf, scheme.Codecs)
	var pinged time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		switch {
		case !m.callsNotReady(m.Name):
			m.silent.Store(false)
			pinged = time.Time{}
		case time.Since(pinged) > pingInterval:
			err := ping(ctx, core, pingTimeout)
			m.silent.Store(err != nil && !apierrors.IsTooManyRequests(err))
			pinged = time.Now()
		}
	}, readinessPoll)
}

// ping lists one node.
func ping(ctx context.Context, core rest.Interface, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return core.Get().Resource("nodes").Param("limit", "1").MaxRetries(0).Do(ctx).Error()
}
