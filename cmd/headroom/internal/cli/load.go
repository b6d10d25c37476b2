package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

// load serves a cluster in this process. A large one may take as long as it needs, but an API
// server that sends no node or pod for the length of timeout is given up.
func load(cmd *cobra.Command, open Opener, cluster Cluster, timeout time.Duration) (*client, error) {
	if slices.Contains(cluster.allFiles(), stdinName) {
		cluster.Stdin = stdin(cmd)
	}
	ctx, cancel := context.WithCancelCause(cmd.Context())
	p := &progress{out: cmd.ErrOrStderr(), subject: "cluster"}
	if cluster.Fleet != nil {
		p.subject = "fleet"
	}
	if cluster.Config != nil && cluster.Fleet == nil && timeout > 0 {
		p.timeout = timeout
		p.giveUp = func() {
			cancel(
				fmt.Errorf(
					"the API server at %s sent nothing for %v: check that kubectl reaches it, or raise --timeout",
					cluster.Config.Host,
					timeout,
				),
			)
		}
	}
	loaded := make(chan struct{})
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		p.watch(loaded)
	}()
	conn, closeConn, err := open(ctx, cluster, p.set)
	close(loaded)
	<-watched
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		cancel(nil)
		return nil, err
	}
	c := newClient(conn, timeout, func() {
		closeConn()
		cancel(nil)
	})
	c.isFleet = cluster.Fleet != nil
	return c, nil
}

// progress follows a cluster as it loads.
type progress struct {
	out         io.Writer
	subject     string
	nodes, pods atomic.Int64
	// giveUp, if set, is called when the counts have stood still for timeout.
	giveUp  func()
	timeout time.Duration
}

func (p *progress) set(nodes, pods int) {
	p.nodes.Store(int64(nodes))
	p.pods.Store(int64(pods))
}

// watch reports until loaded is closed. A log hears only of a large cluster.
func (p *progress) watch(loaded <-chan struct{}) {
	const largeCluster = 10_000 // nodes and pods
	var objects int64
	lastChange := time.Now()
	display.Progress(p.out, loaded, func() (line string, worthLogging bool) {
		nodes := p.nodes.Load()
		pods := p.pods.Load()
		if nodes+pods != objects {
			objects = nodes + pods
			lastChange = time.Now()
		} else if p.giveUp != nil && time.Since(lastChange) > p.timeout {
			p.giveUp()
		}
		line = "Loading the " + p.subject
		if objects > 0 {
			line += fmt.Sprintf(": %s nodes, %s pods", display.Count(nodes), display.Count(pods))
		}
		return line, objects >= largeCluster
	})
}

func (c Cluster) allFiles() []string {
	files := slices.Clone(c.Files)
	if c.Fleet != nil {
		for _, member := range c.Fleet.Members {
			files = append(files, member.Files...)
		}
	}
	return files
}
