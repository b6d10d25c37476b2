package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"
)

// KeyPair is a certificate and its key, in memory and as PEM files.
type KeyPair struct {
	CertFile, KeyFile string
	CertPEM, KeyPEM   []byte
	Cert              *x509.Certificate
	key               *ecdsa.PrivateKey
}

// CA is a certificate authority for one test.
type CA struct{ KeyPair }

// Subject describes a certificate. It is good for servers and for clients.
type Subject struct {
	// Name and Groups are the common name and the organizations.
	Name   string
	Groups []string
	// DNSNames come on top of localhost and 127.0.0.1.
	DNSNames []string
	// NotAfter is a week from now if unset. It may be in the past.
	NotAfter time.Time
}

// NewCA makes a self-signed authority.
func NewCA(t testing.TB) *CA {
	t.Helper()
	return &CA{sign(t, nil, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "test-ca-" + rand.Text()},
		NotAfter:              time.Now().AddDate(10, 0, 0),
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	})}
}

// Issue signs a new certificate.
func (ca *CA) Issue(t testing.TB, s Subject) KeyPair {
	t.Helper()
	return sign(t, ca, &x509.Certificate{
		Subject:     pkix.Name{CommonName: s.Name, Organization: s.Groups},
		DNSNames:    append([]string{"localhost"}, s.DNSNames...),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter:    s.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

// ClientTLS trusts this authority alone, and presents the client's certificate if one is given.
func (ca *CA) ClientTLS(client ...KeyPair) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(ca.Cert)
	for _, c := range client {
		config.Certificates = append(config.Certificates, tls.Certificate{Certificate: [][]byte{c.Cert.Raw}, PrivateKey: c.key})
	}
	return config
}

// sign gives the template a new key. With no issuer, that key signs it.
func sign(t testing.TB, issuer *CA, template *x509.Certificate) KeyPair {
	t.Helper()
	const week = 7 * 24 * time.Hour
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(week)
	}
	template.NotBefore = time.Now().Add(-week)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	parent := template
	parentKey := key
	if issuer != nil {
		parent = issuer.Cert
		parentKey = issuer.key
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	Check(t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	Check(t, err)
	pair := KeyPair{
		CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		KeyPEM:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
		key:     key,
	}
	pair.Cert, err = x509.ParseCertificate(certDER)
	Check(t, err)
	pair.CertFile, pair.KeyFile = WriteFile(t, "tls.crt", pair.CertPEM), WriteFile(t, "tls.key", pair.KeyPEM)
	return pair
}
