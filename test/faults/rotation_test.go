package faults

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func TestARotatedCAIsFollowed(t *testing.T) {
	t.Parallel()
	member, karmada := newMember(t), newControlPlane(t)
	token := member.AdminToken(t, "rotation")
	inline := tokenKubeconfig(t, member, token)
	caFile := harness.WriteFile(t, "ca.crt", member.CA.CertPEM)
	naming := harness.WriteFile(t, "kubeconfig", fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c,
  contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {token: %q}}],
  clusters: [{name: c, cluster: {server: %q, certificate-authority: %q}}]}`, token, member.Config.Host, caFile))
	secret := karmada.StoreCredentials(t, "rotating", member)
	karmada.Apply(t, harness.NewCluster(t, harness.Cluster, member.Config.Host, "rotating"))
	servers := []*harness.Server{
		serve(t, "--kubeconfig="+inline),
		serve(t, "--kubeconfig="+naming),
		launch(t, harness.ServerOptions{Fleet: true, Flags: []string{"--karmada-kubeconfig=" + karmada.Kubeconfig}}),
	}
	servers[2].AwaitAnswers(t)
	servers[2].AwaitAnswer(t, web(t), room)

	next := harness.NewCA(t)
	member.Apply(t, harness.Node(t, "c", "1"))
	member.ServeAs(t, next)
	member.Delete(t, harness.Node(t, "a", "4"))
	harness.Check(t, os.WriteFile(caFile, next.CertPEM, 0o600))
	replaceFile(t, inline, harness.WriteKubeconfig(t, &rest.Config{
		Host: member.Config.Host, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: next.CertPEM},
	}))
	karmada.Patch(t, secret, fmt.Sprintf("stringData: {caBundle: %q}", next.CertPEM))
	for _, s := range servers {
		s.AwaitAnswer(t, web(t), room+1-4)
	}
}

func TestALongRetryAfterIsCutShort(t *testing.T) {
	t.Parallel()
	inBothModes(t, steadyMember(t), []string{"--max-staleness=8s"}, func(t *testing.T, s *harness.Server, proxy *harness.Proxy) {
		proxy.Set(harness.Faults{Status: http.StatusTooManyRequests, RetryAfter: "3600"})
		proxy.Disconnect()
		s.AwaitAnswer(t, web(t), -1)
		proxy.Set(harness.Faults{})
		s.AwaitAnswer(t, web(t), room)
	})
}

func TestTheLogHasNoTokenAndNoControlCharacter(t *testing.T) {
	t.Parallel()
	member, karmada := steadyMember(t), newControlPlane(t)
	token := member.AdminToken(t, "logged")
	karmada.ApplyYAML(t, "{apiVersion: v1, kind: Secret, metadata: {namespace: karmada-cluster, name: logged}, stringData: {token: %q, caBundle: %q}}",
		token, member.CA.CertPEM)
	karmada.Apply(t, harness.NewCluster(t, harness.Cluster, member.Config.Host, "logged"))
	karmada.Apply(t, harness.NewCluster(t, "odd", member.Config.Host, "a\n\x1b[2J"))
	for _, verbosity := range []string{"-v=10", "--vmodule=*=10"} {
		s := launch(t, harness.ServerOptions{Fleet: true, Flags: []string{"--karmada-kubeconfig=" + karmada.Kubeconfig, verbosity}})
		s.AwaitAnswers(t)
		s.AwaitAnswer(t, web(t), room)
		time.Sleep(time.Second)
		if log := s.Log(); !strings.Contains(log, "secrets/logged") && verbosity == "-v=10" {
			t.Errorf("with %s, the log does not show the request for the Secret", verbosity)
		} else if strings.Contains(log, token) || strings.Contains(log, "Response Body") || strings.Contains(log, "\x1b") {
			t.Errorf("with %s, the log has a token, a body or an escape", verbosity)
		}
	}
}
