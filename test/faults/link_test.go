package faults

import (
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// link is a TCP path to an API server that can go silent, as when a firewall forgets its flows.
// A connection that has met silence stays open and never carries another byte, so a client
// recovers only by giving it up.
type link struct {
	kubeconfig string
	// era is odd during a silence. A connection works only in the even era that it began in.
	era atomic.Int64
}

func newLink(t *testing.T, plane *harness.Plane) *link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	config := rest.CopyConfig(plane.Config)
	config.Host = "https://" + listener.Addr().String()
	l := &link{kubeconfig: harness.WriteKubeconfig(t, config)}

	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { l.carry(client, strings.TrimPrefix(plane.Config.Host, "https://")) })
		}
	})
	// Servers are started after their links and so are killed first, which ends every connection.
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return l
}

func (l *link) silence() { l.era.Add(1) }
func (l *link) restore() { l.era.Add(1) }

func (l *link) carry(client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	era := l.era.Load()
	alive := func() bool { return era%2 == 0 && l.era.Load() == era }
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	var replies sync.WaitGroup
	replies.Go(func() {
		_, _ = io.Copy(gate{client, alive}, server)
		if alive() {
			_ = client.Close()
		}
	})
	_, _ = io.Copy(gate{server, alive}, client)
	_ = server.Close()
	replies.Wait()
}

// gate drops what is written while it is not open.
type gate struct {
	to   io.Writer
	open func() bool
}

func (g gate) Write(p []byte) (int, error) {
	if !g.open() {
		return len(p), nil
	}
	return g.to.Write(p)
}
