package kinds

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// operators has what some kinds' controllers add to the pod sets that their objects spell out.
var operators = map[schema.GroupKind]func(root place, sets []Set) []Set{
	{Group: "batch.volcano.sh", Kind: "Job"}: addVolcano,
	{Group: "ray.io", Kind: "RayCluster"}:    addRayAutoscaler,
	{Group: "ray.io", Kind: "RayService"}:    addRayAutoscaler,
	{Group: "ray.io", Kind: "RayJob"}:        addRaySubmitter,
}

// podSpec has the fields that operators add to.
type podSpec struct {
	SchedulerName     string           `json:"schedulerName,omitempty"`
	PriorityClassName string           `json:"priorityClassName,omitempty"`
	Containers        []jsontext.Value `json:"containers"`
	Volumes           []jsontext.Value `json:"volumes,omitempty"`
	Rest              jsontext.Value   `json:",embed"`
}

// change leaves a faulty template as it is, for its reader to report.
func (s *Set) change(change func(*podSpec)) {
	var template struct {
		Spec podSpec        `json:"spec"`
		Rest jsontext.Value `json:",embed"`
	}
	if json.Unmarshal(s.Template, &template) != nil || len(template.Spec.Containers) == 0 {
		return
	}
	change(&template.Spec)
	if changed, err := json.Marshal(template); err == nil {
		s.Template = changed
	}
}

func quoted(text string) []byte {
	value, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced
	return value
}

func (s *Set) addSidecar(container jsontext.Value) {
	s.change(func(pod *podSpec) {
		pod.Containers = append(pod.Containers, container)
		s.Sidecars++
	})
}

// addVolcano gives each task the Job's own scheduler, priority class and claims.
func addVolcano(job place, tasks []Set) []Set {
	var claims []string
	for _, volume := range job.list("/spec/volumes") {
		if name := volume.text("/volumeClaimName"); name != "" {
			claims = append(claims, name)
		}
	}
	slices.Sort(claims)
	claims = slices.Compact(claims)
	for i := range tasks {
		tasks[i].change(func(pod *podSpec) {
			pod.SchedulerName = cmp.Or(pod.SchedulerName, job.text("/spec/schedulerName"), "volcano")
			pod.PriorityClassName = cmp.Or(pod.PriorityClassName, job.text("/spec/priorityClassName"))
			for n, claim := range claims[:min(len(claims), maxJobVolumes)] {
				pod.Volumes = append(
					pod.Volumes,
					fmt.Appendf(nil, `{"name":"volcano-%d","persistentVolumeClaim":{"claimName":%s}}`, n, quoted(claim)),
				)
			}
		})
	}
	return tasks
}

// maxJobVolumes is more than any node can attach.
const maxJobVolumes = 256

// KubeRay's resources for the containers that it adds.
const (
	autoscalerResources = `{"requests":{"cpu":"500m","memory":"512Mi"},"limits":{"cpu":"500m","memory":"512Mi"}}`
	submitterResources  = `{"requests":{"cpu":"500m","memory":"200Mi"},"limits":{"cpu":"1","memory":"1Gi"}}`
)

// rayContainer runs the head's image.
func rayContainer(cluster place, name, resources string) jsontext.Value {
	image := cluster.text("/headGroupSpec/template/spec/containers/0/image")
	return fmt.Appendf(nil, `{"name":%q,"image":%s,"resources":%s}`, name, quoted(image), resources)
}

func hasRayHead(cluster place) bool { return cluster.value("/headGroupSpec/template") != nil }

func addRayAutoscaler(cluster place, sets []Set) []Set {
	if hasRayHead(cluster) && cluster.text("/enableInTreeAutoscaling") == "true" {
		own, _ := cluster.json("/autoscalerOptions/resources") // it was decoded a moment ago
		sets[0].addSidecar(rayContainer(cluster, "autoscaler", cmp.Or(string(own), autoscalerResources)))
	}
	return sets
}

// addRaySubmitter adds what hands a RayJob to its cluster: a pod of its own by default, or a sidecar of the head.
func addRaySubmitter(cluster place, sets []Set) []Set {
	if !hasRayHead(cluster) {
		return sets
	}
	sets = addRayAutoscaler(cluster, sets)
	job := place{object: cluster.object}
	container := rayContainer(cluster, "ray-job-submitter", submitterResources)
	switch job.text("/spec/submissionMode") {
	case "", "K8sJobMode":
		submitter := Set{Name: "submitter", Count: 1, Path: "/spec/submitterPodTemplate"}
		if submitter.Template, _ = job.json(submitter.Path); submitter.Template == nil {
			submitter.Template = fmt.Appendf(nil, `{"spec":{"restartPolicy":"Never","containers":[%s]}}`, container)
		}
		return append(sets, submitter)
	case "SidecarMode":
		sets[0].addSidecar(container)
	}
	return sets
}
