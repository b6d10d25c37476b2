package harness

import "syscall"

// dieWithParent ends a child even when a panic or a timeout skips the test's clean-ups.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
