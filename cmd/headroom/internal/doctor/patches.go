package doctor

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// patchOperation is one step of a JSON patch.
type patchOperation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

// tolerate returns a patch that adds tolerations for taints. It never replaces the list, which may
// have grown since it was read: if there was none, the patch fails unless there still is none.
func tolerate(p *karmada.Placement, taints []corev1.Taint) []patchOperation {
	const list = "/spec/placement/clusterTolerations"
	var patch []patchOperation
	if p.ClusterTolerations == nil {
		patch = []patchOperation{{"test", list, []byte("null")}, {"add", list, []byte("[]")}}
	}
	for _, t := range taints {
		patch = append(patch, patchOperation{"add", list + "/-",
			fmt.Appendf(nil, `{"key":%q,"operator":"Exists","effect":%q}`, t.Key, t.Effect)})
	}
	return patch
}

// patchable reports whether an API server could hold an object of that name. kubectl might take
// another name, from a file, for a flag.
func patchable(r ref) bool {
	return len(validation.IsDNS1123Subdomain(r.Name)) == 0 && (r.Namespace == "" || len(validation.IsDNS1123Label(r.Namespace)) == 0)
}

// writePatches prints a shell script with one kubectl command for each patch in the report.
// kubectlFlags aim the commands at the control plane that was read.
func writePatches(w io.Writer, r report, kubectlFlags []string) error {
	var script strings.Builder
	for _, f := range r.Findings {
		for _, s := range f.Objects {
			if len(s.Patch) == 0 {
				continue
			}
			patch, err := json.Marshal(s.Patch)
			if err != nil {
				return err
			}
			words := append([]string{"kubectl"}, kubectlFlags...)
			words = append(words, "patch", strings.ToLower(s.Kind)+"."+karmada.PolicyVersion.Group, s.Name)
			if s.Namespace != "" {
				words = append(words, "-n", s.Namespace)
			}
			words = append(words, "--type=json", "-p", string(patch))
			for i, word := range words {
				words[i] = shellQuote(word)
			}
			script.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	_, err := io.WriteString(w, script.String())
	return err
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@=:,./-]+$`)

// shellQuote makes word one literal word of a POSIX shell.
func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
