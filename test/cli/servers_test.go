package cli

import (
	"strings"
	"testing"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// reserveAndRelease takes a cluster with room for 24 replicas of web through a reservation's life.
func reserveAndRelease(sh *shell, source string) {
	sh.t.Helper()
	reserve := "headroom reserve sale -f " + web + " " + source
	sh.run(reserve+" --replicas 25").want(3, "room for 24 of 25 replicas")
	sh.run(reserve+" --replicas 20 --ttl 1h").want(0, "Reserved sale: 20 replicas of Deployment default/web, for 60m")
	sh.run(reserve+" --replicas 30 -o json").want(3, `"maxReplicas": 24`)
	sh.run("headroom reservations "+source).want(0, "sale Deployment default/web 20 0")
	sh.run("headroom holds "+source).want(0, "reservation sale 20")
	sh.wantFits("-f "+web+" "+source, 4)
	sh.wantFits("-f "+web+" --use-reservations "+source, 24)
	sh.run("headroom release sale "+source).want(0, "Released sale")
	sh.run("headroom release sale "+source).want(0, "nothing to release")
	sh.wantFits("-f "+web+" "+source, 24)
}

func TestRunningServer(t *testing.T) {
	sh := newShell(t)
	server := harness.Serve(t, "--from-file="+harness.Path(t, west))
	source := "--plaintext --server " + server.Address
	reserveAndRelease(sh, source)

	server.Ask(t, harness.Deployment(t, "shop", "api", 1, "2"))
	server.Ask(t, harness.Deployment(t, "shop", "other", 1, "4"))
	recent := &headroompb.ListRecentEstimatesResponse{}
	sh.decode("headroom recent --workload api "+source, recent)
	if got := recent.GetEstimates(); len(got) != 1 || got[0].GetAnswer() != 12 {
		t.Errorf("got %v, want the one answer about api: 12", got)
	}
	sh.run("headroom recent "+source).want(0, "Deployment shop/other 6 0 request", "Deployment shop/api 12", "limit: resource")
	if r := sh.run("headroom model --server "+server.Address).want(1, "add --plaintext"); strings.Count(r.stderr, "\n") != 1 {
		t.Errorf("the error is not one line:\n%s", r.stderr)
	}
	sh.run("headroom model --plaintext --server "+server.MetricsAddress).want(1, "does not speak gRPC")
}

func TestMutualTLS(t *testing.T) {
	sh := newShell(t)
	ca := harness.NewCA(t)
	serving := ca.Issue(t, harness.Subject{Name: "server", DNSNames: []string{"estimator.test"}})
	client := ca.Issue(t, harness.Subject{Name: "pipeline"})
	server := harness.Launch(t, harness.ServerOptions{TLS: ca.ClientTLS(client), Flags: []string{
		"--from-file=" + harness.Path(t, west), "--grpc-client-ca-file=" + ca.CertFile,
		"--grpc-auth-cert-file=" + serving.CertFile, "--grpc-auth-key-file=" + serving.KeyFile,
	}})
	server.AwaitAnswers(t)

	flags := "-f " + web + " --server " + server.Address
	trust := " --cacert " + ca.CertFile
	identity := " --cert " + client.CertFile + " --key " + client.KeyFile
	for _, right := range []string{trust, trust + " --servername estimator.test", trust + " --authority estimator.test", " --insecure"} {
		sh.wantFits(flags+identity+right, 24)
	}
	for wrong, advice := range map[string]string{
		"--plaintext": "replace --plaintext",
		identity:      "--cacert",
		trust:         "give --cert and --key",

		identity + trust + " --servername other.test": "with --servername",
	} {
		sh.run("headroom estimate "+flags+" "+wrong).want(1, advice)
	}
}

func TestKubeconfig(t *testing.T) {
	sh := newShell(t)
	member := etcd(t).StartPlane(t, harness.PlaneOptions{})
	member.ApplyFile(t, harness.Path(t, west))
	source := "--kubeconfig " + member.Kubeconfig

	sh.wantFits("-f "+web+" "+source, 24)
	sh.run("headroom model "+source).want(0, "2 nodes in 1 partition", "cpu 32 8 0 24")
	sh.run("headroom reserve sale --replicas 1 -f "+web+" "+source).want(1, "deploy/crds")
	member.InstallReservations(t)
	reserveAndRelease(sh, source)

	// Without a source flag, the usual rules find the cluster.
	sh.env = append(sh.env, "KUBECONFIG="+member.Kubeconfig)
	member.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	member.Apply(t, harness.Deployment(t, "shop", "api", 2, "4").Object)
	if e := sh.wantFits("deployment/api -n shop", 4); e.GetTemplateSource() != "member" || e.GetHeldReplicas() != 2 {
		t.Errorf("got %v, want the member's template and its 2 replicas held", e)
	}
	sh.run("headroom model --context absent").want(1, "absent")
	sh.run("headroom model --kubeconfig "+member.UserKubeconfig(t, "nobody")).want(1, "forbidden")
	member.StopAPIServer()
	sh.run("headroom model").want(1, "connection refused")
}
