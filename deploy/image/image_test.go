package main

import (
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func first[T partial.Describable](t *testing.T, index v1.ImageIndex) T {
	all, err := partial.Manifests(index)
	check(t, err)
	return all[0].(T)
}

func TestBothEntryPointsRun(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the image's programs are for Linux")
	}
	file, oci, root := filepath.Join(t.TempDir(), "image.tar"), t.TempDir(), t.TempDir()
	check(t, run("", file, []string{runtime.GOARCH}))
	check(t, exec.Command("tar", "-xf", file, "-C", oci).Run())
	archive, err := layout.ImageIndexFromPath(oci)
	check(t, err)
	check(t, validate.Index(archive))
	image := first[v1.Image](t, first[v1.ImageIndex](t, archive))
	unpack := exec.Command("tar", "-xf", "-", "-C", root)
	unpack.Stdin = mutate.Extract(image)
	check(t, unpack.Run())

	config, err := image.ConfigFile()
	check(t, err)
	for program, want := range map[string]string{config.Config.Entrypoint[0]: "doctor", "/bin/karmada-scheduler-estimator": "--cluster-name"} {
		if out, err := exec.Command(filepath.Join(root, program), "--help").CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v, and no %q in %s", program, err, want, out)
		}
	}
	if authorities, _ := os.ReadFile(filepath.Join(root, "etc/ssl/certs/ca-certificates.crt")); !strings.Contains(string(authorities), "BEGIN") {
		t.Error("the image has no authorities")
	}

	server := httptest.NewServer(registry.New(registry.Logger(log.New(t.Output(), "", 0))))
	defer server.Close()
	repository := strings.TrimPrefix(server.URL, "http://") + "/headroom"
	if err := run(repository, "", nil); err == nil {
		t.Error("a push without a tag was taken")
	}
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	check(t, run(repository+":1", "", []string{runtime.GOARCH}))
	tag, err := name.NewTag(repository + ":1")
	check(t, err)
	pushed, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	check(t, err)
	check(t, validate.Image(pushed))
}
