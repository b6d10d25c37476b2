// Package contain keeps a panic, or a like failure, within the member whose goroutine had it.
package contain

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"k8s.io/klog/v2"
)

// ErrPanic is wrapped by every error that was a panic.
var ErrPanic = errors.New("internal error")

type key struct{}

// WithCancel returns a context that a panic ends, as its cause, in any goroutine that defers Panic with it.
func WithCancel(parent context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	return context.WithValue(ctx, key{}, cancel), cancel
}

// Panic must be deferred. It lets a panic go on unless ctx comes from WithCancel.
func Panic(ctx context.Context) {
	cancel, contained := ctx.Value(key{}).(context.CancelCauseFunc)
	if !contained {
		return
	}
	if p := recover(); p != nil {
		cancel(Logged(p))
	}
}

// Fail ends a context that comes from WithCancel, as a panic would.
func Fail(ctx context.Context, cause error) {
	if cancel, contained := ctx.Value(key{}).(context.CancelCauseFunc); contained {
		cancel(cause)
	}
}

// Log must be deferred. It ends a panic, and logs it.
func Log() {
	if p := recover(); p != nil {
		_ = Logged(p)
	}
}

// Logged logs what recover has returned, and makes an error of it.
func Logged(recovered any) error {
	err := fmt.Errorf("%w: %.1000q", ErrPanic, fmt.Sprint(recovered))
	klog.ErrorS(err, "Recovered from a panic", "stack", string(debug.Stack()))
	return err
}

// Guarded returns work with Panic deferred.
func Guarded(ctx context.Context, work func()) func() {
	return func() {
		defer Panic(ctx)
		work()
	}
}
