package controlplane

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// promiseLife is how long a write has to take effect. Other webhooks may still be at work on it.
const promiseLife = 4 * time.Second

// ErrOvertaken is a write that was made for another version of its binding than the API server has. It cannot succeed.
var ErrOvertaken = errors.New("the control plane has no such version of the binding")

// Write is an update of a binding that the API server is about to store.
type Write struct {
	// Binding is as written, but for its Shares, which are those from before.
	*Binding
	Asked karmada.Shares

	fleet *Fleet
	wire  *karmada.BindingObject
}

// NewWrite returns nil unless an update adds some workload's replicas to a cluster.
func (f *Fleet) NewWrite(before, after *karmada.BindingObject) *Write {
	unchanged := *after
	unchanged.Spec.Clusters = before.Spec.Clusters
	from, to := trimBinding(&unchanged, f.options).scheduled, trimBinding(after, f.options).scheduled
	if to == nil || !to.Estimated || len(to.Shares.Beyond(from.Shares)) == 0 {
		return nil
	}
	return &Write{Binding: from, Asked: to.Shares, fleet: f, wire: after}
}

// Confirm makes sure that the API server has the binding which the write replaces, and returns the clusters.
func (w *Write) Confirm(ctx context.Context) ([]*karmada.Cluster, error) {
	f := w.fleet
	if b := f.bindings.find(w.Workload); b == nil || b.uid != w.wire.UID || b.generation < w.wire.Generation {
		if err := f.ReadBinding(ctx, w.Workload); err != nil {
			return nil, err
		}
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	if !w.replaces(f.bindings.get(w.Workload)) {
		return nil, ErrOvertaken
	}
	return f.scheduledClusters()
}

func (w *Write) replaces(stored *binding) bool {
	kind := schema.FromAPIVersionAndKind(w.wire.Spec.Resource.APIVersion, w.wire.Spec.Resource.Kind)
	return stored != nil && stored.uid == w.wire.UID && stored.generation == w.wire.Generation && stored.kind == kind
}

// Targets is a division as spec.clusters has it.
func (w *Write) Targets(shares karmada.Shares) (targets []karmada.Target) {
	for _, share := range shares {
		t := karmada.Target{Replicas: share.Replicas}
		if w.Whole {
			t = w.wire.Spec.Clusters[0]
		}
		t.Name = share.Cluster
		targets = append(targets, t)
	}
	return targets
}

// Withdraw ends what was promised to an earlier try at the same write.
func (w *Write) Withdraw() {
	w.fleet.mu.Lock()
	defer w.fleet.mu.Unlock()
	w.fleet.members.withdraw(w.Workload)
}

// Promise has the members hold a division at once, until the binding changes or the write turns out to have failed.
func (w *Write) Promise(shares karmada.Shares) {
	f, wire := w.fleet, *w.wire
	wire.Spec.Clusters = w.Targets(shares)
	promised := trimBinding(&wire, f.options)

	f.mu.Lock()
	defer f.mu.Unlock()
	if stored := f.bindings.get(w.Workload); w.replaces(stored) {
		f.members.promise(stored, promised)
		time.AfterFunc(promiseLife, func() { f.expire(promised) })
	}
}

// expire asks the API server first, since the watch may be behind.
func (f *Fleet) expire(promised *binding) {
	if f.members.promiseTo(promised.workload) != promised {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), promiseLife)
	defer cancel()
	if err := f.ReadBinding(ctx, promised.workload); err != nil {
		time.AfterFunc(promiseLife, func() { f.expire(promised) })
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.members.promises[promised.workload] == promised {
		f.members.withdraw(promised.workload)
	}
}

// promiseTo may be nil. It takes the cache's lock itself.
func (m *members) promiseTo(workload snapshot.Ref) *binding {
	m.bindings.namespaced.mu.RLock()
	defer m.bindings.namespaced.mu.RUnlock()
	return m.promises[workload]
}

// promise keeps of a write only the assignments that grow. What it takes away is free once it is stored.
func (m *members) promise(stored, promised *binding) {
	m.withdraw(promised.workload)
	m.promises[promised.workload] = promised
	for t := range promised.assigned() {
		if old := stored.target(t.Name); old != nil && old.Replicas >= t.Replicas {
			t.assignment = nil
			continue
		}
		t.assignment.Decided = m.clock.Now()
		m.note(t.Name, promised.workload, t.assignment)
	}
}

// withdraw goes back to what the binding has.
func (m *members) withdraw(workload snapshot.Ref) {
	promised := m.promises[workload]
	delete(m.promises, workload)
	for t := range promised.assigned() {
		if stored := m.bindings.get(workload).assignmentTo(t.Name); stored != t.assignment {
			m.note(t.Name, workload, stored)
		}
	}
}
