package differential

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// randomTies returns the path of a kube-scheduler configuration under which reruns differ wherever
// ties matter. Left alone, kube-scheduler nearly always gives a tie to the node that it lists
// first. It draws lots once an extender has scored the nodes, so this one scores them all zero.
func randomTies(t *testing.T, member *harness.Plane) string {
	extender := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var args extenderv1.ExtenderArgs
		if err := json.NewDecoder(r.Body).Decode(&args); err != nil {
			t.Errorf("reading kube-scheduler's call: %v", err)
			return
		}
		var scores extenderv1.HostPriorityList
		for _, node := range *args.NodeNames {
			scores = append(scores, extenderv1.HostPriority{Host: node})
		}
		if err := json.NewEncoder(w).Encode(scores); err != nil {
			t.Errorf("answering kube-scheduler: %v", err)
		}
	}))
	t.Cleanup(extender.Close)
	return harness.WriteFile(t, "scheduler.yaml", fmt.Appendf(nil, `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: 2000, burst: 2000}
podInitialBackoffSeconds: 1
podMaxBackoffSeconds: 1
extenders: [{urlPrefix: %q, prioritizeVerb: score, weight: 1, nodeCacheCapable: true}]
`, member.Kubeconfig, extender.URL))
}
