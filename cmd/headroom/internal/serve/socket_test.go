package serve

import (
	"errors"
	"net"
	"testing"

	"golang.org/x/net/nettest"
)

func TestQuietConnectionsBehaveAsAnyOther(t *testing.T) {
	nettest.TestConn(t, func() (served, dialled net.Conn, stop func(), err error) {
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
	})
}
