package check

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// maxBodyBytes has room for two objects as large as the API server takes.
const maxBodyBytes = 7 << 20

const (
	// uploadTimeout is the longest that an API server can be told to wait for a webhook.
	uploadTimeout = 30 * time.Second
	// idleTimeout outlasts the API server's own, so that it never sends on a connection that is being closed.
	idleTimeout = 2 * time.Minute
)

// Server returns one that needs ServeTLS, with no files.
func (c *Checker) Server() *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+karmada.CheckPath, c.serve)
	mux.HandleFunc("POST "+karmada.CheckPath+"/", c.serve)
	configFor := func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if hello.ServerName == replicaName {
			return c.election.own, nil
		}
		return c.config.TLS.GetConfigForClient(hello)
	}
	return &http.Server{
		Handler:        mux,
		TLSConfig:      &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: configFor},
		ReadTimeout:    uploadTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       log.New(&complaints{Sometimes: rate.Sometimes{Interval: 10 * time.Second}}, "", 0),
	}
}

// complaints logs a few of a server's, since anybody can cause them.
type complaints struct{ rate.Sometimes }

func (c *complaints) Write(line []byte) (int, error) {
	c.Do(func() { klog.InfoS("A connection to the commit check failed", "cause", limits.Printable(string(line))) })
	return len(line), nil
}

var refusals = rate.Sometimes{Interval: time.Minute}

func (c *Checker) serve(w http.ResponseWriter, r *http.Request) {
	if err := c.authenticate(r); err != nil {
		refusals.Do(func() { klog.InfoS("Refused a call of the commit check", "client", r.RemoteAddr, "cause", err.Error()) })
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, fmt.Sprintf("the request is larger than %d MiB", maxBodyBytes>>20), http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, "the request could not be read", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), budgetOf(r.URL.Query().Get("timeout")))
	defer cancel()
	request, err := decodeReview(body)
	if err != nil {
		http.Error(
			w,
			fmt.Sprintf("the request is not an AdmissionReview of admission.k8s.io/v1: %.500q", err.Error()),
			http.StatusBadRequest,
		)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if reply, led := c.election.forward(ctx, r, body); led {
		_, _ = w.Write(reply) // the API server has given up, and allows the write
		return
	}
	_ = json.NewEncoder(w).Encode(c.admit(ctx, request)) // likewise
}

var (
	errWrongKey = errors.New("this is not the path that the check is registered with")
	errNeedsKey = errors.New("beyond loopback, the check needs a registration whose path has a key, such as " +
		karmada.CheckPath + "/RANDOM-TEXT, and the right to read it")
)

// authenticate goes by the key in the path. An API server shows a webhook no credentials unless it is restarted with some,
// but only it and its administrators can read a registration.
func (c *Checker) authenticate(r *http.Request) error {
	registrations := c.fleet.Karmada().Registrations()
	called := slices.IndexFunc(registrations, func(known karmada.Registration) bool {
		return subtle.ConstantTimeCompare([]byte(known.Path), []byte(r.URL.Path)) == 1
	})
	switch {
	case called >= 0 && registrations[called].HasKey():
		return nil
	case called < 0 && len(registrations) > 0:
		return errWrongKey
	case !c.config.Address.Addr().IsLoopback():
		return errNeedsKey
	}
	return nil
}
