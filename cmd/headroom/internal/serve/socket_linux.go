package serve

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// quietly makes a listener's connections read and write without telling the Go scheduler, which is
// safe because their sockets never block. Told of a system call, the scheduler wakes a thread to
// watch over it, and an otherwise idle server pays that on every request. That thread also preempts
// long work, so something else must wake it often, as coreRation's ticker does.
func quietly(listener *net.TCPListener) net.Listener { return quietListener{listener} }

type quietListener struct{ *net.TCPListener }

// peerPatience is how long sent data may go unacknowledged. gRPC sets it only on a bare connection.
const peerPatience = 20 * time.Second

func (l quietListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	socket, err := conn.SyscallConn()
	if err == nil {
		// Where a sandbox lacks the option, the connection still serves.
		err = socket.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(peerPatience.Milliseconds()))
		})
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &quietConn{conn, socket}, nil
}

// quietConn leaves to its Conn the end of the stream, and what a full socket did not take.
type quietConn struct {
	net.Conn
	socket syscall.RawConn
}

func (c *quietConn) Read(p []byte) (int, error) {
	if n, err := transfer(c.socket.Read, "read", syscall.SYS_READ, p); n > 0 || err != nil {
		return n, err
	}
	return c.Conn.Read(p)
}

func (c *quietConn) Write(p []byte) (int, error) {
	n, err := transfer(c.socket.Write, "write", syscall.SYS_WRITE, p)
	if n == len(p) || err != nil {
		return n, err
	}
	rest, err := c.Conn.Write(p[n:])
	return n + rest, err
}

// transfer makes one read or write as soon as the socket is ready.
func transfer(whenReady func(func(fd uintptr) bool) error, name string, call uintptr, p []byte) (int, error) {
	var result struct {
		moved uintptr
		errno syscall.Errno
	}
	err := whenReady(func(fd uintptr) bool {
		result.moved, _, result.errno = syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		return result.errno != syscall.EAGAIN
	})
	switch {
	case err != nil || result.errno == syscall.EINTR:
		return 0, err
	case result.errno != 0:
		return 0, os.NewSyscallError(name, result.errno)
	}
	return int(result.moved), nil
}
