package accuracy

import (
	"fmt"
	"math"
	"slices"
	"testing"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func TestComponentSets(t *testing.T) {
	member := emptyMember(t)
	member.Apply(t, harness.Node(t, "large", "24"), harness.Node(t, "small", "1"))
	member.ApplyYAML(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: by-cpu}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: by-class}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}
---
apiVersion: v1
kind: ResourceQuota
metadata: {namespace: by-cpu, name: team}
spec: {hard: {requests.cpu: "16"}}
status: {hard: {requests.cpu: "16"}, used: {requests.cpu: "2"}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {namespace: by-class, name: team}
spec:
  hard: {pods: "3"}
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}
status: {hard: {pods: "3"}, used: {pods: "0"}}
`)
	server := serve(t, member.Kubeconfig)

	type part struct {
		replicas           int32
		cpu, priorityClass string
	}
	for _, c := range []struct {
		name, namespace string
		parts           []part
		sets            int
	}{
		{"both nodes fill up", "default", []part{{1, "1", ""}, {2, "2", ""}}, 5},
		{"the small pod must take the small node", "default", []part{{1, "1", ""}, {1, "24", ""}}, 1},
		{"one component fits nowhere", "default", []part{{1, "1", ""}, {1, "25", ""}}, 0},
		{"a component with no replicas needs nothing", "default", []part{{1, "5", ""}, {0, "25", ""}}, 4},
		{"a huge component", "default", []part{{1, "1", ""}, {math.MaxInt32, "1m", ""}}, 0},
		{"quota is charged for the whole set", "by-cpu", []part{{1, "1", ""}, {2, "2", ""}}, 2},
		{"a scoped quota is charged for its components only", "by-class", []part{{1, "1", "high"}, {2, "2", ""}}, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, encoding := range encodings {
				request := &karmadapb.MaxAvailableComponentSetsRequest{Cluster: harness.Cluster, Namespace: c.namespace}
				for i, p := range c.parts {
					needs := harness.Deployment(t, c.namespace, "part", 0, p.cpu).Requirements()
					needs.PriorityClassName = p.priorityClass
					request.Components = append(request.Components, needs.Component(t, encoding, fmt.Sprint("part-", i), p.replicas))
				}
				for _, order := range []string{"in order", "reversed"} {
					reply, err := server.Karmada.MaxAvailableComponentSets(t.Context(), request)
					harness.Check(t, err)
					want(t, fmt.Sprintf("%s encoding, %s", encoding, order), int(reply.GetMaxSets()), c.sets)
					slices.Reverse(request.Components)
				}
			}
		})
	}
}
