package install

import (
	"regexp"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// The manual's values must find the Secret that each way of installing Karmada makes.
func TestTheManualsValuesFitEachKarmada(t *testing.T) {
	manual := string(readFile(t, harness.Path(t, "docs", "install.md")))
	files, clientTLS := mutualTLS(t)
	for way, keys := range map[string][4]string{
		"`karmadactl init`":      {"karmada-cert", "karmada.crt", "karmada.key", "ca.crt"},
		"The operator":           {"karmada-cert", "karmada.crt", "karmada.key", "ca.crt"},
		"Its Helm chart":         {"karmada-cert", "karmada.crt", "karmada.key", "server-ca.crt"},
		"Its development script": {"karmada-scheduler-estimator-cert", "tls.crt", "tls.key", "ca.crt"},
	} {
		t.Run(way, func(t *testing.T) {
			row := regexp.MustCompile(`\| ` + way + " \\| `(.*?)` \\|").FindStringSubmatch(manual)
			if row == nil {
				t.Fatal("docs/install.md has no row for it")
			}
			run(t, ofKind[appsv1.Deployment](t, render(t, "home=host", row[1]), "Deployment"), secrets{
				keys[0]:              {keys[1]: files["tls.crt"], keys[2]: files["tls.key"], keys[3]: files["ca.crt"]},
				"member1-kubeconfig": {"member1-kubeconfig": readFile(t, plainMember(t).Kubeconfig)},
			}, harness.ServerOptions{TLS: clientTLS}).AwaitAnswer(t, web(t), room)
		})
	}
}

func TestUnderItsOwnNameItCanRunBesideTheStockEstimator(t *testing.T) {
	const host = "headroom-member1.karmada-system.svc"
	for _, part := range []string{"estimator", "control-plane"} {
		for _, o := range render(t, "home=host,ownName=true,part="+part) {
			if o.GetName() == stockName {
				t.Errorf("part %s has a %s of the stock name", part, o.GetKind())
			}
		}
	}
	service := ofKind[corev1.Service](t, render(t, "home=host,ownName=true,part=control-plane,controlPlane.externalName="+host), "Service")
	if service.Name != stockName || service.Spec.ExternalName != host {
		t.Errorf("the scheduler is not led to it: %v", service)
	}
}
