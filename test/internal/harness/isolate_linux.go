package harness

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const isolated = "HEADROOM_TEST_ISOLATED"

// Isolate runs a top-level test again, in a network namespace that has nothing but loopback. It is for programs that listen
// on every interface. It reports true in there, and false to the first run, which is then over.
func Isolate(t *testing.T) bool {
	if os.Getenv(isolated) != "" {
		raiseLoopback(t)
		return true
	}
	inside := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(name, args...)
		cmd.SysProcAttr = dieWithParent()
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
		return cmd
	}
	if err := inside("true").Run(); err != nil {
		t.Skipf("this machine allows no network namespace: %v", err)
	}
	// Nothing can be downloaded in there.
	KubeBinary(t, "etcd")
	env := append(os.Environ(), isolated+"=1", "HEADROOM_BIN="+HeadroomBinary(t))
	args := []string{"-test.v", "-test.run=^" + t.Name() + "$"}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.timeout" {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	cmd := inside(os.Args[0], args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, t.Output(), t.Output()
	Check(t, cmd.Run())
	return false
}

// ResolveToLoopback makes a name known to every program in the namespace of [Isolate].
func ResolveToLoopback(t *testing.T, name string) {
	if os.Getenv(isolated) == "" {
		t.Fatal("the test is not isolated")
	}
	Check(t, unix.Mount(WriteFile(t, "hosts", []byte("127.0.0.1 localhost "+name+"\n")), "/etc/hosts", "", unix.MS_BIND, ""))
}

func raiseLoopback(t *testing.T) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	Check(t, err)
	request, err := unix.NewIfreq("lo")
	Check(t, err)
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	Check(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
	Check(t, unix.Close(socket))
}
