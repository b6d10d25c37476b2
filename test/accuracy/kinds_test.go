package accuracy

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// kindSample is one file of test/testdata/kinds.
type kindSample struct {
	object *harness.Object
	fits   int
	// karmada is what Karmada makes of the workload: a replica's CPUs, or NAME=REPLICASxCPUS for each
	// component. It is empty if Karmada never asks.
	karmada []string
}

var kindHeader = regexp.MustCompile(`# fits: (\d+)\n(?:# karmada: (.*))?`)

func eachKind(t *testing.T, test func(t *testing.T, path string, s kindSample)) {
	paths, err := filepath.Glob(harness.Path(t, "test", "testdata", "kinds", "*.yaml"))
	harness.Check(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		harness.Check(t, err)
		if header := kindHeader.FindStringSubmatch(string(text)); filepath.Base(path) != "cluster.yaml" {
			fits, err := strconv.Atoi(header[1])
			harness.Check(t, err)
			t.Run(filepath.Base(path), func(t *testing.T) {
				test(t, path, kindSample{harness.ParseFile(t, path)[0], fits, strings.Fields(header[2])})
			})
		}
	}
}

func kindsCluster(t *testing.T) string {
	return harness.Path(t, "test", "testdata", "kinds", "cluster.yaml")
}

func cpus(amount string) harness.Requirements {
	return harness.Requirements{ResourceRequest: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}}
}

// ask makes the call that Karmada would.
func (s kindSample) ask(t *testing.T, server *harness.Server) int {
	object := harness.Workload{Object: s.object}.Metadata()
	if !strings.Contains(s.karmada[0], "=") {
		return server.Call(t, object, cpus(s.karmada[0]).Request(t, harness.New))
	}
	request := &karmadapb.MaxAvailableComponentSetsRequest{Cluster: harness.Cluster}
	for _, component := range s.karmada {
		name, size, _ := strings.Cut(component, "=")
		var replicas int32
		var cpu string
		_, err := fmt.Sscanf(size, "%dx%s", &replicas, &cpu)
		harness.Check(t, err)
		request.Components = append(request.Components, cpus(cpu).Component(t, harness.New, name, replicas))
	}
	reply, err := server.Karmada.MaxAvailableComponentSets(harness.About(t.Context(), object), request)
	harness.Check(t, err)
	return int(reply.GetMaxSets())
}

func TestKindsFromFiles(t *testing.T) {
	eachKind(t, func(t *testing.T, path string, s kindSample) {
		want(t, "maxReplicas", estimate(t, "--from-file", kindsCluster(t), "-f", path), s.fits)
	})
}

// The server runs at its default settings, and its watch of bindings is frozen: all that it knows of
// a kind, it learns during the first call.
func TestAKindIsReadOnceABindingNamesIt(t *testing.T) {
	member := emptyMember(t)
	member.ApplyFile(t, kindsCluster(t))
	eachKind(t, func(t *testing.T, _ string, s kindSample) {
		if len(s.karmada) == 0 {
			return
		}
		karmada := emptyKarmada(t)
		karmada.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
		resource := karmada.DefineKindOf(t, s.object)
		stored := karmada.Apply(t, s.object)[0]
		proxy := harness.StartProxy(t, karmada.Kubeconfig)
		server := harness.Serve(t, "--kubeconfig="+member.Kubeconfig, "--karmada-kubeconfig="+proxy.Kubeconfig)
		for _, r := range proxy.Requests() {
			if strings.HasSuffix(r.Path, s.object.GetAPIVersion()+"/"+resource) {
				t.Fatalf("%s was read before any binding named it", r.Path)
			}
		}
		proxy.Set(harness.Faults{FreezeWatches: true, Only: "/resourcebindings"})
		karmada.BindWith(t, stored, "replicas: 1")
		want(t, "the first answer", s.ask(t, server), s.fits)
	})
}

func TestAKindIsReadFromTheMemberWithoutAControlPlane(t *testing.T) {
	member := emptyMember(t)
	member.ApplyFile(t, kindsCluster(t))
	for _, name := range []string{"rollout", "mpi-job"} {
		object := harness.ParseFile(t, harness.Path(t, "test", "testdata", "kinds", name+".yaml"))[0]
		member.DefineKindOf(t, object)
		member.Apply(t, object)
	}
	want(t, "rollout/app", estimate(t, "--kubeconfig", member.Kubeconfig, "-n", "shop", "rollout/app"), 4)
	want(t, "mpijobs.kubeflow.org/app", estimate(t, "--kubeconfig", member.Kubeconfig, "-n", "shop", "mpijobs.kubeflow.org/app"), 2)
	want(t, "Karmada's call", serve(t, member.Kubeconfig).Call(t, "kind=Rollout, name=shop/app", cpus("1").Request(t, harness.New)), 4)
}

// farm keeps its pod where no guess would find it, and a template at the usual place that is no pod of its own.
const farm = `
apiVersion: example.com/v1
kind: Farm
metadata: {namespace: default, name: farm}
spec:
  template: {spec: {containers: [{name: setup, image: app, resources: {requests: {cpu: "3"}}}]}}
  field: {spec: {containers: [{name: main, image: app, ports: [{containerPort: 80, hostPort: 80}], resources: {requests: {cpu: "1"}}}]}}`

func TestAnOperatorsRowReplacesTheGuess(t *testing.T) {
	member := threeNodes(t)
	karmada := emptyKarmada(t)
	object := harness.Parse(t, farm)[0]
	karmada.DefineKindOf(t, object)
	karmada.BindWith(t, karmada.Apply(t, object)[0], "replicas: 1")
	ask := func(flags ...string) int {
		server := serve(t, member.Kubeconfig, append(flags, "--karmada-kubeconfig="+karmada.Kubeconfig)...)
		return server.Call(t, "kind=Farm, name=default/farm", cpus("1").Request(t, harness.New))
	}
	want(t, "the answer from the request, which spec.template does not match", ask(), 9)
	rows := harness.WriteFile(t, "kinds.yaml", []byte("- {group: example.com, kind: Farm, podSets: [{template: [/spec/field]}]}"))
	want(t, "the answer with a row", ask("--kinds="+rows), 3)
}
