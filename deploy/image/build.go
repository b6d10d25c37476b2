package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// This file says what is in the image. ../Dockerfile says the same.

func buildIndex(architectures []string) (index v1.ImageIndex, _ error) {
	index = empty.Index
	for _, architecture := range architectures {
		platform := v1.Platform{OS: "linux", Architecture: architecture}
		image, err := buildImage(platform)
		if err != nil {
			return nil, fmt.Errorf("building for %s: %w", architecture, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return index, nil
}

func buildImage(platform v1.Platform) (v1.Image, error) {
	program, err := compile(platform)
	if err != nil {
		return nil, err
	}
	layer, err := layerWith(program)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: "65532:65532", Entrypoint: []string{"/bin/headroom"}, Cmd: []string{"serve"}, Env: []string{"PATH=/bin"},
			ExposedPorts: map[string]struct{}{"10352/tcp": {}, "10351/tcp": {}, "8080/tcp": {}},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

func compile(platform v1.Platform) (program []byte, err error) {
	folder, err := os.MkdirTemp("", "headroom-build")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	path := filepath.Join(folder, "headroom")
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", path, "./cmd/headroom")
	cmd.Dir, cmd.Stderr = filepath.Join("..", ".."), os.Stderr
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOOS="+platform.OS, "GOARCH="+platform.Architecture)
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// publicAuthorities leaves out those that are trusted only in part, which a PEM file cannot express.
func publicAuthorities() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

func layerWith(program []byte) (v1.Layer, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	var err error
	add := func(header tar.Header, content []byte) {
		header.Size = int64(len(content))
		if err = errors.Join(err, archive.WriteHeader(&header)); err == nil {
			_, err = archive.Write(content)
		}
	}
	for _, folder := range []string{"bin/", "etc/", "etc/ssl/", "etc/ssl/certs/"} {
		add(tar.Header{Name: folder, Mode: 0o755}, nil)
	}
	add(tar.Header{Name: "bin/headroom", Mode: 0o755}, program)
	add(tar.Header{Name: "bin/karmada-scheduler-estimator", Mode: 0o777, Typeflag: tar.TypeSymlink, Linkname: "headroom"}, nil)
	add(tar.Header{Name: "etc/ssl/certs/ca-certificates.crt", Mode: 0o644}, publicAuthorities())
	if err = errors.Join(err, archive.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
