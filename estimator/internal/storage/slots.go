package storage

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/snapshot"
)

// Users has, for some volumes, how many pods use each on each node.
type Users map[Attachment]map[string]int32

// Slots is a simulation's count of the volumes on each node.
type Slots struct {
	// counts is by driver and node index. A column may end before the nodes do.
	counts map[string][]int32
	// users has the volumes whose users differ from the member's.
	users Users
}

// Slots shares the counts, so it must be cloned before it is changed.
func (a *Attachments) Slots() Slots { return Slots{counts: a.columns} }

// UsersOf copies the users of the volumes that some replicas share.
func (a *Attachments) UsersOf(demands Demands) (users Users) {
	for _, demand := range demands {
		for _, handle := range demand.Shared {
			volume := Attachment{demand.Driver, handle}
			if users == nil {
				users = Users{}
			}
			users[volume] = map[string]int32{}
			for _, user := range a.users[volume] {
				users[volume][user.node] = user.pods
			}
		}
	}
	return users
}

// DemandsOf returns what a bound pod has attached.
func (a *Attachments) DemandsOf(shape *snapshot.Shape) (demands Demands) {
	for _, v := range shape.Volumes {
		attachment := AttachmentOfDisk(v)
		if v.PersistentVolumeClaim != nil {
			_, attachment = a.resolve(claimReference(shape, v))
		}
		demands.Add(attachment, false)
	}
	return demands
}

// Clone returns a copy that Add can change.
func (s Slots) Clone() Slots {
	clone := Slots{counts: map[string][]int32{}, users: Users{}}
	for driver, column := range s.counts {
		clone.counts[driver] = slices.Clone(column)
	}
	for volume, users := range s.users {
		clone.users[volume] = maps.Clone(users)
	}
	return clone
}

// Add counts a replica on a node if sign is 1, and takes it off if sign is -1. Known has the member's users of its volumes.
func (s Slots) Add(demands Demands, known Users, nodes *snapshot.Nodes, node, sign int32) {
	name := nodes.List[node].Name
	for _, demand := range demands {
		counts := padded(s.counts[demand.Driver], nodes)
		s.counts[demand.Driver] = counts
		counts[node] += sign * demand.Each
		for _, handle := range demand.Shared {
			volume := Attachment{demand.Driver, handle}
			if s.users[volume] == nil {
				s.users[volume] = maps.Clone(known[volume])
			}
			before := s.users[volume][name]
			s.users[volume][name] += sign
			if min(before, before+sign) == 0 {
				counts[node] += sign
			}
		}
	}
}

// For returns what bears on a replica's demands. It holds until the next Add.
func (s Slots) For(demands Demands, known Users, nodes *snapshot.Nodes) (all []Attached) {
	for _, demand := range demands {
		attached := Attached{demand, padded(slices.Clip(s.counts[demand.Driver]), nodes), map[string]sets.Set[int32]{}}
		for _, handle := range demand.Shared {
			users, changed := s.users[Attachment{demand.Driver, handle}]
			if !changed {
				users = known[Attachment{demand.Driver, handle}]
			}
			for name, pods := range users {
				if node, exists := nodes.Index(name); exists && pods > 0 {
					attached.use(handle, node)
				}
			}
		}
		all = append(all, attached)
	}
	return all
}

func padded(column []int32, nodes *snapshot.Nodes) []int32 {
	return append(column, make([]int32, len(nodes.List)-len(column))...)
}
