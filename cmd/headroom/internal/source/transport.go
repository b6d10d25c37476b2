package source

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// transportFlags mean something only to a running server.
var transportFlags = []string{"plaintext", "cacert", "cert", "key", "token", "insecure", "servername", "authority"}

// transport is the flags that say how to reach a server. They are named as grpcurl's.
type transport struct {
	plaintext, insecure   bool
	caCert, cert, key     string
	serverName, authority string
	token                 string
	timeout               time.Duration
	// identity, if not nil, has the authority and the credentials that no flag gives.
	identity *rest.Config
}

func (t *transport) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&t.plaintext, "plaintext", false, "talk to the server without TLS")
	flags.StringVar(&t.caCert, "cacert", "", "verify the server with the CA in `FILE`")
	flags.StringVar(&t.cert, "cert", "", "present the client certificate in `FILE`")
	flags.StringVar(&t.key, "key", "", "the `FILE` with that certificate's key")
	flags.StringVar(&t.token, "token", "", "present this bearer `TOKEN`")
	flags.BoolVar(&t.insecure, "insecure", false, "do not verify the server's certificate")
	flags.StringVar(&t.serverName, "servername", "", "the `NAME` in the server's certificate")
	flags.StringVar(&t.authority, "authority", "", "the same `NAME`, as HTTP/2 calls it")
	flags.DurationVar(&t.timeout, "timeout", 30*time.Second, "wait this `TIME` for an answer")
}

func isAddress(s string) bool {
	host, port, err := net.SplitHostPort(s)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return err == nil && portErr == nil && !strings.ContainsAny(host, `/\`)
}

func (t *transport) dial(address string) (*Client, error) {
	if !isAddress(address) {
		return nil, fmt.Errorf("server %q is not HOST:PORT, such as 127.0.0.1:10352", address)
	}
	creds, err := t.credentials()
	if err != nil {
		return nil, err
	}
	if t.serverName != "" && t.authority != "" && t.serverName != t.authority {
		return nil, errors.New("--servername and --authority differ: give only one")
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(creds), grpc.WithAuthority(cmp.Or(t.authority, t.serverName))}
	if t.token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer{&rest.Config{BearerToken: t.token}}))
	} else if t.identity != nil {
		options = append(options, grpc.WithPerRPCCredentials(bearer{t.identity}))
	}
	return newClient(address, t, options...)
}

func (t *transport) credentials() (credentials.TransportCredentials, error) {
	switch {
	case t.plaintext && (t.insecure || t.caCert != "" || t.cert != "" || t.key != ""):
		return nil, errors.New("--plaintext turns TLS off: it cannot go with --cacert, --cert, --key or --insecure")
	case t.plaintext:
		return insecure.NewCredentials(), nil
	case (t.cert == "") != (t.key == ""):
		return nil, errors.New("--cert and --key go together: give both")
	}
	config, err := rest.TLSConfigFor(cmp.Or(t.identity, &rest.Config{}))
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	config = cmp.Or(config, &tls.Config{})
	config.ServerName, config.NextProtos = "", nil // those are the API server's
	config.InsecureSkipVerify = config.InsecureSkipVerify || t.insecure
	if t.caCert != "" {
		pool, err := cert.NewPool(t.caCert)
		if err != nil {
			return nil, fmt.Errorf("--cacert: %w", err)
		}
		config.RootCAs = pool
	}
	if t.cert != "" {
		pair, err := tls.LoadX509KeyPair(t.cert, t.key)
		if err != nil {
			return nil, fmt.Errorf("--cert and --key: %w", err)
		}
		config.Certificates, config.GetClientCertificate = []tls.Certificate{pair}, nil
	}
	return credentials.NewTLS(config), nil
}

// diagnose gives the cause of a failed connection and the way out, or else the message as it is.
// gRPC keeps only the text of the error.
func (t *transport) diagnose(message string) string {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(message, part) })
	}
	_, certificateFault, _ := strings.Cut(strings.TrimSuffix(message, `"`), "x509: ")
	hungUp := has("server preface", "connection reset", "broken pipe", "remote error: tls")
	switch {
	case has("connection refused"):
		return "connection refused: check the address, and that `headroom serve` is running"
	case has("does not look like a TLS handshake"):
		return "it does not use TLS: add --plaintext"
	case has("x509: certificate signed by unknown authority"):
		return "its certificate is from an unknown authority: give that CA with --cacert"
	case has("x509: certificate is valid for", "x509: cannot validate certificate for", "x509: certificate is not valid for"):
		return certificateFault + ": give a name that it has with --servername"
	case has("HTTP/1.1 header", "frame too large"):
		return "it does not speak gRPC: use the server's --server-port, 10352 by default"
	case hungUp && t.plaintext:
		return "it hung up, as a server that uses TLS does: replace --plaintext with --cacert"
	case hungUp && t.cert == "":
		return "it hung up, as a server that wants a client certificate does: give --cert and --key"
	case hungUp:
		return "it hung up: check that --cert is current and from the server's client CA (" + message + ")"
	}
	return message
}
