package harness

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
)

// Etcd is a one-member etcd that any number of planes can share.
type Etcd struct {
	*Process
	// Endpoint is the client URL, in plain HTTP.
	Endpoint string
}

// StartEtcd starts etcd. It does not sync to disk.
func StartEtcd(t testing.TB, flags ...string) *Etcd {
	t.Helper()
	address := FreeAddress(t)
	peer := "http://" + FreeAddress(t)
	e := &Etcd{Endpoint: "http://" + address}
	e.Process = startBackend(t, KubeBinary(t, "etcd"), append([]string{
		"--data-dir=" + t.TempDir(), "--unsafe-no-fsync", "--log-level=warn", "--quota-backend-bytes=8589934592",
		"--listen-client-urls=" + e.Endpoint, "--advertise-client-urls=" + e.Endpoint,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
	}, flags...)...)
	e.AwaitReady(t, func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return e
}

// startBackend runs etcd or an API server. In a test, it spends memory to collect garbage less often.
// A benchmark's clusters are too large for that.
func startBackend(t testing.TB, path string, args ...string) *Process {
	t.Helper()
	cmd := exec.Command(path, args...)
	if _, benchmark := t.(*testing.B); !benchmark {
		cmd.Env = append(os.Environ(), "GOGC=400")
	}
	return StartCommand(t, cmd)
}

// PlaneOptions vary a plane. The zero value suits most tests.
type PlaneOptions struct {
	// Flags follow the harness's own flags for kube-apiserver, and so override them.
	Flags []string
	// APIServer is the path of another kube-apiserver, such as an older release.
	APIServer string
}

// Plane is a kube-apiserver with RBAC on, and an administrator's clients for it.
type Plane struct {
	// APIServer is the current process: StartAPIServer replaces it.
	APIServer *Process
	// EtcdPrefix is where in etcd this plane keeps its objects.
	EtcdPrefix string
	// CA signs the server's certificate and its users'.
	CA *CA
	// Kubeconfig is the path of the administrator's kubeconfig.
	Kubeconfig string
	Config     *rest.Config
	Kube       *kubernetes.Clientset
	Dynamic    *dynamic.DynamicClient

	owner   testing.TB // decides how long the API server lives, across restarts
	command []string
	tokens  KeyPair // signs those of service accounts
	mapper  *restmapper.DeferredDiscoveryRESTMapper

	mu      sync.Mutex
	applied []appliedObject
}

// StartPlane starts an API server whose objects are apart from every other plane's.
func (e *Etcd) StartPlane(t testing.TB, options PlaneOptions) *Plane {
	t.Helper()
	if options.APIServer == "" {
		options.APIServer = KubeBinary(t, "kube-apiserver")
	}
	p := &Plane{EtcdPrefix: "/" + rand.Text(), CA: NewCA(t), owner: t}
	address := FreeAddress(t)
	serving := p.CA.Issue(t, Subject{Name: "kube-apiserver"})
	p.tokens = p.CA.Issue(t, Subject{Name: "tokens"})
	p.command = append([]string{
		options.APIServer, "--etcd-servers=" + e.Endpoint, "--etcd-prefix=" + p.EtcdPrefix,
		"--bind-address=127.0.0.1", "--secure-port=" + Port(address),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.1.0.0/16",
		"--tls-cert-file=" + serving.CertFile, "--tls-private-key-file=" + serving.KeyFile,
		"--client-ca-file=" + p.CA.CertFile, "--authorization-mode=RBAC", "--enable-priority-and-fairness=false",
		"--service-account-issuer=https://" + address,
		"--service-account-key-file=" + p.tokens.KeyFile, "--service-account-signing-key-file=" + p.tokens.KeyFile,
		// Each of these relies on a kubelet or a controller that does not run here.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
	}, options.Flags...)

	admin := p.CA.Issue(t, Subject{Name: "admin", Groups: []string{"system:masters"}})
	p.Config = &rest.Config{
		Host:            "https://" + address,
		TLSClientConfig: rest.TLSClientConfig{CAData: p.CA.CertPEM, CertData: admin.CertPEM, KeyData: admin.KeyPEM},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	p.connect(t)
	p.StartAPIServer(t)
	return p
}

func (p *Plane) connect(t testing.TB) {
	p.Kubeconfig = WriteKubeconfig(t, p.Config)
	p.Kube, p.Dynamic = kubernetes.NewForConfigOrDie(p.Config), dynamic.NewForConfigOrDie(p.Config)
	p.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(p.Kube.Discovery()))
}

// StopAPIServer kills the API server. Its objects stay in etcd.
func (p *Plane) StopAPIServer() { p.APIServer.Kill() }

// starting lets a suite start one API server at a time. Each start keeps a core busy for seconds, so
// many at once would make the answers in other tests late.
var starting sync.Mutex

// StartAPIServer brings a stopped API server back at the same address, with any further flags,
// and waits until it is ready.
func (p *Plane) StartAPIServer(t testing.TB, flags ...string) {
	t.Helper()
	starting.Lock()
	defer starting.Unlock()
	p.APIServer = startBackend(p.owner, p.command[0], append(p.command[1:len(p.command):len(p.command)], flags...)...)
	p.APIServer.AwaitReady(t, func() error {
		if err := p.Kube.RESTClient().Get().AbsPath("/readyz").Do(context.Background()).Error(); err != nil {
			return err
		}
		return p.Kube.RESTClient().Get().AbsPath("/api/v1/namespaces/default").Do(context.Background()).Error()
	})
}

// ServeAs starts the API server again, with a certificate from another authority. The plane's own clients follow.
func (p *Plane) ServeAs(t testing.TB, ca *CA) {
	t.Helper()
	p.StopAPIServer()
	p.Config.CAData = ca.CertPEM
	p.connect(t)
	serving := ca.Issue(t, Subject{Name: "kube-apiserver"})
	p.StartAPIServer(t, "--tls-cert-file="+serving.CertFile, "--tls-private-key-file="+serving.KeyFile)
}

// StartScheduler runs kube-scheduler with its default profile. It does not wait for it.
func (p *Plane) StartScheduler(t testing.TB, flags ...string) *Process {
	t.Helper()
	return Start(t, KubeBinary(t, "kube-scheduler"), append(p.componentFlags(), flags...)...)
}

// StartControllers runs the named controllers of kube-controller-manager, such as "deployment"
// and "replicaset". It does not wait for them.
func (p *Plane) StartControllers(t testing.TB, names ...string) *Process {
	t.Helper()
	return Start(t, KubeBinary(t, "kube-controller-manager"),
		append(p.componentFlags(), "--controllers="+strings.Join(names, ","))...)
}

func (p *Plane) componentFlags() []string {
	return []string{
		"--kubeconfig=" + p.Kubeconfig, "--kube-api-qps=2000", "--kube-api-burst=2000",
		"--leader-elect=false", "--secure-port=0",
	}
}
