package doctor

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"unicode"
)

const examples = "../../../../examples/doctor/"

func TestHealthyFleet(t *testing.T) {
	for format, want := range map[string]string{
		"table": "No findings in 2 Clusters, 1 policy, 1 binding and 1 Service.\n",
		"yaml":  "examined:\n  bindings: 1\n  clusters: 2\n  policies: 1\n  services: 1\nfindings: []\ninstall: []\nnotes: []\n",
	} {
		// An object that is in two files counts once.
		got, err := execute(t, "", "--from-file", examples+"healthy.yaml", "--from-file", examples+"healthy.yaml", "-o", format)
		if err != nil || got != want {
			t.Errorf("-o %s gives %v and:\n%swant:\n%s", format, err, got, want)
		}
	}
}

func TestJSONHasZeros(t *testing.T) {
	out := doctor(t, dump(evictingDoc("stuck", "gracefulEvictionTasks: [{fromCluster: a}]", "")), "-o", "json")
	for _, want := range []string{`"clusters": 0`, `"namespace": ""`, `"patch": []`, "No Cluster was read"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %s in:\n%s", want, out)
		}
	}
}

func TestHundredsStayReadable(t *testing.T) {
	docs := []string{twoClusters}
	for i := range 400 {
		name := fmt.Sprint("workload-", i)
		docs = append(docs, policyDoc(name, weighted(1, 1+i%40)), bindingDoc(name, weighted(1, 1), 2+i, 0))
	}
	out := doctor(t, dump(docs...))
	words := strings.Join(strings.Fields(out), " ")
	if strings.Count(out, "\n") > 50 || !strings.Contains(words, "and 350 more: --all lists them") || !strings.Contains(words, "and 394 more") {
		t.Errorf("want under 50 lines that count what they leave out, got:\n%s", out)
	}
	all := doctor(t, dump(docs...), "--all")
	if got := strings.Count(all, "default/workload-"); got != 800 {
		t.Errorf("--all names %d objects, want 800", got)
	}
	for line := range strings.SplitSeq(out+all, "\n") {
		if len(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestTextFromObjectsStaysText(t *testing.T) {
	const hostile = `"x\e[2J\u009b\u202e\r\ny"`
	fleet := dump(twoClusters, policyDoc("p\x1b[2J", weighted(1, 1)), evictingDoc(hostile,
		"gracefulEvictionTasks: [{fromCluster: "+hostile+"}]", `conditions: [{type: Scheduled, status: "False", message: `+hostile+"}]"))
	unprintable := func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }
	for _, format := range []string{"table", "json", "yaml"} {
		if out := doctor(t, fleet, "-o", format); strings.ContainsFunc(out, unprintable) || !strings.Contains(out, "x[2J") {
			t.Errorf("-o %s gives %q", format, out)
		}
	}
	if out := doctor(t, fleet, "--patches"); out != "" {
		t.Errorf("a policy with an impossible name got the patch %q", out)
	}
}

func TestShellQuote(t *testing.T) {
	for _, word := range []string{"plain", "", "two words", "it's", `$(echo x) "*" \`, "a\nb", "~"} {
		got, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '[%s]' "+shellQuote(word)).Output()
		if err != nil || string(got) != "["+word+"]" {
			t.Errorf("the shell read %q as %s, %v", word, got, err)
		}
	}
}

func TestErrors(t *testing.T) {
	for _, c := range []struct{ stdin, args, want string }{
		{twoClusters, "--from-file - -o xml", "use table, json or yaml"},
		{twoClusters, "--from-file - --skip weights", "off-weights"},
		{twoClusters, "--from-file - --context karmada", "from-file"},
		{"", "--from-file absent.yaml", "absent.yaml"},
		{"", "--kubeconfig absent.yaml", "absent.yaml"},
		{"apiVersion: cluster.x-k8s.io/v1beta1\nkind: Cluster\nmetadata: {name: a}", "--from-file -", "found no Cluster"},
		{clusterDoc("a", "spec: {taints: none}"), "--from-file -", `Cluster "a"`},
	} {
		if _, err := execute(t, c.stdin, strings.Fields(c.args)...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", c.args, err, c.want)
		}
	}
}
