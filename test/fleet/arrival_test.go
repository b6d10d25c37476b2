package fleet

import (
	"fmt"
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/burst"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// After a 0, Karmada would try again in five minutes, which is longer than these tests wait.

func TestADeploymentComesBeforeItsClaim(t *testing.T) {
	tell(t, func(s story) {
		web := harness.Deployment(s, s.namespace, "web", 3, "1").With(s, "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")
		s.submitDeployment(web, web, 3)
		s.waits(web, 3)
		s.bindClaim("data")
		s.settles(3, 37)
	})
}

func TestADeploymentComesBeforeItsPartner(t *testing.T) {
	tell(t, func(s story) {
		web := harness.Deployment(s, s.namespace, "web", 3, "1").With(s, `affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
  {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}]}}`)
		cache := harness.Deployment(s, s.namespace, "cache", 1, "1")
		s.submitDeployment(web, web, 3)
		s.waits(web, 3)
		s.submitDeployment(cache, cache, 1)
		s.settles(4, 36)
	})
}

// waits checks that a workload's pods are pending, and keep the room that they were promised.
func (s story) waits(w harness.Workload, pods int) {
	harness.Await(s, "m1", fmt.Sprintf("0 bound, %d pending", pods), func() string { return s.m1.pods(s, s.namespace) })
	harness.Stays(s, "the free CPUs", moment, 40-pods, func() int { return s.m1.free(s) })
	s.m1.server.AwaitAnswer(s, w, 40-pods)
}

// Ten pods grow from one CPU to two. At its peak the rollout takes 21 of m1's 40, and the burst wants 30.
func TestARolloutFinishesBesideABurst(t *testing.T) {
	w := wholeKarmada(t)
	s := newStory(t, w.Plane, w.m1)
	const onM1 = "clusterAffinity: {clusterNames: [m1]}, " + byRoom
	web := harness.Deployment(t, s.namespace, "web", 10, "1")
	w.propagate(t, web.Object, onM1)
	defer w.Delete(t, web.Object)
	s.settles(10, 30)

	w.Patch(t, web.Object, `spec: {strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}},
  template: {metadata: {labels: {`+slowLabel+`: "yes"}}, spec: {containers: [{name: main, image: app, resources: {requests: {cpu: "2"}}}]}}}`)
	assigned := 0
	for i := range 5 {
		other := harness.Deployment(t, s.namespace, fmt.Sprint("burst-", i), 3, "2")
		binding := w.propagate(t, other.Object, onM1)
		defer w.Delete(t, other.Object)
		assigned += burst.Assigned(t, w.awaitVerdict(t, binding))
	}
	if assigned == 0 || assigned > 9 {
		t.Errorf("the burst got %d replicas, and there is room for up to 9", assigned)
	}

	w.m1.slowOnesStart.Store(true)
	defer w.m1.slowOnesStart.Store(false)
	s.settles(10+assigned, 20-2*assigned)
}
