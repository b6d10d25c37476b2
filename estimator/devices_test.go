package estimator

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

const gpu = corev1.ResourceName("example.com/gpu")

// provides adds a class that offers every device as an extended resource.
func (c *cluster) provides(class string, resource corev1.ResourceName) {
	c.apply("{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: %s}, spec: {extendedResourceName: %s}}", class, resource)
}

// devices adds a pool. Where is the field that says which nodes reach it.
func (c *cluster) devices(pool, where string, n int) {
	var devices strings.Builder
	for i := range n {
		fmt.Fprintf(&devices, "{name: d%d},", i)
	}
	c.apply(`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %[1]s}, spec: {
  driver: gpu.example.com, %[2]s, pool: {name: %[1]s, resourceSliceCount: 1}, devices: [%[3]s]}}`, pool, where, &devices)
}

func TestComponentsShareTheDevicesBehindAnExtendedResource(t *testing.T) {
	leader := component(pod("leader", 1).requests(gpu, "1"), 1)
	worker := component(pod("worker", 1).requests(gpu, "2"), 1)
	c := newCluster(t, node("a", 64), node("b", 64).has(gpu, "3"), node("c", 64))
	c.provides("gpus", gpu)
	c.devices("a", "nodeName: a", 7)
	if got := c.sets(leader, worker); got != 3 {
		t.Errorf("%d sets of 3 GPUs, want 3 from 7 devices and a node that offers 3", got)
	}
	c.put(pod("waiting", 1).requests(gpu, "4"))
	if got := c.sets(leader, worker); got != 2 {
		t.Errorf("%d sets while 4 devices are held, want 2", got)
	}
}

func TestSetsCountADeviceOnceWhoeverCouldHaveIt(t *testing.T) {
	const slice = "example.com/slice"
	c := newCluster(t, node("a", 64), node("b", 64))
	c.provides("gpus", gpu)
	c.provides("slices", slice)
	c.devices("rack", "allNodes: true", 4)
	leader := component(pod("leader", 1).requests(gpu, "1"), 1)
	if got := c.sets(leader, component(pod("worker", 2).requests(gpu, "1"), 1)); got != 2 {
		t.Errorf("%d sets of 2 from 4 devices that both nodes reach, want 2", got)
	}
	if got := c.sets(leader, component(pod("worker", 2).requests(slice, "1"), 1)); got != 2 {
		t.Errorf("%d sets of 2 from 4 devices that both classes have, want 2", got)
	}
}

func TestAWaitingPodTakesItsDevicesAsSoonAsItCan(t *testing.T) {
	trainer := pod("trainer", 4).requests(gpu, "3")
	hog := pod("hog", 6).on("a")
	c := newCluster(t, node("a", 8), trainer)
	c.devices("a", "nodeName: a", 4)
	c.wantFits(probe, 8)
	c.provides("gpus", gpu)
	c.wantFits(probe, 4)

	small := pod("small", 0).requests(gpu, "1")
	c.put(hog)
	c.wantFits(small, 4)
	c.delete(hog)
	c.wantFits(small, 1)
	c.wantFits(small.requests(gpu, "1e30"), 0)
}

func TestASharedClaimStaysHeldWhenItsFirstUserIsWithdrawn(t *testing.T) {
	user := pod("first", 1).with("resourceClaims: [{name: gpu, resourceClaimName: shared}]")
	c := newCluster(t, node("a", 8), user)
	other := pod("other", 0).requests(gpu, "1")
	c.provides("gpus", gpu)
	c.devices("a", "nodeName: a", 3)
	c.apply(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {namespace: shop, name: shared},
  spec: {devices: {requests: [{name: two, exactly: {deviceClassName: gpus, count: 2}}]}}}`)
	c.wantFits(other, 1)
	c.put(user.named("second").requests("cpu", "2"))
	c.wantFits(other, 1)
	c.delete(user)
	c.wantFits(other, 1)
}
