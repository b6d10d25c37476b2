// Package fleet has the members that one server answers for. It follows Karmada's Clusters, reads each
// member, and keeps one member's trouble from the others. A server inside a member has a fleet of one.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

var (
	// ErrUnknownCluster is a name that the fleet does not have.
	ErrUnknownCluster = errors.New("this server does not know the cluster")
	// ErrNotServed is a Cluster of Karmada's that is no member here.
	ErrNotServed = errors.New("it is not among the clusters that were read")
	// ErrNoFleet is a question about all clusters, put to a fleet of one.
	ErrNoFleet = errors.New("this takes a server that runs with --fleet, and this one has a single member")
)

// Config says which Clusters to serve, and how.
type Config struct {
	// Karmada reaches the control plane.
	Karmada      *rest.Config
	ControlPlane controlplane.Options
	// Selector picks the Clusters by their labels.
	Selector labels.Selector
	// ViaProxy reaches the members through Karmada's cluster proxy.
	ViaProxy bool
	// QPS and Burst limit the lists of each member.
	QPS   float32
	Burst int
	// Watch and Estimator are for every member.
	Watch     snapshot.WatchOptions
	Estimator estimator.Options
	// Services are not published if they have no Host.
	Services Services
}

// WatchMember returns a snapshot that follows a member's API server while it is run.
func (c Config) WatchMember(name string, member *rest.Config) (*snapshot.Snapshot, error) {
	member.QPS = c.QPS
	member.Burst = c.Burst
	c.Watch.Name = name
	s, err := snapshot.Watch(member, c.Watch)
	if err == nil {
		s.SetKinds(c.ControlPlane.Kinds)
	}
	return s, err
}

// Fleet is safe for concurrent use.
type Fleet struct {
	config Config
	// plane is nil for a fleet of one, and kube for any whose members are fixed.
	plane *controlplane.Fleet
	kube  kubernetes.Interface
	// readers has a place for each member that may be on its first reading.
	readers chan struct{}
	workers workers
	marks   marks
	// listed says that the members have been brought up to the Clusters at least once.
	listed  atomic.Bool
	members atomic.Pointer[map[string]*Member] // the map is never modified
	// observe is set before the Fleet runs.
	observe func(m *Member, present bool)
}

// Fixed returns a fleet of some members, whatever Clusters the control plane has, which it does not run.
// A fleet of one has no such control plane, and its member may have no name.
func Fixed(plane *controlplane.Fleet, estimators map[string]*estimator.Estimator) *Fleet {
	members := map[string]*Member{}
	for name, e := range estimators {
		m := &Member{Name: name, maxStaleness: e.Snapshot().MaxStaleness()}
		if own := e.ControlPlane(); own != nil {
			m.callsNotReady = own.CallsNotReady
		}
		m.setReading(reading{estimator: e, heard: time.Now()})
		members[name] = m
	}
	f := &Fleet{plane: plane}
	f.members.Store(&members)
	f.listed.Store(true)
	return f
}

// New returns a Fleet that follows Karmada's Clusters while it is Run.
func New(config Config) (*Fleet, error) {
	plane, err := controlplane.WatchFleet(config.Karmada, config.ControlPlane)
	if err != nil {
		return nil, err
	}
	unlimited := rest.CopyConfig(config.Karmada)
	unlimited.QPS = -1 // each of its callers makes one request at a time
	unlimited.UserAgent = "headroom"
	kube, err := kubernetes.NewForConfig(unlimited)
	if err != nil {
		return nil, err
	}
	f := &Fleet{
		config:  config,
		plane:   plane,
		kube:    kube,
		readers: make(chan struct{}, concurrentReaders),
		workers: make(workers),
		marks:   marks{byMember: map[string]map[string]string{}, changed: make(chan struct{}, 1)},
		observe: func(*Member, bool) {},
	}
	f.members.Store(&map[string]*Member{})
	return f, nil
}

// FollowsClusters is false for a fleet of one.
func (f *Fleet) FollowsClusters() bool { return f.plane != nil }

// Karmada is the control plane, or nil for a fleet of one.
func (f *Fleet) Karmada() *controlplane.Fleet { return f.plane }

// Kinds is the table by which the control plane's workloads are read.
func (f *Fleet) Kinds() *kinds.Table {
	if f.plane == nil {
		return f.Members()[0].reading.Load().estimator.Snapshot().Kinds()
	}
	return f.plane.Kinds()
}

// ControlPlane is what the members' views of it have in common.
type ControlPlane interface {
	Available() map[string]bool
	OnDecision(func(controlplane.Decision))
	Cluster(name string) *controlplane.Cluster
	Subscribe() *controlplane.Newsfeed
}

// ControlPlane is nil if none is read.
func (f *Fleet) ControlPlane() ControlPlane {
	if f.FollowsClusters() {
		return f.plane
	}
	if plane := f.Members()[0].reading.Load().estimator.ControlPlane(); plane != nil {
		return plane
	}
	return nil
}

// Observe has a function told of the present members, and of each that joins or leaves. It comes before Run.
func (f *Fleet) Observe(observe func(m *Member, present bool)) {
	f.observe = observe
	for _, m := range f.Members() {
		observe(m, true)
	}
}

// Members are in the order of their names.
func (f *Fleet) Members() []*Member {
	return slices.SortedFunc(maps.Values(*f.members.Load()), func(a, b *Member) int { return cmp.Compare(a.Name, b.Name) })
}

// BeingListed reports that the Clusters have not been read yet, and that nothing is known to keep them from it.
func (f *Fleet) BeingListed() bool { return !f.listed.Load() && f.Failure() == nil }

// Member is nil if the fleet has none of that name.
func (f *Fleet) Member(name string) *Member { return (*f.members.Load())[name] }

// Statuses asks members at the same time, so that the waits for stuck ones do not add up.
func Statuses(ctx context.Context, members []*Member) []Status {
	statuses := make([]Status, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() { statuses[i] = m.Status(ctx) })
	}
	asking.Wait()
	return statuses
}

// Failure is why the Clusters cannot be read, or nil.
func (f *Fleet) Failure() error {
	if f.FollowsClusters() {
		return f.plane.Failure()
	}
	return nil
}

// snapshots yields those of the members that are being read.
func (f *Fleet) snapshots(yield func(*snapshot.Snapshot) bool) {
	for _, m := range *f.members.Load() {
		if e := m.reading.Load().estimator; e != nil && !yield(e.Snapshot()) {
			return
		}
	}
}

// Run reads the members until ctx ends. port is where the server listens.
func (f *Fleet) Run(ctx context.Context, port int) {
	var running sync.WaitGroup
	defer running.Wait()
	if f.kube == nil {
		for _, m := range f.Members() {
			m.tried.Store(true)
			e := m.reading.Load().estimator
			running.Go(func() { e.Run(ctx) })
			running.Go(func() { m.listen(ctx, e.Snapshot()) })
		}
		return
	}
	publisher := newPublisher(f, port)
	running.Go(func() { f.plane.Run(ctx) })
	if f.config.Services.Host != "" {
		running.Go(func() { publisher.run(ctx) })
		running.Go(func() { wait.UntilWithContext(ctx, f.markMeans, meansPoll) })
		running.Go(func() { wait.UntilWithContext(ctx, f.markStates, statePoll) })
	}

	supervisors := map[string]*supervisor{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.plane.ClustersChanged():
		}
		if clusters, known := f.plane.Clusters(); known {
			for _, s := range f.follow(clusters, supervisors) {
				running.Go(s.prepare(ctx))
			}
			signal(publisher.changed)
		}
	}
}

// follow brings the members and their supervisors up to the Clusters. It returns the new supervisors.
func (f *Fleet) follow(clusters []*controlplane.Cluster, supervisors map[string]*supervisor) (joined []*supervisor) {
	selected := map[string]*controlplane.Cluster{}
	for _, c := range clusters {
		if f.Selects(c.Cluster) {
			selected[c.Name] = c
		}
	}
	for name, s := range supervisors {
		if c := selected[name]; c == nil || c.UID != s.cluster.Load().UID {
			klog.InfoS("A cluster has left", "cluster", name)
			s.stop()
			delete(supervisors, name)
			f.marks.forget(name)
			f.observe(s.member, false)
		}
	}
	members := map[string]*Member{}
	for name, c := range selected {
		if supervisors[name] == nil {
			klog.InfoS("A cluster has joined", "cluster", name)
			supervisors[name] = newSupervisor(f, name)
			joined = append(joined, supervisors[name])
			f.observe(supervisors[name].member, true)
		}
		supervisors[name].update(c)
		members[name] = supervisors[name].member
	}
	f.members.Store(&members)
	f.listed.Store(true)
	return joined
}

// Selects reports whether a Cluster is meant to be a member here, and not another server's.
func (f *Fleet) Selects(c *karmada.Cluster) bool {
	return f.config.Selector == nil || f.config.Selector.Matches(labels.Set(c.Labels))
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
