package admission

import (
	"fmt"
	"strings"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// awaitArrival is for an object that the pod needs, and that the member lacks. It returns an error unless that is on
// its way: something sends it, or the workload has a Grace, or there is no telling.
func (r *request) awaitArrival(o template.Object, fate controlplane.Fate) error {
	what := strings.TrimSpace(o.Kind + " " + o.Name)
	if o.Name == "" {
		what = "default " + what
	}
	switch {
	case fate == controlplane.Sent:
	case (r.live || fate != controlplane.Elsewhere) && !r.reads(o.Resource):
		r.noteUnread(o.Kind, o.Name)
	case fate == controlplane.Unknown:
		r.remarks.Caveats.Add(caveat.Arriving, what)
	case r.Grace.MayBring(o, fate) && r.awaits(what):
	case fate == controlplane.Absent:
		return fmt.Errorf("%s does not exist", what)
	default:
		return fmt.Errorf("%s is on the control plane, but Karmada does not send it to this cluster", what)
	}
	return nil
}

// awaits reports whether something that the pod lacks is taken to be on its way.
func (r *request) awaits(what string) bool {
	if r.Grace != nil {
		r.onGrace = true
		r.remarks.Caveats.Add(caveat.Arriving, what)
	}
	return r.Grace != nil
}

// checkNamespace lets one that the member lacks limit nothing, unless Karmada is known to keep it away.
func (r *request) checkNamespace() error {
	switch fate := r.Setting.Namespace.Fate; {
	case r.policy.Terminating:
		return fmt.Errorf("namespace %s is being deleted", r.Namespace)
	case fate == controlplane.Unclaimed || fate == controlplane.Elsewhere:
		return r.awaitArrival(template.Object{Kind: "Namespace", Resource: "namespaces", Name: r.Namespace}, fate)
	}
	return nil
}
