package feedback

import (
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
)

const (
	// A summary that has been replaced toleratedOverwrites times is still ours. Karmada's status writes can put back the
	// copy that they read a moment earlier.
	toleratedOverwrites = 1
	// Karmada is taken to have stopped once its summary has been out of date for neglect, or has not changed for truce.
	// By default it writes any change within ten seconds.
	neglect, truce = 45 * time.Second, 10 * time.Minute
)

// rivalry follows whether Karmada writes one Cluster's summary too.
type rivalry struct {
	// wasOurs says that a summary of ours has been in force since the last one of Karmada's was seen.
	wasOurs    bool
	overwrites int
	// theirs is that last one. It was first seen at since, when we would have written ours.
	theirs, ours published
	since        time.Time
	// current is when the member was last seen to be as it was then.
	current time.Time
}

// contested takes the summary that is in force, and the one that we would write now.
func (r *rivalry) contested(now time.Time, inForce, fresh published) bool {
	_, ours := inForce.Summary.PublishedAt()
	switch {
	case ours:
		r.wasOurs = true
	case r.wasOurs || r.since.IsZero() || !equality.Semantic.DeepEqual(inForce, r.theirs):
		if r.wasOurs {
			r.overwrites++
		}
		r.wasOurs, r.theirs, r.ours = false, inForce, fresh
		r.since, r.current = now, now
	case fresh.saysTheSame(r.ours):
		r.current = now
	}
	if now.Sub(r.since) > truce || !ours && now.Sub(r.current) > neglect {
		r.overwrites = 0
	}
	return r.overwrites > toleratedOverwrites
}
