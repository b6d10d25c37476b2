package admission

import (
	"fmt"
	"strings"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// request is a pod on its way through admission. It has what every step reads, and what they have had to assume.
type request struct {
	template.Template
	view   snapshot.View
	policy snapshot.Policy
	hooks  *hookCache
	// live is false for a dump, which may simply have none of some kind of object.
	live bool

	remarks Remarks
	onGrace bool
	// found is nil until the pod has been reviewed.
	found *findings
}

func (r *request) note(code, format string, args ...any) {
	r.remarks.Notes = append(r.remarks.Notes, Note{code, fmt.Sprintf(format, args...)})
}

// reads gives a caveat if it reports false.
func (r *request) reads(resource string) bool {
	if !r.view.HasAll(resource) {
		r.unread(resource)
		return false
	}
	return true
}

// unread is for resources without which a rule is off.
func (r *request) unread(resources ...string) {
	cause := caveat.NotInDump
	if r.live {
		cause = caveat.Unread
	}
	r.remarks.Caveats.Add(cause, strings.Join(resources, ", "))
}

func (r *request) noteUnread(kind, name string) {
	r.note("unread", "No %s was read, so %s is taken to exist and to limit nothing.", kind, name)
}

// needsNothingOfTheMember reports that no LimitRange or RuntimeClass bears on the pod.
func (r *request) needsNothingOfTheMember() bool {
	return len(r.policy.LimitRanges) == 0 && r.Pod.Spec.RuntimeClassName == nil
}
