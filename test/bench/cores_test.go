package bench

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// BenchmarkCores shows what it gains and costs that a quiet server keeps to one core.
func BenchmarkCores(b *testing.B) {
	fmt.Println("\nCores as they are needed, against all of them at all times")
	dump := cluster{*nodeCount, fivePools}.dumpNodes(b)
	rationed := startHeadroom(b, "--from-file="+dump)
	b.Setenv("GOMAXPROCS", fmt.Sprint(runtime.GOMAXPROCS(0)))
	fixed := startHeadroom(b, "--from-file="+dump)

	ours, theirs := alternate(b, rationed.plain(""))[0], alternate(b, fixed.plain(""))[0]
	row("plain estimate", "%v against %v", micro(ours.median()), micro(theirs.median()))
	ours, theirs = besideLongWork(b, rationed), besideLongWork(b, fixed)
	row("the same just after long work begins", "%v against %v", micro(ours.median()), micro(theirs.median()))
	row("the slowest of those", "%v against %v", micro(slices.Max(ours)), micro(slices.Max(theirs)))
}

// besideLongWork times plain calls, each sent while an estimate that began on a quiet server is at work.
func besideLongWork(b *testing.B, s *subject) (times latencies) {
	d := deployment("laborious", 0, 1)
	d.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	d.Spec.Template.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1m")}}
	spread(&d.Spec.Template, zone)
	spread(&d.Spec.Template, corev1.LabelHostname)
	long := &headroompb.EstimateRequest{Workload: &headroompb.Workload{
		Source: &headroompb.Workload_Manifest{Manifest: harness.JSON(b, harness.ToObject(b, d))},
	}}
	for range 15 {
		time.Sleep(1200 * time.Millisecond) // until the server has given its cores back
		ctx, giveUp := context.WithCancel(b.Context())
		ended := make(chan error, 1)
		go func() {
			_, err := headroompb.NewHeadroomServiceClient(s.conn).Estimate(ctx, long)
			ended <- err
		}()
		time.Sleep(3 * time.Millisecond)
		send, sent := s.plain("")(int(calls.Add(1))), time.Now()
		harness.Check(b, send())
		times = append(times, time.Since(sent))
		giveUp()
		if err := <-ended; status.Code(err) != codes.Canceled {
			b.Fatalf("the long work ended before it was given up, with %v", err)
		}
	}
	slices.Sort(times)
	return times
}
