// Package cli tests the command line as a user meets it: the built binary, run from a shell in a
// folder that has the examples.
package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var etcd = harness.Shared(func(t testing.TB) *harness.Etcd { return harness.StartEtcd(t) })

// shell runs command lines in a scratch folder with examples/, deploy/ and bin/headroom. The
// developer's own kubeconfig is out of its sight.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func newShell(t *testing.T) *shell {
	t.Helper()
	dir := t.TempDir()
	bin := filepath.Join(dir, "bin")
	harness.Check(t, os.Mkdir(bin, 0o755))
	harness.Check(t, os.Symlink(harness.HeadroomBinary(t), filepath.Join(bin, "headroom")))
	for _, folder := range []string{"examples", "deploy"} {
		harness.Check(t, os.Symlink(harness.Path(t, folder), filepath.Join(dir, folder)))
	}
	path := strings.Join([]string{bin, harness.Path(t, "bin", "tools"), os.Getenv("PATH")}, string(os.PathListSeparator))
	return &shell{t: t, dir: dir, env: []string{"PATH=" + path, "HOME=" + dir}}
}

func (sh *shell) write(name, text string) {
	sh.t.Helper()
	harness.Check(sh.t, os.WriteFile(filepath.Join(sh.dir, name), []byte(text), 0o600))
}

func (sh *shell) read(name string) string {
	sh.t.Helper()
	data, err := os.ReadFile(filepath.Join(sh.dir, name))
	harness.Check(sh.t, err)
	return string(data)
}

func (sh *shell) command(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "sh", "-c", line)
	cmd.Dir = sh.dir
	cmd.Env = sh.env
	cmd.WaitDelay = harness.Patience
	return cmd
}

// result is how a command line ended.
type result struct {
	t              *testing.T
	line           string
	stdout, stderr string
	status         int
}

func (sh *shell) run(line string) result {
	sh.t.Helper()
	ctx, cancel := context.WithTimeout(sh.t.Context(), harness.Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := sh.command(ctx, line)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		sh.t.Fatalf("%s: %v", line, err)
	}
	return result{t: sh.t, line: line, stdout: stdout.String(), stderr: stderr.String(), status: cmd.ProcessState.ExitCode()}
}

// want checks the exit status, and that each part is in the output, however that was wrapped.
func (r result) want(status int, parts ...string) result {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%s: exit status %d, want %d\n%s%s", r.line, r.status, status, r.stdout, r.stderr)
	}
	words := strings.Join(strings.Fields(r.stdout+r.stderr), " ")
	for _, part := range parts {
		if !strings.Contains(words, part) {
			r.t.Errorf("%s: no %q in:\n%s%s", r.line, part, r.stdout, r.stderr)
		}
	}
	return r
}

func (sh *shell) decode(line string, into proto.Message) {
	sh.t.Helper()
	harness.Check(sh.t, protojson.Unmarshal([]byte(sh.run(line+" -o json").want(0).stdout), into))
}

func (sh *shell) estimate(flags string) *headroompb.EstimateResponse {
	sh.t.Helper()
	e := &headroompb.EstimateResponse{}
	sh.decode("headroom estimate "+flags, e)
	return e
}

// wantFits checks that an estimate is exactly so many replicas.
func (sh *shell) wantFits(flags string, want int32) *headroompb.EstimateResponse {
	sh.t.Helper()
	e := sh.estimate(flags)
	if e.GetMaxReplicas() != want || !e.GetExact() {
		sh.t.Errorf("estimate %s: got %v, want exactly %d", flags, e, want)
	}
	return e
}
