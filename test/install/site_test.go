package install

import (
	"crypto/tls"
	"slices"
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// site has the chart in one home, with a release for each part.
type site struct {
	home                string
	parts               map[string]release
	inMember, inKarmada account
	certificates        map[string][]byte
	clientTLS           *tls.Config
}

func newSite(t *testing.T, member, karmada auditedPlane, host *harness.Plane, namespace, home string) *site {
	s := &site{
		home:      home,
		parts:     map[string]release{"control-plane": {karmada.Plane, namespace}, "estimator": {host, namespace}},
		inMember:  account{member, namespace, "headroom"},
		inKarmada: account{karmada, namespace, "headroom-" + harness.Cluster},
	}
	s.certificates, s.clientTLS = mutualTLS(t)
	addNodes(t, member.Plane)
	switch home {
	case "fleet":
		s.inKarmada.name = "headroom-fleet"
		member.InstallReservations(t) // Karmada would
		karmada.StoreCredentials(t, "joined", member.Plane)
		karmada.Apply(t, harness.NewCluster(t, harness.Cluster, member.Config.Host, "joined"))
	case "member":
		s.parts["estimator"] = release{member.Plane, namespace}
	default:
		s.parts["member-access"] = release{member.Plane, namespace}
	}
	return s
}

// install also upgrades.
func (s *site) install(t *testing.T, chart string, values ...string) {
	common := []string{noPods, "home=" + s.home, "controlPlane.kubeconfig.secretName=karmada", "controlPlane.externalName=estimator.example"}
	for part, r := range s.parts {
		r.installChart(t, chart, slices.Concat(common, values, []string{"part=" + part})...)
	}
}

func (s *site) remove(t *testing.T) {
	for _, r := range s.parts {
		r.uninstall(t)
	}
	s.inMember.plane.Wipe(t)
	s.inKarmada.plane.Wipe(t)
}

// run starts a pod of the Deployment as it now is.
func (s *site) run(t *testing.T) *harness.Server {
	available := secrets{
		"karmada": {"kubeconfig": readFile(t, s.inKarmada.kubeconfig(t))}, "headroom-tls": s.certificates, "karmada-scheduler-estimator-cert": s.certificates,
	}
	options := harness.ServerOptions{TLS: s.clientTLS, Fleet: s.home == "fleet"}
	d := s.parts["estimator"].deployment(t, map[string]string{"fleet": "headroom-fleet", "member": "headroom", "host": stockName}[s.home])
	switch s.home {
	case "member":
		s.inMember.name = d.Spec.Template.Spec.ServiceAccountName
		// The flag stands in for the token that the kubelet would mount.
		options.Flags = []string{"--kubeconfig=" + s.inMember.kubeconfig(t)}
	case "host":
		available["member1-kubeconfig"] = map[string][]byte{"member1-kubeconfig": readFile(t, s.inMember.kubeconfig(t))}
	}
	server := run(t, d, available, options)
	if options.Fleet {
		harness.Await(t, "the estimator", "estimator.example:10352", func() string { return s.inKarmada.plane.EstimatorOf(t, harness.Cluster) })
	}
	return server
}
