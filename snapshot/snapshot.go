package snapshot

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
)

// Snapshot is one cluster's state. Each kind of object has a store, and every change of one goes into the journal.
// It is safe for concurrent use.
type Snapshot struct {
	*watches // nil unless the snapshot follows a live cluster
	// objects is never started. Its caches are fed under mu, and its listers may be read without.
	objects informers.SharedInformerFactory
	feeds   map[string]feed // by kind
	writer  *Writer
	unkept  *unkept

	mu      sync.RWMutex // guards the rest
	journal *journal
	// given has the resources of which Put has had an object.
	given sets.Set[string]

	nodes        *nodeStore
	pods         *podStore
	workloads    *workloads
	refusals     *refusalStore
	policies     *policies
	autoscalers  *autoscalers
	reservations *reservationStore
}

// New returns an empty snapshot, to be filled with Put. Time stands still in it.
func New() *Snapshot {
	objects := informers.NewSharedInformerFactory(nil, 0)
	changes := &journal{}
	nodes := newNodeStore(changes)
	s := &Snapshot{
		objects:      objects,
		journal:      changes,
		unkept:       newUnkept(),
		given:        sets.Set[string]{},
		nodes:        nodes,
		pods:         newPodStore(changes, nodes),
		workloads:    newWorkloads(changes),
		autoscalers:  newAutoscalers(changes),
		refusals:     newRefusalStore(changes),
		policies:     &policies{objects: objects, byNamespace: map[string]Policy{}},
		reservations: &reservationStore{journal: changes, byName: map[string]*reservationv1.Reservation{}, moved: make(chan struct{})},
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
