package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

// load serves a cluster in this process. A large one may take as long as it needs, but an API
// server that sends no node or pod for the length of timeout is given up.
func load(cmd *cobra.Command, open Opener, cluster Cluster, timeout time.Duration) (*client, error) {
	if slices.Contains(cluster.Files, stdinName) {
		cluster.Stdin = stdin(cmd)
	}
	ctx, cancel := context.WithCancelCause(cmd.Context())
	p := &progress{out: cmd.ErrOrStderr()}
	if cluster.Config != nil && timeout > 0 {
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
	return &client{
		api:     headroompb.NewHeadroomServiceClient(conn),
		fleet:   headroompb.NewFleetServiceClient(conn),
		timeout: timeout,
		close: func() {
			closeConn()
			cancel(nil)
		},
	}, nil
}

// progress follows a cluster as it loads.
type progress struct {
	out         io.Writer
	nodes, pods atomic.Int64
	// giveUp, if set, is called when the counts have stood still for timeout.
	giveUp  func()
	timeout time.Duration
}

func (p *progress) set(nodes, pods int) {
	p.nodes.Store(int64(nodes))
	p.pods.Store(int64(pods))
}

// watch reports until loaded is closed. A terminal gets one line that is redrawn and then erased.
// A log gets a line now and then, and only about a large cluster.
func (p *progress) watch(loaded <-chan struct{}) {
	const (
		eraseLine    = "\r\x1b[K"
		largeCluster = 10_000 // nodes and pods
	)
	_, terminal := display.TerminalWidth(p.out)
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	var objects int64
	lastChange := time.Now()
	nextReport := time.Now().Add(time.Second)
	drawn := false
	for {
		select {
		case <-loaded:
			if drawn {
				fmt.Fprint(p.out, eraseLine)
			}
			return
		case <-ticker.C:
		}
		now := time.Now()
		nodes := p.nodes.Load()
		pods := p.pods.Load()
		if nodes+pods != objects {
			objects = nodes + pods
			lastChange = now
		} else if p.giveUp != nil && now.Sub(lastChange) > p.timeout {
			p.giveUp()
		}
		line := "Loading the cluster"
		if objects > 0 {
			line += fmt.Sprintf(": %s nodes, %s pods", display.Count(nodes), display.Count(pods))
		}
		switch {
		case now.Before(nextReport):
		case terminal:
			fmt.Fprint(p.out, eraseLine+line)
			drawn = true
		case objects >= largeCluster:
			fmt.Fprintln(p.out, line)
			nextReport = now.Add(5 * time.Second)
		}
	}
}
