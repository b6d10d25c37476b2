package storage

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/snapshot"
)

// Supply says where a claim that has no volume can get one.
type Supply uint8

// A free volume comes first in each.
const (
	Static    Supply = iota // nothing makes more
	Metered                 // a driver makes them within the capacity that it publishes
	Unlimited               // a driver makes as many as are wanted
)

// SupplyOf takes nil for a class that the member lacks.
func (c *Catalog) SupplyOf(class *storagev1.StorageClass) Supply {
	if class == nil || class.Provisioner == "" || class.Provisioner == storagehelpers.NotSupportedProvisioner {
		return Static
	}
	driver, err := c.objects.Storage().V1().CSIDrivers().Lister().Get(class.Provisioner)
	if err == nil && ptr.Deref(driver.Spec.StorageCapacity, false) && WaitsForPod(class) {
		return Metered
	}
	return Unlimited
}

// WaitsForPod reports whether a claim of a class, which may be nil, gets its volume only when its pod gets a node.
func WaitsForPod(class *storagev1.StorageClass) bool {
	return class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// Need is a claim that has no volume yet, of a class that can run out.
type Need struct {
	Claim *corev1.PersistentVolumeClaim
	// Shared is one claim for all replicas. Otherwise each has its own.
	Shared bool
}

// Class is the name of the claim's class, which may be empty.
func (n Need) Class() string { return storagehelpers.GetPersistentVolumeClaimClass(n.Claim) }

// Size is in bytes.
func (n Need) Size() int64 { return bytesIn(n.Claim.Spec.Resources.Requests) }

func (n Need) name() types.NamespacedName {
	return types.NamespacedName{Namespace: n.Claim.Namespace, Name: n.Claim.Name}
}

func bytesIn(list corev1.ResourceList) int64 {
	return snapshot.AmountOf(corev1.ResourceStorage, list[corev1.ResourceStorage])
}

// Stock is the free volumes and the published capacity of one class, as one count uses them up. It
// chooses as kube-scheduler's volume binding does, which can itself only judge claims that exist.
type Stock struct {
	Supply Supply
	// Keys are the node labels that decide what a node can use, unless ByName says that its name does.
	Keys   []string
	ByName bool

	catalog *Catalog
	class   string
	sites   map[int32]*site

	used   sets.Set[*corev1.PersistentVolume]
	spent  map[*storagev1.CSIStorageCapacity]int64
	served sets.Set[types.NamespacedName] // the shared claims
}

// site is what the nodes that agree on the Keys can use.
type site struct {
	volumes    []*corev1.PersistentVolume // the smallest first
	capacities []*storagev1.CSIStorageCapacity
}

// Site is some nodes that agree on a Stock's Keys: a number that is theirs alone, and one of them.
type Site struct {
	ID   int32
	Node *snapshot.Node
}

// Stock returns all that a class has.
func (c *Catalog) Stock(class string) *Stock {
	object, _ := c.classes.Get(class)
	s := &Stock{
		Supply:  c.SupplyOf(object),
		catalog: c,
		class:   class,
		sites:   map[int32]*site{},
		used:    sets.Set[*corev1.PersistentVolume]{},
		spent:   map[*storagev1.CSIStorageCapacity]int64{},
		served:  sets.Set[types.NamespacedName]{},
	}
	s.Keys, s.ByName = c.TopologyKeys(class)
	return s
}

// Take gives volumes to up to most replicas at a site, and returns how many got all of theirs. The
// needs are of the Stock's class, the smallest first.
func (s *Stock) Take(at Site, needs []Need, most int32) int32 {
	taken, _ := s.take(at, needs, most)
	return taken
}

// Try is Take, but leaves the Stock as it is.
func (s *Stock) Try(at Site, needs []Need, most int32) int32 {
	taken, undo := s.take(at, needs, most)
	undo.to(0)
	return taken
}

// undoLog has a step for each thing that was taken.
type undoLog []func()

func (l *undoLog) to(length int) {
	for _, step := range (*l)[length:] {
		step()
	}
	*l = (*l)[:length]
}

func (s *Stock) take(at Site, needs []Need, most int32) (taken int32, undo undoLog) {
	here := s.siteOf(at)
	// A volume that one replica has passed over is of no use to the next.
	rest := slices.Repeat([][]*corev1.PersistentVolume{here.volumes}, len(needs))
	for ; taken < most; taken++ {
		before := len(undo)
		for i, need := range needs {
			if need.Shared && s.served.Has(need.name()) {
				continue
			}
			if !s.bind(&rest[i], need, &undo) && !s.provision(here, need, &undo) {
				undo.to(before)
				return taken, undo
			}
			if need.Shared {
				s.served.Insert(need.name())
				undo = append(undo, func() { s.served.Delete(need.name()) })
			}
		}
		if len(undo) == before {
			return most, undo // further replicas take nothing either
		}
	}
	return taken, undo
}

// bind takes the first volume that matches, and drops it and those before it from the list.
func (s *Stock) bind(volumes *[]*corev1.PersistentVolume, need Need, undo *undoLog) bool {
	for len(*volumes) > 0 {
		first := (*volumes)[:1]
		*volumes = (*volumes)[1:]
		if s.used.Has(first[0]) || !storagehelpers.CheckAccessModes(need.Claim, first[0]) {
			continue
		}
		if match, _ := storagehelpers.FindMatchingVolume(need.Claim, first, nil, nil, false, true); match != nil {
			s.used.Insert(match)
			*undo = append(*undo, func() { s.used.Delete(match) })
			return true
		}
	}
	return false
}

// provision takes a new volume to lower the published capacity by its size.
func (s *Stock) provision(here *site, need Need, undo *undoLog) bool {
	size := need.Size()
	for _, c := range here.capacities {
		tooLarge := c.MaximumVolumeSize != nil && c.MaximumVolumeSize.CmpInt64(size) < 0
		if tooLarge || c.Capacity == nil && c.MaximumVolumeSize == nil {
			continue
		}
		if c.Capacity == nil {
			return true
		}
		if snapshot.AmountOf(corev1.ResourceStorage, *c.Capacity)-s.spent[c] >= size {
			s.spent[c] += size
			*undo = append(*undo, func() { s.spent[c] -= size })
			return true
		}
	}
	return false
}

func (s *Stock) siteOf(at Site) *site {
	if known := s.sites[at.ID]; known != nil {
		return known
	}
	found := &site{}
	locations := []string{location(s.class, "", "")}
	for _, key := range s.Keys {
		if value, has := at.Node.Lookup(key); has {
			locations = append(locations, location(s.class, key, value))
		}
	}
	for _, place := range locations {
		for _, v := range lookUp[corev1.PersistentVolume](s.catalog.volumeIndex, byLocation, place) {
			if servesWholeLocation(v) || storagehelpers.CheckNodeAffinity(v, at.Node.Object().Labels) == nil {
				found.volumes = append(found.volumes, v)
			}
		}
		for _, c := range lookUp[storagev1.CSIStorageCapacity](s.catalog.capacityIndex, byLocation, place) {
			if s.Supply == Metered && Covers(c, at.Node) {
				found.capacities = append(found.capacities, c)
			}
		}
	}
	slices.SortFunc(found.volumes, func(a, b *corev1.PersistentVolume) int {
		return cmp.Or(cmp.Compare(bytesIn(a.Spec.Capacity), bytesIn(b.Spec.Capacity)), cmp.Compare(a.Name, b.Name))
	})
	found.volumes = slices.Compact(found.volumes)
	slices.SortFunc(found.capacities, func(a, b *storagev1.CSIStorageCapacity) int { return cmp.Compare(a.Name, b.Name) })
	s.sites[at.ID] = found
	return found
}

// Covers reports whether a node can use some published capacity.
func Covers(capacity *storagev1.CSIStorageCapacity, node labels.Labels) bool {
	selector, err := metav1.LabelSelectorAsSelector(capacity.NodeTopology)
	return err == nil && selector.Matches(node)
}

// Contested reports whether two of the sites that were looked at can use the same volume or capacity.
// What they take together then depends on which comes first.
func (s *Stock) Contested() bool {
	seen := sets.Set[metav1.Object]{}
	listed := 0
	for _, site := range s.sites {
		listed += len(site.volumes) + len(site.capacities)
		for _, v := range site.volumes {
			seen.Insert(v)
		}
		for _, c := range site.capacities {
			seen.Insert(c)
		}
	}
	return len(seen) < listed
}
