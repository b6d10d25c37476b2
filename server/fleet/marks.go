package fleet

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet/shard"
)

// marks is the annotations that a server has for its members' Services, beyond those that lead to it.
type marks struct {
	mu sync.Mutex
	// byMember has those of all members under the empty name.
	byMember map[string]map[string]string
	// changed is nil in a fleet that publishes no Services.
	changed chan struct{}
}

// Mark sets an annotation on a member's Service or, for no name, on each. An empty value removes it.
func (f *Fleet) Mark(member, key, value string) {
	m := &f.marks
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.changed == nil || m.byMember[member][key] == value {
		return
	}
	if m.byMember[member] == nil {
		m.byMember[member] = map[string]string{}
	}
	m.byMember[member][key] = value
	signal(m.changed)
}

// of has an empty value for each annotation that is not set, but for those that another replica may know better.
func (m *marks) of(member string) map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := map[string]string{
		shard.WakingAnnotation: "", shard.SummaryAnnotation: "", shard.MakesRoomAnnotation: "",
		shard.DryRunAnnotation: "", shard.CertificateAnnotation: "", shard.FeaturesAnnotation: "",
	}
	maps.Copy(all, m.byMember[""])
	maps.Copy(all, m.byMember[member])
	return all
}

func (m *marks) forget(member string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byMember, member)
}

// meansPoll is how often the members are asked whether they can make room.
const meansPoll = 5 * time.Second

// markMeans tells doctor of the members that can.
func (f *Fleet) markMeans(ctx context.Context) {
	for _, m := range f.Members() {
		if can, err := Ask(ctx, m, func(e *estimator.Estimator) (bool, error) { return e.CanMakeRoom(ctx) }); err == nil {
			f.Mark(m.Name, shard.MakesRoomAnnotation, map[bool]string{true: shard.Yes}[can])
		}
	}
}

// statePoll is how often their states are looked at.
const statePoll = time.Second

// markStates leaves out a first reading, since the other replica may be serving the member meanwhile.
func (f *Fleet) markStates(context.Context) {
	for _, m := range f.Members() {
		r := m.reading.Load()
		failure := r.failure
		if r.estimator != nil {
			failure = r.estimator.Snapshot().Failure()
		}
		if state := m.state(failure); state != Reading {
			f.Mark(m.Name, shard.StateAnnotation, string(state))
		}
	}
}

// Features lists those that the members are read with.
func (f *Fleet) Features() map[shard.Feature]bool {
	return map[shard.Feature]bool{shard.DryRuns: f.config.Estimator.DryRuns != estimator.Never, shard.Proxy: f.config.ViaProxy}
}
