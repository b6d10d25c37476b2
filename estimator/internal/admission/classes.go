package admission

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	schedulinghelpers "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	"k8s.io/kubernetes/plugin/pkg/admission/runtimeclass"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/estimator/caveat"
)

// checkClasses refuses a pod that names a class which the member lacks, and which is not coming.
func (c *creation) checkClasses() error {
	spec := &c.Pod.Spec
	if name := spec.PriorityClassName; name != "" && !c.hasPriorityClass(name) && !isSystemClass(name) {
		class := c.Classes.Priority
		if err := c.lacks("PriorityClass", "priorityclasses", name, class.Arriving != nil, class.Absent); err != nil {
			return err
		}
	}
	if name := spec.RuntimeClassName; name != nil && !c.hasRuntimeClass(*name) {
		class := c.Classes.Runtime
		return c.lacks("RuntimeClass", "runtimeclasses", *name, class.Arriving != nil, class.Absent)
	}
	return nil
}

func (c *creation) lacks(kind, resource, name string, arriving, absent bool) error {
	switch {
	case !c.reads(resource):
		c.noteUnread(kind, name)
		return nil
	case arriving:
		c.note("arriving", "The cluster has no %s %s. The control plane has one, which is taken to arrive.", kind, name)
	case absent && c.Grace.ClassMayCome(resource, name):
		c.onGrace = true
	case absent:
		return fmt.Errorf("%s %s does not exist", kind, name)
	default:
		c.note("arriving", "The cluster has no %s %s. It is taken to arrive, or to be overridden: if not, no pod is created.", kind, name)
	}
	c.caveats.Add(caveat.Arriving, kind+" "+name)
	return nil
}

func (c *creation) noteUnread(kind, name string) {
	c.note("unread", "No %s was read, so %s is taken to exist and to limit nothing.", kind, name)
}

// isSystemClass is for a dump, since every cluster has these.
func isSystemClass(name string) bool {
	return slices.Contains(schedulinghelpers.SystemPriorityClassNames(), name)
}

func (a *Admitter) hasPriorityClass(name string) bool {
	_, missing := a.priorityClasses.Get(name)
	return missing == nil
}

func (a *Admitter) hasRuntimeClass(name string) bool {
	_, missing := a.runtimeClasses.Get(name)
	return missing == nil
}

// runtimeClassPlugin knows the class of a name, or is nil if nobody does.
func (c *creation) runtimeClassPlugin(name *string) *runtimeclass.RuntimeClass {
	arriving := c.Classes.Runtime.Arriving
	switch {
	case name == nil || c.hasRuntimeClass(*name):
		return c.runtimeClass
	case arriving != nil && arriving.Name == *name:
		return pluginFor(arriving)
	}
	return nil
}

func pluginFor(class *nodev1.RuntimeClass) *runtimeclass.RuntimeClass {
	objects := informers.NewSharedInformerFactory(nil, 0)
	utilruntime.Must(objects.Node().V1().RuntimeClasses().Informer().GetIndexer().Add(class))
	plugin := runtimeclass.NewRuntimeClass()
	plugin.SetExternalKubeInformerFactory(objects)
	return plugin
}

// Priority is a pod's.
type Priority struct {
	Value int32
	// PreemptsBelow is the priority under which the pod can take other pods' room.
	PreemptsBelow int32
}

func (c *creation) podPriority() Priority {
	spec := &c.Pod.Spec
	value := ptr.Deref(spec.Priority, 0)
	if spec.PriorityClassName == "" {
		return Priority{value, value}
	}
	class, missing := c.priorityClasses.Get(spec.PriorityClassName)
	if missing != nil {
		class = c.Classes.Priority.Arriving
	}
	switch {
	case class == nil && isSystemClass(spec.PriorityClassName):
		return Priority{scheduling.SystemCriticalPriority, scheduling.SystemCriticalPriority}
	case class == nil:
		return Priority{value, value}
	case ptr.Deref(class.PreemptionPolicy, "") == corev1.PreemptNever:
		return Priority{class.Value, math.MinInt32}
	}
	return Priority{class.Value, class.Value}
}
