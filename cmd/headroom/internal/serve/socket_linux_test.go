package serve

import (
	"errors"
	"net"
	"syscall"
	"testing"

	"golang.org/x/net/nettest"
	"golang.org/x/sys/unix"
)

// quietPair is a quiet connection on loopback, and the ordinary one at its other end.
func quietPair() (served, dialled net.Conn, stop func(), err error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, nil, nil, err
	}
	defer func() { err = errors.Join(err, listener.Close()) }()
	if dialled, err = net.Dial("tcp", listener.Addr().String()); err != nil {
		return nil, nil, nil, err
	}
	served, err = quietly(listener).Accept()
	return served, dialled, func() { _, _ = served.Close(), dialled.Close() }, err
}

func TestQuietConnectionsBehaveAsAnyOther(t *testing.T) { nettest.TestConn(t, quietPair) }

func TestAQuietConnectionNoticesALostPeer(t *testing.T) {
	served, dialled, stop, err := quietPair()
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	var timeout int
	if failed := served.(*quietConn).socket.Control(func(fd uintptr) {
		timeout, err = unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)
	}); failed != nil || err != nil || timeout != 20_000 {
		t.Errorf("unacknowledged data times out after %d ms (%v, %v), want 20 s", timeout, failed, err)
	}

	if err := errors.Join(dialled.(*net.TCPConn).SetLinger(0), dialled.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := served.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("reading after a reset: got %v", err)
	}
}
