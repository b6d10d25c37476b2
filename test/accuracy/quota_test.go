package accuracy

import (
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// Pods that arrive by the watch are summed as well, in case the quota's status lags.
func TestNewPodsOfAFractionalSizeLeaveTheirExactQuota(t *testing.T) {
	const containers = "containers: [{name: main, image: app, resources: {requests: {memory: 0.1Gi}}}]"
	member := threeNodes(t)
	member.ApplyYAML(t, `
apiVersion: v1
kind: ResourceQuota
metadata: {namespace: default, name: team}
spec: {hard: {memory: 1Gi}}
status: {hard: {memory: 1Gi}, used: {memory: "0"}}`)
	web := harness.Deployment(t, "default", "web", 0, "100m").With(t, containers)
	server := serve(t, member.Kubeconfig)
	member.Apply(t, web.Object)
	server.AwaitAnswer(t, web, 10)
	for i := range 9 {
		member.ApplyYAML(t, "{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: p%d}, spec: {nodeName: n1, %s}}", i, containers)
	}
	server.AwaitAnswer(t, web, 1)
	harness.Stays(t, "the answer", time.Second, 1, func() int { return server.Ask(t, web) })
}
