package serve

import (
	"errors"
	"net"
	"syscall"
	"unsafe"
)

// quietly makes a listener's connections read and write without telling the Go scheduler, which is
// safe because their sockets never block. Told of a system call, the scheduler wakes a thread to
// watch over it, and an otherwise idle server pays that on every request.
func quietly(listener *net.TCPListener) net.Listener { return quietListener{listener} }

type quietListener struct{ *net.TCPListener }

func (l quietListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	socket, err := conn.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &quietConn{conn, socket}, nil
}

// quietConn leaves every outcome but success to its Conn: the end of the stream, and each error.
type quietConn struct {
	net.Conn
	socket syscall.RawConn
}

func (c *quietConn) Read(p []byte) (int, error) {
	if n := transfer(c.socket.Read, syscall.SYS_READ, p); n > 0 {
		return n, nil
	}
	return c.Conn.Read(p)
}

func (c *quietConn) Write(p []byte) (int, error) {
	n := transfer(c.socket.Write, syscall.SYS_WRITE, p)
	if n == len(p) {
		return n, nil
	}
	rest, err := c.Conn.Write(p[n:])
	return n + rest, err
}

// transfer makes one read or write as soon as the socket is ready, and returns the bytes moved.
func transfer(whenReady func(func(fd uintptr) bool) error, call uintptr, p []byte) (moved int) {
	_ = whenReady(func(fd uintptr) bool {
		n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		if errno == 0 {
			moved = int(n)
		}
		return errno != syscall.EAGAIN
	})
	return moved
}
