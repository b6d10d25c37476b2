// Package access leaves it to the control plane who a caller of our own API is, and what it may do.
package access

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	rbacinformers "k8s.io/client-go/informers/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// Roles name this resource, which no API server has.
const group, resource = "headroom-k8s.io", "capacity"

// Verb is what a role allows on that resource.
type Verb string

// Each is allowed in one namespace, or in all.
const (
	View    Verb = "get"
	Reserve Verb = "reserve"
	Drill   Verb = "drill"
)

// remembered is how long the control plane's word counts, as in Kubernetes' own delegating servers.
const remembered, reviewTimeout = 10 * time.Second, 10 * time.Second

// The errors that are returned wrap these.
var (
	ErrUnauthenticated = errors.New("the call needs a token of the Karmada API server, or a client certificate")
	ErrDenied          = errors.New("permission denied")
	ErrUndecided       = errors.New("the control plane could not be asked who may make this call")
)

// Gate is safe for concurrent use.
type Gate struct {
	authenticator authenticator.Request
	authorizer    authorizer.Authorizer
	rolePrefix    string
	// roleBindings show in which namespaces it is worth asking about a caller.
	roleBindings cache.SharedIndexInformer
}

// NewGate takes nil for no client certificates.
func NewGate(karmada *rest.Config, rolePrefix string, clientCA dynamiccertificates.CAContentProvider) (*Gate, error) {
	karmada = rest.CopyConfig(karmada)
	karmada.UserAgent = "headroom"
	karmada.QPS, karmada.Burst = 200, 400
	kube, err := kubernetes.NewForConfig(karmada)
	if err != nil {
		return nil, err
	}
	g := &Gate{
		rolePrefix:   rolePrefix,
		roleBindings: rbacinformers.NewRoleBindingInformer(kube, "", 0, cache.Indexers{bySubject: subjectsOf}),
	}
	retries := &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Steps: 3}
	g.authenticator, _, err = authenticatorfactory.DelegatingAuthenticatorConfig{
		TokenAccessReviewClient: kube.AuthenticationV1(), TokenAccessReviewTimeout: reviewTimeout, WebhookRetryBackoff: retries,
		CacheTTL: remembered, ClientCertificateCAContentProvider: clientCA,
	}.New()
	if err != nil {
		return nil, err
	}
	g.authorizer, err = authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: kube.AuthorizationV1(),
		WebhookRetryBackoff:       retries,
		AllowCacheTTL:             remembered,
		DenyCacheTTL:              remembered,
	}.New()
	return g, err
}

// Run follows the RoleBindings until ctx ends.
func (g *Gate) Run(ctx context.Context) {
	complain := sync.OnceFunc(func() { klog.InfoS("Cannot read the control plane's RoleBindings, which tenants' lists need") })
	utilruntime.Must(g.roleBindings.SetWatchErrorHandler(func(*cache.Reflector, error) { complain() }))
	utilruntime.Must(g.roleBindings.SetTransform(func(object any) (any, error) {
		b := object.(*rbacv1.RoleBinding)
		meta := metav1.ObjectMeta{Namespace: b.Namespace, Name: b.Name, ResourceVersion: b.ResourceVersion}
		return &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: b.Subjects}, nil
	}))
	g.roleBindings.RunWithContext(ctx)
}

const bySubject = "subject"

func subjectsOf(object any) (keys []string, _ error) {
	binding := object.(*rbacv1.RoleBinding)
	for _, s := range binding.Subjects {
		if s.Kind == rbacv1.ServiceAccountKind {
			s.Kind, s.Name = rbacv1.UserKind, serviceaccount.MakeUsername(cmp.Or(s.Namespace, binding.Namespace), s.Name)
		}
		keys = append(keys, s.Kind+" "+s.Name)
	}
	return keys, nil
}

// Identify takes a call's TLS, which may be nil, and its authorization header.
func (g *Gate) Identify(ctx context.Context, connection *tls.ConnectionState, authorization []string) (*Caller, error) {
	request := &http.Request{TLS: connection, Header: http.Header{"Authorization": authorization}}
	response, known, err := g.authenticator.AuthenticateRequest(request.WithContext(ctx))
	if err != nil {
		return nil, fmt.Errorf("%w: %s", ErrUnauthenticated, err.Error())
	} else if !known {
		return nil, ErrUnauthenticated
	}
	return &Caller{gate: g, user: response.User}, nil
}

// Caller is somebody whom the control plane knows. A nil one may do anything.
type Caller struct {
	gate *Gate
	user user.Info
}

// May takes the empty name for all namespaces.
func (c *Caller) May(ctx context.Context, verb Verb, namespace string) error {
	if c == nil || slices.Contains(c.user.GetGroups(), user.SystemPrivilegedGroup) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	decision, _, err := c.gate.authorizer.Authorize(ctx, authorizer.AttributesRecord{
		User: c.user, Verb: string(verb), Namespace: namespace, APIGroup: group, Resource: resource, ResourceRequest: true,
	})
	switch {
	case decision == authorizer.DecisionAllow:
		return nil
	case err != nil:
		return fmt.Errorf("%w: %s", ErrUndecided, err.Error())
	}
	where := "in all namespaces"
	if namespace != "" {
		where = "in the namespace " + namespace
	}
	role := map[Verb]string{View: "view", Reserve: "reserve", Drill: "drill"}[verb]
	return fmt.Errorf("%w: %q may not %s %s %s: bind the ClusterRole %s-%s on the Karmada API server",
		ErrDenied, c.user.GetName(), verb, resource, where, c.gate.rolePrefix, role)
}

// Namespaces returns those in which a caller may do something, of the ones where it has some role. It is nil if that is all.
// The error says that there are none.
func (c *Caller) Namespaces(ctx context.Context, verb Verb) (allowed sets.Set[string], err error) {
	if err = c.May(ctx, verb, ""); !errors.Is(err, ErrDenied) {
		return nil, err
	}
	keys := []string{rbacv1.UserKind + " " + c.user.GetName()}
	for _, name := range c.user.GetGroups() {
		keys = append(keys, rbacv1.GroupKind+" "+name)
	}
	allowed = sets.Set[string]{}
	for _, key := range keys {
		bindings, _ := c.gate.roleBindings.GetIndexer().ByIndex(bySubject, key) // the index exists
		for _, b := range bindings {
			if namespace := b.(*rbacv1.RoleBinding).Namespace; c.May(ctx, verb, namespace) == nil {
				allowed.Insert(namespace)
			}
		}
	}
	if len(allowed) == 0 {
		return allowed, err
	}
	return allowed, nil
}
