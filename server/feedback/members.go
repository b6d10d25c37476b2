package feedback

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// standing is how a member answered Karmada at the last look.
type standing struct {
	// estimator is nil if it gave no counts. Karmada was then told 0, or else that we have no opinion.
	estimator *estimator.Estimator
	noOpinion bool
}

func standingOf(m *fleet.Member) standing {
	if e := m.Counting(); e != nil {
		return standing{estimator: e}
	}
	return standing{noOpinion: !m.Lost() && !m.BeingRead()}
}

// members has the standing of each of the server's own, by name.
type members map[string]standing

// follow tells a backlog what has changed in the members since the last call.
func (all members) follow(f *fleet.Fleet, b *backlog) {
	gone := sets.KeySet(all)
	for _, m := range f.Members() {
		gone.Delete(m.Name)
		now := standingOf(m)
		if now.estimator != nil {
			b.followGain(m.Name, now.estimator.TakeGain())
		}
		if now != all[m.Name] {
			all[m.Name] = now
			delete(b.rooms, m.Name)
			b.openAll()
		}
	}
	for name := range gone {
		delete(all, name)
		delete(b.rooms, name)
	}
}

// withoutCount returns the room that a cluster is taken to have, unless it can be counted. Another server's has none.
func (all members) withoutCount(name string) (room int32, counted bool) {
	if all[name].noOpinion {
		return karmada.Unlimited, false
	}
	return 0, all[name].estimator != nil
}

// reserved returns the workloads that some member keeps room for.
func (all members) reserved() sets.Set[snapshot.Ref] {
	consumers := sets.Set[snapshot.Ref]{}
	for _, s := range all {
		if s.estimator != nil {
			consumers.Insert(s.estimator.Consumers()...)
		}
	}
	return consumers
}
