package harness

import (
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// UserKubeconfig returns the path of a kubeconfig for a user, who has only what RBAC gives them.
func (p *Plane) UserKubeconfig(t testing.TB, name string, groups ...string) string {
	t.Helper()
	user := p.CA.Issue(t, Subject{Name: name, Groups: groups})
	config := rest.AnonymousClientConfig(p.Config)
	config.CertData = user.CertPEM
	config.KeyData = user.KeyPEM
	return WriteKubeconfig(t, config)
}

// ServiceAccountKubeconfig returns the path of a kubeconfig for a service account.
func (p *Plane) ServiceAccountKubeconfig(t testing.TB, namespace, name string) string {
	t.Helper()
	config := rest.AnonymousClientConfig(p.Config)
	config.BearerToken = p.Token(t, namespace, name)
	return WriteKubeconfig(t, config)
}

// AwaitRole waits until the authorizer has seen that a user has a ClusterRole.
func (p *Plane) AwaitRole(t testing.TB, name, user string) {
	t.Helper()
	role, err := p.Kube.RbacV1().ClusterRoles().Get(t.Context(), name, metav1.GetOptions{})
	Check(t, err)
	rule := role.Rules[0]
	Await(t, "the role is in force", true, func() bool {
		review, err := p.Kube.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0],
			}},
		}, metav1.CreateOptions{})
		Check(t, err)
		return review.Status.Allowed
	})
}

// WriteKubeconfig stores a server's address, its CA and inline credentials, and returns the path.
func WriteKubeconfig(t testing.TB, config *rest.Config) string {
	t.Helper()
	const name = "test"
	text, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken,
		}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	Check(t, err)
	return WriteFile(t, "kubeconfig", text)
}
