package setup

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate/csr"
	"k8s.io/client-go/util/keyutil"
)

// patience is how long the control plane has for any one step.
const patience = time.Minute

// storeKubeconfig gives the server its own account, at the administrator's address.
func (s *session) storeKubeconfig(ctx context.Context, objects []*object) error {
	i := slices.IndexFunc(objects, func(o *object) bool { return o.GetKind() == "Secret" })
	if i < 0 {
		return errors.New("the objects have no token for the server: leave controlPlane.subjects empty")
	}
	var token []byte
	err := wait.PollUntilContextTimeout(ctx, time.Second/5, patience, true, func(ctx context.Context) (bool, error) {
		secret, err := s.kube.CoreV1().Secrets(objects[i].GetNamespace()).Get(ctx, objects[i].GetName(), metav1.GetOptions{})
		token = secret.Data[corev1.ServiceAccountTokenKey]
		return len(token) > 0, err
	})
	if err != nil {
		return fmt.Errorf("waiting for the controller serviceaccount-token of Karmada's kube-controller-manager: %w", err)
	}
	const name = "headroom"
	text, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {
			Server:                   s.admin.Host,
			CertificateAuthorityData: s.admin.CAData,
			TLSServerName:            s.admin.ServerName,
			InsecureSkipTLSVerify:    s.admin.Insecure,
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: string(token)}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	return s.store(ctx, s.kubeconfigSecret, map[string][]byte{"kubeconfig": text})
}

func (s *session) store(ctx context.Context, name string, data map[string][]byte) error {
	secret := applycorev1.Secret(name, s.namespace).WithLabels(ours).WithData(data)
	if _, err := s.secrets.Apply(ctx, secret, metav1.ApplyOptions{FieldManager: fieldManager, Force: true}); err != nil {
		return fmt.Errorf("storing the Secret %s in the host cluster: %w", name, err)
	}
	return nil
}

func (s *session) deleteSecrets(ctx context.Context) (err error) {
	for _, name := range []string{s.kubeconfigSecret, s.tlsSecret} {
		if name != "" {
			err = errors.Join(err, ignoreNotFound(s.secrets.Delete(ctx, name, metav1.DeleteOptions{})))
		}
	}
	return err
}

// keepCertificate has Karmada's own authority sign a new one, unless the one in use will do. Its clients' certificates are
// from that authority too.
func (s *session) keepCertificate(ctx context.Context) error {
	if s.tlsSecret == "" {
		return nil
	} else if len(s.admin.CAData) == 0 {
		return errors.New("the administrator's kubeconfig names no authority: use tls.certManager or tls.secretName")
	}
	stored, err := s.secrets.Get(ctx, s.tlsSecret, metav1.GetOptions{})
	if ignoreNotFound(err) != nil {
		return fmt.Errorf("reading the Secret %s in the host cluster: %w", s.tlsSecret, err)
	}
	certPEM, keyPEM := stored.Data[corev1.TLSCertKey], stored.Data[corev1.TLSPrivateKeyKey]
	if why := s.checkCertificate(certPEM, keyPEM); why != nil {
		s.say("The server needs a certificate: %v.", why)
		if certPEM, keyPEM, err = s.issue(ctx); err != nil {
			return fmt.Errorf("having the controller csrsigning of Karmada's kube-controller-manager sign a certificate: %w; "+
				"without it, use tls.certManager or tls.secretName", err)
		}
	}
	return s.store(ctx, s.tlsSecret, map[string][]byte{
		corev1.TLSCertKey: certPEM, corev1.TLSPrivateKeyKey: keyPEM, corev1.ServiceAccountRootCAKey: s.admin.CAData,
	})
}

// checkCertificate says why one has to be replaced.
func (s *session) checkCertificate(certPEM, keyPEM []byte) error {
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return errors.New("it has none")
	}
	if leaf := pair.Leaf; time.Until(leaf.NotAfter) < leaf.NotAfter.Sub(leaf.NotBefore)/3 {
		return errors.New("two thirds of its life are over")
	}
	roots, err := cert.NewPoolFromBytes(s.admin.CAData)
	for i := 0; i < len(s.hosts) && err == nil; i++ {
		_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: s.hosts[i]})
	}
	return err
}

// issue uses the only signer of kube-controller-manager that signs for servers. That wants a node's name, but the
// certificate is good for no client, and so gives no node's rights.
func (s *session) issue(ctx context.Context) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: "system:node:headroom", Organization: []string{"system:nodes"}}}
	for _, host := range s.hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	request := &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "headroom-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			SignerName: certificatesv1.KubeletServingSignerName,
			Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
		},
	}
	if request.Spec.Request, err = cert.MakeCSRFromTemplate(key, template); err != nil {
		return nil, nil, err
	}
	if certPEM, err = s.sign(ctx, request); err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return certPEM, keyPEM, err
}

func (s *session) sign(ctx context.Context, request *certificatesv1.CertificateSigningRequest) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	requests := s.kube.CertificatesV1().CertificateSigningRequests()
	request, err := requests.Create(ctx, request, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
		{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "HeadroomSetup"},
	}
	if _, err := requests.UpdateApproval(ctx, request.Name, request, metav1.UpdateOptions{}); err != nil {
		return nil, err
	}
	return csr.WaitForCertificate(ctx, s.kube, request.Name, request.UID)
}
