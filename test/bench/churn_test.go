package bench

import (
	"context"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// churn adds and removes running pods at so many events a second, until it is stopped. It leaves
// the cluster as it was.
func (f *fleet) churn(b testing.TB, perSecond int) (stop func()) {
	const ticksPerSecond = 40
	batches := make([][2][]clientv3.Op, 50)
	for i := range batches {
		for j := range max(1, perSecond/ticksPerSecond) {
			put, remove := f.memberStore.Ops(b, f.pod((i*997+j*31)%f.nodes, replicas+j))
			batches[i][0], batches[i][1] = append(batches[i][0], put), append(batches[i][1], remove)
		}
	}
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(time.Second / ticksPerSecond)
		defer ticker.Stop()
		for i := 0; ctx.Err() == nil; i++ {
			for _, ops := range batches[i%len(batches)] {
				<-ticker.C
				if err := f.memberStore.Commit(ops...); err != nil {
					b.Error(err)
				}
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
