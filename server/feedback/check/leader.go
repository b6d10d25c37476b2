package check

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
)

const leaseDuration, renewDeadline, retryPeriod = 8 * time.Second, 5 * time.Second, 2 * time.Second

// replicaName is the server name by which a replica asks another for its own certificate, in place of the Service's.
const replicaName = "replica.headroom.invalid"

// election has all replicas' writes reviewed by one, so that no room is promised twice. A replica's identity in the
// Lease is its address and the fingerprint of a certificate that only it has. It is safe for concurrent use.
type election struct {
	elector    *leaderelection.LeaderElector
	identity   string
	own        *tls.Config
	toLeader   *http.Transport
	complaints rate.Sometimes
}

func newElection(kube kubernetes.Interface, config Config, registry prometheus.Registerer) (*election, error) {
	host := config.Address.Addr().String()
	if own, err := utilnet.ResolveBindAddress(config.Address.Addr().AsSlice()); err == nil && config.Address.Addr().IsUnspecified() {
		host = own.String()
	}
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey(replicaName, nil, nil)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	e := &election{
		identity:   net.JoinHostPort(host, strconv.Itoa(int(config.Address.Port()))) + " " + fingerprint(pair.Certificate[0]),
		own:        &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}},
		complaints: rate.Sometimes{Interval: time.Minute},
	}
	e.toLeader = &http.Transport{
		// No authority has signed that certificate. VerifyConnection checks it against the Lease.
		TLSClientConfig:     &tls.Config{ServerName: replicaName, InsecureSkipVerify: true, VerifyConnection: e.verifyLeader},
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSHandshakeTimeout: dialTimeout, MaxIdleConnsPerHost: 16, IdleConnTimeout: idleTimeout / 2,
	}
	e.elector, err = leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: config.LeaseNamespace, Name: config.Lease}, Client: kube.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: e.identity},
		},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { klog.InfoS("This replica leads the commit check") },
			OnStoppedLeading: func() {},
		},
	})
	promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "headroom_check_leader", Help: "1 if this replica reviews the writes of all.",
	}, func() float64 { return map[bool]float64{true: 1}[e.elector.IsLeader()] })
	return e, err
}

// dialTimeout leaves time to review a write here if the leader is gone.
const dialTimeout = 500 * time.Millisecond

func fingerprint(certificate []byte) string { return fmt.Sprintf("%x", sha256.Sum256(certificate)) }

func (e *election) verifyLeader(state tls.ConnectionState) error {
	if !strings.HasSuffix(e.elector.GetLeader(), " "+fingerprint(state.PeerCertificates[0].Raw)) {
		return errors.New("its certificate is not the one in the Lease")
	}
	return nil
}

// run stands again after each term. The elector would log each failed try.
func (e *election) run(ctx context.Context) {
	for ctx.Err() == nil {
		e.elector.Run(klog.NewContext(ctx, logr.Discard()))
	}
}

// forward returns the leader's reply. It reports false if the write is to be reviewed here.
func (e *election) forward(ctx context.Context, r *http.Request, body []byte) (reply []byte, led bool) {
	leader := e.elector.GetLeader()
	if leader == e.identity || r.TLS.ServerName == replicaName {
		return nil, false
	}
	reply, err := e.post(ctx, leader, r.URL.RequestURI(), body)
	if err != nil {
		e.complaints.Do(func() { klog.InfoS("Checking writes apart from any other replica", "cause", err.Error()) })
	}
	return reply, err == nil
}

func (e *election) post(ctx context.Context, leader, path string, body []byte) ([]byte, error) {
	address, _, elected := strings.Cut(leader, " ")
	if !elected {
		return nil, errors.New("none holds the Lease, which takes the right to get and update it")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("the Lease names no address, but %.100q", address)
	}
	// A Client's errors would quote the path, with its key.
	response, err := e.toLeader.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("the leader at %s: %w", address, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the leader at %s: %s", address, response.Status)
	}
	return io.ReadAll(response.Body)
}
