package harness

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// kubeTools maps each control-plane program to its package, a tool of test/go.mod.
var kubeTools = map[string]string{
	"etcd":                    "go.etcd.io/etcd/server/v3",
	"kube-apiserver":          "k8s.io/kubernetes/cmd/kube-apiserver",
	"kube-scheduler":          "k8s.io/kubernetes/cmd/kube-scheduler",
	"kube-controller-manager": "k8s.io/kubernetes/cmd/kube-controller-manager",
}

var repoRoot = sync.OnceValues(func() (string, error) {
	return goCommand("", "list", "-m", "-f", "{{.Dir}}", "github.com/headroom-k8s/headroom")
})

// Path returns the absolute path of a file in the repository.
func Path(t testing.TB, elem ...string) string {
	t.Helper()
	root, err := repoRoot()
	Check(t, err)
	return filepath.Join(root, filepath.Join(elem...))
}

// KubeBinary returns the path of etcd, kube-apiserver, kube-scheduler or kube-controller-manager.
// Unless KUBE_BIN names a folder that has them, they are built once for each set of module versions,
// which takes minutes.
func KubeBinary(t testing.TB, name string) string {
	t.Helper()
	if dir := os.Getenv("KUBE_BIN"); dir != "" {
		return filepath.Join(dir, name)
	}
	dir, err := buildKube()
	Check(t, err)
	return filepath.Join(dir, name)
}

// buildKube builds all four programs at once, so that no compiler slows down a test that is under way.
var buildKube = sync.OnceValues(func() (string, error) {
	root, err := repoRoot()
	if err != nil {
		return "", err
	}
	versions, err := goCommand("", "list", "-m", "k8s.io/kubernetes", kubeTools["etcd"])
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "bin", "kube", fmt.Sprintf("%.6x", sha256.Sum256([]byte(versions))))
	return dir, withLockedFolder(dir, func() error {
		for name, pkg := range kubeTools {
			path := filepath.Join(dir, name)
			if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err := build(filepath.Join(root, "test"), pkg, path); err != nil {
				return err
			}
		}
		return nil
	})
})

// withLockedFolder makes a folder, and does some work while other test processes wait for their turn at it.
func withLockedFolder(dir string, work func() error) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }() // which releases the lock
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", dir, err)
	}
	return work()
}

// HeadroomBinary returns HEADROOM_BIN, or else builds ./cmd/headroom, once in a test process.
func HeadroomBinary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("HEADROOM_BIN"); path != "" {
		return path
	}
	path, err := buildHeadroom()
	Check(t, err)
	return path
}

var buildHeadroom = sync.OnceValues(func() (string, error) {
	root, err := repoRoot()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", "test", "headroom")
	return path, build(root, "./cmd/headroom", path)
})

// build moves the program into place whole, since test processes may build side by side.
func build(dir, pkg, path string) error {
	partial := fmt.Sprintf("%s.%d", path, os.Getpid())
	if _, err := goCommand(dir, "build", "-o", partial, pkg); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

func goCommand(dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
