package harness

import (
	"errors"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
)

// Ports are handed out below the range that kernels use for outgoing connections, so that none is
// taken while its server starts or restarts.
const firstPort, endPort, blockSize = 11000, 32000, 1000

// portBlock is a range of ports that no other test process uses, since this one listens on the first.
type portBlock struct {
	first int
	claim net.Listener // the garbage collector would close it if it were not kept
	used  atomic.Int32
}

var ownPorts = sync.OnceValues(claimPorts)

func claimPorts() (*portBlock, error) {
	for first := firstPort; first < endPort; first += blockSize {
		if claim, err := net.Listen("tcp", loopback(first)); err == nil {
			return &portBlock{first: first, claim: claim}, nil
		}
	}
	return nil, errors.New("every block of ports is taken: run fewer suites side by side, with -p")
}

// FreeAddress returns a loopback host:port that nothing listens on, and that no other suite is given.
func FreeAddress(t testing.TB) string {
	t.Helper()
	block, err := ownPorts()
	Check(t, err)
	for range blockSize {
		address := loopback(block.first + int(block.used.Add(1))%blockSize)
		if l, err := net.Listen("tcp", address); err == nil {
			Check(t, l.Close())
			return address
		}
	}
	t.Fatal("no free port on loopback")
	return ""
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// Port returns the port of a host:port.
func Port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}
