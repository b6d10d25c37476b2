package snapshot

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

// objectKind is a kind that is kept nearly whole, because Kubernetes' own plugins read it.
type objectKind struct {
	resource   schema.GroupVersionResource
	kind       string
	namespaced bool
	change     ChangeKind
	loss       string // what is turned off without it
}

func objectKinds() []objectKind {
	core := corev1.SchemeGroupVersion.WithResource
	storage := storagev1.SchemeGroupVersion.WithResource
	scheduling := schedulingv1.SchemeGroupVersion.WithResource
	devices := resourcev1.SchemeGroupVersion.WithResource
	admission := admissionv1.SchemeGroupVersion.WithResource
	const (
		noMutators   = "which pods they may mend is not known"
		noValidators = "which pods they may refuse is not known"
		noVolumes    = "volume claims limit nothing"
		noDevices    = "device claims limit nothing"
		noLimits     = "attach limits are not applied in full"
	)
	return []objectKind{
		{core("namespaces"), "Namespace", false, PolicyChanged, "namespace selectors see only namespaces' names"},
		{core("limitranges"), "LimitRange", true, PolicyChanged, "limit ranges are not applied"},
		{core(quotaResource), "ResourceQuota", true, PolicyChanged, "quota is not applied"},
		{nodev1.SchemeGroupVersion.WithResource("runtimeclasses"), "RuntimeClass", false, PolicyChanged, "runtime classes are not applied"},
		{scheduling("priorityclasses"), "PriorityClass", false, PolicyChanged, "the default priority class is not applied"},
		{admission("mutatingwebhookconfigurations"), "MutatingWebhookConfiguration", false, PolicyChanged, noMutators},
		{admission("mutatingadmissionpolicies"), "MutatingAdmissionPolicy", false, PolicyChanged, noMutators},
		{admission("mutatingadmissionpolicybindings"), "MutatingAdmissionPolicyBinding", false, PolicyChanged, noMutators},
		{admission("validatingwebhookconfigurations"), "ValidatingWebhookConfiguration", false, PolicyChanged, noValidators},
		{admission("validatingadmissionpolicies"), "ValidatingAdmissionPolicy", false, PolicyChanged, noValidators},
		{admission("validatingadmissionpolicybindings"), "ValidatingAdmissionPolicyBinding", false, PolicyChanged, noValidators},
		{core("persistentvolumeclaims"), "PersistentVolumeClaim", true, ClaimsChanged, noVolumes},
		{core("persistentvolumes"), "PersistentVolume", false, ClaimsChanged, "the topology of volumes is not applied"},
		{storage("storageclasses"), "StorageClass", false, ClaimsChanged, "the topology of storage classes is not applied"},
		{storage("csinodes"), "CSINode", false, ClaimsChanged, noLimits},
		{storage("volumeattachments"), "VolumeAttachment", false, ClaimsChanged, noLimits},
		{storage("csidrivers"), "CSIDriver", false, ClaimsChanged, "storage capacity is not checked"},
		{storage("csistoragecapacities"), "CSIStorageCapacity", true, ClaimsChanged, "unbound claims are limited by their class alone"},
		{devices("deviceclasses"), "DeviceClass", false, PolicyChanged, noDevices},
		{devices("resourceslices"), "ResourceSlice", false, ClaimsChanged, noDevices},
		{devices("devicetaintrules"), "DeviceTaintRule", false, ClaimsChanged, "devices have only the taints that their drivers publish"},
		{devices("resourceclaims"), "ResourceClaim", true, ClaimsChanged, noDevices},
		{devices("resourceclaimtemplates"), "ResourceClaimTemplate", true, ClaimsChanged, noDevices},
	}
}

const quotaResource = "resourcequotas"

// objectStore feeds objects of one kind into the cache that their lister reads.
type objectStore struct {
	journal  *journal
	policies *policies
	change   ChangeKind
	cache    cache.Indexer
}

func (s *Snapshot) newObjectStore(kind objectKind) objectStore {
	informer, err := s.objects.ForResource(kind.resource)
	utilruntime.Must(err)
	return objectStore{s.journal, s.policies, kind.change, informer.Informer().GetIndexer()}
}

func (objectStore) Trim(object runtime.Object) runtime.Object {
	meta := object.(metav1.Object)
	meta.SetManagedFields(nil)
	meta.SetFinalizers(nil)
	delete(meta.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	switch o := object.(type) {
	case *corev1.PersistentVolume:
		if o.Spec.CSI != nil {
			o.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: intern(o.Spec.CSI.Driver), VolumeHandle: o.Spec.CSI.VolumeHandle}
		}
	case *storagev1.VolumeAttachment:
		o.Status = storagev1.VolumeAttachmentStatus{}
	case *admissionv1.MutatingWebhookConfiguration:
		for i := range o.Webhooks {
			o.Webhooks[i].ClientConfig = admissionv1.WebhookClientConfig{}
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		for i := range o.Webhooks {
			o.Webhooks[i].ClientConfig = admissionv1.WebhookClientConfig{}
		}
	case *admissionv1.ValidatingAdmissionPolicy:
		o.Status = admissionv1.ValidatingAdmissionPolicyStatus{}
	}
	return object
}

// The cache fails only for an object without metadata, hence the Musts.
func (s objectStore) Put(item *mirror.Item[runtime.Object]) {
	c := change{kind: s.change, ref: Ref{Namespace: item.Namespace}, before: s.stored(item.Value), after: item.Value}
	if old, isQuota := c.before.(*corev1.ResourceQuota); isQuota && sameLimits(old, item.Value.(*corev1.ResourceQuota)) {
		c.kind = QuotaUsed
	}
	utilruntime.Must(s.cache.Update(item.Value))
	s.journal.record(c)
	s.policies.follow(item.Value, s.journal.version)
}

func (s objectStore) Delete(item *mirror.Item[runtime.Object]) {
	if stored := s.stored(item.Value); stored != nil {
		s.remove(stored)
	}
}

func (s objectStore) Replace(items []*mirror.Item[runtime.Object], _ string) {
	listed := sets.Set[types.NamespacedName]{}
	for _, item := range items {
		listed.Insert(item.NamespacedName)
		stored := s.stored(item.Value)
		if stored == nil || stored.(metav1.Object).GetResourceVersion() != item.Version {
			s.Put(item)
		}
	}
	for _, object := range s.cache.List() {
		if !listed.Has(nameOf(object.(runtime.Object))) {
			s.remove(object.(runtime.Object))
		}
	}
}

// stored is the cache's version of an object, or nil.
func (s objectStore) stored(object runtime.Object) runtime.Object {
	found, _, err := s.cache.Get(object)
	utilruntime.Must(err)
	stored, _ := found.(runtime.Object)
	return stored
}

func (s objectStore) remove(object runtime.Object) {
	utilruntime.Must(s.cache.Delete(object))
	s.journal.record(change{kind: s.change, ref: Ref{Namespace: nameOf(object).Namespace}, before: object})
	s.policies.follow(object, s.journal.version)
}

func sameLimits(a, b *corev1.ResourceQuota) bool {
	return equality.Semantic.DeepEqual(a.Spec, b.Spec) && equality.Semantic.DeepEqual(a.Status.Hard, b.Status.Hard)
}

func nameOf(object runtime.Object) types.NamespacedName {
	meta := object.(metav1.Object)
	return types.NamespacedName{Namespace: meta.GetNamespace(), Name: meta.GetName()}
}
