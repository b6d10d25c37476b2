// Package certs keeps a server's TLS files current without a restart.
package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/credentials"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
)

// Files is a key pair and a client CA on disk. They are read again for each new connection, and
// each keeps its last good content while its file is broken.
type Files struct {
	mu         sync.Mutex // keeps a slow read from undoing a newer one
	pair       *dynamiccertificates.DynamicCertKeyPairContent
	clientCA   *dynamiccertificates.DynamicFileCAContent // nil if clients are not verified
	complaints rate.Sometimes
	// AllowAnonymous lets a client without a certificate through the handshake. It is set before any.
	AllowAnonymous bool
}

// Load returns nil if no file is named. Half a configuration is an error, never plaintext.
func Load(certFile, keyFile, caFile string, skipClientVerify bool) (*Files, error) {
	switch {
	case certFile == "" && keyFile == "" && caFile == "":
		return nil, nil
	case certFile == "" || keyFile == "":
		return nil, errors.New("TLS is half configured: it needs both --grpc-auth-cert-file and --grpc-auth-key-file")
	}
	pair, err := dynamiccertificates.NewDynamicServingContentFromFiles("server", certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("reading the certificate %s and its key %s: %w", certFile, keyFile, err)
	}
	f := &Files{pair: pair, complaints: rate.Sometimes{Interval: time.Minute}}
	if caFile != "" && !skipClientVerify {
		f.clientCA, err = dynamiccertificates.NewDynamicCAContentFromFile("client-ca", caFile)
		if err != nil {
			return nil, fmt.Errorf("reading the client CA: %w", err)
		}
	}
	return f, nil
}

func (f *Files) reload(ctx context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.pair.RunOnce(ctx)
	if f.clientCA != nil {
		err = errors.Join(err, f.clientCA.RunOnce(ctx))
	}
	if err != nil {
		f.complaints.Do(func() { klog.ErrorS(err, "Keeping the last good TLS files", "certificate", f.pair.Name()) })
	}
}

// Config is for TLS 1.3, and is mutual if there is a client CA.
func (f *Files) Config() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: f.configFor}
}

// Credentials are Config for gRPC.
func (f *Files) Credentials() credentials.TransportCredentials {
	return logged{credentials.NewTLS(f.Config()), rate.NewLimiter(rate.Every(10*time.Second), 5)}
}

// logged reports the handshakes that fail, which gRPC does not.
type logged struct {
	credentials.TransportCredentials
	limit *rate.Limiter
}

func (l logged) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := l.TransportCredentials.ServerHandshake(raw)
	// A load balancer's probe connects and hangs up.
	if err != nil && !errors.Is(err, io.EOF) && l.limit.Allow() {
		klog.InfoS("A TLS handshake failed", "client", raw.RemoteAddr().String(), "cause", fmt.Sprintf("%.500q", err.Error()))
	}
	return conn, info, err
}

func (f *Files) configFor(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	f.reload(hello.Context())
	pair, err := tls.X509KeyPair(f.pair.CurrentCertKeyContent())
	// A resumed session would outlive its CA.
	config := &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}, SessionTicketsDisabled: true}
	if f.clientCA != nil {
		verify, _ := f.clientCA.VerifyOptions()
		config.ClientAuth = tls.RequireAndVerifyClientCert
		config.ClientCAs = verify.Roots
		if f.AllowAnonymous {
			config.ClientAuth = tls.VerifyClientCertIfGiven
		}
	}
	return config, err
}

// ClientCA is nil if clients are not verified, and so for nil Files.
func (f *Files) ClientCA() dynamiccertificates.CAContentProvider {
	if f == nil || f.clientCA == nil {
		return nil
	}
	return f.clientCA
}

// Expiries says when the "server" certificate and the "client-ca" expire. A bundle of CAs lasts
// as long as its last, since an old one stays in it while it is replaced.
func (f *Files) Expiries() map[string]time.Time {
	f.reload(context.Background())
	expiries := map[string]time.Time{}
	if pair, err := tls.X509KeyPair(f.pair.CurrentCertKeyContent()); err == nil {
		expiries["server"] = pair.Leaf.NotAfter
	}
	if f.clientCA == nil {
		return expiries
	}
	cas, _ := cert.ParseCertsPEM(f.clientCA.CurrentCABundleContent()) // A bundle that does not parse is never kept.
	for _, ca := range cas {
		if ca.NotAfter.After(expiries["client-ca"]) {
			expiries["client-ca"] = ca.NotAfter
		}
	}
	return expiries
}
