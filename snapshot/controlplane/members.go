package controlplane

import (
	"cmp"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/clock"

	"github.com/headroom-k8s/headroom/snapshot"
)

// members tells each member what has changed of its assignments, and a listener what the scheduler has decided.
// The cache's lock guards it, and its methods are called under that.
type members struct {
	bindings *bindings
	clock    clock.PassiveClock
	inboxes  map[string]*inbox // by cluster
	// promises has the writes that the commit check has allowed, as the bindings will be. They overrule the stored ones.
	promises   map[snapshot.Ref]*binding
	onDecision func(Decision) // may be nil
}

// inbox is the changes that one member has yet to take.
type inbox struct {
	changes  map[snapshot.Ref]*Assignment
	onChange func() // may be nil
	// hasChanges may be read without the lock.
	hasChanges atomic.Bool
}

// join replaces a member's inbox with one that has all that is assigned to it.
func (m *members) join(cluster string) *inbox {
	m.inboxes[cluster] = &inbox{}
	m.noteAll(cluster)
	return m.inboxes[cluster]
}

// bindingChanged dates the new assignments, and notes them.
func (m *members) bindingChanged(before, after *binding, first bool) {
	workload := cmp.Or(after, before, &binding{}).workload
	promised := m.promises[workload]
	if promised != nil && (after == nil || after.uid != promised.uid || after.generation > promised.generation) {
		defer m.withdraw(workload)
	}
	same := before != nil && after != nil && after.uid == before.uid && after.workload == before.workload
	for t := range before.assigned() {
		if !same || after.assignmentTo(t.Name) == nil {
			m.note(t.Name, before.workload, nil)
		}
	}
	for t := range after.assigned() {
		if old := before.assignmentTo(t.Name); same && old != nil && old.equals(t.assignment) {
			t.assignment = old
			if was := before.target(t.Name); was.failure != t.failure || was.applied != t.applied {
				m.note(t.Name, after.workload, old)
			}
			continue
		}
		if held := promised.assignmentTo(t.Name); held != nil && held.equals(t.assignment) {
			t.assignment = held
			continue
		}
		if a, now := t.assignment, m.clock.Now(); !first || a.Decided.IsZero() || a.Decided.After(now) {
			a.Decided = now
		}
		m.note(t.Name, after.workload, t.assignment)
	}
	if after != nil && !first {
		m.reportDecision(before, after)
	}
}

func (a *Assignment) equals(other *Assignment) bool {
	return a.suspended == other.suspended && equality.Semantic.DeepEqual(a.Components, other.Components)
}

// workloadChanged has a hold reconsidered when the template that it is for changes. One of the entries may be nil.
func (m *members) workloadChanged(before, after *entry) {
	b := m.bindings.get(cmp.Or(after, before).workload.Ref)
	// Karmada does not count every kind's pods, and then its binding shows no new decision.
	grew := b != nil && !b.hasReplicas && before != nil && after != nil && size(after.workload) > size(before.workload)
	for t := range b.assigned() {
		if grew {
			t.assignment = new(*t.assignment)
			t.assignment.Decided = m.clock.Now()
		}
		m.note(t.Name, b.workload, t.assignment)
	}
}

// reconsider notes the assigned workloads whose pods may have changed.
func (m *members) reconsider(affected func(snapshot.Ref) bool) {
	for _, item := range m.bindings.namespaced.items {
		if b := item.Value; affected(b.workload) {
			for t := range b.assigned() {
				m.note(t.Name, b.workload, t.assignment)
			}
		}
	}
}

// noteAll notes all that is assigned to a cluster, if that is a member.
func (m *members) noteAll(cluster string) {
	if m.inboxes[cluster] == nil {
		return
	}
	for b := range m.bindings.each {
		if a := b.assignmentTo(cluster); a != nil {
			m.note(cluster, b.workload, a)
		}
	}
}

func (m *members) note(cluster string, workload snapshot.Ref, a *Assignment) {
	in := m.inboxes[cluster]
	if in == nil {
		return
	}
	if in.changes == nil {
		in.changes = map[snapshot.Ref]*Assignment{}
	}
	in.changes[workload] = cmp.Or(m.promises[workload].assignmentTo(cluster), a)
	in.hasChanges.Store(true)
	if in.onChange != nil {
		in.onChange()
	}
}

// OnChange has a function called whenever TakeChanges has something new. The function must not
// block, nor call the ControlPlane.
func (c *ControlPlane) OnChange(notify func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inbox.onChange = notify
}

// HasChanges reports whether TakeChanges has anything.
func (c *ControlPlane) HasChanges() bool { return c.inbox.hasChanges.Load() }

// TakeChanges returns the workloads whose assignment, template or delivery has changed since the last call.
// A nil Assignment has been withdrawn.
func (c *ControlPlane) TakeChanges() map[snapshot.Ref]*Assignment {
	c.mu.Lock()
	defer c.mu.Unlock()
	changes := c.inbox.changes
	c.inbox.changes = nil
	c.inbox.hasChanges.Store(false)
	return changes
}
