package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// Engine is the flags that `serve` shares with a command that reads a cluster itself.
type Engine struct {
	DryRunPods       bool
	IgnoredResources []string
	// Kinds is set by Complete.
	Kinds     *kinds.Table
	kindsFile string
}

// serverOnlyFlags are those of Engine that say nothing to a command which asks a server.
var serverOnlyFlags = []string{"dry-run-pods", "ignored-resources"}

// AddFlags adds the flags that need no live cluster.
func (e *Engine) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&e.kindsFile, "kinds", "", "add the workload kinds in `FILE` to the table")
	flags.StringSliceVar(&e.IgnoredResources, "ignored-resources", nil, "a `LIST` of resources left to an extender")
}

// AddLiveFlags adds all the flags.
func (e *Engine) AddLiveFlags(flags *pflag.FlagSet) {
	e.AddFlags(flags)
	flags.BoolVar(&e.DryRunPods, "dry-run-pods", false, "have the API server admit the pod")
}

// Complete checks the flags, and reads the file of kinds.
func (e *Engine) Complete(offline bool) (err error) {
	if e.DryRunPods && offline {
		return errors.New("--dry-run-pods needs a live cluster, not --from-file or --demo")
	}
	for i, name := range e.IgnoredResources {
		name = strings.TrimSpace(name)
		e.IgnoredResources[i] = name
		if isGroup := !strings.Contains(name, "/") && strings.Contains(name, "."); isGroup {
			name += "/any"
		}
		if !corehelper.IsExtendedResourceName(corev1.ResourceName(name)) {
			return fmt.Errorf(
				"--ignored-resources: %q is not an extended resource, such as nvidia.com/gpumem, or a group such as nvidia.com",
				e.IgnoredResources[i],
			)
		}
	}
	if e.Kinds == nil { // the file may be a pipe, which can be read only once
		e.Kinds, err = kinds.Load(e.kindsFile)
	}
	if err != nil {
		return fmt.Errorf("--kinds: %w", err)
	}
	return nil
}
