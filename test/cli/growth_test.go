package cli

import (
	"fmt"
	"strings"
	"testing"
)

const oneCPU = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 1}}}], %s}}}}`

// fullNode has 4 CPUs, all of which one pod takes.
func fullNode(name, labels string, priority int) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: Node, metadata: {name: %[1]s, labels: {kubernetes.io/hostname: %[1]s, %[2]s}}, status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: on-%[1]s}, spec: {nodeName: %[1]s, priority: %[3]d, containers: [{name: main, resources: {requests: {cpu: 4}}}]}}
`, name, labels, priority)
}

func nodePool(spec, status string) string {
	return fmt.Sprintf("---\n{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: general}, spec: {%s}, status: {%s}}\n", spec, status)
}

func nodeClaim(name, status string) string {
	return fmt.Sprintf("---\n{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: %s, labels: {karpenter.sh/nodepool: general}}, status: {%s}}\n", name, status)
}

func autoscalerStatus(text string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: cluster-autoscaler-status}, data: {status: %q}}\n", text)
}

// statusInYAML is the format of cluster-autoscaler 1.30 and later, for a group of at most 4 nodes.
func statusInYAML(group string, registered, target int, scaleUp string) string {
	return autoscalerStatus(fmt.Sprintf(`time: 2026-03-01 10:00:00.5 +0000 UTC
autoscalerStatus: Running
clusterWide: {health: {status: Healthy}}
nodeGroups:
- name: %s
  health:
    status: Healthy
    nodeCounts: {registered: {total: %d, ready: %[2]d, notStarted: 0}, longUnregistered: 0, unregistered: 0}
    cloudProviderTarget: %d
    minSize: 0
    maxSize: 4
  scaleUp: {status: %s}
`, group, registered, target, scaleUp))
}

// statusInProse is the format before that.
func statusInProse(scaleUp string) string {
	return autoscalerStatus(`Cluster-autoscaler status at 2026-03-01 10:00:00.5 +0000 UTC:
Cluster-wide:
  Health:      Healthy (ready=1 unready=0 (resourceUnready=0) notStarted=0 longNotStarted=0 registered=1 longUnregistered=0)
  ScaleUp:     NoActivity (ready=1 registered=1)

NodeGroups:
  Name:        eks-workers-1a2b
  Health:      Healthy (ready=1 unready=0 (resourceUnready=0) notStarted=0 longNotStarted=0 registered=1 longUnregistered=0 cloudProviderTarget=1 (minSize=1, maxSize=4))
               LastProbeTime:      2026-03-01 10:00:00 +0000 UTC
  ScaleUp:     ` + scaleUp + ` (ready=1 cloudProviderTarget=1)
`)
}

func TestTheRoomThatCanBeMade(t *testing.T) {
	const (
		size    = "capacity: {cpu: 4, memory: 16Gi}, allocatable: {cpu: 4, memory: 16Gi, pods: 110}"
		limited = "limits: {cpu: 16}"
		tainted = limited + ", template: {spec: {taints: [{key: batch, effect: NoSchedule}]}}"
		daemon  = `---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}},
  template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: main, resources: {requests: {cpu: 500m}}}]}}}}
`
		pending = `---
{apiVersion: v1, kind: Pod, metadata: {name: waits}, spec: {containers: [{name: main, resources: {requests: {cpu: 3}}}]}}
`
		machines = `---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {namespace: default, name: big, annotations: {
  capacity.cluster-autoscaler.kubernetes.io/cpu: "8", capacity.cluster-autoscaler.kubernetes.io/memory: 32G}}}
`
		apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
			"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}"
	)
	karpenter := fullNode("n0", "karpenter.sh/nodepool: general", 0) + nodeClaim("c0", "nodeName: n0, "+size)
	second := fullNode("n1", "karpenter.sh/nodepool: general", 0)
	grouped := fullNode("n0", "eks.amazonaws.com/nodegroup: workers", 0)
	paused := fullNode("n0", "", -10) + fullNode("n1", "", 0)
	sh := newShell(t)
	sh.write("pools.yaml", "- {name: own, labels: {pool: own}, allocatable: {cpu: 2, memory: 8Gi}, maxNodes: 5}")
	for name, test := range map[string]struct {
		cluster, spec, flags string
		expendable, growth   int32
	}{
		"placeholders":              {cluster: paused, expendable: 4},
		"a pod that never preempts": {cluster: paused + "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: polite}, value: 1, preemptionPolicy: Never}", spec: "priorityClassName: polite"},
		"a lower threshold":         {cluster: paused, flags: "--expendable-below=-10"},
		"placeholders turned off":   {cluster: paused, flags: "--expendable-room=false"},

		"a NodePool's limit":       {cluster: karpenter + nodePool(limited, ""), growth: 12},
		"growth turned off":        {cluster: karpenter + nodePool(limited, ""), flags: "--growth=false"},
		"no limit":                 {cluster: karpenter + nodePool("", ""), flags: "--unlimited-nodes=7", growth: 28},
		"a taint":                  {cluster: karpenter + nodePool(tainted, "")},
		"a taint that's tolerated": {cluster: karpenter + nodePool(tainted, ""), spec: "tolerations: [{operator: Exists}]", growth: 12},
		"a DaemonSet":              {cluster: karpenter + nodePool(limited, "") + daemon, growth: 9},
		"anti-affinity":            {cluster: karpenter + nodePool(limited, ""), spec: apart, growth: 3},
		"a node on its way":        {cluster: karpenter + nodePool(limited, "") + nodeClaim("c1", size), growth: 12},
		"a node that its claim does not name yet": {cluster: karpenter + nodePool(limited, "") + second + nodeClaim("c1", size), growth: 8},
		"a node ahead of its launch":              {cluster: karpenter + nodePool(limited, "") + second + nodeClaim("c1", ""), growth: 8},
		"a pod that waits":                        {cluster: karpenter + nodePool(limited, "") + pending, growth: 9},
		"its node on its way":                     {cluster: karpenter + nodePool(limited, "") + pending + nodeClaim("c1", size), growth: 9},
		"a pool that is not ready":                {cluster: karpenter + nodePool(limited, `conditions: [{type: Ready, status: "False"}]`)},
		"out of stock":                            {cluster: karpenter + nodePool(limited, "") + nodeClaim("c1", `conditions: [{type: Launched, status: "False"}]`)},
		"no node so far":                          {cluster: grouped + nodePool(limited, "")},
		"a NodePool of nonsense":                  {cluster: karpenter + nodePool("limits: [many]", "")},

		"a status in YAML":       {cluster: grouped + statusInYAML("eks-workers-1a2b", 1, 1, "NoActivity"), growth: 12},
		"a scale-up under way":   {cluster: grouped + statusInYAML("eks-workers-1a2b", 1, 3, "InProgress"), growth: 12},
		"a back-off in YAML":     {cluster: grouped + statusInYAML("eks-workers-1a2b", 1, 1, "Backoff")},
		"another group's nodes":  {cluster: grouped + statusInYAML("eks-others-1a2b", 1, 1, "NoActivity")},
		"a status in prose":      {cluster: grouped + statusInProse("NoActivity"), growth: 12},
		"a back-off in prose":    {cluster: grouped + statusInProse("Backoff")},
		"a status of nonsense":   {cluster: grouped + autoscalerStatus("nodeGroups: 7")},
		"an empty group":         {cluster: grouped + statusInYAML("MachineDeployment/default/big", 0, 0, "NoActivity") + machines, growth: 32},
		"a pool that's declared": {cluster: grouped, flags: "--node-pools=pools.yaml", growth: 10},
	} {
		sh.write("cluster.yaml", test.cluster)
		sh.write("web.yaml", fmt.Sprintf(oneCPU, test.spec))
		e := sh.estimate("--from-file cluster.yaml -f web.yaml " + test.flags)
		if made := e.GetMade(); e.GetMaxReplicas() != 0 || made.GetExpendableReplicas() != test.expendable || made.GetGrowthReplicas() != test.growth {
			t.Errorf("%s: got %d free and {%v}, want %d expendable and %d on new nodes", name, e.GetMaxReplicas(), made, test.expendable, test.growth)
		}
	}
}

func TestAMarginIsKeptFreeButForDrills(t *testing.T) {
	sh := newShell(t)
	smallFleet{inA: 18, inB: 2, placement: byRoom}.write(sh)
	sh.write("other.yaml", strings.ReplaceAll(fmt.Sprintf(oneCPU, ""), "web", "other"))
	sh.wantFits("--from-file a.yaml -f other.yaml --margin 10%", 18)
	sh.run("headroom estimate --from-file a.yaml -f other.yaml --margin 0.1").want(1, "such as 10%")
	sh.run("headroom drill --lose a --margin 10% "+twoClusters).want(0, "The fleet survives")
}

func TestForecastsNameTheNodesThatTheyRelyOn(t *testing.T) {
	sh := newShell(t)
	fleet := smallFleet{inA: 30, inB: 10, placement: byRoom}
	fleet.write(sh)
	sh.write("pools.yaml", "- {name: spare, clusters: [b], labels: {pool: spare}, allocatable: {cpu: 10, memory: 8Gi}, maxNodes: 5}")
	const withPools = " --node-pools pools.yaml " + twoClusters
	sh.run("headroom drill --lose a " + twoClusters).want(3)
	sh.run("headroom drill --lose a"+withPools).want(0, "The fleet survives", "2 in b: spare")
	sh.run("headroom model --from-file b.yaml --node-pools pools.yaml").want(0, "spare declared 0 0 5")

	sh.write("web.yaml", fleet.workload(60, "1", "old"))
	if r := sh.run("headroom plan -f web.yaml --require 60" + withPools).want(0); strings.Contains(r.stdout, "in spare") {
		t.Errorf("free room covers this plan:\n%s", r.stdout)
	}
	sh.write("web.yaml", fleet.workload(75, "1", "old"))
	sh.run("headroom plan -f web.yaml --require 75"+withPools).want(0, "2 in spare")
	sh.write("web.yaml", fleet.workload(111, "1", "old"))
	sh.run("headroom plan -f web.yaml --require 111" + withPools).want(3)

	sh.write("karmada.yaml", strings.Replace(sh.read("karmada.yaml"), "{name: b}}", `{name: b, annotations: {headroom-k8s.io/growth: "false"}}}`, 1))
	sh.run("headroom drill --lose a" + withPools).want(3)
}
