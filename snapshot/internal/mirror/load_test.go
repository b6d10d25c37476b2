package mirror

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/snapshot/limits"
)

func TestOnlyWhatIsKeptCountsTowardTheLimit(t *testing.T) {
	const mebibyte = 1 << 20
	ctx, stop := context.WithCancelCause(t.Context())
	c := &Connection{Settings: Settings{Limited: true}}
	c.stop.Store(&stop)
	nodes, quotas := &Mirror{Options: Options{Resource: "nodes"}, connection: c}, &Mirror{connection: c}
	named := func(i int) types.NamespacedName { return types.NamespacedName{Name: fmt.Sprint(i)} }
	wantBytes := func(after string, want int64) {
		t.Helper()
		if got := c.bytes.Load(); got != want || ctx.Err() != nil {
			t.Fatalf("after %s, %d bytes count (%v), want %d", after, got, context.Cause(ctx), want)
		}
	}

	for i := range 200_000 {
		nodes.weigh(named(i), 100, added)
		nodes.weigh(named(i), mebibyte, changed)
		nodes.weigh(named(i), 200, deleted)
	}
	wantBytes("churn", 0)
	for range 3 {
		quotas.unload()
		for i := range 1000 {
			quotas.weigh(named(i), mebibyte, added)
		}
	}
	wantBytes("three lists", 1000*mebibyte)
	quotas.weigh(named(0), 100, changed)
	nodes.weigh(named(0), 100, added)
	wantBytes("one has shrunk", 999*mebibyte+2*usualBytes)

	nodes.weigh(named(0), 25*mebibyte, changed)
	if cause := context.Cause(ctx); !errors.Is(cause, limits.ErrMemberTooLarge) {
		t.Errorf("an object has grown past the limit, and the cause is %v", cause)
	}
}
