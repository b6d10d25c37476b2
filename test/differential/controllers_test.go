package differential

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
	"github.com/headroom-k8s/headroom/test/internal/oracle"
)

var (
	stories = flag.Uint64("stories", 12, "scenarios to draw for the real controllers")
	stages  = flag.Int("stages", 2, "clusters that play those side by side, within -parallel")
)

const (
	// A cluster counts as settled when nothing has changed for so long. kube-scheduler looks at a pod's
	// volumes, and tries a pod again, once a second.
	quiet, quietWithClaims = 700 * time.Millisecond, 2500 * time.Millisecond
	// quietToBlame is how long pods get before an answer counts as too high.
	quietToBlame = 12 * time.Second
)

// TestAgainstControllers scales each workload to Headroom's answer, as Karmada would, and then by one more.
func TestAgainstControllers(t *testing.T) {
	var mu sync.Mutex
	tally := map[string]int{}
	t.Cleanup(func() {
		for _, outcome := range slices.Sorted(maps.Keys(tally)) {
			t.Logf("%4d %s", tally[outcome], outcome)
		}
	})
	var played atomic.Uint64
	for i := range *stages {
		t.Run(fmt.Sprint("stage-", i), func(t *testing.T) {
			t.Parallel()
			s := newStage(t)
			for n := played.Add(1); n <= *stories; n = played.Add(1) {
				t.Run(fmt.Sprint("seed-", *firstSeed+n-1), func(t *testing.T) {
					outcome := s.play(t, drawStory(t, *firstSeed+n-1))
					mu.Lock()
					defer mu.Unlock()
					tally[outcome]++
				})
			}
		})
	}
}

// stage is a cluster with all its programs running, which is wiped after each story.
type stage struct {
	*harness.Plane
	controllers *harness.Process
}

func newStage(t *testing.T) stage {
	s := stage{Plane: harness.StartEtcd(t).StartPlane(t, harness.PlaneOptions{})}
	s.StartScheduler(t, "--config="+randomTies(t, s.Plane))
	s.controllers = s.StartControllers(t,
		"deployment", "replicaset", "statefulset", "daemonset", "persistentvolume-binder", "resource-claim-controller")
	s.StartKubelets(t, nil)
	s.StartProvisioner(t)
	s.Apply(t, harness.Deployment(t, "default", "canary", 1, "1").Object)
	harness.Await(t, "the first pod's verdict", true, func() bool {
		return slices.ContainsFunc(s.pods(t), func(p corev1.Pod) bool { return oracle.Unschedulable(&p) })
	})
	s.Wipe(t)
	return s
}

func (s stage) play(t *testing.T, story *story) (outcome string) {
	defer s.wipe(t)
	wait := quiet
	if story.usesClaims() {
		wait = quietWithClaims
	}
	s.Apply(t, story.settled...)
	s.awaitQuiet(t, quiet, func() bool { return false })
	s.awaitKeptClaims(t)
	answer := s.askWhilePaused(t, story)
	if story.rolling != nil || story.inFlight != nil {
		s.awaitQuiet(t, wait, func() bool { return false })
	}
	s.Apply(t, story.claims...)
	workload := s.Apply(t, story.workload)[0]
	v := exact
	if !s.runs(t, workload, int(answer.GetMaxReplicas()), quietToBlame) {
		v = high
	} else if s.runs(t, workload, int(answer.GetMaxReplicas())+1, wait) {
		v = low
	}
	if v != exact {
		t.Logf("%s: %v", v, answer)
	}
	// A rollout holds its peak, which is over by the time that the workload comes.
	switch mayBeLow := !answer.GetExact() || story.rolling != nil; {
	case len(answer.GetCaveats()) > 0:
		return string(v) + ", with a caveat"
	case v == high || v == low && !mayBeLow:
		s.logPods(t)
		t.Errorf("the answer is %s, and has no caveat: play it again with -stories=1 and its -seed", v)
	}
	return string(v)
}

// awaitKeptClaims waits for the binder, which looks again only after 15 s if it sees a claim before its volume.
func (s stage) awaitKeptClaims(t *testing.T) {
	harness.Await(t, "whether a claim waits for the volume that it names", false, func() bool {
		claims, err := s.Kube.CoreV1().PersistentVolumeClaims("").List(t.Context(), metav1.ListOptions{})
		harness.Check(t, err)
		return slices.ContainsFunc(claims.Items, func(c corev1.PersistentVolumeClaim) bool {
			return c.Spec.VolumeName != "" && c.Status.Phase != corev1.ClaimBound
		})
	})
}

// askWhilePaused gets the answer while the controllers have yet to see what is in flight.
func (s stage) askWhilePaused(t *testing.T, story *story) *headroompb.EstimateResponse {
	s.controllers.Signal(t, syscall.SIGSTOP)
	defer s.controllers.Signal(t, syscall.SIGCONT)
	s.Apply(t, story.inFlight...)
	if story.rolling != nil {
		s.Patch(t, story.rolling, fmt.Sprintf(
			"spec: {template: {spec: {containers: [{name: main, image: next, resources: {requests: {cpu: %q}}}]}}}", &story.rollsTo))
	}
	server := harness.Serve(t, "--kubeconfig="+s.Kubeconfig, "--work-budget=10s")
	defer server.Kill()
	manifest := harness.JSON(t, append([]*harness.Object{story.workload}, story.claims...))
	answer, err := server.API.Estimate(t.Context(), &headroompb.EstimateRequest{
		Workload: &headroompb.Workload{Source: &headroompb.Workload_Manifest{Manifest: manifest}},
	})
	harness.Check(t, err)
	return answer
}

// runs scales a workload, and reports whether all its replicas get a node.
func (s stage) runs(t *testing.T, workload *harness.Object, replicas int, patience time.Duration) bool {
	s.Patch(t, workload, fmt.Sprintf("spec: {replicas: %d}", replicas))
	allBound := func() bool {
		bound := slices.DeleteFunc(s.pods(t), func(p corev1.Pod) bool { return p.Labels["workload"] != workload.GetName() || p.Spec.NodeName == "" })
		return len(bound) == replicas
	}
	s.awaitQuiet(t, patience, allBound)
	return allBound()
}

// awaitQuiet returns once done says so, or nothing has happened to any pod or claim for a time.
func (s stage) awaitQuiet(t *testing.T, period time.Duration, done func() bool) {
	var last string
	var since time.Time
	harness.Eventually(t, func() error {
		now, waiting := s.state(t)
		if now != last {
			last = now
			since = time.Now()
		}
		if still := time.Since(since); done() || still >= quietToBlame || still >= period && !waiting {
			return nil
		}
		time.Sleep(150 * time.Millisecond)
		return errors.New("pods keep changing")
	})
}

// state says where each pod and claim stands, and whether some pod is still waiting for a verdict.
func (s stage) state(t *testing.T) (state string, waiting bool) {
	var text strings.Builder
	for _, pod := range s.pods(t) {
		fmt.Fprintln(&text, pod.UID, pod.Spec.NodeName, pod.Status.Phase)
		waiting = waiting || pod.Spec.NodeName == "" && !oracle.Unschedulable(&pod)
	}
	claims, err := s.Kube.CoreV1().PersistentVolumeClaims("").List(t.Context(), metav1.ListOptions{})
	harness.Check(t, err)
	for _, claim := range claims.Items {
		fmt.Fprintln(&text, claim.UID, claim.Status.Phase)
	}
	return text.String(), waiting
}

func (s stage) pods(t *testing.T) []corev1.Pod {
	list, err := s.Kube.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	harness.Check(t, err)
	return list.Items
}

func (s stage) logPods(t *testing.T) {
	for _, pod := range s.pods(t) {
		t.Logf("%s/%s %v on %q: %v", pod.Namespace, pod.Name, pod.Spec.Containers[0].Resources.Requests.Cpu(), pod.Spec.NodeName, pod.Status.Conditions)
	}
}

// wipe also deletes the volumes that the provisioner has made.
func (s stage) wipe(t *testing.T) {
	s.Wipe(t)
	harness.Check(t, s.Kube.CoreV1().PersistentVolumes().DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}
