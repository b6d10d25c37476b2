package snapshot

import (
	"cmp"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// Group is the pods that have one shape. It may be read only while a View is open.
type Group struct {
	*Shape
	// Verdict is what kube-scheduler last said of one that it found no node for.
	Verdict string
	pods    []*pod
	newest  int64 // no pod was created later; Unix seconds
	// unschedulable has the pending pods that were found to fit nowhere, with the first time of that in Unix seconds.
	unschedulable map[*pod]int64
}

// pod is all that is kept for a single pod.
type pod struct {
	group  *Group
	node   *node  // nil unless the shape is OnNode
	slot   int32  // in group.pods
	relist uint32 // the last relist that had the pod
}

// Len is the number of pods.
func (g *Group) Len() int32 { return int32(len(g.pods)) }

// Newest is when the group last gained a newly created pod.
func (g *Group) Newest() time.Time { return time.Unix(g.newest, 0) }

// Nodes yields the node of each pod that is on a node that exists.
func (g *Group) Nodes() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for _, p := range g.pods {
			if p.node != nil && p.node.index >= 0 && !yield(p.node.index) {
				return
			}
		}
	}
}

// NodeNames yields the node of each pod that takes room on one, whether or not the node exists.
func (g *Group) NodeNames() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, p := range g.pods {
			if p.node != nil && !yield(p.node.name) {
				return
			}
		}
	}
}

// UnschedulableSince counts the pods that kube-scheduler has found no node for since before a time.
func (g *Group) UnschedulableSince(t time.Time) (n int32) {
	for _, since := range g.unschedulable {
		if time.Unix(since, 0).Before(t) {
			n++
		}
	}
	return n
}

// Unschedulable counts the pods that kube-scheduler has found no node for, and says since when the first has had none.
func (g *Group) Unschedulable() (n int32, since time.Time) {
	for _, first := range g.unschedulable {
		if t := time.Unix(first, 0); n == 0 || t.Before(since) {
			since = t
		}
		n++
	}
	return n, since
}

// setUnschedulable takes 0 for a pod that is not.
func (p *pod) setUnschedulable(since int64) {
	switch g := p.group; {
	case since == 0:
		delete(g.unschedulable, p)
	case g.unschedulable == nil:
		g.unschedulable = map[*pod]int64{p: since}
	default:
		g.unschedulable[p] = since
	}
}

func (p *pod) isUnschedulable() bool { return p.group.unschedulable[p] != 0 }

// podState is a pod event's content.
type podState struct {
	shape                  *Shape
	node, verdict          string
	created, unschedulable int64
}

// podStore has the pods, in groups by namespace and shape, and keeps their nodes charged for them.
type podStore struct {
	journal *journal
	nodes   *nodeStore
	// recent lets the replicas in a list share a shape before the list is applied.
	recent shapeCache

	namespaces map[string]*namespace
	groupIndex
	version string // where the watch is
	relists uint32
}

func newPodStore(j *journal, nodes *nodeStore) *podStore {
	return &podStore{journal: j, nodes: nodes, namespaces: map[string]*namespace{}, groupIndex: newGroupIndex()}
}

// namespace exists while it has a pod.
type namespace struct {
	pods   map[string]*pod
	groups map[shapeID]*Group
	// requests and limits sum the pods that a quota certainly counts.
	requests, limits totals
	// grown says that a watch has brought a new pod since the cluster was first read.
	grown bool
}

func (s *podStore) namespaceNamed(name string) *namespace {
	ns := s.namespaces[name]
	if ns == nil {
		ns = &namespace{pods: map[string]*pod{}, groups: map[shapeID]*Group{}, requests: totals{}, limits: totals{}}
		s.namespaces[name] = ns
	}
	return ns
}

func (s *podStore) Trim(object runtime.Object) podState {
	full, whole := object.(*corev1.Pod)
	if !whole {
		full = &object.(*leanPod).Pod
	}
	if limits.CheckPod(full.Labels, &full.Spec) != nil {
		full = new(*full)
		plain := limits.Plain(corev1.PodTemplateSpec{ObjectMeta: full.ObjectMeta, Spec: full.Spec})
		full.Labels, full.Spec = plain.Labels, plain.Spec
	}
	state := podState{shape: s.recent.shapeOf(full), created: full.CreationTimestamp.Unix()}
	if state.shape.OnNode() {
		state.node = full.Spec.NodeName
	} else if _, c := podutil.GetPodCondition(&full.Status, corev1.PodScheduled); state.shape.Stage == Pending &&
		c != nil && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
		state.unschedulable = c.LastTransitionTime.Unix()
		state.verdict = intern(limits.Shortened(c.Message))
	}
	return state
}

func (s *podStore) Put(item *mirror.Item[podState]) {
	s.version = item.Version
	s.putPod(item, s.relists > 0)
}

func (s *podStore) Delete(item *mirror.Item[podState]) {
	s.version = item.Version
	if ns := s.namespaces[item.Namespace]; ns != nil && ns.pods[item.Name] != nil {
		s.removePod(ns, item.Name)
	}
}

func (s *podStore) Replace(items []*mirror.Item[podState], version string) {
	s.version = version
	s.relists++
	for _, item := range items {
		s.putPod(item, s.relists > 1)
	}
	for _, ns := range s.namespaces {
		for name, p := range ns.pods {
			if p.relist != s.relists {
				s.removePod(ns, name)
			}
		}
	}
}

// shows reports whether a pod has the shape and the node that an event gives it.
func (p *pod) shows(state podState) bool {
	return p.group.id == state.shape.id && (p.node == nil || p.node.name == state.node)
}

// markPod notes whether kube-scheduler finds a pod unschedulable.
func (s *podStore) markPod(name string, p *pod, unschedulable int64) {
	if p.isUnschedulable() == (unschedulable != 0) {
		p.setUnschedulable(unschedulable)
		return
	}
	s.recordPod(PodRemoved, name, p)
	p.setUnschedulable(unschedulable)
	s.recordPod(PodAdded, name, p)
}

// putPod is told whether the cluster has been read before.
func (s *podStore) putPod(item *mirror.Item[podState], late bool) {
	state := item.Value
	if ns := s.namespaces[item.Namespace]; ns != nil && ns.pods[item.Name] != nil {
		old := ns.pods[item.Name]
		if old.shows(state) {
			old.relist = s.relists
			old.group.Verdict = cmp.Or(state.verdict, old.group.Verdict)
			s.markPod(item.Name, old, state.unschedulable)
			return
		}
		s.removePod(ns, item.Name)
	}

	ns := s.namespaceNamed(state.shape.Namespace)
	g := ns.groups[state.shape.id]
	if g == nil {
		g = &Group{Shape: state.shape, newest: state.created}
		ns.groups[g.id] = g
		s.indexGroup(g, true)
	}
	p := &pod{group: g, slot: g.Len(), relist: s.relists}
	p.setUnschedulable(state.unschedulable)
	ns.pods[item.Name] = p
	g.pods = append(g.pods, p)
	g.newest = max(g.newest, state.created)
	g.Verdict = cmp.Or(state.verdict, g.Verdict)
	if g.OnNode() {
		p.node = s.nodes.named(state.node)
	}
	s.countPod(ns, item.Name, p, 1, PodAdded)
	ns.grown = ns.grown || late
}

func (s *podStore) removePod(ns *namespace, name string) {
	p := ns.pods[name]
	delete(ns.pods, name)
	g := p.group
	last := g.pods[len(g.pods)-1]
	g.pods[p.slot] = last
	last.slot = p.slot
	g.pods = slices.Delete(g.pods, len(g.pods)-1, len(g.pods))
	if len(g.pods) == 0 {
		delete(ns.groups, g.id)
		s.indexGroup(g, false)
	}
	s.countPod(ns, name, p, -1, PodRemoved)
	p.setUnschedulable(0)
	if len(ns.pods) == 0 {
		delete(s.namespaces, g.Namespace)
	}
}

func (s *podStore) countPod(ns *namespace, name string, p *pod, sign int64, kind ChangeKind) {
	shape := p.group.Shape
	if p.node != nil {
		s.nodes.charge(p.node, p.group, sign)
	}
	if shape.Stage < Terminating {
		ns.requests.add(shape.Cost, sign)
		ns.limits.add(shape.limits, sign)
	}
	s.recordPod(kind, name, p)
}

func (s *podStore) recordPod(kind ChangeKind, name string, p *pod) {
	ref := Ref{Kind: KindPod, Namespace: p.group.Namespace, Name: name}
	s.journal.record(change{kind: kind, ref: ref, group: p.group, node: p.node, unschedulable: p.isUnschedulable()})
}
