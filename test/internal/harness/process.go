package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Process is a running program. Its output goes to a log file.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Start runs a program until the test ends.
func Start(t testing.TB, path string, args ...string) *Process {
	t.Helper()
	return StartCommand(t, exec.Command(path, args...))
}

// StartCommand is [Start] for a command that needs its own environment or folder.
func StartCommand(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{cmd: cmd, logPath: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.logPath)
	Check(t, err)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = dieWithParent()
	Check(t, cmd.Start())
	Check(t, log.Close())
	go func() {
		_ = cmd.Wait() // Wait reports the outcome, from cmd.ProcessState.
		close(p.exited)
	}()
	_, outlivesTest := t.(packageScope)
	t.Cleanup(func() {
		p.Kill()
		if !outlivesTest && t.Failed() {
			t.Log(p.lastWords())
		}
	})
	return p
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal and does not wait.
func (p *Process) Signal(t testing.TB, signal os.Signal) {
	t.Helper()
	Check(t, p.cmd.Process.Signal(signal))
}

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have exited already.
	<-p.exited
}

// Exited says whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the exit status once the process ends, or -1 if a signal ended it.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	Await(t, p.name()+" has exited", true, p.Exited)
	return p.cmd.ProcessState.ExitCode()
}

// Log returns all that the process has written so far.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// PeakMegabytes is the most memory that the process has had resident. It needs Linux.
func (p *Process) PeakMegabytes(t testing.TB) float64 {
	peak, err := PeakMegabytesOf(p.PID())
	Check(t, err)
	return peak
}

// PeakMegabytesOf fails once the process has exited.
func PeakMegabytesOf(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(line, &kibibytes)
	return kibibytes / 1024, err
}

// startPatience allows for a server that must first read a very large cluster.
const startPatience = 5 * time.Minute

// AwaitReady polls until ready returns nil. It ends the test at once if the process exits.
func (p *Process) AwaitReady(t testing.TB, ready func() error) {
	t.Helper()
	for deadline := time.Now().Add(startPatience); ; time.Sleep(pollInterval) {
		err := ready()
		if err == nil {
			return
		}
		if p.Exited() || time.Now().After(deadline) {
			t.Fatalf("%s did not become ready: %v\n%s", p.name(), err, p.lastWords())
		}
	}
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

func (p *Process) lastWords() string {
	log := p.Log()
	return fmt.Sprintf("end of the log of %s:\n%s", p.name(), log[max(0, len(log)-2000):])
}

// WriteFile writes a file that lasts as long as the test, and returns its path.
func WriteFile(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Check(t, os.WriteFile(path, data, 0o600))
	return path
}
