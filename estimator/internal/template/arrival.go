package template

import (
	"iter"
	"slices"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	fwk "k8s.io/kube-scheduler/framework"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// Grace is the time after a workload's creation in which what it names may still be on its way: files
// are applied one by one, and a wrong 0 makes Karmada wait for minutes.
type Grace struct {
	// PartnerElsewhere reports that all the workloads whose pods match are assigned to other clusters only.
	// Given nil for the labels, matches judges the namespace alone.
	PartnerElsewhere func(matches func(namespace string, labels map[string]string) bool) bool

	peers iter.Seq[*snapshot.Snapshot] // may be nil
}

// MayBring is for an object that nothing sends to the member yet. One that another member has was made there, and
// Karmada will not bring it. It takes a fleet to tell a class that is nowhere yet from one that this member will never
// have. A nil Grace brings nothing.
func (g *Grace) MayBring(o Object, fate controlplane.Fate) bool {
	if g == nil || fate == controlplane.Elsewhere || fate == controlplane.Absent && o.Namespace == "" && g.peers == nil {
		return false
	}
	return !g.inSomeMember(o)
}

func (g *Grace) inSomeMember(o Object) bool {
	if g.peers == nil {
		return false
	}
	for member := range g.peers {
		if has(member.Objects(), o.Resource, o.Namespace, o.Name) {
			return true
		}
	}
	return false
}

func has(objects informers.SharedInformerFactory, resource, namespace, name string) bool {
	var missing error
	switch resource {
	case "persistentvolumeclaims":
		_, missing = objects.Core().V1().PersistentVolumeClaims().Lister().PersistentVolumeClaims(namespace).Get(name)
	case "resourceclaims":
		_, missing = objects.Resource().V1().ResourceClaims().Lister().ResourceClaims(namespace).Get(name)
	case "resourceclaimtemplates":
		_, missing = objects.Resource().V1().ResourceClaimTemplates().Lister().ResourceClaimTemplates(namespace).Get(name)
	case "namespaces":
		_, missing = objects.Core().V1().Namespaces().Lister().Get(name)
	case "priorityclasses":
		_, missing = objects.Scheduling().V1().PriorityClasses().Lister().Get(name)
	case "runtimeclasses":
		_, missing = objects.Node().V1().RuntimeClasses().Lister().Get(name)
	case "storageclasses":
		classes, _ := objects.Storage().V1().StorageClasses().Lister().List(labels.Everything()) // a lister never fails
		return slices.ContainsFunc(classes, func(c *storagev1.StorageClass) bool {
			return c.Name == name || name == "" && volumeutil.IsDefaultAnnotation(c.ObjectMeta)
		})
	}
	return missing == nil
}

// AllowGrace gives a workload's template a Grace, if the pod needs something that may come late.
func (r Resolver) AllowGrace(view snapshot.View, ref snapshot.Ref, t *Template) {
	spec := &t.Pod.Spec
	needs := len(spec.Volumes) + len(spec.ResourceClaims) + len(fwk.GetPodAffinityTerms(spec.Affinity))
	namesMore := spec.PriorityClassName != "" || spec.RuntimeClassName != nil || t.Workload != nil && t.Workload.ServiceAccount != ""
	if r.ArrivalGrace > 0 && (needs > 0 || namesMore || t.Setting.Namespace.Fate == controlplane.Unclaimed) {
		t.Grace = r.graceFor(view, ref)
	}
}

// graceFor is nil unless a workload is young, and does not run yet.
func (r Resolver) graceFor(view snapshot.View, ref snapshot.Ref) *Grace {
	w := view.Workload(ref)
	grace := &Grace{PartnerElsewhere: func(func(string, map[string]string) bool) bool { return false }, peers: r.Peers}
	if r.ControlPlane != nil {
		if original := r.ControlPlane.Workload(ref); original != nil {
			w = original
		}
		grace.PartnerElsewhere = r.ControlPlane.AssignedElsewhere
	}
	if w == nil || time.Since(w.Created) >= r.ArrivalGrace {
		return nil
	}
	runsHere := newestPods(view, ref, func(g *snapshot.Group) bool { return g.Stage == snapshot.Bound }) != nil
	if runsHere || r.ControlPlane != nil && r.ControlPlane.Runs(ref) {
		return nil
	}
	return grace
}
