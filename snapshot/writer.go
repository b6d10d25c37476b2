package snapshot

import (
	"context"
	"sync"
	"sync/atomic"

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
	// queue is nil unless Watch is running.
	queue   atomic.Pointer[eventQueue]
	changed chan struct{}
}

type eventQueue struct {
	events  chan func()
	stopped <-chan struct{}
}

// Writer returns the snapshot's one Writer.
func (s *Snapshot) Writer() *Writer { return s.writer }

// Lock waits until nobody else is changing the snapshot. Apply and Publish need it.
func (w *Writer) Lock() { w.turn.Lock() }

// Unlock lets others change the snapshot again.
func (w *Writer) Unlock() { w.turn.Unlock() }

// Watch is Snapshot.Run, except that events take effect only when Apply is called.
func (w *Writer) Watch(ctx context.Context) {
	if !w.s.Live() {
		return
	}
	w.queue.Store(&eventQueue{events: make(chan func(), queuedEvents), stopped: ctx.Done()})
	defer w.queue.Store(nil)
	w.s.Run(ctx)
}

// Changed receives when events wait for Apply, when Put or Delete has changed the snapshot, and
// when a resource becomes readable or stops being so.
func (w *Writer) Changed() <-chan struct{} { return w.changed }

// Apply applies a batch of the events that wait, and calls follow before any View can show them.
// The View that follow gets must not be closed.
func (w *Writer) Apply(follow func(View)) {
	w.s.write(func() {
		w.applyBatch()
		w.s.arrange()
		follow(View{w.s})
	})
}

// Publish is Apply without the events.
func (w *Writer) Publish(change func(View)) {
	w.s.write(func() {
		w.s.arrange()
		change(View{w.s})
	})
}

func (w *Writer) applyBatch() {
	queue := w.queue.Load()
	if queue == nil {
		return
	}
	for range min(len(queue.events), batchEvents) {
		event := <-queue.events
		event()
	}
	if len(queue.events) > 0 {
		w.notify()
	}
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

// submit queues a watch's event if Watch is running, and otherwise applies it.
func (w *Writer) submit(event func()) {
	queue := w.queue.Load()
	if queue == nil {
		w.applyNow(event)
		return
	}
	select {
	case queue.events <- event:
		w.notify()
	case <-queue.stopped:
	}
}

// submitAndWait returns once the event has been applied, or Watch has been told to stop.
func (w *Writer) submitAndWait(event func()) {
	var stopped <-chan struct{}
	if queue := w.queue.Load(); queue != nil {
		stopped = queue.stopped
	}
	applied := make(chan struct{})
	w.submit(func() {
		defer close(applied)
		event()
	})
	select {
	case <-applied:
	case <-stopped:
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
