package mirror

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// After etcd has been restored from a backup, a watch resumes from a version that lies in the future. The
// API server accepts it, sends nothing, and ends it in good order, just as for a quiet cluster.

var errRestored = errors.New("its resource versions have gone back, as after a restore of etcd")

// checkResumable fails unless a watch can go on from a version. What one mirror finds out holds for all, even
// for those whose own version has been reached again by then.
func (m *Mirror) checkResumable(ctx context.Context, version string) error {
	c := m.connection
	switch {
	case m.restores != c.restores.Load():
		return errRestored
	case !m.Vital && errors.Is(m.Failure(), errSilent):
		return errSilent // only a list can confirm it in good time
	case !m.unproven.Load():
		return nil
	}
	page, err := m.page(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	position, err := meta.ListAccessor(page)
	if err != nil {
		return err
	}
	if current := position.GetResourceVersion(); current == version || !Reached(version, current) {
		return nil
	}
	if c.restores.CompareAndSwap(m.restores, m.restores+1) {
		c.reset()
	}
	return errRestored
}
