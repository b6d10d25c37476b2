package fleet

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// karmadasSummary has models that see no room, and a pod that is pending for ever.
const karmadasSummary = `status: {kubernetesVersion: v1.36.0, resourceSummary: {
  allocatable: {cpu: 20, pods: 500, example.com/gone: 1}, allocated: {cpu: %d}, allocating: {cpu: 99, headroom-k8s.io/published-at: null},
  allocatableModelings: [{grade: 0, count: 2}]}}`

type summarized struct {
	Status struct {
		Resources struct {
			Allocatable corev1.ResourceList `json:"allocatable"`
			Allocated   corev1.ResourceList `json:"allocated"`
			Allocating  corev1.ResourceList `json:"allocating"`
			Models      []struct{}          `json:"allocatableModelings"`
		} `json:"resourceSummary"`
		Nodes struct {
			Total int `json:"totalNum"`
			Ready int `json:"readyNum"`
		} `json:"nodeSummary"`
	} `json:"status"`
}

func (w waiting) summary() string {
	status := harness.FromObject[summarized](w, w.Get(w, w.cluster)).Status
	r := status.Resources
	return fmt.Sprintf("%d of %d nodes, %v of %v CPUs, %v pending, %d resources, %d models", status.Nodes.Ready, status.Nodes.Total,
		r.Allocated.Cpu(), r.Allocatable.Cpu(), r.Allocating.Cpu(), len(r.Allocatable), len(r.Models))
}

func (w waiting) awaitFullSummary() {
	w.Helper()
	harness.Await(w, "the summary", fullSummary, w.summary)
}

const fullSummary = "2 of 2 nodes, 20 of 20 CPUs, 0 pending, 3 resources, 0 models"

func TestTheSummaryHasNoModelsAndNoPendingPods(t *testing.T) {
	w := newWaiting(t)
	w.Patch(t, w.cluster, fmt.Sprintf(karmadasSummary, 20), "status")
	w.small.ApplyYAML(t, "{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: hopeless}, spec: %s}", podSpec(99))
	w.serve("--publish-summary")
	w.awaitFullSummary()

	w.small.ApplyYAML(t, `{apiVersion: v1, kind: Node, metadata: {name: n2}, spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]},
  status: {allocatable: {cpu: 8, example.com/gpu: 2}}}`)
	harness.Await(t, "whether the summary has the node", true, func() bool {
		return strings.HasSuffix(w.summary(), "of 3 nodes, 20 of 28 CPUs, 0 pending, 4 resources, 0 models")
	})
}

func TestFreedRoomIsPublishedBeforeTheWake(t *testing.T) {
	w := newWaiting(t)
	w.Patch(t, w.cluster, fmt.Sprintf(karmadasSummary, 20), "status")
	w.refuse("web", 5, 1)
	w.awaitWaiting(w.serve("--publish-summary"), 1)
	w.awaitFullSummary()
	w.small.Delete(t, w.fillers[0])
	w.wantWoken("web")
	writes, wake := w.writes("clusters"), w.writes("resourcebindings")[0]
	if last := writes[len(writes)-1]; !last.Time.Before(wake.Time) || !strings.Contains(w.summary(), "10 of 20 CPUs") {
		t.Errorf("the summary %q was written at %v, and the wake at %v", w.summary(), last.Time, wake.Time)
	}
}

func TestABusyMemberCausesFewWrites(t *testing.T) {
	w := newWaiting(t)
	w.small.Delete(t, w.fillers[0])
	w.serve("--publish-summary")
	began := time.Now()
	for i := range 60 {
		pod := w.small.runPod(t, fmt.Sprint("brief-", i), "n0", 1+i%9)
		time.Sleep(moment / 20)
		w.small.Delete(t, pod)
	}
	// After the first, three rises may come at once, and then one in ten seconds.
	if writes, most := len(w.writes("clusters")), 4+int(time.Since(began).Seconds()/10); writes == 0 || writes > most {
		t.Errorf("120 changes made %d writes, want 1 to %d", writes, most)
	}
}

func TestASummaryThatKarmadaWritesTooIsLeftToIt(t *testing.T) {
	w := newWaiting(t)
	s := w.serve("--publish-summary")
	w.awaitFullSummary()
	w.Patch(t, w.cluster, fmt.Sprintf(karmadasSummary, 19), "status")
	w.awaitFullSummary() // once can be a copy that Karmada has put back

	w.Patch(t, w.cluster, fmt.Sprintf(karmadasSummary, 18), "status")
	harness.Await(t, "the findings", "not-publishing", func() string { return w.findings(t, "not-publishing") })
	harness.Stays(t, "the summary", 2*moment, "2 of 2 nodes, 18 of 20 CPUs, 99 pending, 4 resources, 1 models", w.summary)
	if !strings.Contains(s.Log(), "--enable-cluster-resource-modeling=false") {
		t.Error("the log does not name the remedy")
	}
}

func TestAMemberThatCannotBeReadKeepsItsSummary(t *testing.T) {
	w := newWaiting(t)
	s := w.serve("--publish-summary")
	w.awaitFullSummary()
	w.Patch(t, w.cluster, fmt.Sprintf("spec: {apiEndpoint: %q}", "https://"+harness.FreeAddress(t)))
	s.AwaitAnswer(t, stranger(t), -1)
	harness.Stays(t, "the summary", 2*moment, fullSummary, w.summary)
	if found := w.findings(t, "abandoned-summary"); found != "" {
		t.Errorf("the doctor finds %s in a fresh summary", found)
	}
	w.Patch(t, w.cluster, fmt.Sprintf("status: {resourceSummary: {allocating: {headroom-k8s.io/published-at: %d}}}", time.Now().Add(-time.Hour).Unix()), "status")
	if w.findings(t, "abandoned-summary") == "" {
		t.Error("the doctor does not find a summary that is an hour old")
	}
}

func TestThePoliciesDenyEveryOtherWrite(t *testing.T) {
	w := newWaiting(t)
	binding := w.Assign(t, w.refuse("web", 5, 1), 2)
	config, err := clientcmd.BuildConfigFromFlags("", w.kubeconfig)
	harness.Check(t, err)
	client := dynamic.NewForConfigOrDie(config)
	bindings := client.Resource(binding.GroupVersionKind().GroupVersion().WithResource("resourcebindings")).Namespace("default")
	clusters := client.Resource(w.cluster.GroupVersionKind().GroupVersion().WithResource("clusters"))
	const trigger = `"rescheduleTriggeredAt": "2020-01-01T00:00:00Z"`
	for _, test := range []struct {
		of      *harness.Object
		patch   string
		status  bool
		allowed bool
	}{
		{binding, `{"spec": {"replicas": 9}}`, false, false},
		{binding, `{"spec": {` + trigger + `, "replicas": 9}}`, false, false},
		{binding, `{"spec": {"clusters": null}}`, false, false},
		{binding, `{"spec": {"clusters": [{"name": "member1", "replicas": 3}]}}`, false, false},
		{binding, `{"spec": {"suspension": {"dispatching": true}}}`, false, false},
		{binding, `{"metadata": {"labels": null}}`, false, false},
		{binding, `{"metadata": {"annotations": {"a": "b"}}}`, false, false},
		{binding, `{"metadata": {"finalizers": ["example.com/keep"]}}`, false, false},
		{binding, `{"status": {"conditions": null}}`, true, false},
		{binding, `{"spec": {` + trigger + `}}`, false, true},
		{w.cluster, `{"status": {"conditions": null}}`, true, false},
		{w.cluster, `{"status": {"kubernetesVersion": "v1", "nodeSummary": {"totalNum": 1}}}`, true, false},
		{w.cluster, `{"spec": {"apiEndpoint": "https://127.0.0.1:1"}}`, false, false},
		{w.cluster, `{"status": {"nodeSummary": {"totalNum": 1}, "resourceSummary": {"allocatable": {"cpu": "1"}}}}`, true, true},
	} {
		resource := map[*harness.Object]dynamic.ResourceInterface{binding: bindings, w.cluster: clusters}[test.of]
		subresource := map[bool][]string{true: {"status"}}[test.status]
		dryRun := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
		harness.Eventually(t, func() error { // a new policy takes a moment to come into force
			_, err := resource.Patch(t.Context(), test.of.GetName(), types.MergePatchType, []byte(test.patch), dryRun, subresource...)
			if test.allowed && err != nil || !test.allowed && !apierrors.IsForbidden(err) {
				return fmt.Errorf("patching a %s with %s gives: %w", test.of.GetKind(), test.patch, err)
			}
			return nil
		})
	}
	if _, err := bindings.Update(t.Context(), binding, metav1.UpdateOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("an update gives %v", err)
	}
	if err := bindings.Delete(t.Context(), binding.GetName(), metav1.DeleteOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a deletion gives %v", err)
	}
}

// The role may have been given to an identity that Karmada's own components use.
func TestThePoliciesSpareASubjectThatMayUpdateAnyway(t *testing.T) {
	t.Parallel()
	plane := sharedEtcd(t).StartPlane(t, harness.PlaneOptions{})
	plane.InstallKarmada(t)
	binding := plane.Submit(t, harness.Deployment(t, "default", "web", 1, "1"), 1)
	plane.Apply(t, harness.Render(t, "home=fleet,part=control-plane,controlPlane.subjects[0].kind=Group,controlPlane.subjects[0].name=system:authenticated")...)
	config, err := clientcmd.BuildConfigFromFlags("", plane.UserKubeconfig(t, "plain"))
	harness.Check(t, err)
	bindings := dynamic.NewForConfigOrDie(config).Resource(binding.GroupVersionKind().GroupVersion().WithResource("resourcebindings"))
	harness.Await(t, "whether the policy is in force", true, func() bool {
		_, err := bindings.Namespace("default").Patch(t.Context(), binding.GetName(), types.MergePatchType, []byte(`{"spec": {"replicas": 2}}`),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return strings.Contains(fmt.Sprint(err), "may change only")
	})
	plane.Assign(t, binding, 1)
}
