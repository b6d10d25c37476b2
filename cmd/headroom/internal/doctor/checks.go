package doctor

import (
	"slices"
	"time"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// check looks for one kind of trouble.
type check struct {
	code, title, cause, remedy string
	find                       func(*exam) []subject
}

// checks are in the order of the report: what is wrong now comes before what may go wrong.
var checks = []check{
	estimatorServiceCheck,
	unreachableCheck,
	unclaimedCheck,
	contestedCheck,
	notWakingCheck,
	notPublishingCheck,
	abandonedSummaryCheck,
	cappedGrowthCheck,
	badAnnotationCheck,
	resourceSummaryCheck,
	hopelessPodsCheck,
	resourceModelsCheck,
	stuckEvictionCheck,
	offWeightsCheck,
	exposedWeightsCheck,
	unusedFallbackCheck,
	tolerationSecondsCheck,
}

// exam is a fleet and what else the checks must know.
type exam struct {
	*fleet
	lookup serviceLookup
	now    time.Time
	dial   dialer // nil for a dump
}

// report is the command's result. No list in it is nil, so that JSON shows an empty one.
type report struct {
	Examined examined  `json:"examined"`
	Findings []finding `json:"findings"`
	// Install is empty for a dump.
	Install []link `json:"install"`
	// Notes say what was not checked.
	Notes []string `json:"notes"`
}

type examined struct {
	Clusters int `json:"clusters"`
	Policies int `json:"policies"`
	Bindings int `json:"bindings"`
	Services int `json:"services"`
}

// finding is one kind of trouble and every object that has it.
type finding struct {
	Code    string    `json:"code"`
	Title   string    `json:"title"`
	Cause   string    `json:"cause"`
	Remedy  string    `json:"remedy"`
	Count   int       `json:"count"`
	Objects []subject `json:"objects"`
}

// subject is an object in trouble.
type subject struct {
	ref    `json:",inline"`
	Detail string `json:"detail"`
	// Clusters are the member clusters concerned.
	Clusters []string `json:"clusters"`
	// Patch is a JSON patch that mends the object, where there is a safe one.
	Patch []patchOperation `json:"patch"`

	// If Detail has a number that differs from object to object, figure is that number and shared
	// is the rest, so that objects with one cause can be shown together.
	figure, shared string
}

// aboutCluster is the subject that a Cluster itself is.
func aboutCluster(c *karmada.Cluster, detail string) subject {
	return subject{ref: ref{Kind: "Cluster", Name: c.Name}, Detail: detail, Clusters: []string{c.Name}}
}

// printable returns s with no control characters from the fleet's objects, and no nil list.
func (s subject) printable() subject {
	clusters := make([]string, len(s.Clusters))
	for i, name := range s.Clusters {
		clusters[i] = display.Clean(name)
	}
	return subject{
		ref:      ref{s.Kind, display.Clean(s.Namespace), display.Clean(s.Name)},
		Detail:   display.Clean(s.Detail),
		Clusters: clusters,
		Patch:    append([]patchOperation{}, s.Patch...),
		figure:   s.figure,
		shared:   s.shared,
	}
}

// run makes every check whose code is not in skip.
func (e *exam) run(skip []string) report {
	r := report{
		Examined: examined{len(e.clusters), len(e.policies), len(e.bindings), len(e.services)},
		Findings: []finding{},
		Install:  []link{},
	}
	for _, c := range checks {
		if slices.Contains(skip, c.code) {
			continue
		}
		subjects := c.find(e)
		for i := range subjects {
			subjects[i] = subjects[i].printable()
		}
		if len(subjects) > 0 {
			r.Findings = append(r.Findings, finding{c.code, c.title, c.cause, c.remedy, len(subjects), subjects})
		}
	}
	r.Notes = append([]string{}, e.unread...)
	if !slices.Contains(skip, notWakingCheck.code) {
		r.Notes = append(r.Notes, e.wakingNotes()...)
	}
	if len(e.clusters) == 0 {
		r.Notes = append(r.Notes, "No Cluster was read, so weights and resource models were not checked.")
	}
	return r
}

func checkCodes() []string {
	codes := make([]string, len(checks))
	for i, c := range checks {
		codes[i] = c.code
	}
	return codes
}
