package bench

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server"
	served "github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// BenchmarkEvents feeds pod events in process, so that etcd and the API server, which in real
// life are on other machines, take no core from the server that is measured.
func BenchmarkEvents(b *testing.B) {
	klog.SetLogger(logr.Discard())
	c := cluster{*nodeCount, fivePools}
	member := snapshot.New()
	for object := range c.objects() {
		member.Put(object)
	}
	e := estimator.New(member, estimator.Options{})
	service, err := server.New(served.Fixed(nil, map[string]*estimator.Estimator{"": e}), server.Config{})
	harness.Check(b, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(b, err)
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() {
		if err := service.Serve(ctx, listener); err != nil {
			b.Error(err)
		}
	})

	s := &subject{b: b, conn: harness.Dial(b, listener.Addr().String(), nil)}
	pods := make([]*corev1.Pod, 1000)
	for i := range pods {
		pods[i] = c.pod(i*997%c.nodes, replicas)
	}
	quiet := alternate(b, s.plain(""))[0]
	running.Go(func() {
		for began, sent := time.Now(), 0; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			for ; float64(sent) < 2000*time.Since(began).Seconds(); sent++ {
				if pod := pods[sent%len(pods)]; sent/len(pods)%2 == 0 {
					member.Put(pod)
				} else {
					member.Delete(pod)
				}
			}
		}
	})
	busy := alternate(b, s.plain(""))[0]
	fmt.Printf("\nEvents fed in process, on %d nodes\n", c.nodes)
	row("2,000 pod events a second: p99", "%v, %s the quiet %v", micro(busy.p99()), ratio(busy.p99(), quiet.p99()), micro(quiet.p99()))
}
