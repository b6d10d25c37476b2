package backlog

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// Change is one kind of small change to a pool of at least a thousand nodes.
type Change struct {
	Name string
	// Objects returns what the i-th change of the kind adds or updates.
	Objects func(i int) []runtime.Object
}

// Changes are those that any cluster sees all the time.
var Changes = []Change{
	{"node", func(i int) []runtime.Object { return []runtime.Object{Node(50_000 + i)} }},
	{"label", func(i int) []runtime.Object {
		node := Node(i % 1000)
		node.Labels["checked"] = fmt.Sprint(i)
		return []runtime.Object{node}
	}},
	{"namespace", func(i int) []runtime.Object {
		return []runtime.Object{&corev1.Namespace{ObjectMeta: meta("namespace", "", fmt.Sprint("new-", i))}}
	}},
	{"claim", func(i int) []runtime.Object { return []runtime.Object{Claim(fmt.Sprint("new-", i))} }},
	{"bound pod", func(i int) []runtime.Object {
		return []runtime.Object{Running(fmt.Sprint("new-", i), nodeName(i%1000))}
	}},
}

// Disturb makes a change so many times a second, until it is stopped. Among the changes are more
// pods of the Indexed Job.
func Disturb(t testing.TB, store harness.Store, perSecond int) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	changes := append([]Change{{"waiting pod", func(i int) []runtime.Object { return indexed(100_000 + i) }}}, Changes...)
	var running sync.WaitGroup
	running.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			for _, object := range changes[i%len(changes)].Objects(i) {
				put, _ := store.Ops(t, object)
				if err := store.Commit(put); err != nil {
					t.Error(err)
				}
			}
			time.Sleep(time.Second / time.Duration(perSecond))
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
