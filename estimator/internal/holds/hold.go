package holds

import (
	"cmp"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Source is the latest stage that a hold's replicas have reached.
type Source uint8

// The sources, in the order in which they get room that is too small for all.
const (
	Pending Source = iota
	Controller
	Reservation
	Binding
	Assumed
)

// String is the source's name in the API.
func (s Source) String() string {
	return [...]string{"pending", "controller", "reservation", "binding", "assumed"}[s]
}

// Key identifies a hold.
type Key struct {
	Source Source
	// Workload is whose replicas they are. It is the zero Ref for a reservation that names none.
	Workload snapshot.Ref
	// Name is the reservation or the component.
	Name string

	shape  *snapshot.Shape // of pending pods
	serial int             // keeps a fork's extra holds apart
}

// Hold is some replicas of one pod that are waiting for nodes.
type Hold struct {
	Key
	// Wanted is how many. Those that fit nowhere take no room.
	Wanted int32
	// Since is when the hold last made progress.
	Since time.Time

	template func(snapshot.View) template.Template
	revision string    // changes when the template does
	until    time.Time // a reservation's expiry
}

// NewHold returns a hold whose template is made when it is laid.
func NewHold(key Key, replicas int32, t func(snapshot.View) template.Template) *Hold {
	return &Hold{Key: key, Wanted: replicas, template: t}
}

func (h *Hold) nominated() string {
	if h.shape == nil {
		return ""
	}
	return h.shape.Nominated
}

// Compare orders holds by workload.
func (k Key) Compare(other Key) int {
	order := cmp.Or(k.Workload.Compare(other.Workload), cmp.Compare(k.Source, other.Source), cmp.Compare(k.Name, other.Name))
	if order == 0 && k.shape != nil && other.shape != nil {
		return cmp.Or(cmp.Compare(k.shape.Template, other.shape.Template), cmp.Compare(k.shape.Nominated, other.shape.Nominated))
	}
	return order
}

// Ending says why a hold ended. The names are those of a metric.
type Ending string

// A hold has Landed when its replicas have moved on to a later stage.
const (
	Landed    Ending = "landed"
	Withdrawn Ending = "withdrawn"
	Expired   Ending = "expired"
)
