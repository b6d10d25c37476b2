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

// of has an empty value for each annotation that is not set.
func (m *marks) of(member string) map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := map[string]string{shard.WakingAnnotation: "", shard.SummaryAnnotation: "", shard.MakesRoomAnnotation: ""}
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
