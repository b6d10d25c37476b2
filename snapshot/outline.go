package snapshot

import (
	"unique"

	corev1 "k8s.io/api/core/v1"
)

// Outline is what all the pods of one revision have in common, as far as scheduling and Pod Security
// go: a Template with the security settings, and without labels, claims or a node. Equal outlines
// share their memory. The zero Outline is none.
type Outline struct{ encoded unique.Handle[Template] }

// Decode returns a copy that the caller may change, or nil for none.
func (o Outline) Decode() *corev1.PodSpec {
	if o == (Outline{}) {
		return nil
	}
	return &o.encoded.Value().Decode().Spec
}

func outlineOf(spec *corev1.PodSpec) Outline {
	kept := trimSpec(spec)
	kept.NodeName = ""
	kept.ResourceClaims = nil
	kept.Volumes = nil
	for _, volume := range spec.Volumes {
		if mayBeRestricted(volume.VolumeSource) {
			kept.Volumes = append(kept.Volumes, volume)
		}
	}
	kept.SecurityContext = spec.SecurityContext
	kept.HostPID = spec.HostPID
	kept.HostIPC = spec.HostIPC
	kept.HostUsers = spec.HostUsers
	kept.OS = spec.OS
	for i := range kept.Containers {
		kept.Containers[i].SecurityContext = spec.Containers[i].SecurityContext
	}
	for i := range kept.InitContainers {
		kept.InitContainers[i].SecurityContext = spec.InitContainers[i].SecurityContext
	}
	return Outline{unique.Make(Template(encode(&corev1.PodTemplateSpec{Spec: kept})))}
}

// mayBeRestricted is false for the everyday volumes, which every level of Pod Security allows and
// which wire.go empties.
func mayBeRestricted(source corev1.VolumeSource) bool {
	source.EmptyDir = nil
	source.Secret = nil
	source.DownwardAPI = nil
	source.ConfigMap = nil
	source.Projected = nil
	source.PersistentVolumeClaim = nil
	source.Ephemeral = nil
	return source != corev1.VolumeSource{}
}
