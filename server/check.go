package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/server/feedback/check"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/forecast"
	"github.com/headroom-k8s/headroom/server/internal/certs"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// methodCheck marks the commit check's counts among the recent answers.
const methodCheck = "CommitCheck"

// CheckConfig turns the commit check on if it has a Listener, which must be for TCP.
type CheckConfig struct {
	Listener net.Listener
	// CertDir has tls.crt and tls.key.
	CertDir string
	// The replicas of one server have the same Lease.
	LeaseNamespace, Lease string
}

// newChecker returns nil if the check is off.
func newChecker(f *fleet.Fleet, config Config, r *recent, m *metrics) (*check.Checker, error) {
	own := config.Check
	if own.Listener == nil {
		return nil, nil
	}
	keys, err := certs.Load(filepath.Join(own.CertDir, corev1.TLSCertKey), filepath.Join(own.CertDir, corev1.TLSPrivateKeyKey), "", false)
	if err != nil {
		return nil, fmt.Errorf("--webhook-cert-dir: %w", err)
	}
	return check.New(f, check.Config{
		Karmada: config.Feedback.Karmada, Address: own.Listener.Addr().(*net.TCPAddr).AddrPort(), TLS: keys.Config(),
		LeaseNamespace: own.LeaseNamespace, Lease: own.Lease, Observe: r.checked,
	}, m.registry)
}

// serveCheck returns when ctx ends.
func (s *Server) serveCheck(ctx context.Context) {
	server := s.checker.Server()
	context.AfterFunc(ctx, func() { _ = server.Close() }) // a call that is cut off allows its write
	if err := server.ServeTLS(s.config.Check.Listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		klog.ErrorS(err, "The commit check's listener failed")
	}
}

// review is what the check has done with one cluster's share.
type review struct {
	outcome         karmada.Outcome
	asked, assigned int32
}

// checked keeps the counts behind a write that did not simply fit, for the clusters that were to gain or do.
func (r *recent) checked(w *controlplane.Write, c forecast.Checked) {
	if c.Outcome == karmada.Fits {
		return
	}
	workload := w.Workload
	workload.Group = "" // as in Karmada's calls
	for _, cluster := range slices.Sorted(maps.Keys(c.Counts)) {
		own, counted := &review{c.Outcome, c.Asked.Of(cluster), c.Shares.Of(cluster)}, c.Counts[cluster]
		if own.asked == own.assigned && own.asked <= w.Shares.Of(cluster) {
			continue
		}
		call := record{Answer: counted.Answer, time: time.Now(), method: methodCheck, cluster: cluster, workload: workload, review: own}
		call.Limit.Detail, call.problem = limits.Printable(call.Limit.Detail), encodeError(counted.Failure)
		if counted.Failure != nil {
			call.Replicas = noOpinion
		}
		r.keep(&call, true)
	}
}

func encodeReview(r *review) *headroompb.Check {
	if r == nil {
		return nil
	}
	return &headroompb.Check{Outcome: limits.Printable(string(r.outcome)), AskedReplicas: r.asked, AssignedReplicas: r.assigned}
}
