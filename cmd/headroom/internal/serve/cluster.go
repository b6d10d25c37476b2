package serve

import (
	"context"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/cli"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// newFleet returns the members to serve, which without --fleet are one.
func (o *options) newFleet(ctx context.Context, stdin io.Reader) (*fleet.Fleet, error) {
	if o.fleet.on {
		return o.followClusters()
	}
	member, err := o.openMember(ctx, stdin)
	if err != nil {
		return nil, err
	}
	options := o.estimatorOptions()
	if o.karmadaKubeconfig != "" && (o.templates || o.holding("bindings")) {
		config, err := o.karmadaConfig()
		if err != nil {
			return nil, err
		}
		options.ControlPlane, err = controlplane.Watch(config, o.controlPlaneOptions())
		if err != nil {
			return nil, err
		}
	}
	return fleet.Of(o.server.ClusterName, estimator.New(member, options)), nil
}

func (o *options) estimatorOptions() estimator.Options {
	return estimator.Options{
		HoldTTL: o.holdTTL, ArrivalGrace: o.arrivalGrace, WorkBudget: o.workBudget, NoTemplates: !o.templates, NoQuota: !o.quota,
		NoMemberHolds: !o.holding("member"), NoAssumedHolds: !o.holding("assumed"), NoReservations: !o.holding("reservations"),
		DryRunPods: o.engine.DryRunPods, IgnoredResources: o.engine.IgnoredResources,
	}
}

func (o *options) controlPlaneOptions() controlplane.Options {
	return controlplane.Options{
		Cluster: o.server.ClusterName, Templates: o.templates, Assignments: o.holding("bindings"), MaxStaleness: o.maxStaleness,
		Kinds: o.engine.Kinds,
	}
}

func (o *options) watchOptions() snapshot.WatchOptions {
	return snapshot.WatchOptions{
		Name: o.server.ClusterName, MaxStaleness: o.maxStaleness, SkipQuotas: !o.quota, SkipReservations: !o.holding("reservations"),
	}
}

func (o *options) karmadaConfig() (*rest.Config, error) {
	config, err := followKubeconfig(o.karmadaKubeconfig, &clientcmd.ConfigOverrides{})
	if err != nil {
		return nil, fmt.Errorf("--karmada-kubeconfig: %w", err)
	}
	return config, nil
}

func (o *options) openMember(ctx context.Context, stdin io.Reader) (_ *snapshot.Snapshot, err error) {
	cluster := cli.Cluster{Files: o.files, Demo: o.demo, Stdin: stdin, Engine: o.engine}
	if !o.offline() {
		cluster.Config, err = o.memberConfig()
		if err != nil {
			return nil, fmt.Errorf("%w; name the member with --kubeconfig, or try --demo", err)
		}
		cluster.Config.QPS = o.qps
		cluster.Config.Burst = o.burst
	}
	return open(ctx, cluster, o.watchOptions(), func(int, int) {})
}

// open reads a dump, or prepares to follow a live cluster.
func open(
	ctx context.Context,
	cluster cli.Cluster,
	watching snapshot.WatchOptions,
	progress func(nodes, pods int),
) (s *snapshot.Snapshot, err error) {
	switch {
	case cluster.Demo:
		s = snapshot.Demo()
	case cluster.Config != nil:
		s, err = snapshot.Watch(cluster.Config, watching)
	default:
		s = snapshot.New()
	}
	if err != nil {
		return nil, err
	}
	s.SetKinds(cluster.Kinds)
	return s, loadFiles(ctx, s, cluster.Files, cluster.Stdin, progress)
}

func (o *options) memberConfig() (*rest.Config, error) {
	overrides := &clientcmd.ConfigOverrides{CurrentContext: o.context}
	overrides.ClusterInfo.Server = o.master
	return followKubeconfig(o.kubeconfig, overrides)
}

func loadFiles(ctx context.Context, s *snapshot.Snapshot, files []string, stdin io.Reader, progress func(nodes, pods int)) error {
	var nodes, pods int
	count := func(object runtime.Object) error {
		switch object.(type) {
		case *corev1.Node:
			nodes++
		case *corev1.Pod:
			pods++
		}
		progress(nodes, pods)
		return ctx.Err()
	}
	return manifest.EachFile(files, stdin, func(name string, r io.Reader) error { return s.Load(name, r, count) })
}
