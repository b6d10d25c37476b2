package source

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/snapshot/autoscaling"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// This file has the flags that `serve` shares with a command that reads clusters itself.

// DefaultMaxStaleness is how long answers are given without word from an API server.
const DefaultMaxStaleness = 2 * time.Minute

// AddAccessFlag adds the flag that says how the members of a live control plane are reached.
func (s *Source) AddAccessFlag(flags *pflag.FlagSet) {
	flags.Func("member-access", "the `WAY` to members: direct (default) or proxy", func(way string) error {
		if way != "direct" && way != "proxy" {
			return errors.New("it is neither direct nor proxy")
		}
		s.Config.ViaProxy = way == "proxy"
		return nil
	})
}

// AddEstimatorFlags adds the flags that change how replicas are counted.
func (s *Source) AddEstimatorFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.kindsFile, "kinds", "", "add the workload kinds in `FILE` to the table")
	flags.StringSliceVar(&s.Config.Estimator.IgnoredResources, "ignored-resources", nil, "a `LIST` of resources left to an extender")
	flags.BoolFunc("dry-run-pods", "have pods admitted: =auto, =true or =false", s.setDryRuns)
	e := &s.Config.Estimator
	flags.BoolVar(&s.growth, "growth", true, "count autoscalers' new nodes")
	flags.StringVar(&s.poolsFile, "node-pools", "", "add the node pools in `FILE`")
	flags.Int32Var(&e.UnlimitedNodes, "unlimited-nodes", estimator.DefaultUnlimitedNodes, "a limitless pool's `N` more nodes")
	flags.StringVar(&s.Config.Watch.AutoscalerNamespace, "autoscaler-in", "", "cluster-autoscaler's namespace `NAME`")
	flags.BoolVar(&s.expendable, "expendable-room", true, "count expendable pods' room")
	flags.Int32Var(&e.ExpendableBelow, "expendable-below", 0, "pods under priority `N` are expendable")
	flags.Func("margin", "keep a `SHARE` free, such as 10%", func(text string) (err error) {
		e.Margin, err = karmada.ParseMargin(text)
		return err
	})
	s.hasEstimatorFlags = true
}

// estimatorFlags are those of them that a running server has been started with.
var estimatorFlags = []string{
	"dry-run-pods",
	"ignored-resources",
	"growth",
	"node-pools",
	"unlimited-nodes",
	"autoscaler-in",
	"expendable-room",
	"expendable-below",
	"margin",
}

func (s *Source) setDryRuns(when string) error {
	switch always, err := strconv.ParseBool(when); {
	case when == "auto":
		s.Config.Estimator.DryRuns = estimator.WhereInDoubt
	case err != nil:
		return errors.New("use auto, true or false")
	case always:
		s.Config.Estimator.DryRuns = estimator.Always
	default:
		s.Config.Estimator.DryRuns = estimator.Never
	}
	return nil
}

// Complete checks those flags, and reads the file of kinds.
func (s *Source) Complete() (err error) {
	if s.Config.Estimator.DryRuns == estimator.Always && s.Offline() {
		return errors.New("--dry-run-pods needs a live cluster, not --from-file or --demo")
	}
	ignored := s.Config.Estimator.IgnoredResources
	for i := range ignored {
		ignored[i] = strings.TrimSpace(ignored[i])
		name := ignored[i]
		if isGroup := !strings.Contains(name, "/") && strings.Contains(name, "."); isGroup {
			name += "/any"
		}
		if !corehelper.IsExtendedResourceName(corev1.ResourceName(name)) {
			const format = "--ignored-resources: %q is not an extended resource, such as nvidia.com/gpumem, or a group such as nvidia.com"
			return fmt.Errorf(format, ignored[i])
		}
	}
	if err := s.completeMeans(); err != nil {
		return err
	}
	s.Config.ControlPlane.Kinds, err = kinds.Load(s.kindsFile)
	if err != nil {
		return fmt.Errorf("--kinds: %w", err)
	}
	return nil
}

func (s *Source) completeMeans() (err error) {
	if !s.hasEstimatorFlags {
		return nil
	}
	e := &s.Config.Estimator
	e.NoGrowth, e.NoExpendable, s.Config.Watch.SkipAutoscalers = !s.growth, !s.expendable, !s.growth
	if e.UnlimitedNodes < 1 {
		return errors.New("--unlimited-nodes must be at least 1: --growth=false turns growth off")
	}
	if e.NodePools, err = autoscaling.LoadDeclared(s.poolsFile); err != nil {
		return fmt.Errorf("--node-pools: %w", err)
	}
	return nil
}

// Kinds returns the table that Complete has read.
func (s *Source) Kinds() *kinds.Table { return s.Config.ControlPlane.Kinds }
