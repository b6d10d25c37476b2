package devices

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// tainted returns a slice with the taints that rules put on its devices, copied if there are any.
// kube-scheduler's tracker does the same, but only from running informers.
func tainted(slice *resourcev1.ResourceSlice, rules []*resourcev1.DeviceTaintRule) *resourcev1.ResourceSlice {
	picks := func(wanted *string, name string) bool { return ptr.Deref(wanted, name) == name }
	stored := slice
	for _, rule := range rules {
		selector := rule.Spec.DeviceSelector
		if selector == nil || !picks(selector.Driver, slice.Spec.Driver) || !picks(selector.Pool, slice.Spec.Pool.Name) {
			continue
		}
		if slice == stored {
			slice = new(*stored)
			slice.Spec.Devices = slices.Clone(stored.Spec.Devices)
		}
		for i := range slice.Spec.Devices {
			if device := &slice.Spec.Devices[i]; picks(selector.Device, device.Name) {
				device.Taints = append(slices.Clip(device.Taints), rule.Spec.Taint)
			}
		}
	}
	return slice
}
