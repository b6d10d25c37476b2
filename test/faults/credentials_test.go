package faults

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func replaceFile(t *testing.T, path, with string) {
	t.Helper()
	content, err := os.ReadFile(with)
	harness.Check(t, err)
	harness.Check(t, os.WriteFile(path, content, 0o600))
}

func tokenKubeconfig(t *testing.T, plane *harness.Plane, token string) string {
	config := rest.AnonymousClientConfig(plane.Config)
	config.BearerToken = token
	return harness.WriteKubeconfig(t, config)
}

func TestRejectedCredentialsKeepANewPodUnreadyUntilTheFileIsMended(t *testing.T) {
	t.Parallel()
	member := steadyMember(t)
	karmada := newControlPlane(t)
	karmada.StoreCredentials(t, "for-rejection", member)
	karmada.Apply(t, harness.NewCluster(t, harness.Cluster, member.Config.Host, "for-rejection"))
	for name, test := range map[string]struct {
		fleet           bool
		flag, bad, good string
		cause           string
	}{
		"a member's 401": {false, "--kubeconfig=", tokenKubeconfig(t, member, "expired"), member.Kubeconfig, "Unauthorized"},
		"a member's 403": {false, "--kubeconfig=", member.UserKubeconfig(t, "nobody"), member.Kubeconfig, "forbidden"},
		"a fleet's 401":  {true, "--karmada-kubeconfig=", tokenKubeconfig(t, karmada, "expired"), karmada.Kubeconfig, "Unauthorized"},
		"a fleet's 403":  {true, "--karmada-kubeconfig=", karmada.UserKubeconfig(t, "nobody"), karmada.Kubeconfig, "forbidden"},
	} {
		t.Run(name, func(t *testing.T) {
			s := launch(t, harness.ServerOptions{Fleet: test.fleet, Flags: []string{test.flag + test.bad}})
			saysWhy := func() bool {
				code, body, _ := harness.HTTPGet("http://" + s.ProbeAddress + "/readyz")
				return code == http.StatusServiceUnavailable && strings.Contains(body, test.cause)
			}
			harness.Await(t, "whether it is unready, and says why", true, saysWhy)
			harness.Stays(t, "whether it is unready, and says why", time.Second, true, saysWhy)
			replaceFile(t, test.bad, test.good)
			s.AwaitReadiness(t)
			s.AwaitAnswer(t, web(t), room)
		})
	}
}

func TestAKubeconfigThatChangesIsFollowed(t *testing.T) {
	t.Parallel()
	member := newMember(t)
	path := tokenKubeconfig(t, member, member.AdminToken(t, "first"))
	s := serve(t, "--kubeconfig="+path, "--max-staleness=6s")

	harness.Check(t, os.WriteFile(path, []byte("half: [written"), 0o600))
	harness.Stays(t, "the answer beside a broken file", 8*time.Second, room, func() int { return s.Ask(t, web(t)) })

	// The new file has another address too.
	member.Delete(t, harness.Parse(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: kube-system, name: first}}")...)
	awaitChange(t, s, room, -1)
	replaceFile(t, path, harness.StartProxy(t, member.Kubeconfig).Kubeconfig)
	awaitChange(t, s, -1, room)
}

func TestThrottlingAndSilenceDelayReadinessOnlyForAWhile(t *testing.T) {
	t.Parallel()
	throttling := harness.StartProxy(t, steadyMember(t).Kubeconfig)
	throttling.Set(harness.Faults{Status: http.StatusTooManyRequests, RetryAfter: "1"})
	silent := harness.StartProxy(t, steadyMember(t).Kubeconfig)
	silent.Set(harness.Faults{Delay: time.Hour})
	began := time.Now()
	for cause, s := range map[string]*harness.Server{
		"too many requests": launch(t, harness.ServerOptions{Flags: []string{"--kubeconfig=" + throttling.Kubeconfig}}),
		"has sent nothing":  launch(t, harness.ServerOptions{Flags: []string{"--kubeconfig=" + silent.Kubeconfig}}),
		"has sent no":       launch(t, harness.ServerOptions{Fleet: true, Flags: []string{"--karmada-kubeconfig=" + silent.Kubeconfig}}),
	} {
		s.AwaitReadiness(t)
		if took := time.Since(began); took > 35*time.Second || !strings.Contains(s.Log(), cause) {
			t.Errorf("it became ready after %v, and its log should say %q:\n%s", took, cause, s.Log())
		}
	}
}
