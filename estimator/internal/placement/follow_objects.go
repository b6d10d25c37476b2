package placement

import (
	"cmp"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/estimator/internal/devices"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/snapshot"
)

// objectFollower is the part of an update that follows what admission, volumes and devices read.
type objectFollower struct{ *step }

// followObject checks all holds only for the kinds that an administrator changes, and seldom.
func (s *objectFollower) followObject(change snapshot.Change) {
	switch object := cmp.Or(change.After, change.Before).(type) {
	case *corev1.Namespace:
		s.followNamespace(versions[corev1.Namespace](change))
	case *corev1.ResourceQuota:
		s.occupancy.openings.quotas.Insert(object.Namespace)
		s.timers.quotasToCheck.Insert(object.Namespace)
		if change.Kind != snapshot.QuotaUsed {
			s.readmitIn(object.Namespace)
		}
	case *corev1.LimitRange:
		s.readmitIn(object.Namespace)
	case *schedulingv1.PriorityClass:
		s.recheckWhere(func(p *placement) bool { return p.awaitsAdmission() && s.dependsOnPriority(p.pod, object.Name) })
	case *admissionv1.MutatingWebhookConfiguration, *admissionv1.MutatingAdmissionPolicy, *admissionv1.MutatingAdmissionPolicyBinding:
		s.recheckWhere((*placement).awaitsAdmission)
	case *nodev1.RuntimeClass:
		s.recheckWhere(func(p *placement) bool {
			return p.awaitsAdmission() && (p.pod.Replica == nil || ptr.Deref(p.pod.Replica.Pod.Spec.RuntimeClassName, "") == object.Name)
		})
	default:
		s.followStorage(change)
		s.followDevices(change)
	}
}

// dependsOnPriority allows for a class becoming the default, which decides the quotas that apply.
func (s *objectFollower) dependsOnPriority(p *pod, class string) bool {
	if p.Replica == nil || len(s.view.Policy(p.namespace).Quotas) > 0 {
		return true
	}
	spec := &p.Replica.Pod.Spec
	return spec.PriorityClassName == class || spec.Priority != nil
}

// versions returns an object as it was and as it is. One of them may be nil.
func versions[T any](change snapshot.Change) (before, after *T) {
	before, _ = any(change.Before).(*T)
	after, _ = any(change.After).(*T)
	return before, after
}

// awaitsAdmission is false for pods that the API server has accepted already.
func (p *placement) awaitsAdmission() bool { return p.hold.Source != holds.Pending }

func (s *objectFollower) readmitIn(namespace string) {
	for p := range s.byNamespace[namespace] {
		if p.awaitsAdmission() {
			s.rechecks.add(p)
		}
	}
}

func (s *objectFollower) recheckUsersOf(name objectName) {
	for p := range s.byObject[name] {
		s.rechecks.add(p)
	}
}

func (s *objectFollower) followNamespace(before, after *corev1.Namespace) {
	name := cmp.Or(after, before).Name
	// A namespace that the member lacks is taken to have just the label that all have.
	missing := &corev1.Namespace{}
	missing.Labels = map[string]string{corev1.LabelMetadataName: name}
	before = cmp.Or(before, missing)
	after = cmp.Or(after, missing)
	terminatingChanged := (before.Status.Phase == corev1.NamespaceTerminating) != (after.Status.Phase == corev1.NamespaceTerminating)
	if terminatingChanged || before.UID != after.UID || !maps.Equal(before.Labels, after.Labels) {
		s.readmitIn(name)
	}
	if maps.Equal(before.Labels, after.Labels) || len(s.byNamespace[name]) == 0 && s.view.GroupCount(name) == 0 {
		return
	}
	s.occupancy.openings.topology = true
	selectsByLabel := func(term fwk.AffinityTerm) bool { return !labels.MatchesNothing(term.NamespaceSelector) }
	s.recheckWhere(func(p *placement) bool {
		if p.pod.Replica == nil {
			return false
		}
		return p.pod.namespace == name || slices.ContainsFunc(p.pod.Terms(false), selectsByLabel)
	})
	for c := range s.queue.wakers.withTerms {
		if slices.ContainsFunc(c.pod.Terms(false), selectsByLabel) {
			s.queue.wake(c)
		}
	}
}

func (s *objectFollower) followStorage(change snapshot.Change) {
	o := s.occupancy
	// The first object of its kind ends the doubt whether a dump has them all.
	if given := s.view.KindsGiven(); given != s.kindsGiven {
		s.kindsGiven = given
		s.recheckWhere(func(p *placement) bool { return p.pod.usesVolumes() || p.pod.Replica != nil && len(p.pod.claims) > 0 })
	}
	switch object := cmp.Or(change.After, change.Before).(type) {
	case *corev1.PersistentVolumeClaim:
		s.recheckUsersOf(objectName{volumeClaim, object.Namespace, object.Name})
		s.attachmentsChanged(o.attachments.ClaimChanged(types.NamespacedName{Namespace: object.Namespace, Name: object.Name})...)
	case *corev1.PersistentVolume:
		s.followVolume(versions[corev1.PersistentVolume](change))
	case *storagev1.VolumeAttachment:
		before, after := versions[storagev1.VolumeAttachment](change)
		if after != nil {
			o.attachments.AddVolumeAttachment(after, 1)
		}
		if before != nil {
			o.attachments.AddVolumeAttachment(before, -1)
		}
		if before == nil || after == nil { // its spec cannot change
			s.attachmentsChanged(object.Spec.NodeName)
		}
	case *storagev1.CSINode:
		s.attachmentsChanged(object.Name)
	case *storagev1.CSIStorageCapacity:
		if change.After != nil {
			o.openings.storageClasses.Insert(object.StorageClassName)
		}
		if change.Before != nil {
			s.recheckTakersOf(object.StorageClassName, func(node *snapshot.Node) bool { return storage.Covers(object, node) })
		}
	case *storagev1.StorageClass, *storagev1.CSIDriver:
		s.attachmentsChanged(o.attachments.ClassChanged()...)
		o.openings.volumes = true
		s.recheckWhere(func(p *placement) bool { return p.pod.Replica == nil || p.pod.usesVolumes() })
	}
}

func (s *objectFollower) followVolume(before, after *corev1.PersistentVolume) {
	name := cmp.Or(after, before).Name
	s.recheckUsersOf(objectName{kind: volume, name: name})
	s.attachmentsChanged(s.occupancy.attachments.VolumeChanged(name)...)
	for _, version := range []*corev1.PersistentVolume{before, after} {
		if version != nil && version.Spec.ClaimRef != nil {
			s.recheckUsersOf(objectName{volumeClaim, version.Spec.ClaimRef.Namespace, version.Spec.ClaimRef.Name})
		}
	}
	if after != nil && after.Spec.ClaimRef == nil {
		s.occupancy.openings.storageClasses.Insert(storagehelpers.GetPersistentVolumeClass(after))
	}
	if before != nil && before.Spec.ClaimRef == nil {
		s.recheckTakersOf(storagehelpers.GetPersistentVolumeClass(before), func(node *snapshot.Node) bool {
			return storagehelpers.CheckNodeAffinity(before, node.Object().Labels) == nil
		})
	}
}

// recheckTakersOf is for the holds that may have counted on some volume or capacity of a class.
func (s *objectFollower) recheckTakersOf(class string, couldUse func(*snapshot.Node) bool) {
	o := s.occupancy
	for p := range o.byStock[class] {
		if slices.ContainsFunc(p.replicas, func(r replica) bool { return couldUse(o.Nodes.List[r.node.index]) }) {
			s.rechecks.add(p)
		}
	}
}

// attachmentsChanged is for nodes that may have more attach slots left, or fewer.
func (s *objectFollower) attachmentsChanged(nodes ...string) {
	for _, name := range nodes {
		s.occupancy.openings.on(name).volumes = true
		s.crowded.Insert(name)
	}
}

func (s *objectFollower) followDevices(change snapshot.Change) {
	switch object := cmp.Or(change.After, change.Before).(type) {
	case *resourcev1.ResourceClaim:
		s.recheckUsersOf(objectName{deviceClaim, object.Namespace, object.Name})
		s.followAllocation(versions[resourcev1.ResourceClaim](change))
	case *resourcev1.ResourceClaimTemplate:
		s.recheckUsersOf(objectName{deviceClaimTemplate, object.Namespace, object.Name})
	case *resourcev1.ResourceSlice:
		before, after := versions[resourcev1.ResourceSlice](change)
		s.setSlice(before, false)
		s.setSlice(after, true)
	case *resourcev1.DeviceClass, *resourcev1.DeviceTaintRule:
		s.occupancy.pools.SetTaintRules(s.config.Admitter.Cluster().DeviceTaintRules())
		s.occupancy.openings.devices = true
		extended := func(a snapshot.Amount) bool { return schedutil.IsDRAExtendedResourceName(a.Name) }
		s.recheckWhere(func(p *placement) bool {
			return p.pod.Replica == nil || p.pod.usesDevices() || slices.ContainsFunc(p.pod.Cost, extended)
		})
	}
}

func (s *objectFollower) setSlice(slice *resourcev1.ResourceSlice, present bool) {
	if slice == nil {
		return
	}
	pools := s.occupancy.pools
	id := devices.PoolOf(slice)
	if !present {
		s.evictHoldersOf(pools.NodeOf(id), func(a devices.Allocation) bool { return devices.PoolsOf(a).Has(id) })
	}
	pools.SetSlice(slice, present)
	if present {
		s.occupancy.openings.poolChanged(pools.NodeOf(id))
	}
}

// followAllocation gives a claim the devices that kube-scheduler chose, which may have been held.
func (s *objectFollower) followAllocation(before, after *resourcev1.ResourceClaim) {
	pools := s.occupancy.pools
	old, wasAllocated := devices.AllocationOf(before)
	current, isAllocated := devices.AllocationOf(after)
	if wasAllocated {
		pools.Release(old)
	}
	if isAllocated {
		pools.Take(current)
	}
	if wasAllocated && isAllocated {
		return // an allocation does not change while it lasts
	}
	s.occupancy.openings.devicesFreed(pools, old)
	for id := range devices.PoolsOf(current) {
		s.evictHoldersOf(pools.NodeOf(id), func(held devices.Allocation) bool { return pools.Conflict(current, held) })
	}
}

// evictHoldersOf evicts the replicas that have been given certain devices, of one node's own pools
// or, for no node, of any.
func (s *objectFollower) evictHoldersOf(node string, matches func(devices.Allocation) bool) {
	candidates := holdsOn(s.occupancy.nodes[node])
	if node == "" {
		candidates = slices.Collect(maps.Keys(s.occupancy.withDevices))
	}
	for _, p := range candidates {
		if slices.ContainsFunc(p.sharedDevices, matches) {
			s.evict(p, p.placed(), anywhere)
		}
		s.evict(p, p.placed(), func(r replica) bool { return slices.ContainsFunc(r.devices, matches) })
	}
}
