package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/cli"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/demo"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// fleetInProcess only reads. It returns once every member has been read, has failed, or has long sent nothing.
func fleetInProcess(ctx context.Context, c cli.Cluster, progress func(nodes, pods int)) (*grpc.ClientConn, func(), error) {
	f, err := openFleet(ctx, c, progress)
	if err != nil {
		return nil, nil, err
	}
	conn, closeConn, err := serveInProcess(ctx, f)
	if err != nil {
		return nil, nil, err
	}
	if err := awaitMembers(ctx, f, c.Fleet.Patience, progress); err != nil {
		closeConn()
		return nil, nil, err
	}
	return conn, closeConn, nil
}

func openFleet(ctx context.Context, c cli.Cluster, progress func(nodes, pods int)) (*fleet.Fleet, error) {
	if c.Demo {
		plane, members, err := demo.Fleet()
		if err != nil {
			return nil, err
		}
		return fixedFleet(plane, members, c.Engine), nil
	}
	if c.Config == nil {
		return loadFleet(ctx, c, progress)
	}
	if err := checkKarmada(ctx, c); err != nil {
		return nil, err
	}
	return fleet.New(fleet.Config{
		Karmada: c.Config, Selector: labels.Everything(), ViaProxy: c.Fleet.Access == cli.Proxy, QPS: -1,
		ControlPlane: controlplane.Options{Templates: true, Assignments: true, MaxStaleness: defaultMaxStaleness, Kinds: c.Kinds},
		Watch:        snapshot.WatchOptions{MaxStaleness: defaultMaxStaleness},
		Estimator:    personalOptions(c.Engine),
	})
}

func checkKarmada(ctx context.Context, c cli.Cluster) error {
	if c.Fleet.Patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Fleet.Patience)
		defer cancel()
	}
	err := probeKarmada(ctx, c.Config)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%s has no bindings: point --karmada-kubeconfig at the Karmada API server", c.Config.Host)
	} else if err != nil {
		return fmt.Errorf("reading the control plane: %w", err)
	}
	return nil
}

// loadControlPlane reads a dump. Without any, the control plane has just the members' Clusters.
func loadControlPlane(ctx context.Context, c cli.Cluster) (*controlplane.Fleet, error) {
	var objects []runtime.Object
	err := manifest.EachFile(c.Files, c.Stdin, func(name string, r io.Reader) error {
		return manifest.Read(name, r, func(object runtime.Object) error {
			objects = append(objects, object)
			return ctx.Err()
		})
	})
	if err != nil {
		return nil, err
	}
	for name := range c.Fleet.Members {
		if len(c.Files) == 0 {
			cluster := &unstructured.Unstructured{}
			cluster.SetGroupVersionKind(schema.FromAPIVersionAndKind("cluster.karmada.io/v1alpha1", "Cluster"))
			cluster.SetName(name)
			objects = append(objects, cluster)
		}
	}
	plane, err := controlplane.LoadFleet(objects, c.Kinds)
	if err != nil {
		return nil, fmt.Errorf("--from-file: %w", err)
	}
	if _, bindings, _ := plane.Scheduling(); len(bindings) == 0 && !c.Fleet.MembersSuffice {
		return nil, errors.New(
			"--from-file: found no binding of a workload, so nothing is known to run anywhere: dump resourcebindings with -A",
		)
	}
	return plane, nil
}

// loadFleet has a control plane from a dump.
func loadFleet(ctx context.Context, c cli.Cluster, progress func(nodes, pods int)) (*fleet.Fleet, error) {
	plane, err := loadControlPlane(ctx, c)
	if err != nil {
		return nil, err
	}
	members := map[string]*snapshot.Snapshot{}
	clusters, _ := plane.Clusters()
	for _, name := range slices.Sorted(maps.Keys(c.Fleet.Members)) {
		if !slices.ContainsFunc(clusters, func(known *controlplane.Cluster) bool { return known.Name == name }) {
			return nil, fmt.Errorf("--cluster %s: the control plane's dump has no Cluster of that name", name)
		}
		member := c.Fleet.Members[name]
		member.Stdin = c.Stdin
		members[name], err = open(ctx, member, snapshot.WatchOptions{Name: name, MaxStaleness: defaultMaxStaleness}, progress)
		if err != nil {
			return nil, fmt.Errorf("cluster %s: %w", name, err)
		}
	}
	return fixedFleet(plane, members, c.Engine), nil
}

func fixedFleet(plane *controlplane.Fleet, members map[string]*snapshot.Snapshot, engine cli.Engine) *fleet.Fleet {
	estimators := map[string]*estimator.Estimator{}
	for name, member := range members {
		options := personalOptions(engine)
		options.ControlPlane = plane.Join(name)
		options.Peers = maps.Values(members)
		estimators[name] = estimator.New(member, options)
	}
	return fleet.Fixed(plane, estimators)
}

// awaitMembers takes a patience of 0 for no limit.
func awaitMembers(ctx context.Context, f *fleet.Fleet, patience time.Duration, progress func(nodes, pods int)) error {
	var last fleet.Size
	grew := time.Now()
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		if !f.Listed() && f.Failure() != nil {
			return false, fmt.Errorf("reading Karmada's Clusters: %w", f.Failure())
		}
		reading := !f.Listed() || !f.Karmada().Settled()
		var size fleet.Size
		for _, status := range fleet.Statuses(ctx, f.Members()) {
			size.Nodes += status.Nodes
			size.Pods += status.Pods
			reading = reading || status.State == fleet.Reading
		}
		if size != last {
			last = size
			grew = time.Now()
			progress(size.Nodes, size.Pods)
		}
		return !reading || patience > 0 && time.Since(grew) > patience, nil
	})
}
