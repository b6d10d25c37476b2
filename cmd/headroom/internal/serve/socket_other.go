//go:build !linux

package serve

import "net"

func quietly(listener *net.TCPListener) net.Listener { return listener }
