package snapshot

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

const (
	// queuedEvents is how far the watches may run ahead of the Writer before they must wait.
	queuedEvents = 4096
	// batchEvents bounds one Apply, and so how long it keeps Views from opening.
	batchEvents = 256
)

// Writer is the right to change a snapshot. It lets the estimator keep data of its own in step
// with the snapshot: what is changed inside Apply and Publish may be read under any View.
//
// Between Lock and Unlock nobody else changes the snapshot, so a View may stay open for long
// without keeping other Views waiting.
type Writer struct {
	s    *Snapshot
	turn sync.Mutex
	// events has those of the watches until they are applied, and stopped is closed when the watches are to end.
	events  chan func()
	stopped <-chan struct{}
	changed chan struct{}
}

// Writer returns the snapshot's one Writer.
func (s *Snapshot) Writer() *Writer { return s.writer }

// Lock waits until nobody else is changing the snapshot. Apply and Publish need it.
func (w *Writer) Lock() { w.turn.Lock() }

// Unlock lets others change the snapshot again.
func (w *Writer) Unlock() { w.turn.Unlock() }

// Watch follows a live snapshot's cluster until ctx ends, through any outage. Events take effect only when Apply is called.
func (w *Writer) Watch(ctx context.Context) {
	if w.s.Live() {
		w.stopped = ctx.Done()
		w.s.mirrors.Run(ctx)
	}
}

// Changed receives when events wait for Apply, when Put or Delete has changed the snapshot, and
// when a resource becomes readable or stops being so.
func (w *Writer) Changed() <-chan struct{} { return w.changed }

// Apply applies a batch of the events that wait, and calls follow before any View can show them.
// The View that follow gets must not be closed.
func (w *Writer) Apply(follow func(View)) {
	w.s.write(func() {
		for range min(len(w.events), batchEvents) {
			event := <-w.events
			event()
		}
		if len(w.events) > 0 {
			w.notify()
		}
		w.s.nodes.arrange()
		follow(View{w.s})
	})
}

// Publish is Apply without the events.
func (w *Writer) Publish(change func(View)) {
	w.s.write(func() {
		w.s.nodes.arrange()
		change(View{w.s})
	})
}

func (w *Writer) notify() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// applyNow makes a change without the queue.
func (w *Writer) applyNow(event func()) {
	defer w.notify()
	w.Lock()
	defer w.Unlock()
	w.s.write(event)
}

// submit queues a watch's event.
func (w *Writer) submit(event func()) {
	select {
	case w.events <- event:
		w.notify()
	case <-w.stopped:
	}
}

// submitAndWait returns once the event has been applied, or Watch has been told to stop.
func (w *Writer) submitAndWait(event func()) {
	applied := make(chan struct{})
	w.submit(func() {
		defer close(applied)
		event()
	})
	select {
	case <-applied:
	case <-w.stopped:
	}
}

// watchedStore passes a watch's events to a store by way of the Writer.
type watchedStore[T any] struct {
	writer *Writer
	store  mirror.Store[T]
}

func (w watchedStore[T]) Trim(object runtime.Object) T { return w.store.Trim(object) }

func (w watchedStore[T]) Put(item *mirror.Item[T]) { w.writer.submit(func() { w.store.Put(item) }) }

func (w watchedStore[T]) Delete(item *mirror.Item[T]) {
	w.writer.submit(func() { w.store.Delete(item) })
}

// Replace waits, because the resource counts as read as soon as it returns.
func (w watchedStore[T]) Replace(items []*mirror.Item[T], version string) {
	w.writer.submitAndWait(func() { w.store.Replace(items, version) })
}
