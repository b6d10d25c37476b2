package controlplane

import (
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/headroom-k8s/headroom/snapshot"
)

// This file tells each member what has changed of its assignments. The hub's methods are called under mu.

// bindingChanged dates the new assignments, and notes them for TakeChanges.
func (c *hub) bindingChanged(before, after *binding, first bool) {
	same := before != nil && after != nil && after.uid == before.uid && after.workload == before.workload
	for t := range before.assigned() {
		if !same || after.assignmentTo(t.Name) == nil {
			c.note(t.Name, before.workload, nil)
		}
	}
	if after == nil {
		return
	}
	c.followKindOf(after)
	e := c.entryOf(after.workload)
	for t := range after.assigned() {
		if e != nil && e.whole == nil {
			c.incomplete.Add(after.workload)
		}
		if old := before.assignmentTo(t.Name); same && old != nil && old.equals(t.assignment) {
			t.assignment = old
			continue
		}
		if a := t.assignment; !first || a.Decided.IsZero() || a.Decided.After(time.Now()) {
			a.Decided = time.Now()
		}
		c.note(t.Name, after.workload, t.assignment)
	}
	if !first {
		c.reportDecision(before, after)
	}
}

func (a *Assignment) equals(other *Assignment) bool {
	return a.suspended == other.suspended && equality.Semantic.DeepEqual(a.Components, other.Components)
}

// reconsider notes the assigned workloads whose pods may have changed.
func (c *hub) reconsider(affected func(snapshot.Ref) bool) {
	for _, item := range c.bindings.items {
		if b := item.Value; affected(b.workload) {
			for t := range b.assigned() {
				c.note(t.Name, b.workload, t.assignment)
			}
		}
	}
}

func (c *hub) note(cluster string, workload snapshot.Ref, a *Assignment) {
	member := c.members[cluster]
	if member == nil {
		return
	}
	if member.changes == nil {
		member.changes = map[snapshot.Ref]*Assignment{}
	}
	member.changes[workload] = a
	member.hasChanges.Store(true)
	if member.onChange != nil {
		member.onChange()
	}
}

// noteAll notes all that is assigned to the member.
func (c *ControlPlane) noteAll() {
	for _, bindings := range []*table[*binding]{c.bindings, c.clusterBindings} {
		for _, item := range bindings.items {
			if a := item.Value.assignmentTo(c.cluster); a != nil {
				c.note(c.cluster, item.Value.workload, a)
			}
		}
	}
}

// OnChange has a function called whenever TakeChanges has something new. The function must not
// block, nor call the ControlPlane.
func (c *ControlPlane) OnChange(notify func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onChange = notify
}

// HasChanges reports whether TakeChanges has anything.
func (c *ControlPlane) HasChanges() bool { return c.hasChanges.Load() }

// TakeChanges returns the workloads whose assignment or template has changed since the last call.
// A nil Assignment has been withdrawn.
func (c *ControlPlane) TakeChanges() map[snapshot.Ref]*Assignment {
	c.mu.Lock()
	defer c.mu.Unlock()
	changes := c.changes
	c.changes = nil
	c.hasChanges.Store(false)
	return changes
}
