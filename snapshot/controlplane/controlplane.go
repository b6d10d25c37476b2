// Package controlplane follows the Karmada control plane: what its scheduler has assigned to one
// member cluster, and the workloads and claims that it has before the member does.
package controlplane

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

// startTimeout is how long start-up waits for a control plane that sends nothing.
const startTimeout = 5 * time.Second

// Options says what to follow.
type Options struct {
	// Cluster is the member's name in Karmada.
	Cluster string
	// Templates also follows workloads and their claims.
	Templates bool
	// Assignments reports what is assigned to the cluster. Without it, bindings serve only to tell
	// whether a template is current.
	Assignments bool
	// MaxStaleness is the age past which the bindings count as out of date.
	MaxStaleness time.Duration
}

// ControlPlane is safe for concurrent use.
type ControlPlane struct {
	options Options
	mirrors mirror.Set
	started time.Time
	settled atomic.Bool

	bindings, clusterBindings *table[*binding]
	workloads                 map[string]*table[*snapshot.Workload] // by kind
	volumeClaims              *table[*corev1.PersistentVolumeClaim]
	deviceClaims              *table[*resourcev1.ResourceClaim]
	deviceClaimTemplates      *table[*resourcev1.ResourceClaimTemplate]

	mu         sync.RWMutex // guards the tables' content and what follows
	changes    map[snapshot.Ref]*Assignment
	hasChanges atomic.Bool
	onChange   func() // may be nil
	undecided  []*asked
}

// Watch returns a ControlPlane that follows the API server while it is Run.
func Watch(config *rest.Config, options Options) (*ControlPlane, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // Karmada's scheduler waits on these reads
	connection, err := mirror.Connect("control plane", config, options.MaxStaleness)
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{options: options, mirrors: mirror.Set{Connection: connection}, started: time.Now()}
	work, err := connection.Custom(workVersion, addBindingTypes)
	if err != nil {
		return nil, err
	}
	const noBindings = "these bindings hold nothing"
	c.bindings = newTable(c, work, "resourcebindings", noBindings, c.trimBinding, c.bindingChanged)
	c.clusterBindings = newTable(c, work, "clusterresourcebindings", noBindings, c.trimBinding, c.bindingChanged)
	if options.Templates {
		err = c.watchTemplates()
	}
	return c, err
}

func (c *ControlPlane) watchTemplates() (err error) {
	var core, apps, batch, devices rest.Interface
	for client, gv := range map[*rest.Interface]schema.GroupVersion{
		&core: corev1.SchemeGroupVersion, &apps: appsv1.SchemeGroupVersion, &batch: batchv1.SchemeGroupVersion, &devices: resourcev1.SchemeGroupVersion,
	} {
		*client, err = c.mirrors.BuiltIn(gv, nil)
		if err != nil {
			return err
		}
	}
	workloads := func(client rest.Interface, resource string) *table[*snapshot.Workload] {
		return newTable(c, client, resource, "their templates come from the member or the request", snapshot.WorkloadOf, c.workloadChanged)
	}
	c.workloads = map[string]*table[*snapshot.Workload]{
		snapshot.KindDeployment:  workloads(apps, "deployments"),
		snapshot.KindReplicaSet:  workloads(apps, "replicasets"),
		snapshot.KindStatefulSet: workloads(apps, "statefulsets"),
		snapshot.KindJob:         workloads(batch, "jobs"),
		snapshot.KindCronJob:     workloads(batch, "cronjobs"),
		snapshot.KindPod:         workloads(core, "pods"),
	}
	const noClaims = "those that the member lacks are assumed to arrive"
	c.volumeClaims = newTable(c, core, "persistentvolumeclaims", noClaims, trimClaim[*corev1.PersistentVolumeClaim], nil)
	c.deviceClaims = newTable(c, devices, "resourceclaims", noClaims, trimClaim[*resourcev1.ResourceClaim], nil)
	c.deviceClaimTemplates = newTable(c, devices, "resourceclaimtemplates", noClaims, trimClaim[*resourcev1.ResourceClaimTemplate], nil)
	return nil
}

// Run follows the control plane until ctx ends, through any outage.
func (c *ControlPlane) Run(ctx context.Context) { c.mirrors.Run(ctx) }

// Settled reports that the first reading has ended, well or badly, or is no longer worth waiting for.
//
// Deprecated: It is exported only for Headroom's own packages.
func (c *ControlPlane) Settled() bool {
	if !c.settled.Load() && (!c.mirrors.Any(mirror.Waiting) || time.Since(c.started) > startTimeout && !c.mirrors.Listing(startTimeout)) {
		c.settled.Store(true)
	}
	return c.settled.Load()
}

// Available says for each watched resource whether it can be read.
func (c *ControlPlane) Available() map[string]bool { return c.mirrors.Available() }

// Workload is nil if the control plane is not known to have it.
//
// Deprecated: It is exported only for Headroom's own packages.
func (c *ControlPlane) Workload(ref snapshot.Ref) *snapshot.Workload {
	w, _ := c.workloads[ref.Kind].find(types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name})
	return w
}

// VolumeClaim finds a claim. If there is none, known says whether that is certain.
//
// Deprecated: It is exported only for Headroom's own packages.
func (c *ControlPlane) VolumeClaim(name types.NamespacedName) (claim *corev1.PersistentVolumeClaim, known bool) {
	return c.volumeClaims.find(name)
}

// DeviceClaim is like VolumeClaim.
//
// Deprecated: It is exported only for Headroom's own packages.
func (c *ControlPlane) DeviceClaim(name types.NamespacedName) (claim *resourcev1.ResourceClaim, known bool) {
	return c.deviceClaims.find(name)
}

// DeviceClaimTemplate is like VolumeClaim.
//
// Deprecated: It is exported only for Headroom's own packages.
func (c *ControlPlane) DeviceClaimTemplate(name types.NamespacedName) (template *resourcev1.ResourceClaimTemplate, known bool) {
	return c.deviceClaimTemplates.find(name)
}

func trimClaim[T interface {
	runtime.Object
	metav1.Object
}](object runtime.Object) T {
	claim := object.(T)
	claim.SetManagedFields(nil)
	claim.SetLabels(nil)
	delete(claim.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	return claim
}
