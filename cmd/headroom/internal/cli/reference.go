package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// typedKinds are the workloads that the table of kinds leaves out.
var typedKinds = []*kinds.Kind{
	{Group: "apps", Kind: "Deployment", Resource: "deployments"},
	{Group: "apps", Kind: "StatefulSet", Resource: "statefulsets"},
	{Group: "apps", Kind: "ReplicaSet", Resource: "replicasets"},
	{Group: "batch", Kind: "Job", Resource: "jobs"},
	{Group: "batch", Kind: "CronJob", Resource: "cronjobs"},
	{Kind: "Pod", Resource: "pods"},
}

// shortNames are kubectl's.
var shortNames = map[string]string{
	"deploy": "deployment", "sts": "statefulset", "rs": "replicaset", "cj": "cronjob", "po": "pod",
	"ds": "daemonset", "rc": "replicationcontroller",
}

// parseReference reads KIND/NAME, with the kind spelt in any of kubectl's ways. Without a group,
// Kubernetes' own kind comes before a namesake. More has kinds that no table does.
func parseReference(text, namespace string, table *kinds.Table, more ...*kinds.Kind) (*headroompb.WorkloadReference, error) {
	word, name, _ := strings.Cut(text, "/")
	word, group, _ := strings.Cut(strings.ToLower(word), ".")
	word = cmp.Or(shortNames[word], word)
	for _, kind := range slices.Concat(typedKinds, table.Rows(), more) {
		lower := strings.ToLower(kind.Kind)
		named := word != "" && slices.Contains([]string{lower, lower + "s", kind.Resource}, word) && (group == "" || group == kind.Group)
		if named && name != "" && !strings.Contains(name, "/") {
			return referenceTo(kind.GroupKind(), namespace, name), nil
		}
	}
	if _, err := os.Stat(text); err == nil {
		return nil, fmt.Errorf("%s is a file: put -f before it", text)
	}
	return nil, fmt.Errorf(
		"%q is not KIND/NAME, such as deployment/web: the kinds are deployment, statefulset, replicaset, job, cronjob, pod "+
			"and those of the table of kinds, which --kinds adds to",
		text,
	)
}

func referenceTo(kind schema.GroupKind, namespace, name string) *headroompb.WorkloadReference {
	ref := snapshot.NewRef(kind, namespace, name)
	return &headroompb.WorkloadReference{Kind: ref.Kind, Group: ref.Group, Namespace: ref.Namespace, Name: ref.Name}
}

// kindWords is a kind, with its group where that tells it from a namesake.
func kindWords(w *headroompb.WorkloadReference) string {
	return schema.GroupKind{Group: w.GetGroup(), Kind: w.GetKind()}.String()
}
