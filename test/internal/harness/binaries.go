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
// Unless KUBE_BIN names a folder that has it, it is built once for each set of module versions.
func KubeBinary(t testing.TB, name string) string {
	t.Helper()
	if dir := os.Getenv("KUBE_BIN"); dir != "" {
		return filepath.Join(dir, name)
	}
	versions, err := kubeVersions()
	Check(t, err)
	path := Path(t, "bin", "kube", fmt.Sprintf("%.6x", sha256.Sum256([]byte(versions))), name)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		t.Logf("building %s, which takes minutes the first time", name)
		Check(t, build(Path(t, "test"), kubeTools[name], path))
	}
	return path
}

var kubeVersions = sync.OnceValues(func() (string, error) {
	return goCommand("", "list", "-m", "k8s.io/kubernetes", kubeTools["etcd"])
})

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
