package controlplane

import (
	"math"
	"sync"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane/internal/override"
)

// patched remembers what the overrides have made of one object, for each cluster. It is safe for concurrent use.
type patched[T any] struct {
	// patching is held while overrides are applied, and guards shared. It is taken before the other locks.
	patching sync.Mutex
	// shared spares patching again for a cluster that the same rules pick.
	shared stamped[map[override.Selection]T]

	mu sync.Mutex
	// forAll is for an object that no policy bears on.
	forAll    stamped[T]
	byCluster map[string]stamped[T]
}

// stamped is a value, with the versions of what it was made of.
type stamped[T any] struct {
	value T
	stamp
}

type stamp struct {
	object    objectVersion
	overrides overridesVersion
	made      bool
}

type objectVersion struct {
	resourceVersion string
	whole           bool
}

// get calls apply unless it has the outcome already, or that would patch although the ControlPlane is not Patching.
// Then the value is not current, but the last that there was, or zero.
func (p *patched[T]) get(c *ControlPlane, ref snapshot.Ref, version objectVersion, apply func(overrider) T) (_ T, current bool) {
	c.mu.RLock()
	now := stamp{version, c.overrides.versionIn(ref.Namespace), true}
	c.mu.RUnlock()
	last := p.lookUp(c.cluster, now)
	if last.stamp == now {
		return last.value, true
	}
	enough := math.MaxInt
	if !c.patching {
		enough = 1 // the caller holds up a member's answers, and needs to know only whether there is any
	}
	o := c.overrides.someBearingOn(c.cluster, ref.Kind, ref.Namespace, ref.Name, enough)
	now.overrides = o.version
	switch {
	case len(o.policies) == 0:
		return p.storeForAll(stamped[T]{apply(o), now}), true
	case c.patching:
		return p.store(c.cluster, stamped[T]{p.patch(o, now, apply), now}), true
	}
	return last.value, false
}

func (p *patched[T]) patch(o overrider, now stamp, apply func(overrider) T) T {
	selection := override.SelectionOf(o.policies, o.cluster)
	p.patching.Lock()
	defer p.patching.Unlock()
	if p.shared.stamp != now {
		p.shared = stamped[map[override.Selection]T]{map[override.Selection]T{}, now}
	}
	if _, known := p.shared.value[selection]; !known {
		p.shared.value[selection] = apply(o)
	}
	return p.shared.value[selection]
}

func (p *patched[T]) lookUp(cluster string, now stamp) stamped[T] {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.forAll.stamp == now {
		return p.forAll
	}
	return p.byCluster[cluster]
}

func (p *patched[T]) storeForAll(outcome stamped[T]) T {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forAll, p.byCluster = outcome, nil
	return outcome.value
}

func (p *patched[T]) store(cluster string, outcome stamped[T]) T {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byCluster == nil {
		p.byCluster = map[string]stamped[T]{}
	}
	p.byCluster[cluster] = outcome
	return outcome.value
}
