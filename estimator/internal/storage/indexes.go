package storage

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
	storagehelpers "k8s.io/component-helpers/storage/volume"
)

// The indexes that the Catalog adds to the snapshot's caches.
const (
	// byLocation files free volumes and published capacity under their class and a node label that
	// they require. Those that require no particular label are under an empty one.
	byLocation = "headroom-location"
	// byClaim files volumes under the claim that they name.
	byClaim = "headroom-claim"
	// byStem files numbered claims, and the volumes that wait for such, under their name without the number.
	byStem = "headroom-stem"
	// byTopologyKey files volumes and published capacity under their class and each node label that they read.
	byTopologyKey = "headroom-topology-key"
)

// nodeNameKey stands in byTopologyKey for a node's name. No label has such a key.
const nodeNameKey = "<name>"

func location(class, key, value string) string { return class + "\x00" + key + "\x00" + value }

func (c *Catalog) addIndexes() {
	if c.volumeIndex.GetIndexers()[byLocation] != nil {
		return // another estimator reads the same snapshot
	}
	utilruntime.Must(c.volumeIndex.AddIndexers(cache.Indexers{
		byLocation: indexFunc(volumeLocations), byClaim: indexFunc(claimOfVolume), byTopologyKey: indexFunc(topologyKeysOfVolume),
		byStem: indexFunc(stemOfVolume),
	}))
	utilruntime.Must(c.claimIndex.AddIndexers(cache.Indexers{byStem: indexFunc(stemOfClaim)}))
	utilruntime.Must(c.capacityIndex.AddIndexers(cache.Indexers{
		byLocation: indexFunc(capacityLocations), byTopologyKey: indexFunc(topologyKeysOfCapacity),
	}))
}

func indexFunc[T any](keys func(*T) []string) cache.IndexFunc {
	return func(object any) ([]string, error) { return keys(object.(*T)), nil }
}

// lookUp fails only for an index that does not exist.
func lookUp[T any](indexer cache.Indexer, index, key string) []*T {
	objects, err := indexer.ByIndex(index, key)
	utilruntime.Must(err)
	found := make([]*T, len(objects))
	for i, object := range objects {
		found[i] = object.(*T)
	}
	return found
}

func termsOf(volume *corev1.PersistentVolume) []corev1.NodeSelectorTerm {
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		return affinity.Required.NodeSelectorTerms
	}
	return nil
}

func volumeLocations(volume *corev1.PersistentVolume) (locations []string) {
	if volume.Spec.ClaimRef != nil {
		return nil
	}
	class := storagehelpers.GetPersistentVolumeClass(volume)
	anywhere := []string{location(class, "", "")}
	for _, term := range termsOf(volume) {
		i := slices.IndexFunc(
			term.MatchExpressions,
			func(r corev1.NodeSelectorRequirement) bool { return r.Operator == corev1.NodeSelectorOpIn },
		)
		if i < 0 {
			return anywhere
		}
		for _, value := range term.MatchExpressions[i].Values {
			locations = append(locations, location(class, term.MatchExpressions[i].Key, value))
		}
	}
	if locations == nil {
		return anywhere
	}
	return locations
}

func capacityLocations(capacity *storagev1.CSIStorageCapacity) []string {
	key := ""
	if capacity.NodeTopology == nil {
		return nil // no node has access
	}
	for candidate := range capacity.NodeTopology.MatchLabels {
		key = max(key, candidate) // any one will do, if it is the same each time
	}
	return []string{location(capacity.StorageClassName, key, capacity.NodeTopology.MatchLabels[key])}
}

func claimOfVolume(volume *corev1.PersistentVolume) []string {
	if claim := volume.Spec.ClaimRef; claim != nil {
		return []string{claim.Namespace + "/" + claim.Name}
	}
	return nil
}

func topologyKeysOfVolume(volume *corev1.PersistentVolume) (keys []string) {
	class := storagehelpers.GetPersistentVolumeClass(volume)
	for _, term := range termsOf(volume) {
		if len(term.MatchFields) > 0 {
			keys = append(keys, location(class, nodeNameKey, ""))
		}
		for _, requirement := range term.MatchExpressions {
			keys = append(keys, location(class, requirement.Key, ""))
		}
	}
	return keys
}

func topologyKeysOfCapacity(capacity *storagev1.CSIStorageCapacity) (keys []string) {
	if capacity.NodeTopology == nil {
		return nil
	}
	for key := range capacity.NodeTopology.MatchLabels {
		keys = append(keys, location(capacity.StorageClassName, key, ""))
	}
	for _, requirement := range capacity.NodeTopology.MatchExpressions {
		keys = append(keys, location(capacity.StorageClassName, requirement.Key, ""))
	}
	return keys
}

// TopologyKeys lists the node labels that the volumes and the published capacity of a class read, and
// says whether any reads the node's name.
func (c *Catalog) TopologyKeys(class string) (keys []string, byName bool) {
	for _, value := range slices.Concat(c.volumeIndex.ListIndexFuncValues(byTopologyKey), c.capacityIndex.ListIndexFuncValues(byTopologyKey)) {
		parts := strings.Split(value, "\x00")
		switch {
		case parts[0] != class:
		case parts[1] == nodeNameKey:
			byName = true
		default:
			keys = append(keys, parts[1])
		}
	}
	return keys, byName
}

// SetAsideFor lists the volumes that name a claim.
func (c *Catalog) SetAsideFor(claim *corev1.PersistentVolumeClaim) []*corev1.PersistentVolume {
	return lookUp[corev1.PersistentVolume](c.volumeIndex, byClaim, claim.Namespace+"/"+claim.Name)
}

// ReadsLabel reports whether a node label can decide where some volume may be, or be made.
func (c *Catalog) ReadsLabel(key string) bool {
	zoneLabels := []string{
		corev1.LabelTopologyZone,
		corev1.LabelTopologyRegion,
		corev1.LabelFailureDomainBetaZone,
		corev1.LabelFailureDomainBetaRegion,
	}
	hasKey := func(indexed string) bool { return strings.Split(indexed, "\x00")[1] == key }
	if slices.Contains(zoneLabels, key) ||
		slices.ContainsFunc(c.volumeIndex.ListIndexFuncValues(byTopologyKey), hasKey) ||
		slices.ContainsFunc(c.capacityIndex.ListIndexFuncValues(byTopologyKey), hasKey) {
		return true
	}
	classes, _ := c.classes.List(labels.Everything())
	for _, class := range classes {
		for _, term := range class.AllowedTopologies {
			if slices.ContainsFunc(
				term.MatchLabelExpressions,
				func(r corev1.TopologySelectorLabelRequirement) bool { return r.Key == key },
			) {
				return true
			}
		}
	}
	return false
}
