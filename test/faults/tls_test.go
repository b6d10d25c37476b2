package faults

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// secretVolume is a folder that changes as the kubelet changes a mounted Secret: the files are
// links through ..data, which is replaced in one step.
type secretVolume struct{ dir string }

func newSecretVolume(t *testing.T) secretVolume {
	t.Helper()
	v := secretVolume{t.TempDir()}
	for _, name := range []string{"tls.crt", "tls.key", "ca.crt"} {
		harness.Check(t, os.Symlink(filepath.Join("..data", name), v.path(name)))
	}
	return v
}

func (v secretVolume) path(name string) string { return filepath.Join(v.dir, name) }

func (v secretVolume) set(t *testing.T, cert, key, clientCA []byte) {
	t.Helper()
	content := t.TempDir()
	for name, data := range map[string][]byte{"tls.crt": cert, "tls.key": key, "ca.crt": clientCA} {
		harness.Check(t, os.WriteFile(filepath.Join(content, name), data, 0o600))
	}
	old, _ := os.Readlink(v.path("..data")) // There is none the first time.
	harness.Check(t, os.Symlink(content, v.path("..next")))
	harness.Check(t, os.Rename(v.path("..next"), v.path("..data")))
	harness.Check(t, os.RemoveAll(old))
}

// tlsServer is a server that demands certificates, all at first from one authority.
type tlsServer struct {
	*harness.Server
	volume         secretVolume
	ca             *harness.CA
	server, client harness.KeyPair
}

func serveTLS(t *testing.T) tlsServer {
	t.Helper()
	s := tlsServer{volume: newSecretVolume(t), ca: harness.NewCA(t)}
	s.server, s.client = s.ca.Issue(t, harness.Subject{Name: "server"}), s.ca.Issue(t, harness.Subject{Name: "scheduler"})
	s.volume.set(t, s.server.CertPEM, s.server.KeyPEM, s.ca.CertPEM)
	s.Server = launch(t, harness.ServerOptions{TLS: s.ca.ClientTLS(s.client), Flags: []string{
		"--kubeconfig=" + steadyMember(t).Kubeconfig, "--grpc-client-ca-file=" + s.volume.path("ca.crt"),
		"--grpc-auth-cert-file=" + s.volume.path("tls.crt"), "--grpc-auth-key-file=" + s.volume.path("tls.key"),
	}})
	s.AwaitAnswers(t)
	return s
}

// connect makes one call on a new connection.
func (s tlsServer) connect(t *testing.T, config *tls.Config) error {
	conn := harness.Dial(t, s.Address, config)
	defer func() { _ = conn.Close() }()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	_, err := karmadapb.NewEstimatorClient(conn).MaxAvailableReplicas(ctx, web(t).Requirements().Request(t, harness.New))
	return err
}

// presents connects as client, and checks that the server shows the wanted certificate.
func (s tlsServer) presents(t *testing.T, want *x509.Certificate, client harness.KeyPair) error {
	config := s.ca.ClientTLS(client)
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if got := state.PeerCertificates[0]; !got.Equal(want) {
			return fmt.Errorf("the server shows %v, want %v", got.Subject, want.Subject)
		}
		return nil
	}
	return s.connect(t, config)
}

func TestUnfitClientsAreRefused(t *testing.T) {
	t.Parallel()
	s := serveTLS(t)
	wantNoLeak := watchGoroutines(t, s.Server)
	// A Go client would withhold a certificate from an authority that the server does not list.
	insisting := func(pair harness.KeyPair) *tls.Config {
		config := s.ca.ClientTLS(pair)
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &config.Certificates[0], nil }
		return config
	}
	oldTLS := s.ca.ClientTLS(s.client)
	oldTLS.MaxVersion = tls.VersionTLS12
	for name, config := range map[string]*tls.Config{
		"plaintext":      nil,
		"no certificate": s.ca.ClientTLS(),
		"foreign":        insisting(harness.NewCA(t).Issue(t, harness.Subject{Name: "scheduler"})),
		"expired":        insisting(s.ca.Issue(t, harness.Subject{Name: "scheduler", NotAfter: time.Now().Add(-time.Hour)})),
		"TLS 1.2":        oldTLS,
	} {
		for range 10 {
			wantCode(t, name, s.connect(t, config), codes.Unavailable)
		}
	}
	harness.Check(t, s.connect(t, insisting(s.client)))
	wantNoLeak()
}

func TestCertificatesRotate(t *testing.T) {
	t.Parallel()
	s := serveTLS(t)
	wantNoLeak := watchGoroutines(t, s.Server)

	renewed := s.ca.Issue(t, harness.Subject{Name: "renewed", NotAfter: time.Now().Add(time.Hour)})
	s.volume.set(t, renewed.CertPEM, renewed.KeyPEM, s.ca.CertPEM)
	harness.Eventually(t, func() error { return s.presents(t, renewed.Cert, s.client) })
	harness.Await(t, "the expiry metric", renewed.Cert.NotAfter.Unix(), func() int64 {
		return int64(s.Metric(t, "headroom_certificate_expiry_timestamp_seconds", "certificate=server"))
	})

	// The client CA changes by way of a bundle of both, written in place.
	next := harness.NewCA(t)
	newcomer := next.Issue(t, harness.Subject{Name: "scheduler"})
	harness.Check(t, os.WriteFile(s.volume.path("ca.crt"), append(next.CertPEM, s.ca.CertPEM...), 0o600))
	harness.Eventually(t, func() error { return s.presents(t, renewed.Cert, newcomer) })
	harness.Check(t, s.presents(t, renewed.Cert, s.client))

	s.volume.set(t, renewed.CertPEM, renewed.KeyPEM, next.CertPEM)
	harness.Eventually(t, func() error {
		if s.connect(t, s.ca.ClientTLS(s.client)) == nil {
			return errors.New("a client of the retired authority can still connect")
		}
		return nil
	})
	harness.Check(t, s.presents(t, renewed.Cert, newcomer))
	// Karmada's one connection, made before all this, lives on.
	s.AwaitAnswer(t, web(t), room)
	wantNoLeak()
}

func TestBrokenFilesKeepTheOldCertificates(t *testing.T) {
	t.Parallel()
	s := serveTLS(t)
	wantNoLeak := watchGoroutines(t, s.Server)
	renewed := s.ca.Issue(t, harness.Subject{Name: "renewed"})
	for name, damage := range map[string]func(){
		"half a certificate": func() { s.volume.set(t, renewed.CertPEM[:200], renewed.KeyPEM, s.ca.CertPEM) },
		"another's key":      func() { s.volume.set(t, renewed.CertPEM, s.server.KeyPEM, s.ca.CertPEM) },
		"an empty client CA": func() { s.volume.set(t, s.server.CertPEM, s.server.KeyPEM, nil) },
		"no files":           func() { harness.Check(t, os.Remove(s.volume.path("..data"))) },
	} {
		damage()
		harness.Check(t, s.presents(t, s.server.Cert, s.client))
		wantCode(t, "no certificate, after "+name, s.connect(t, s.ca.ClientTLS()), codes.Unavailable)
	}
	if !strings.Contains(s.Log(), "Keeping the last good TLS files") {
		t.Error("the log says nothing of the broken files")
	}
	s.volume.set(t, renewed.CertPEM, renewed.KeyPEM, s.ca.CertPEM)
	// The very next connection has the new files, so the ones above met the broken ones.
	harness.Check(t, s.presents(t, renewed.Cert, s.client))
	wantNoLeak()
}

func TestFailedHandshakesAreLoggedAtABoundedRate(t *testing.T) {
	s := serveTLS(t)
	const attempts = 100
	for range attempts {
		config := harness.NewCA(t).ClientTLS()
		config.NextProtos = []string{"h2"}
		if conn, err := tls.Dial("tcp", s.Address, config); err == nil {
			t.Fatal("a foreign authority was trusted", conn.Close())
		}
	}
	lines := func() int { return strings.Count(s.Log(), "A TLS handshake failed") }
	harness.Await(t, "whether a failure is logged", true, func() bool { return lines() > 0 })
	if lines() > attempts/5 {
		t.Errorf("%d failures took %d lines", attempts, lines())
	}
}
