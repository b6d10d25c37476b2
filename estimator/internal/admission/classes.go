package admission

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	nodelisters "k8s.io/client-go/listers/node/v1"
	schedulinglisters "k8s.io/client-go/listers/scheduling/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	schedulinghelpers "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	"k8s.io/kubernetes/plugin/pkg/admission/priority"
	"k8s.io/kubernetes/plugin/pkg/admission/runtimeclass"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
)

// classes has the member's priority and runtime classes, and the API server's plugins that apply them.
type classes struct {
	priorities     schedulinglisters.PriorityClassLister
	priorityPlugin *priority.Plugin
	runtimes       nodelisters.RuntimeClassLister
	runtimePlugin  *runtimeclass.RuntimeClass
}

func newClasses(objects informers.SharedInformerFactory) *classes {
	c := &classes{
		priorities:     objects.Scheduling().V1().PriorityClasses().Lister(),
		priorityPlugin: priority.NewPlugin(),
		runtimes:       objects.Node().V1().RuntimeClasses().Lister(),
		runtimePlugin:  runtimeclass.NewRuntimeClass(),
	}
	c.priorityPlugin.SetExternalKubeInformerFactory(objects)
	c.runtimePlugin.SetExternalKubeInformerFactory(objects)
	return c
}

// check refuses a pod that names a class which the member lacks, and which is not coming.
func (c *classes) check(r *request) error {
	spec := &r.Pod.Spec
	if name := spec.PriorityClassName; name != "" && !c.hasPriorityClass(name) && !isSystemClass(name) {
		class := template.Object{Kind: "PriorityClass", Resource: "priorityclasses", Name: name}
		if err := r.awaitArrival(class, r.Classes.Priority.Fate); err != nil {
			return err
		}
	}
	if name := spec.RuntimeClassName; name != nil && !c.hasRuntimeClass(*name) {
		return r.awaitArrival(template.Object{Kind: "RuntimeClass", Resource: "runtimeclasses", Name: *name}, r.Classes.Runtime.Fate)
	}
	return nil
}

// isSystemClass is for a dump, since every cluster has these.
func isSystemClass(name string) bool {
	return slices.Contains(schedulinghelpers.SystemPriorityClassNames(), name)
}

func (c *classes) hasPriorityClass(name string) bool {
	_, missing := c.priorities.Get(name)
	return missing == nil
}

func (c *classes) hasRuntimeClass(name string) bool {
	_, missing := c.runtimes.Get(name)
	return missing == nil
}

// runtimeClassPlugin knows the class of a name, which may be the one that is arriving. It is nil if nobody does.
func (c *classes) runtimeClassPlugin(name *string, arriving *nodev1.RuntimeClass) *runtimeclass.RuntimeClass {
	switch {
	case name == nil || c.hasRuntimeClass(*name):
		return c.runtimePlugin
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

// Priority is that which an admitted pod has in its spec.
func (p Pod) Priority() Priority {
	spec := &p.Pod.Spec
	value := ptr.Deref(spec.Priority, 0)
	if ptr.Deref(spec.PreemptionPolicy, "") == corev1.PreemptNever {
		return Priority{value, math.MinInt32}
	}
	return Priority{value, value}
}

// priorityOf takes the class that is on its way to the member, or nil.
func (c *classes) priorityOf(spec *corev1.PodSpec, arriving *schedulingv1.PriorityClass) Priority {
	value := ptr.Deref(spec.Priority, 0)
	if spec.PriorityClassName == "" {
		return Priority{value, value}
	}
	class, missing := c.priorities.Get(spec.PriorityClassName)
	if missing != nil {
		class = arriving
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
