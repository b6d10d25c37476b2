package fleet

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// tally compares drills with what really happens.
type tally struct {
	drills, plain, plainShort, doubted, doubtedRight, unknown int
	byCode                                                    map[string]int
}

// knownFalse has the caveats about conditions that the tests rule out: the scheduler's resource models stay on, and
// lost nodes are not deleted.
var knownFalse = sets.New("resource-models", "lost-domain")

// add takes the pods that are missing of each workload. It reports whether the drill had no caveat.
func (c *tally) add(t *testing.T, s *headroompb.Scenario, missing map[string]int) (plain bool) {
	t.Helper()
	codes := sets.Set[string]{}
	for _, caveat := range s.GetCaveats() {
		codes.Insert(caveat.GetCode())
	}
	codes = codes.Difference(knownFalse)
	total := sum(missing)
	right := int(s.GetShortfall()) == total
	t.Logf("%s: %d displaced, %d predicted and %d unknown, %d missing, caveats %v",
		s.GetVerdict(), s.GetDisplaced(), s.GetShortfall(), s.GetUnknown(), total, sets.List(codes))
	c.drills++
	switch verdict := s.GetVerdict(); {
	case verdict == "unknown":
		c.unknown++
	case verdict == "survives" && total > 0:
		t.Errorf("the fleet was said to survive, but pods are missing: %v", missing)
	}
	if s.GetUnknown() > 0 {
		codes.Insert("range")
		right = int(s.GetShortfall()) <= total && total <= int(s.GetShortfall()+s.GetUnknown())
	}
	if len(codes) > 0 {
		c.doubted++
		c.doubtedRight += map[bool]int{true: 1}[right]
		for code := range codes {
			c.byCode[code]++
		}
		return false
	}
	c.plain++
	c.plainShort += min(total, 1)
	if !right {
		t.Errorf("%d pods are missing, %v, but the drill gave %d and no caveat: %v", total, missing, s.GetShortfall(), s.GetWorkloads())
	}
	return true
}

func sum(counts map[string]int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

func (c *tally) String() string {
	return fmt.Sprintf("%d drills: %d without a caveat, of which %d fall short; %d with one %v, of which %d are right; %d unknown",
		c.drills, c.plain, c.plainShort, c.doubted, c.byCode, c.doubtedRight, c.unknown)
}

// running counts the pods of each app that run, and reports whether kube-scheduler has dealt with all the others.
func (m member) running(t *testing.T, namespace string) (byApp map[string]int, settled bool) {
	return m.runningBeside(t, namespace, false)
}

// runningBeside is running for a member that may have dark nodes, whose pods stay Terminating.
func (m member) runningBeside(t *testing.T, namespace string, dark bool) (byApp map[string]int, settled bool) {
	list, err := m.Kube.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{})
	harness.Check(t, err)
	byApp = map[string]int{}
	settled = true
	refused := func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }
	for _, pod := range list.Items {
		switch {
		case pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil:
			byApp[pod.Labels["app"]]++
		case dark && pod.DeletionTimestamp != nil:
		case pod.Spec.NodeName != "" || !slices.ContainsFunc(pod.Status.Conditions, refused):
			settled = false
		}
	}
	return byApp, settled
}

// awaitCalm returns a state once it has been settled, and the same, for a time.
func awaitCalm(t *testing.T, quiet time.Duration, read func() (state map[string]int, settled bool)) (state map[string]int) {
	t.Helper()
	since := time.Now()
	harness.Eventually(t, func() error {
		time.Sleep(quiet / 10)
		now, settled := read()
		if !settled || !maps.Equal(now, state) {
			state = now
			since = time.Now()
		}
		if time.Since(since) < quiet {
			return fmt.Errorf("the pods are not calm: %v", now)
		}
		return nil
	})
	return state
}

// clear removes what a seed has left in a member. Its controllers must have nothing left to create.
func (m member) clear(t *testing.T, namespace string) {
	harness.Await(t, "the pods of "+m.name, "0 bound, 0 pending", func() string { return m.pods(t, namespace) })
	harness.Check(t, m.Kube.CoreV1().Nodes().DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}
