package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

var stuckEvictionCheck = check{
	code:  "stuck-eviction",
	title: "Evictions that cannot finish, and still take room",
	cause: "Karmada removes the old replicas in gracefulEvictionTasks once their replacements are " +
		"healthy, but looks only when status.schedulerObservedGeneration has reached the binding's " +
		"generation. Until then only a task's timeout can end it.",
	remedy: "Let the scheduler succeed: make room, widen the policy, resume scheduling, or start " +
		"the scheduler that the binding names. To drop the old replicas at once, set " +
		"suppressDeletion: false on the task.",
	find: findStuckEvictions,
}

// schedulingAllowance is how long the scheduler may take over a new eviction before it counts as
// stuck. Every eviction starts with the scheduler one generation behind.
const schedulingAllowance = time.Minute

func findStuckEvictions(e *exam) []subject {
	var found []subject
	for r, b := range sorted(e.bindings) {
		tasks := slices.DeleteFunc(slices.Clone(b.Spec.Evictions), purgedAtOnce)
		overdue := slices.ContainsFunc(tasks, func(t karmada.Eviction) bool {
			return t.CreationTimestamp == nil || e.now.Sub(t.CreationTimestamp.Time).Abs() >= schedulingAllowance
		})
		if !overdue || b.DeletionTimestamp != nil || b.Status.SchedulerObservedGeneration >= b.Generation {
			continue
		}
		s := subject{ref: r}
		var details []string
		for _, t := range tasks {
			s.Clusters = append(s.Clusters, t.FromCluster)
			details = append(details, describeTask(t))
		}
		details = append(details, fmt.Sprintf("the scheduler has observed generation %d of %d",
			b.Status.SchedulerObservedGeneration, b.Generation))
		if why := whyUnscheduled(b); why != "" {
			details = append(details, why)
		}
		s.Detail = strings.Join(details, "; ")
		found = append(found, s)
	}
	return found
}

// purgedAtOnce reports that the old replicas do not wait for new ones. "Immediately" is the older name.
func purgedAtOnce(t karmada.Eviction) bool {
	return t.PurgeMode == "Directly" || t.PurgeMode == "Immediately"
}

func describeTask(t karmada.Eviction) string {
	text := t.FromCluster + " keeps its replicas"
	if t.Replicas != nil {
		text = t.FromCluster + " keeps " + display.Plural(*t.Replicas, "replica")
	}
	if t.SuppressDeletion {
		text += " (suppressDeletion is set, so no timeout applies)"
	}
	return text
}

func whyUnscheduled(b *karmada.BindingObject) string {
	scheduled := meta.FindStatusCondition(b.Status.Conditions, "Scheduled")
	switch name := b.Spec.SchedulerName; {
	case b.Spec.Suspension.Scheduling:
		return "scheduling is suspended"
	case scheduled != nil && scheduled.Status == metav1.ConditionFalse:
		return "scheduling fails: " + scheduled.Message
	case name != "" && name != "default-scheduler":
		return "it waits for the scheduler named " + name
	}
	return ""
}
