package cli

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// shellWithInputs has the files of test/testdata/inputs, in which one node has room for 4 replicas.
func shellWithInputs(t *testing.T) *shell {
	sh := newShell(t)
	harness.Check(t, os.CopyFS(sh.dir, os.DirFS(harness.Path(t, "test", "testdata", "inputs"))))
	return sh
}

func TestAllFilesAreOneSet(t *testing.T) {
	sh := shellWithInputs(t)
	sh.write("claims.yaml", "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: unrelated}}")
	const dump = "--from-file nodes.yaml --from-file empty-list.json --from-file claims.yaml "
	sh.wantFits(dump+"-f app-folder/web.yaml", 0)
	sh.wantFits(dump+"-f app-folder/web.yaml -f app-folder/pvc.yaml -f empty-list.json", 4)
	sh.wantFits(dump+"-f app-folder", 4)

	sh.run("mkdir -p app-folder/deep app-folder/.git && mv app-folder/pvc.yaml app-folder/deep/PVC.YML && ln -s app-folder link").want(0)
	sh.write("app-folder/.git/config.json", "not a manifest")
	sh.write("app-folder/README.md", "not a manifest")
	sh.write("app-folder/disabled.yaml", "# nothing was rendered\n")
	sh.wantFits(dump+"-f link", 4)

	sh.write("app-folder/deep/broken.yaml", "kind: [")
	sh.write("cut-short.json", "")
	for flags, message := range map[string]string{
		dump + "-f app-folder":                               filepath.Join("app-folder", "deep", "broken.yaml"),
		dump + "-f app-folder/deep/PVC.YML":                  "only 1 PersistentVolumeClaim",
		dump + "-f bin":                                      "no .yaml, .yml or .json file",
		dump + "--from-file cut-short.json --requests cpu=1": "cut-short.json: the file holds no objects",
		"--from-file empty-list.json --requests cpu=1":       "only an empty list",
	} {
		sh.run("headroom estimate "+flags).want(1, message)
	}
}

func TestClusterInfoDump(t *testing.T) {
	sh := shellWithInputs(t)
	sh.run("headroom estimate --requests cpu=1 --from-file cluster-info-dump.txt").want(1, "--output-directory")

	printed := strings.SplitAfter(sh.read("cluster-info-dump.txt"), "\n")
	sh.run("mkdir -p dump/shop/busy").want(0)
	sh.write("dump/nodes.json", printed[0])
	sh.write("dump/shop/events.json", printed[1])
	sh.write("dump/shop/pods.json", printed[2]+printed[3])
	sh.write("dump/shop/busy/logs.txt", strings.Join(printed[4:], ""))
	sh.wantFits("--requests cpu=1 --from-file dump", 3)
}

func TestASupportBundleIsReadPastItsOtherFiles(t *testing.T) {
	sh := shellWithInputs(t)
	sh.run("mkdir -p bundle/cluster-resources && cp nodes.yaml bundle/cluster-resources").want(0)
	for name, text := range map[string]string{
		"analysis.json":                      `[{"name": "node.count", "severity": "warn"}]`,
		"version.yaml":                       "apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\nspec: {versionNumber: 0.1.0}",
		"cluster_version.json":               `{"info": {"major": "1"}, "string": "v1.34.0"}`,
		"cluster-resources/groups.json":      `[{"name": "apps", "versions": []}]`,
		"cluster-resources/pods-errors.json": `["pods is forbidden"]`,
	} {
		sh.write("bundle/"+name, text)
	}
	sh.wantFits("--requests cpu=1 --from-file bundle", 4)
	sh.run("headroom estimate --requests cpu=1 --from-file bundle/analysis.json").want(1, "kind is missing")

	// An object that cannot be read is no other data.
	sh.write("bundle/cluster-resources/pods.json", `[{"name": "note"}, {"metadata": {"name": "busy"}, "spec": {}}]`)
	sh.run("headroom estimate --requests cpu=1 --from-file bundle").want(1, "pods.json", "kind is missing")
}

func TestWhatAdmissionReadsArrivesWithTheWorkload(t *testing.T) {
	sh := shellWithInputs(t)
	sh.write("classes.yaml", `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: other}, value: 1}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: other}, handler: other}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: none}}`)
	for _, test := range []struct {
		spec, companion string
		without, with   int32
	}{
		{"priorityClassName: own", "apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1", 0, 4},
		{"runtimeClassName: own", "apiVersion: node.k8s.io/v1, kind: RuntimeClass, handler: vm, overhead: {podFixed: {cpu: 1}}", 0, 2},
		{"", "apiVersion: v1, kind: ResourceQuota, spec: {hard: {pods: 3}}", 4, 3},
		{"", "apiVersion: v1, kind: LimitRange, spec: {limits: [{type: Container, max: {cpu: 500m}}]}", 4, 0},
	} {
		sh.write("pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, image: a, resources: {requests: {cpu: 1}}}], "+test.spec+"}}")
		sh.write("companion.yaml", "{metadata: {name: own}, "+test.companion+"}")
		const flags = "--from-file nodes.yaml --from-file classes.yaml -f pod.yaml"
		sh.wantFits(flags, test.without)
		sh.wantFits(flags+" -f companion.yaml", test.with)
	}
}

func TestAWorkloadOfAnotherKindIsNotPassedOver(t *testing.T) {
	sh := shellWithInputs(t)
	const estimate = "headroom estimate --from-file nodes.yaml "
	var got struct{ Items []struct{ MaxReplicas *int } }
	harness.Check(t, json.Unmarshal([]byte(sh.run(estimate+"-f with-ray-cluster.yaml -o json").want(0).stdout), &got))
	if len(got.Items) != 2 || *got.Items[0].MaxReplicas != 4 || *got.Items[1].MaxReplicas != 0 {
		t.Errorf("got %+v, want the Deployment's 4, and 0 for the other", got)
	}
	sh.run(estimate+"-f with-ray-cluster.yaml --require 1").want(3, "RayCluster default/train")

	const pod = "{spec: {containers: [{name: main, image: app}]}}"
	for object, reported := range map[string]bool{
		"apiVersion: keda.sh/v1alpha1, kind: ScaledJob, spec: {jobTargetRef: {template: " + pod + "}}":          false,
		"apiVersion: extensions/v1beta1, kind: DaemonSet, spec: {template: " + pod + "}":                        true,
		"apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, spec: {driver: {cores: 1}}":          true,
		"apiVersion: kyverno.io/v1, kind: ClusterPolicy, spec: {rules: [{validate: {pattern: " + pod + "}}]}":   false,
		"apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler, spec: {targetRef: {kind: Deployment}}": false,
	} {
		sh.write("app-folder/other.yaml", "{metadata: {name: other}, "+object+"}")
		if r := sh.run(estimate + "-f app-folder").want(0); strings.Contains(r.stderr, "not counted") != reported {
			t.Errorf("for %s, standard error is %q", object, r.stderr)
		}
		if reported {
			sh.run(estimate+"-f app-folder --require 1").want(3, "default/other: not counted")
			sh.run("headroom plan --cluster a=nodes.yaml -f app-folder --require 1").want(3, "default/other: not counted")
		}
	}
}

func TestCaveatsAreShown(t *testing.T) {
	sh := shellWithInputs(t)
	const words = "May be too high:"
	sh.run("headroom estimate --from-file nodes.yaml --requests cpu=1").want(0, words+" The dump has nodes and no pods")
	sh.run("headroom plan --cluster a=nodes.yaml --requests cpu=1 --replicas 2").want(0, words+" [a] The dump has nodes and no pods")
	sh.run("headroom plan --cluster a=nodes.yaml --requests cpu=1 --replicas 2 -o json").want(0, `"code": "no-pods"`, `"direction": "too-high"`)
}

func TestItWorksAsAPluginOfKubectl(t *testing.T) {
	newShell(t).run("ln -s headroom bin/kubectl-headroom && kubectl-headroom why --help").want(0, "kubectl headroom why KIND/NAME")
}

func TestKarmadasOwnAPIServerIsNoMember(t *testing.T) {
	plane := etcd(t).StartPlane(t, harness.PlaneOptions{})
	sh := newShell(t)
	line := "headroom estimate --requests cpu=1 --kubeconfig " + plane.Kubeconfig
	sh.run(line).want(0, "no more replicas fit")
	plane.InstallKarmada(t)
	sh.run(line).want(1, "Reading the fleet", "the fleet has no clusters")
}

func TestTheDumpCommandListsAllThatAServerWatches(t *testing.T) {
	text, err := os.ReadFile(harness.Path(t, "docs", "cli.md"))
	harness.Check(t, err)
	list := regexp.MustCompile(`(?s)\nkinds='(.*?)'`).FindSubmatch(text)
	if list == nil {
		t.Fatal("the page has no list of kinds")
	}
	member, err := snapshot.Watch(&rest.Config{Host: "https://" + harness.FreeAddress(t)}, snapshot.WatchOptions{})
	harness.Check(t, err)
	listed := slices.Sorted(strings.FieldsSeq(string(list[1])))
	if watched := slices.DeleteFunc(slices.Sorted(maps.Keys(member.Available())), snapshot.IsAutoscalers); !slices.Equal(listed, watched) {
		t.Errorf("the page lists\n%v\nand a server watches\n%v", listed, watched)
	}
}
