package storage

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/index"
)

// Attachments counts the volumes on each node, for each driver. A volume counts once, however many
// pods, held replicas and VolumeAttachments have it there.
type Attachments struct {
	catalog *Catalog
	nodes   *snapshot.Nodes

	// references are the claims that bound pods name, and the volumes that VolumeAttachments name.
	references map[referenceName]*reference
	byVolume   index.Multimap[string, *reference]

	users   map[Attachment]nodeUsers
	counts  map[string]map[string]int32 // by driver and node name
	columns map[string][]int32          // the same counts, by driver and node index
}

// referenceName has either a claim or a volume.
type referenceName struct {
	claim  types.NamespacedName
	volume string
}

// reference is a name that stands for an attachment. What it stands for changes with the objects.
type reference struct {
	name       referenceName
	volume     string
	attachment Attachment
	users      nodeUsers
}

// nodeUsers has an entry for each node on which something uses a volume. Mostly there is one.
type nodeUsers []nodeUser

type nodeUser struct {
	node string
	// pods includes held replicas. lingering counts VolumeAttachments.
	pods, lingering int32
}

// add returns 1 if the node had no user before, -1 if it has none now, and otherwise 0.
func (u *nodeUsers) add(change nodeUser) int32 {
	i := slices.IndexFunc(*u, func(user nodeUser) bool { return user.node == change.node })
	if i < 0 {
		*u = append(*u, change)
		return 1
	}
	user := &(*u)[i]
	user.pods += change.pods
	user.lingering += change.lingering
	if user.pods != 0 || user.lingering != 0 {
		return 0
	}
	*u = slices.Delete(*u, i, i+1)
	return -1
}

// NewAttachments counts the VolumeAttachments that there are, and no pod yet.
func NewAttachments(catalog *Catalog, nodes *snapshot.Nodes) *Attachments {
	a := &Attachments{
		catalog:    catalog,
		nodes:      nodes,
		references: map[referenceName]*reference{},
		byVolume:   index.Multimap[string, *reference]{},
		users:      map[Attachment]nodeUsers{},
		counts:     map[string]map[string]int32{},
		columns:    map[string][]int32{},
	}
	existing, _ := catalog.objects.Storage().V1().VolumeAttachments().Lister().List(labels.Everything())
	for _, attachment := range existing {
		a.AddVolumeAttachment(attachment, 1)
	}
	return a
}

// SetNodes follows a change of the nodes.
func (a *Attachments) SetNodes(nodes *snapshot.Nodes) {
	a.nodes = nodes
	for driver, counts := range a.counts {
		column := make([]int32, len(nodes.List))
		for i, node := range nodes.List {
			column[i] = counts[node.Name]
		}
		a.columns[driver] = column
	}
}

// AddPod counts a bound pod's volumes if sign is 1, and takes them away if it is -1.
func (a *Attachments) AddPod(shape *snapshot.Shape, node string, sign int32) {
	user := nodeUser{node: node, pods: sign}
	for _, v := range shape.Volumes {
		if v.PersistentVolumeClaim == nil {
			a.use(AttachmentOfDisk(v), user)
			continue
		}
		a.refer(claimReference(shape, v), user)
	}
}

func claimReference(shape *snapshot.Shape, v corev1.Volume) referenceName {
	return referenceName{claim: types.NamespacedName{Namespace: shape.Namespace, Name: v.PersistentVolumeClaim.ClaimName}}
}

// AddReplica is AddPod for a held replica.
func (a *Attachments) AddReplica(demands Demands, node string, sign int32) {
	for _, demand := range demands {
		a.count(demand.Driver, node, sign*demand.Each)
		for _, handle := range demand.Shared {
			a.use(Attachment{demand.Driver, handle}, nodeUser{node: node, pods: sign})
		}
	}
}

// AddVolumeAttachment is AddPod for a volume that may stay attached after its pod has gone.
// kube-scheduler counts that even against a pod that would use the very same volume.
func (a *Attachments) AddVolumeAttachment(attachment *storagev1.VolumeAttachment, sign int32) {
	if volume := attachment.Spec.Source.PersistentVolumeName; volume != nil {
		a.refer(referenceName{volume: *volume}, nodeUser{node: attachment.Spec.NodeName, lingering: sign})
	}
}

// ClaimChanged counts afresh what depends on a claim, and returns the nodes whose counts may have changed.
func (a *Attachments) ClaimChanged(claim types.NamespacedName) (nodes []string) {
	if r := a.references[referenceName{claim: claim}]; r != nil {
		return a.refresh(r)
	}
	return nil
}

// VolumeChanged is like ClaimChanged.
func (a *Attachments) VolumeChanged(volume string) (nodes []string) {
	for _, r := range a.byVolume[volume].UnsortedList() {
		nodes = append(nodes, a.refresh(r)...)
	}
	return nodes
}

// ClassChanged is like ClaimChanged.
func (a *Attachments) ClassChanged() (nodes []string) {
	for _, r := range a.references {
		nodes = append(nodes, a.refresh(r)...)
	}
	return nodes
}

// Exceeded reports whether a node has more volumes than the limit of a driver that a replica uses.
func (a *Attachments) Exceeded(demands Demands, node string) bool {
	return slices.ContainsFunc(demands, func(d Demand) bool {
		limit, limited := AttachLimit(a.catalog.DriverOn(node, d.Driver))
		return limited && a.counts[d.Driver][node] > limit
	})
}

func (a *Attachments) refer(name referenceName, user nodeUser) {
	r := a.references[name]
	if r == nil {
		r = &reference{name: name}
		a.references[name] = r
		a.refresh(r)
	}
	r.users.add(user)
	a.use(r.attachment, user)
	if len(r.users) == 0 {
		delete(a.references, name)
		a.byVolume.Set(r.volume, r, false)
	}
}

// refresh looks up what a reference stands for now, and moves its users there.
func (a *Attachments) refresh(r *reference) (nodes []string) {
	a.byVolume.Set(r.volume, r, false)
	before := r.attachment
	r.volume, r.attachment = a.resolve(r.name)
	if r.volume != "" {
		a.byVolume.Set(r.volume, r, true)
	}
	if r.attachment == before {
		return nil
	}
	for _, user := range r.users {
		a.use(before, nodeUser{user.node, -user.pods, -user.lingering})
		a.use(r.attachment, user)
		nodes = append(nodes, user.node)
	}
	return nodes
}

func (a *Attachments) resolve(name referenceName) (volume string, attachment Attachment) {
	claim := &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeName: name.volume}}
	if name.volume == "" {
		var err error
		claim, err = a.catalog.claims.PersistentVolumeClaims(name.claim.Namespace).Get(name.claim.Name)
		if err != nil {
			return "", Attachment{}
		}
	}
	return claim.Spec.VolumeName, a.catalog.AttachmentOf(claim)
}

func (a *Attachments) use(attachment Attachment, user nodeUser) {
	if attachment.Driver == "" {
		return
	}
	users := a.users[attachment]
	a.count(attachment.Driver, user.node, users.add(user))
	a.users[attachment] = users
	if len(users) == 0 {
		delete(a.users, attachment)
	}
}

func (a *Attachments) count(driver, node string, change int32) {
	if change == 0 {
		return
	}
	if a.counts[driver] == nil {
		a.counts[driver] = map[string]int32{}
		a.columns[driver] = make([]int32, len(a.nodes.List))
	}
	counts := a.counts[driver]
	counts[node] += change
	if i, exists := a.nodes.Index(node); exists {
		a.columns[driver][i] = counts[node]
	}
	if counts[node] == 0 {
		delete(counts, node)
	}
	if len(counts) == 0 {
		delete(a.counts, driver)
		delete(a.columns, driver)
	}
}
