// Package source turns flags into a fleet, for `headroom serve` and for every command. One member is a fleet of one.
//
// A Source says where the clusters are, and Open makes the fleet. The Flags of a command add to that a running server,
// and Connect returns a client of that server, or of one in this process.
package source

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/demo"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/autoscaling"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// Source says where a fleet's clusters are, and how to read them.
type Source struct {
	// Input is the only member, which Name names. If Whole is set, it is the control plane instead.
	Input
	Name  string
	Whole bool
	// Karmada is a live control plane, if its Path is set or a command has found one by kubectl's rules.
	Karmada Kubeconfig
	// NeedsKarmada has it read even if no estimate needs it.
	NeedsKarmada bool
	// Members are for a control plane that is not live. MembersSuffice says that the question needs no binding.
	Members        []Member
	MembersSuffice bool
	// Config is for every member. Complete and Open fill in what follows from the fields here.
	Config fleet.Config

	// The rest are flags that Complete turns into Config, if the command has them.
	hasEstimatorFlags, growth, expendable bool
	kindsFile, poolsFile                  string
	foundKarmada                          bool
}

func (s *Source) hasKarmada() bool { return s.Karmada.Path != "" || s.foundKarmada }

// Open returns the fleet, which is not yet running. It tells progress how much of a dump it has read.
func (s *Source) Open(cmd *cobra.Command, progress func(fleet.Size)) (_ *fleet.Fleet, err error) {
	s.Config.ControlPlane.Cluster = s.Name
	s.Config.ControlPlane.MaxStaleness = s.Config.Watch.MaxStaleness
	if wanted := s.Config.ControlPlane; s.hasKarmada() && (s.Whole || s.NeedsKarmada || wanted.Templates || wanted.Assignments) {
		s.Config.Karmada, err = s.Karmada.follow()
		if err != nil {
			return nil, fmt.Errorf("--karmada-kubeconfig: %w", err)
		}
	}
	if s.Whole && s.hasKarmada() {
		return fleet.New(s.Config)
	}

	plane, members, err := s.read(cmd, progress)
	if err != nil {
		return nil, err
	}
	estimators := map[string]*estimator.Estimator{}
	for name, member := range members {
		options := s.Config.Estimator
		options.NodePools = autoscaling.In(name, options.NodePools)
		if plane != nil {
			options.ControlPlane = plane.Join(name)
			options.Peers = maps.Values(members)
		} else if s.Config.Karmada != nil {
			options.ControlPlane, err = controlplane.Watch(s.Config.Karmada, s.Config.ControlPlane)
			if err != nil {
				return nil, err
			}
		}
		estimators[name] = estimator.New(member, options)
	}
	return fleet.Fixed(plane, estimators), nil
}

// read returns the members by name, and the control plane of a whole fleet.
func (s *Source) read(cmd *cobra.Command, progress func(fleet.Size)) (*controlplane.Fleet, map[string]*snapshot.Snapshot, error) {
	if !s.Whole {
		only, err := s.open(cmd, s.Name, s.Config, progress)
		return nil, map[string]*snapshot.Snapshot{s.Name: only}, err
	}
	if s.Demo {
		return demo.Fleet()
	}
	plane, err := s.readControlPlane(cmd)
	if err != nil {
		return nil, nil, err
	}
	members := map[string]*snapshot.Snapshot{}
	clusters, _ := plane.Clusters()
	for _, m := range s.Members {
		switch {
		case m.address != "":
			return nil, nil, fmt.Errorf("--cluster %s: give a dump or a kubeconfig, or ask a fleet server with --server", m.Name)
		case !slices.ContainsFunc(clusters, func(known *controlplane.Cluster) bool { return known.Name == m.Name }):
			return nil, nil, fmt.Errorf("--cluster %s: the control plane's dump has no Cluster of that name", m.Name)
		}
		members[m.Name], err = m.open(cmd, m.Name, s.Config, progress)
		if err != nil {
			return nil, nil, fmt.Errorf("cluster %s: %w", m.Name, err)
		}
	}
	snapshot.MadeAlike(slices.DeleteFunc(slices.Collect(maps.Values(members)), (*snapshot.Snapshot).Live)...)
	return plane, members, nil
}

var errNoBinding = errors.New(
	"--from-file: found no binding of a workload, so nothing is known to run anywhere: dump resourcebindings with -A",
)

// readControlPlane reads a dump. Without any, the control plane has just the members' Clusters.
func (s *Source) readControlPlane(cmd *cobra.Command) (*controlplane.Fleet, error) {
	var objects []runtime.Object
	err := EachFile(cmd, s.Files, func(name string, r io.Reader) error {
		return manifest.Read(name, r, func(object runtime.Object) error {
			objects = append(objects, object)
			return cmd.Context().Err()
		})
	})
	if err != nil {
		return nil, err
	}
	if len(s.Files) == 0 {
		for _, m := range s.Members {
			cluster := &unstructured.Unstructured{}
			cluster.SetGroupVersionKind(schema.FromAPIVersionAndKind("cluster.karmada.io/v1alpha1", "Cluster"))
			cluster.SetName(m.Name)
			objects = append(objects, cluster)
		}
	}
	plane, err := controlplane.LoadFleet(objects, s.Kinds())
	if err != nil {
		return nil, fmt.Errorf("--from-file: %w", err)
	}
	if _, bindings, _ := plane.Scheduling(); len(bindings) == 0 && !s.MembersSuffice {
		return nil, errNoBinding
	}
	return plane, nil
}
