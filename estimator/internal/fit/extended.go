package fit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/dynamic-resource-allocation/deviceclass/extendedresourcecache"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/snapshot"
)

// A device class can provide an extended resource. On a node that does not offer the resource
// itself, kube-scheduler then makes the pod a claim for that many devices: here, a stand-in.

// ExtendedResources says which device class provides which extended resource.
func (c *Cluster) ExtendedResources() *extendedresourcecache.ExtendedResourceCache {
	classes, _ := c.deviceClasses.List(labels.Everything())
	// The cache expects them in the order of their making.
	slices.SortFunc(classes, func(a, b *resourcev1.DeviceClass) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	provided := extendedresourcecache.NewExtendedResourceCache(logr.Discard())
	for _, class := range classes {
		provided.OnAdd(class, true)
	}
	return provided
}

// DevicesByResource returns the most that pods could get of each resource that a device class provides. Any class may
// select any device, and some devices serve many claims.
func (c *Cluster) DevicesByResource() map[corev1.ResourceName]int64 {
	var most int64
	all, _ := c.objects.Resource().V1().ResourceSlices().Lister().List(labels.Everything())
	for _, slice := range all {
		for i := range slice.Spec.Devices {
			most++
			if ptr.Deref(slice.Spec.Devices[i].AllowMultipleAllocations, false) {
				most += Max
			}
		}
	}
	byResource := map[corev1.ResourceName]int64{}
	classes, _ := c.deviceClasses.List(labels.Everything())
	for _, class := range classes {
		byResource[corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix+class.Name)] = most
		if name := class.Spec.ExtendedResourceName; name != nil {
			byResource[corev1.ResourceName(*name)] = most
		}
	}
	return byResource
}

func (c *Cluster) hasDeviceClasses() bool {
	classes, _ := c.deviceClasses.List(labels.Everything())
	return len(classes) > 0
}

func (c *Cluster) standIns(namespace string, cost snapshot.Amounts) (claims []Claim[*resourcev1.ResourceClaim]) {
	extended := func(need snapshot.Amount) bool { return schedutil.IsDRAExtendedResourceName(need.Name) }
	if !c.hasDeviceClasses() || !slices.ContainsFunc(cost, extended) {
		return nil
	}
	if !c.snapshot.Reads("deviceclasses", "resourceslices", "resourceclaims") {
		return nil
	}
	provided := c.ExtendedResources()
	for _, need := range cost {
		if class := provided.GetDeviceClass(need.Name); class != nil {
			claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: string(need.Name)}}
			claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{
				{Name: fmt.Sprint("resource-", len(claims)), Exactly: &resourcev1.ExactDeviceRequest{
					DeviceClassName: class.Name, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: need.Value,
				}},
			}
			claims = append(claims, Claim[*resourcev1.ResourceClaim]{Object: claim, Origin: Generated, StandsFor: need.Name})
		}
	}
	return claims
}

// neededOn reports whether a replica on a node has the claim.
func (c Claim[T]) neededOn(nodes *snapshot.Nodes, node int32) bool {
	offered := nodes.Allocatable[c.StandsFor]
	return offered == nil || offered[node] == 0
}

// GetsFromDevices reports whether a stand-in meets the replica's need for a resource on a node.
func (r *Replica) GetsFromDevices(name corev1.ResourceName, nodes *snapshot.Nodes, node int32) bool {
	return slices.ContainsFunc(
		r.Devices,
		func(c Claim[*resourcev1.ResourceClaim]) bool { return c.StandsFor == name && c.neededOn(nodes, node) },
	)
}

// withStandIn returns resources in which each node that needs a stand-in has some amount of its resource left.
func (r Resources) withStandIn(standIn Claim[*resourcev1.ResourceClaim], amount func(node int32) int64) Resources {
	free := make([]int64, len(r.Nodes.List))
	held := r.Held[standIn.StandsFor]
	copy(free, r.Free[standIn.StandsFor])
	for node := range int32(len(free)) {
		if standIn.neededOn(r.Nodes, node) {
			free[node] = amount(node)
			if held != nil {
				free[node] += held[node]
			}
		}
	}
	r.Free = maps.Clone(r.Free)
	r.Free[standIn.StandsFor] = free
	return r
}

// leavingToDevices returns resources whose columns do not limit what stand-ins will.
func (r *Replica) leavingToDevices(resources Resources) Resources {
	for _, claim := range r.Devices {
		if claim.StandsFor != "" {
			resources = resources.withStandIn(claim, func(int32) int64 { return maxDividend })
		}
	}
	return resources
}

// dropStandInCeilings removes what the columns say of the resources that they do not limit.
func (t *Tally) dropStandInCeilings() {
	for _, claim := range t.replica.Devices {
		t.Ceilings = slices.DeleteFunc(t.Ceilings, func(b Bound) bool { return b.Limit == Limit{Resource, string(claim.StandsFor)} })
	}
}
