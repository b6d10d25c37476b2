package snapshot

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot/index"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// Snapshot is one cluster's state. It is safe for concurrent use.
type Snapshot struct {
	// objects is never started. Its caches are fed under mu, and its listers may be read without.
	objects informers.SharedInformerFactory
	feeds   map[string]feed // by kind
	watches *watches        // nil unless the snapshot follows a live cluster
	writer  *Writer
	kinds   *kinds.Table

	mu      sync.RWMutex // guards the rest
	journal journal
	// given has the resources of which Put has had an object.
	given sets.Set[string]

	nodesByName map[string]*node
	// changedNodes are missing from the arrangement, or out of date in it, until the next View.
	changedNodes sets.Set[*node]
	arrangement

	namespaces  map[string]*namespace
	owned       index.Multimap[Ref, *Group]    // by owner, and by Deployment too
	owningPods  index.Multimap[string, Ref]    // by namespace
	repellers   index.Multimap[string, *Group] // by the namespace that their anti-affinity is aimed at
	portUsers   index.Multimap[int32, *Group]
	volumeUsers index.Multimap[struct{}, *Group]
	priorities  map[int32]int // how many groups on nodes have each
	podVersion  string
	relists     uint32

	workloads map[Ref]*Workload
	children  index.Multimap[Ref, *Workload]

	policies             map[string]Policy
	policyVersion        uint64 // of what holds for all namespaces
	hooksVersion         uint64
	defaultPriorityClass string

	reservations       map[string]*reservationv1.Reservation
	reservationVersion string
	reservationsMoved  chan struct{} // closed and replaced when reservationVersion moves
}

// New returns an empty snapshot, to be filled with Put. Time stands still in it.
func New() *Snapshot {
	s := &Snapshot{
		objects:           informers.NewSharedInformerFactory(nil, 0),
		arrangement:       arrangement{nodes: &Nodes{Allocatable: Columns{}}, free: Columns{UnrequestedCPU: {}, UnrequestedMemory: {}}},
		changedNodes:      sets.Set[*node]{},
		nodesByName:       map[string]*node{},
		namespaces:        map[string]*namespace{},
		owned:             index.Multimap[Ref, *Group]{},
		owningPods:        index.Multimap[string, Ref]{},
		given:             sets.Set[string]{},
		repellers:         index.Multimap[string, *Group]{},
		portUsers:         index.Multimap[int32, *Group]{},
		volumeUsers:       index.Multimap[struct{}, *Group]{},
		priorities:        map[int32]int{},
		workloads:         map[Ref]*Workload{},
		children:          index.Multimap[Ref, *Workload]{},
		policies:          map[string]Policy{},
		reservations:      map[string]*reservationv1.Reservation{},
		reservationsMoved: make(chan struct{}),
	}
	s.writer = &Writer{s: s, changed: make(chan struct{}, 1)}
	s.feeds = s.newFeeds()
	return s
}

// Objects has listers for namespaces, quotas, limit ranges, classes, volumes and devices, in the
// form that Kubernetes' plugins take. It must not be started.
func (s *Snapshot) Objects() informers.SharedInformerFactory { return s.objects }

func (s *Snapshot) write(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}
