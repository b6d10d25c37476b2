// Image builds Headroom's container image with no daemon. It runs in this folder, and is a module of its own so that
// the product does not depend on what it needs.
package main

import (
	"archive/tar"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func main() {
	log.SetFlags(0)
	push := flag.String("push", "", "push to `REPOSITORY:TAG`, with Docker's stored credentials")
	file := flag.String("file", "", "without -push, write an OCI archive to `FILE`")
	architectures := flag.String("architectures", "amd64,arm64", "what to build for")
	flag.Parse()
	if err := run(*push, *file, strings.Split(*architectures, ",")); err != nil {
		log.Fatal(err)
	}
}

func run(push, file string, architectures []string) error {
	store := func(index v1.ImageIndex) error { return writeArchive(file, index) }
	if push != "" {
		// The chart asks for its own version, so the tag "latest" is no use as a default.
		tag, err := name.NewTag(push, name.StrictValidation)
		if err != nil {
			return fmt.Errorf("want REGISTRY/REPOSITORY:TAG: %w", err)
		}
		store = func(index v1.ImageIndex) error {
			return remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain))
		}
	} else if file == "" {
		return errors.New("give -push or -file")
	}
	index, err := buildIndex(architectures)
	if err != nil {
		return err
	}
	return store(index)
}

func writeArchive(path string, index v1.ImageIndex) (err error) {
	folder, err := os.MkdirTemp("", "headroom-image")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	oci, err := layout.Write(folder, empty.Index)
	if err != nil {
		return err
	}
	if err := oci.AppendIndex(
		index,
		layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": "headroom"}),
	); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(file)
	return errors.Join(archive.AddFS(os.DirFS(folder)), archive.Close(), file.Close())
}
