// Package certs keeps a server's TLS files current without a restart.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/credentials"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
)

// Files is a key pair and a client CA on disk. They are read again for each new connection, and
// each keeps its last good content while its file is broken.
type Files struct {
	certFile, keyFile, caFile string
	complaints                rate.Sometimes

	mu   sync.Mutex
	pair tls.Certificate
	cas  []*x509.Certificate
}

// Load returns nil if no file is named. Half a configuration is an error, never plaintext.
func Load(certFile, keyFile, caFile string, skipClientVerify bool) (*Files, error) {
	switch {
	case certFile == "" && keyFile == "" && caFile == "":
		return nil, nil
	case certFile == "" || keyFile == "":
		return nil, errors.New("TLS is half configured: it needs both --grpc-auth-cert-file and --grpc-auth-key-file")
	case skipClientVerify:
		caFile = ""
	}
	f := &Files{certFile: certFile, keyFile: keyFile, caFile: caFile, complaints: rate.Sometimes{Interval: time.Minute}}
	return f, f.read()
}

func (f *Files) read() error {
	pair, pairErr := tls.LoadX509KeyPair(f.certFile, f.keyFile)
	if pairErr != nil {
		pairErr = fmt.Errorf("reading the certificate %s and its key %s: %w", f.certFile, f.keyFile, pairErr)
	} else {
		f.pair = pair
	}
	if f.caFile == "" {
		return pairErr
	}
	cas, caErr := cert.CertsFromFile(f.caFile)
	if caErr != nil {
		caErr = fmt.Errorf("reading the client CA: %w", caErr)
	} else {
		f.cas = cas
	}
	return errors.Join(pairErr, caErr)
}

func (f *Files) current() (tls.Certificate, []*x509.Certificate) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.read(); err != nil {
		f.complaints.Do(func() { klog.ErrorS(err, "Keeping the last good TLS files") })
	}
	return f.pair, f.cas
}

// Credentials are for TLS 1.3, and are mutual if there is a client CA.
func (f *Files) Credentials() credentials.TransportCredentials {
	return logged{credentials.NewTLS(f.config()), rate.NewLimiter(rate.Every(10*time.Second), 5)}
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

func (f *Files) config() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		pair, cas := f.current()
		// A resumed session would outlive its CA.
		config := &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}, SessionTicketsDisabled: true}
		if cas != nil {
			config.ClientAuth = tls.RequireAndVerifyClientCert
			config.ClientCAs = x509.NewCertPool()
			for _, ca := range cas {
				config.ClientCAs.AddCert(ca)
			}
		}
		return config, nil
	}}
}

// Expiries says when the "server" certificate and the "client-ca" expire. A bundle of CAs lasts
// as long as its last, since an old one stays in it while it is replaced.
func (f *Files) Expiries() map[string]time.Time {
	pair, cas := f.current()
	expiries := map[string]time.Time{"server": pair.Leaf.NotAfter}
	for _, ca := range cas {
		if ca.NotAfter.After(expiries["client-ca"]) {
			expiries["client-ca"] = ca.NotAfter
		}
	}
	return expiries
}
