package storage

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/snapshot"
)

// stemOf is the key in byStem of a claim's name.
func stemOf(namespace, name string) []string {
	if stem, _, numbered := snapshot.CutOrdinal(name); numbered {
		return []string{namespace + "/" + stem}
	}
	return nil
}

func stemOfClaim(claim *corev1.PersistentVolumeClaim) []string {
	return stemOf(claim.Namespace, claim.Name)
}

// stemOfVolume is for a volume that waits for a claim of some name.
func stemOfVolume(volume *corev1.PersistentVolume) []string {
	if claim := volume.Spec.ClaimRef; claim != nil && claim.UID == "" {
		return stemOf(claim.Namespace, claim.Name)
	}
	return nil
}

// Kept lists, in order, the ordinals for which a StatefulSet's claim exists already, or has a volume
// set aside.
func (c *Catalog) Kept(namespace string, set *snapshot.Ordinals) (ordinals []int32) {
	add := func(name string) {
		_, ordinal, _ := snapshot.CutOrdinal(name)
		ordinals = append(ordinals, ordinal)
	}
	for _, template := range set.Claims {
		stem := namespace + "/" + template + "-" + set.Set
		for _, claim := range lookUp[corev1.PersistentVolumeClaim](c.claimIndex, byStem, stem) {
			add(claim.Name)
		}
		for _, volume := range lookUp[corev1.PersistentVolume](c.volumeIndex, byStem, stem) {
			add(volume.Spec.ClaimRef.Name)
		}
	}
	slices.Sort(ordinals)
	return slices.Compact(ordinals)
}
