package harness

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StartupTaint is the key of a taint that a new node loses once it is ready.
const StartupTaint = "test/starting"

// StartKarpenter runs the real Karpenter with its kwok provider, which `make test-tools` installs. It needs [Isolate].
// The provider's machines are named such as s-4x-amd64-linux, for 4 CPUs, and are in test-zone-a to test-zone-d.
func (p *Plane) StartKarpenter(t testing.TB) {
	program := Path(t, "bin", "tools", "kwok")
	built, err := buildinfo.ReadFile(program)
	if err != nil {
		t.Fatalf("run `make test-tools`: %v", err)
	}
	modules, err := goCommand("", "env", "GOMODCACHE")
	Check(t, err)
	source := filepath.Join(modules, built.Main.Path+"@"+built.Main.Version)
	for _, definition := range []string{
		"pkg/apis/crds/karpenter.sh_nodepools.yaml", "pkg/apis/crds/karpenter.sh_nodeclaims.yaml",
		"kwok/apis/crds/karpenter.kwok.sh_kwoknodeclasses.yaml",
	} {
		p.ApplyFile(t, filepath.Join(source, definition))
	}
	p.ApplyYAML(t, "{apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {name: default}}")
	followAll(t, p, "nodes", &corev1.Node{}, p.boot)
	cmd := exec.Command(program, "--metrics-port="+Port(FreeAddress(t)), "--health-probe-port="+Port(FreeAddress(t)))
	cmd.Env = append(os.Environ(), "KUBECONFIG="+p.Kubeconfig, "DISABLE_LEADER_ELECTION=true")
	StartCommand(t, cmd)
}

// boot stands in for a new node's kubelet. The provider gives a node what its pods request as its capacity, and a kubelet
// reports the machine's.
func (p *Plane) boot(ctx context.Context, node *corev1.Node) {
	nodes := p.Kube.CoreV1().Nodes()
	starting := func(t corev1.Taint) bool { return t.Key == StartupTaint }
	switch cpus := node.Labels["karpenter.kwok.sh/instance-cpu"]; {
	case cpus == "":
	case len(node.Status.Conditions) == 0:
		node.Status.Capacity = node.Status.Allocatable.DeepCopy()
		node.Status.Capacity[corev1.ResourceCPU] = resource.MustParse(cpus)
		node.Status.Capacity[corev1.ResourceMemory] = resource.MustParse(node.Labels["karpenter.kwok.sh/instance-memory"])
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		_, _ = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
	case node.Labels["karpenter.sh/registered"] != "" && slices.ContainsFunc(node.Spec.Taints, starting):
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, starting)
		_, _ = nodes.Update(ctx, node, metav1.UpdateOptions{})
	}
}

// NodePool describes one of Karpenter's. Its lists and maps are in YAML's flow style, without their brackets.
type NodePool struct {
	Name, Machines, Zones, Limits, Taints, Labels string
	Weight                                        int
}

// AddPool creates a pool that never takes a node away, with a small pod that gets it its first one.
func (p *Plane) AddPool(t testing.TB, pool NodePool) {
	p.ApplyYAML(t, `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %s}
spec:
  weight: %d
  limits: {%s}
  disruption: {consolidateAfter: Never}
  template:
    metadata: {labels: {%s}}
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      taints: [%s]
      startupTaints: [{key: %s, effect: NoSchedule}]
      requirements:
      - {key: node.kubernetes.io/instance-type, operator: In, values: [%s]}
      - {key: topology.kubernetes.io/zone, operator: In, values: [%s]}
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}`,
		pool.Name, 1+pool.Weight, pool.Limits, pool.Labels, pool.Taints, StartupTaint, pool.Machines, pool.Zones)
	first := Deployment(t, "kube-system", "first-in-"+pool.Name, 1, "100m")
	there := fmt.Sprintf("{nodeSelector: {karpenter.sh/nodepool: %s}, tolerations: [{key: dedicated, operator: Exists}]}", pool.Name)
	p.Apply(t, first.With(t, there).Object)
}

// PodsRunning counts those in a namespace, and those that are not.
func (p *Plane) PodsRunning(t testing.TB, namespace string) (running, others int) {
	list, err := p.Kube.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{})
	Check(t, err)
	for _, pod := range list.Items {
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			running++
		}
	}
	return running, len(list.Items) - running
}
