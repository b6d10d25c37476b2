package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/server/fleet/shard"
)

// Karmada's proxy refuses every dry run, as any subresource that connects does. So those go to the member's own endpoint,
// as an account that the chart sends there and that can do nothing else. Its token comes through the proxy.
const dryRunNamespace, dryRunAccount = "headroom-dry-runs", "headroom"

// The way is tried again every dryRunRefresh, which is well within a token's hour, and sooner while it does not work.
const dryRunRefresh, dryRunRetry, dryRunRetryAtMost = 10 * time.Minute, 2 * time.Second, time.Minute

// dryRunWay is how a member is asked for dry runs.
type dryRunWay struct {
	*supervisor
	// reader is how the member is read.
	reader *rest.Config
	// tried is closed after the first try. Then latest has the last client that worked, or else the last failure.
	tried  chan struct{}
	latest atomic.Pointer[dryRunClient]
}

type dryRunClient struct {
	kube *kubernetes.Clientset
	err  error
}

// hangUp leaves a client fit for use. It takes nil.
func hangUp(kube *kubernetes.Clientset) {
	if kube != nil {
		utilnet.CloseIdleConnectionsFor(kube.RESTClient().(*rest.RESTClient).Client.Transport)
	}
}

func (w *dryRunWay) client(ctx context.Context) (rest.Interface, error) {
	select {
	case <-w.tried:
		latest := w.latest.Load()
		if latest.err != nil {
			return nil, latest.err
		}
		return latest.kube.CoreV1().RESTClient(), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// follow keeps the client current, and tells doctor whether it works, until ctx ends.
func (w *dryRunWay) follow(ctx context.Context) {
	name, announce := w.member.Name, sync.OnceFunc(func() { close(w.tried) })
	for retry := dryRunRetry; ctx.Err() == nil; retry = min(retry*5/4, dryRunRetryAtMost) {
		kube, err := w.connect(ctx)
		before := w.latest.Load()
		if err == nil || before == nil || before.err != nil {
			w.latest.Store(&dryRunClient{kube, err})
		}
		announce()
		pause, mark := dryRunRefresh, ""
		if err != nil && ctx.Err() == nil {
			if before == nil || before.err == nil || before.err.Error() != err.Error() {
				klog.InfoS("Cannot make dry runs in a cluster; retrying", "cluster", name, "cause", err.Error())
			}
			pause, mark = retry, shard.Denied
		}
		w.fleet.Mark(name, shard.DryRunAnnotation, mark)
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		hangUp(w.latest.Load().kube)
	}
}

// connect returns a client that has the right to create pods.
func (w *dryRunWay) connect(ctx context.Context) (*kubernetes.Clientset, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	kube, err := kubernetes.NewForConfig(w.reader)
	if err == nil && w.fleet.config.ViaProxy {
		kube, err = w.besideProxy(ctx, kube)
	}
	if err != nil {
		return nil, err
	}
	defer hangUp(kube)
	review, err := kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods"},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("at the member's own endpoint: %w", err)
	} else if !review.Status.Allowed {
		return nil, errors.New("the member gives no right to create pods")
	}
	return kube, nil
}

func (w *dryRunWay) besideProxy(ctx context.Context, proxy *kubernetes.Clientset) (*kubernetes.Clientset, error) {
	defer hangUp(proxy)
	accounts := proxy.CoreV1().ServiceAccounts(dryRunNamespace)
	issued, err := accounts.CreateToken(ctx, dryRunAccount, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("getting a token through Karmada's proxy: %w", err)
	}
	a := access{route: w.cluster.Load().Route, token: issued.Status.Token}
	if !a.route.Insecure {
		authority, err := proxy.CoreV1().ConfigMaps(dryRunNamespace).Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("reading the member's authority through Karmada's proxy: %w", err)
		}
		a.caBundle = authority.Data[corev1.ServiceAccountRootCAKey]
	}
	l := &link{}
	if err := l.connectDirectly(a); err != nil {
		return nil, err
	}
	makeDisposable(l.config)
	l.config.QPS, l.config.ContentType, l.config.WarningHandler = -1, runtime.ContentTypeProtobuf, rest.NoWarnings{}
	return kubernetes.NewForConfig(l.config)
}
