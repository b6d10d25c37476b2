package estimator

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Note is a warning or advice.
type Note = admission.Note

// notes has none twice.
type notes []Note

func (n *notes) add(code, format string, args ...any) {
	if note := (Note{Code: code, Message: fmt.Sprintf(format, args...)}); !slices.Contains(*n, note) {
		*n = append(*n, note)
	}
}

func (n *notes) addTemplate(t *template.Template) {
	if cause := t.Overrides.Unknown; cause != nil {
		n.add("overrides", "Overrides were not applied: %v. Karmada may deliver another pod than this.", cause)
	}
	if w := t.Workload; w != nil && w.Custom != nil {
		n.addKind(w)
	}
	n.addTolerations(t.Pod.Spec.Tolerations)
}

func (n *notes) addKind(w *snapshot.Workload) {
	if w.Custom.Kind.Guessed() {
		n.add("kind", "The table of kinds has no %s, so its pods are taken to be those of the templates in it.", w.Kind)
	}
	if path := w.Custom.NotModelled; path != "" {
		n.add("kind", "What the controller does for %s is not counted, so fewer may fit.", path)
	}
}

func (n *notes) addTolerations(tolerations []corev1.Toleration) {
	for _, t := range tolerations {
		if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
			n.add(
				"toleration-seconds",
				"The toleration of %q has tolerationSeconds: %d, which only NoExecute takes. It does not refuse the taint: "+
					"it tolerates it, and the API server would reject the pod. To keep off those nodes, remove the toleration.",
				t.Key,
				*t.TolerationSeconds,
			)
		}
	}
}
