package fit

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/headroom-k8s/headroom/snapshot"
)

// handle is the cluster as plugins see it for one question: every node, but of the pods only those
// that concern the replica. Resources are not in it. The embedded interfaces are nil: they stand
// for the methods that our plugins do not call.
type handle struct {
	fwk.Handle
	fwk.SharedLister
	fwk.NodeInfoLister

	objects  informers.SharedInformerFactory
	nodes    []*snapshot.Node
	infos    map[int32]*nodeInfo // of the nodes that have such a pod
	occupied []fwk.NodeInfo      // the same infos
	vacant   nodeInfo            // reused for every other node
	claims   map[string]bool
}

func newHandle(objects informers.SharedInformerFactory, nodes []*snapshot.Node, r *Replica, neighbours []Neighbours) *handle {
	h := &handle{objects: objects, nodes: nodes, infos: map[int32]*nodeInfo{}, claims: map[string]bool{}}
	h.vacant.objects = &snapshot.NodeObjects{}
	for i := range neighbours {
		n := &neighbours[i]
		if len(n.Nodes) == 0 || !r.Concerns(n.Shape) {
			continue
		}
		pod := podInfo(n)
		for claim := range framework.PodPVCKeys(pod.Pod) {
			h.claims[claim] = true
		}
		for _, node := range n.Nodes {
			if h.infos[node] == nil {
				h.infos[node] = &nodeInfo{node: nodes[node], objects: h.vacant.objects}
				h.occupied = append(h.occupied, h.infos[node])
			}
			h.infos[node].add(pod, n.Shape.Ports)
		}
	}
	return h
}

// nodeInfo is valid until the next call.
func (h *handle) nodeInfo(node int32) fwk.NodeInfo {
	if info := h.infos[node]; info != nil {
		return info
	}
	h.vacant.node = h.nodes[node]
	return &h.vacant
}

func (h *handle) SharedInformerFactory() informers.SharedInformerFactory { return h.objects }
func (h *handle) ClientSet() kubernetes.Interface                        { return nil }
func (h *handle) SnapshotSharedLister() fwk.SharedLister                 { return h }
func (h *handle) NodeInfos() fwk.NodeInfoLister                          { return h }
func (h *handle) StorageInfos() fwk.StorageInfoLister                    { return h }
func (h *handle) IsPVCUsedByPods(key string) bool                        { return h.claims[key] }
func (h *handle) Parallelizer() fwk.Parallelizer                         { return h }

func (h *handle) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) {
	return h.occupied, nil
}

// Until keeps a question on one core.
func (*handle) Until(ctx context.Context, pieces int, work workqueue.DoWorkPieceFunc, _ string) {
	for i := 0; i < pieces && (i%64 != 0 || ctx.Err() == nil); i++ {
		work(i)
	}
}

// nodeInfo is far cheaper to build than the scheduler's own, which sums resources. Plugins look at one node at a time.
type nodeInfo struct {
	fwk.NodeInfo
	node    *snapshot.Node
	objects *snapshot.NodeObjects
	pods    []fwk.PodInfo
	ports   fwk.HostPortInfo
}

func (n *nodeInfo) add(pod fwk.PodInfo, ports []corev1.ContainerPort) {
	if len(n.pods) > 0 && n.pods[len(n.pods)-1] == pod {
		return // a second pod of the same shape changes no verdict
	}
	n.pods = append(n.pods, pod)
	for _, port := range ports {
		if n.ports == nil {
			n.ports = fwk.HostPortInfo{}
		}
		n.ports.Add(port.HostIP, string(port.Protocol), port.HostPort)
	}
}

func (n *nodeInfo) Node() *corev1.Node                             { return n.objects.Of(n.node) }
func (n *nodeInfo) GetPods() []fwk.PodInfo                         { return n.pods }
func (n *nodeInfo) GetPodsWithRequiredAntiAffinity() []fwk.PodInfo { return n.pods }
func (n *nodeInfo) GetUsedPorts() fwk.HostPortInfo                 { return n.ports }
