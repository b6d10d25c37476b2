package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

var requirementFlagNames = []string{"requests", "tolerate", "selector", "priority-class"}

// requirementFlags describe a pod in short.
type requirementFlags struct {
	requests      []string
	tolerations   []string
	selector      string
	priorityClass string
}

func (f *requirementFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.requests, "requests", nil, "a pod's requests: a `LIST` like cpu=1,memory=1Gi")
	addTolerateFlag(cmd, &f.tolerations)
	flags.StringVarP(&f.selector, "selector", "l", "", "its node selector: a `LIST` like pool=gpu")
	flags.StringVar(&f.priorityClass, "priority-class", "", "its priority class `NAME`")
}

func addTolerateFlag(cmd *cobra.Command, tolerations *[]string) {
	cmd.Flags().StringSliceVar(tolerations, "tolerate", nil, "a tolerated `TAINT`: KEY[=VALUE][:EFFECT], or *")
}

func (f *requirementFlags) requirements() (*headroompb.Requirements, error) {
	r := &headroompb.Requirements{PriorityClassName: f.priorityClass}
	var err error
	if len(f.requests) > 0 {
		r.Requests, err = parseQuantities(strings.Join(f.requests, ","))
		if err != nil {
			return nil, fmt.Errorf("--requests: %w", err)
		}
	}
	r.NodeSelector, err = labels.ConvertSelectorToLabelsMap(f.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector takes KEY=VALUE pairs; for node affinity, use -f: %w", err)
	}
	r.Tolerations, err = parseTolerations(f.tolerations)
	return r, err
}

// parseQuantities reads a list such as "cpu=500m,memory=1Gi".
func parseQuantities(list string) (map[string]string, error) {
	quantities := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		name, text, ok := strings.Cut(strings.TrimSpace(pair), "=")
		if !ok {
			return nil, fmt.Errorf("%q is not RESOURCE=QUANTITY, such as cpu=500m", pair)
		}
		q, err := manifest.ParseQuantity(text)
		switch {
		case !isResourceName(name):
			return nil, fmt.Errorf("%q is not a resource: use cpu, memory, ephemeral-storage, hugepages-SIZE or DOMAIN/NAME", name)
		case err != nil:
			return nil, fmt.Errorf("%s: %w", name, err)
		case q.Sign() < 0:
			return nil, fmt.Errorf("%s: %s is negative", name, text)
		case quantities[name] != "":
			return nil, fmt.Errorf("%s is given twice", name)
		}
		quantities[name] = text
	}
	return quantities, nil
}

// isResourceName catches a slip such as "mem", which no node would have.
func isResourceName(name string) bool {
	standard := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods}
	return slices.Contains(standard, corev1.ResourceName(name)) ||
		strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) || strings.Contains(name, "/")
}

// parseTolerations reads taints as kubectl writes them. What is left out is tolerated.
func parseTolerations(taints []string) ([]*headroompb.Toleration, error) {
	effects := []corev1.TaintEffect{"", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	var tolerations []*headroompb.Toleration
	for _, taint := range taints {
		pair, effect, _ := strings.Cut(taint, ":")
		key, value, hasValue := strings.Cut(pair, "=")
		t := &headroompb.Toleration{Key: key, Operator: string(corev1.TolerationOpExists), Value: value, Effect: effect}
		if hasValue {
			t.Operator = string(corev1.TolerationOpEqual)
		}
		switch {
		case !slices.Contains(effects, corev1.TaintEffect(effect)):
			return nil, fmt.Errorf("--tolerate %q: the effect must be NoSchedule, PreferNoSchedule or NoExecute", taint)
		case pair == "*":
			t.Key = ""
		case len(content.IsLabelKey(key)) > 0 || len(content.IsLabelValue(value)) > 0:
			return nil, fmt.Errorf("--tolerate %q is not KEY[=VALUE][:EFFECT], such as dedicated=ml:NoSchedule", taint)
		}
		tolerations = append(tolerations, t)
	}
	return tolerations, nil
}
