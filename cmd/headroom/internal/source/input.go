package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// Stdin is the file name that stands for standard input.
const Stdin = "-"

// maxKubeconfigBytes spares reading a large dump just to see that it is no kubeconfig.
const maxKubeconfigBytes = 8 << 20

// ErrNoCluster is an Input that names nothing, where kubectl's rules find no kubeconfig either.
var ErrNoCluster = errors.New("no cluster to read")

// Input is one cluster: the made-up one, a dump, or else the API server of a kubeconfig.
type Input struct {
	Demo       bool
	Files      []string
	Kubeconfig Kubeconfig
	// live reaches that API server, once the Input has been opened.
	live *rest.Config
}

// Offline reports whether the cluster exists only while the process runs.
func (in *Input) Offline() bool { return in.Demo || len(in.Files) > 0 }

// open reads a member's dump, or prepares to follow a live one.
func (in *Input) open(cmd *cobra.Command, name string, config fleet.Config, progress func(fleet.Size)) (s *snapshot.Snapshot, err error) {
	switch {
	case in.Demo:
		s = snapshot.Demo()
	case len(in.Files) > 0:
		s = snapshot.New()
	default:
		in.live, err = in.Kubeconfig.follow()
		if clientcmd.IsEmptyConfig(err) {
			return nil, ErrNoCluster
		} else if err != nil {
			return nil, fmt.Errorf("kubeconfig: %w", err)
		}
		return config.WatchMember(name, in.live)
	}
	s.SetKinds(config.ControlPlane.Kinds)
	var size fleet.Size
	count := func(object runtime.Object) error {
		switch object.(type) {
		case *corev1.Node:
			size.Nodes++
		case *corev1.Pod:
			size.Pods++
		}
		progress(size)
		return cmd.Context().Err()
	}
	return s, EachFile(cmd, in.Files, func(name string, r io.Reader) error { return s.Load(name, r, count) })
}

// EachFile is manifest.EachFile with the command's standard input, on which a read ends when the command is interrupted.
func EachFile(cmd *cobra.Command, paths []string, read func(name string, r io.Reader) error) error {
	r, w := io.Pipe()
	if slices.Contains(paths, Stdin) {
		ctx := cmd.Context()
		context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })
		go func() {
			_, err := io.Copy(w, cmd.InOrStdin())
			w.CloseWithError(err)
		}()
	}
	return manifest.EachFile(paths, r, read)
}

// Member is one --cluster NAME=SOURCE. It has a server's address, or else an Input.
type Member struct {
	Name    string
	address string
	Input
}

func parseMembers(values []string) (members []Member, err error) {
	for _, value := range values {
		name, text, _ := strings.Cut(value, "=")
		if name == "" || text == "" {
			return nil, fmt.Errorf("--cluster %q is not NAME=SOURCE, such as east=east.yaml or east=127.0.0.1:10352", value)
		}
		if slices.ContainsFunc(members, func(m Member) bool { return m.Name == name }) {
			return nil, fmt.Errorf("--cluster %s is given twice", name)
		}
		m := Member{Name: name}
		path, context, _ := strings.Cut(text, "#")
		switch _, err := os.Stat(text); {
		case isKubeconfig(text):
			m.Kubeconfig = Kubeconfig{Path: text}
		case text == Stdin || err == nil:
			m.Files = []string{text}
		case isKubeconfig(path):
			m.Kubeconfig = Kubeconfig{Path: path, Context: context}
		case isAddress(text):
			m.address = text
		default:
			return nil, fmt.Errorf("--cluster %s: %q is neither HOST:PORT nor a file: %w", name, text, errors.Unwrap(err))
		}
		members = append(members, m)
	}
	return members, nil
}

// isKubeconfig never reads a pipe, which could not be read again.
func isKubeconfig(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxKubeconfigBytes {
		return false
	}
	text, _ := os.ReadFile(path)
	if !bytes.Contains(text, []byte("clusters")) || !bytes.Contains(text, []byte("context")) {
		return false // which spares most dumps from being parsed twice
	}
	config, err := clientcmd.Load(text)
	return err == nil && len(config.Clusters) > 0
}
