package fleet

import (
	"fmt"
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// job is one leading pod of 1 CPU and four workers of 4, which leave 23 of m1's 40.
type job struct {
	apiVersion, kind, spec string
	leader, worker         string // the names of Karmada's components
	// operate makes what the operator would, up to the leading pod.
	operate func(s story, job *harness.Object) (workersOwner *harness.Object)
	// finished is the status of a job that is done.
	finished string
}

// podSpec has enough memory for the overhead that Spark adds.
func podSpec(cpu int) string {
	return fmt.Sprintf(`{containers: [{name: main, image: app, resources: {requests: {cpu: "%d", memory: 2Gi}}}]}`, cpu)
}

func ownedBy(owner *harness.Object, controller bool) string {
	return fmt.Sprintf("namespace: %s, ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: %t}]",
		owner.GetNamespace(), owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID(), controller)
}

func (s story) createPod(name string, cpu int, owner *harness.Object) *harness.Object {
	return s.m1.ApplyYAML(s, "{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: %s}", name, ownedBy(owner, true), podSpec(cpu))[0]
}

var jobs = map[string]job{
	"flink": {
		apiVersion: "flink.apache.org/v1beta1", kind: "FlinkDeployment", leader: "jobmanager", worker: "taskmanager",
		spec: `jobManager: {replicas: 1, resource: {cpu: 1, memory: 1024m}}, taskManager: {resource: {cpu: 4, memory: 1024m}},
  job: {parallelism: 4}, flinkConfiguration: {taskmanager.numberOfTaskSlots: "1"}`,
		operate: func(s story, job *harness.Object) *harness.Object {
			return s.m1.ApplyYAML(s, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: job, %s},
  spec: {selector: {matchLabels: {app: job}}, template: {metadata: {labels: {app: job}}, spec: %s}}}`, ownedBy(job, false), podSpec(1))[0]
		},
		finished: "jobStatus: {state: FINISHED}",
	},
	"spark": {
		apiVersion: "sparkoperator.k8s.io/v1beta2", kind: "SparkApplication", leader: "driver", worker: "executor",
		spec:     "type: Scala, driver: {cores: 1, memory: 1g}, executor: {instances: 4, cores: 4, memory: 1g}",
		operate:  func(s story, job *harness.Object) *harness.Object { return s.createPod("driver", 1, job) },
		finished: "applicationState: {state: COMPLETED}",
	},
	"ray": {
		apiVersion: "ray.io/v1", kind: "RayJob", leader: "ray-head", worker: "small",
		spec: fmt.Sprintf("submissionMode: HTTPMode, rayClusterSpec: {headGroupSpec: {template: {spec: %s}}, workerGroupSpecs: [{groupName: small, replicas: 4, template: {spec: %s}}]}",
			podSpec(1), podSpec(4)),
		operate: func(s story, job *harness.Object) *harness.Object {
			cluster := s.m1.ApplyYAML(s, "{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: x7k2p, %s}}", ownedBy(job, true))[0]
			s.createPod("head", 1, cluster)
			return cluster
		},
		finished: "jobDeploymentStatus: Complete",
	},
}

func TestAJobIsChargedOnceAndThenNotAtAll(t *testing.T) {
	for name, j := range jobs {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s story) {
				object := harness.Parse(s, "{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: job}, spec: {%s}}", j.apiVersion, j.kind, s.namespace, j.spec)[0]
				delivered := s.submit(submission{workload: object, delivered: object, needs: fmt.Sprintf(`components: [
  {name: %s, replicas: 1, replicaRequirements: {resourceRequest: {cpu: "1"}}},
  {name: %s, replicas: 4, replicaRequirements: {resourceRequest: {cpu: "4"}}}]`, j.leader, j.worker)})
				s.settles(0, 23)

				owner := j.operate(s, delivered)
				s.settles(1, 23)
				for i := range 4 {
					s.createPod(fmt.Sprint("worker-", i), 4, owner)
				}
				s.settles(5, 23)
				s.m1.server.Restart(s)
				s.settles(5, 23)

				s.m1.Patch(s, delivered, "status: {"+j.finished+"}", "status")
				s.m1.Delete(s, owner)
				s.settles(0, 40)
				s.m1.server.Restart(s)
				s.settles(0, 40)
			})
		})
	}
}
