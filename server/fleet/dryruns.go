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
	core rest.Interface
	err  error
}

func (w *dryRunWay) client(ctx context.Context) (rest.Interface, error) {
	select {
	case <-w.tried:
		latest := w.latest.Load()
		return latest.core, latest.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// follow keeps the client current, and tells doctor whether it works, until ctx ends.
func (w *dryRunWay) follow(ctx context.Context) {
	name, announce := w.member.Name, sync.OnceFunc(func() { close(w.tried) })
	for retry := dryRunRetry; ctx.Err() == nil; retry = min(retry*5/4, dryRunRetryAtMost) {
		core, err := w.connect(ctx)
		before := w.latest.Load()
		if err == nil || before == nil || before.err != nil {
			w.latest.Store(&dryRunClient{core, err})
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
	}
}

// connect returns a client that has the right to create pods.
func (w *dryRunWay) connect(ctx context.Context) (rest.Interface, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	kube, err := kubernetes.NewForConfig(w.reader)
	if err == nil && w.fleet.config.ViaProxy {
		kube, err = w.besideProxy(ctx, kube)
	}
	if err != nil {
		return nil, err
	}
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
	return kube.CoreV1().RESTClient(), nil
}

func (w *dryRunWay) besideProxy(ctx context.Context, proxy kubernetes.Interface) (*kubernetes.Clientset, error) {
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
