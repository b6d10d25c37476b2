package install

import (
	"os"
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// The member and the control plane are both of a release with no streaming lists and no device API.
func TestOldestKubernetes(t *testing.T) {
	old := harness.PlaneOptions{APIServer: os.Getenv("HEADROOM_OLD_APISERVER")}
	if old.APIServer == "" {
		t.Skip("set HEADROOM_OLD_APISERVER to the path of an old kube-apiserver")
	}
	member := etcd(t).StartPlane(t, old)
	karmada := etcd(t).StartPlane(t, old)
	version, err := member.Kube.Discovery().ServerVersion()
	harness.Check(t, err)
	t.Log("the API server is", version)
	karmada.InstallKarmada(t)
	addNodes(t, member)

	r := release{member, "headroom"}
	r.install(t, noPods, "controlPlane.kubeconfig.secretName=karmada", "maxStaleness=8s")
	release{karmada, "karmada-system"}.install(t, "part=control-plane", "controlPlane.externalName=estimator.example")
	certificates, clientTLS := mutualTLS(t)
	s := run(t, r.deployment(t, "headroom"), secrets{
		"headroom-tls": certificates,
		"karmada":      {"kubeconfig": readFile(t, karmada.ServiceAccountKubeconfig(t, "karmada-system", "headroom-"+harness.Cluster))},
	}, harness.ServerOptions{TLS: clientTLS, Flags: []string{"--kubeconfig=" + member.ServiceAccountKubeconfig(t, "headroom", "headroom")}})

	if m := s.Metrics(t); m.Sum("headroom_api_available", "resource=resourceslices") != 0 || m.Sum("headroom_api_available", "cluster=member", "resource=pods") != 1 {
		t.Error("want an API server that has pods and no device API")
	}
	harness.Stays(t, "the answer in a quiet cluster", 20*time.Second, room, func() int { return s.Ask(t, web(t)) })
	exerciseEverything(t, s, member, karmada)
}
