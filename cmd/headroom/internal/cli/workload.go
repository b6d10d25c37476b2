package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// workloadFlags say which pods a command asks about: those of files, of a named workload, or of
// short requirements.
type workloadFlags struct {
	files     []string
	namespace string
	short     requirementFlags
}

// workload is one thing to ask about.
type workload struct {
	request *headroompb.Workload
	// name is nil for short requirements.
	name *headroompb.WorkloadReference
	// replicas is how many pods it runs at once. Only a workload from a file has it.
	replicas *int32
}

func (w workload) String() string {
	if w.name == nil {
		return "Pod"
	}
	return workloadWords(w.name)
}

// blame adds to an error that is about the workload.
func (w workload) blame(err error) error {
	switch code := statusOf(err).Code(); {
	case code == codes.InvalidArgument && w.request.GetManifest() != "":
		return fmt.Errorf("%v: %w", w, err)
	case code == codes.NotFound && w.request.GetReference() != nil:
		return fmt.Errorf("%w: give its namespace with -n, or its manifest with -f", err)
	}
	return err
}

func (f *workloadFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.files, "filename", "f", nil, "read workloads from `FILE`, or - (repeatable)")
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", "the workload's namespace `NAME`")
	f.short.addFlags(cmd)
}

// workloads returns at least one workload. args is empty, or one KIND/NAME: a workload of the
// files if there are any, and else of the cluster.
func (f *workloadFlags) workloads(cmd *cobra.Command, args []string, defaultNamespace string) ([]workload, error) {
	namespace := cmp.Or(f.namespace, defaultNamespace)
	if flag := firstChanged(cmd, requirementFlagNames...); flag != "" {
		if len(f.files) > 0 || len(args) > 0 {
			return nil, fmt.Errorf("%s describes a pod of its own: it cannot go with -f or KIND/NAME", flag)
		}
		requirements, err := f.short.requirements()
		source := &headroompb.Workload_Requirements{Requirements: requirements}
		return []workload{{request: &headroompb.Workload{Source: source, Namespace: namespace}}}, err
	}
	if len(args) == 0 {
		if len(f.files) == 0 {
			return nil, errors.New("name a workload: -f FILE, KIND/NAME, or --requests cpu=500m,memory=1Gi")
		}
		return f.fromFiles(cmd, namespace)
	}
	name, err := parseReference(args[0], namespace)
	if err != nil {
		return nil, err
	}
	if len(f.files) == 0 {
		source := &headroompb.Workload_Reference{Reference: name}
		return []workload{{name: name, request: &headroompb.Workload{Source: source, Namespace: namespace}}}, nil
	}
	all, err := f.fromFiles(cmd, namespace)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(w workload) bool {
		return w.name.GetKind() != name.GetKind() || w.name.GetName() != name.GetName()
	})
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%s is not in %s, only %s", args[0], strings.Join(f.files, " or "), listWorkloads(all))
	}
	return chosen, nil
}

// listWorkloads names workloads as an argument would.
func listWorkloads(workloads []workload) string {
	var names []string
	for _, w := range workloads {
		names = append(names, strings.ToLower(w.name.GetKind())+"/"+w.name.GetName())
	}
	return fmt.Sprintf("%.400s", strings.Join(names, ", "))
}

func (f *workloadFlags) fromFiles(cmd *cobra.Command, namespace string) ([]workload, error) {
	var all manifest.Workloads
	for _, path := range f.files {
		found, err := readWorkloads(cmd, path)
		if err != nil {
			return nil, err
		}
		all.Items = append(all.Items, found.Items...)
		all.Claims = append(all.Claims, found.Claims...)
	}
	var workloads []workload
	for _, obj := range all.Items {
		w, err := newWorkload(obj, all.Claims, namespace)
		if err != nil {
			return nil, err
		}
		if f.namespace != "" && w.name.GetNamespace() != f.namespace {
			return nil, fmt.Errorf("%v names its own namespace, which is not %q: leave out -n", w, f.namespace)
		}
		workloads = append(workloads, w)
	}
	return workloads, nil
}

func readWorkloads(cmd *cobra.Command, path string) (manifest.Workloads, error) {
	if path == stdinName {
		return manifest.ReadWorkloads("standard input", stdin(cmd))
	}
	file, err := os.Open(path)
	if err != nil {
		return manifest.Workloads{}, err
	}
	defer func() { _ = file.Close() }()
	return manifest.ReadWorkloads(path, file)
}

// newWorkload makes a manifest of obj and the claims of its namespace, as concatenated JSON.
func newWorkload(obj runtime.Object, claims []runtime.Object, defaultNamespace string) (workload, error) {
	var text strings.Builder
	var own metav1.Object
	for _, part := range append([]runtime.Object{obj}, claims...) {
		m, err := meta.Accessor(part)
		if err != nil {
			return workload{}, err
		}
		m.SetNamespace(cmp.Or(m.GetNamespace(), defaultNamespace))
		m.SetManagedFields(nil)
		if own == nil {
			own = m
		}
		if m.GetNamespace() != own.GetNamespace() {
			continue
		}
		if err := json.NewEncoder(&text).Encode(part); err != nil {
			return workload{}, err
		}
	}
	return workload{
		request: &headroompb.Workload{Source: &headroompb.Workload_Manifest{Manifest: text.String()}, Namespace: own.GetNamespace()},
		name: &headroompb.WorkloadReference{
			Kind:      obj.GetObjectKind().GroupVersionKind().Kind,
			Namespace: own.GetNamespace(),
			Name:      own.GetName(),
		},
		replicas: new(replicasOf(obj)),
	}, nil
}

// replicasOf is how many pods a workload runs at once.
func replicasOf(obj runtime.Object) int32 {
	ofJob := func(job *batchv1.JobSpec) int32 {
		parallelism := ptr.Deref(job.Parallelism, 1)
		return min(parallelism, ptr.Deref(job.Completions, parallelism))
	}
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		return ptr.Deref(obj.Spec.Replicas, 1)
	case *appsv1.StatefulSet:
		return ptr.Deref(obj.Spec.Replicas, 1)
	case *appsv1.ReplicaSet:
		return ptr.Deref(obj.Spec.Replicas, 1)
	case *batchv1.Job:
		return ofJob(&obj.Spec)
	case *batchv1.CronJob:
		return ofJob(&obj.Spec.JobTemplate.Spec)
	}
	return 1
}

// kinds are the workloads that KIND/NAME can name, with kubectl's short names for them.
var kinds = []struct{ name, short, group string }{
	{"Deployment", "deploy", "apps"},
	{"StatefulSet", "sts", "apps"},
	{"ReplicaSet", "rs", "apps"},
	{"Job", "job", "batch"},
	{"CronJob", "cj", "batch"},
	{"Pod", "po", ""},
}

// parseReference reads KIND/NAME, with the kind spelt in any of kubectl's ways.
func parseReference(text, namespace string) (*headroompb.WorkloadReference, error) {
	word, name, _ := strings.Cut(text, "/")
	word, group, _ := strings.Cut(strings.ToLower(word), ".")
	for _, kind := range kinds {
		lower := strings.ToLower(kind.name)
		if slices.Contains([]string{lower, lower + "s", kind.short}, word) && (group == "" || group == kind.group) &&
			name != "" && !strings.Contains(name, "/") {
			return &headroompb.WorkloadReference{Kind: kind.name, Namespace: namespace, Name: name}, nil
		}
	}
	if _, err := os.Stat(text); err == nil {
		return nil, fmt.Errorf("%s is a file: put -f before it", text)
	}
	return nil, fmt.Errorf(
		"%q is not KIND/NAME, such as deployment/web: the kinds are deployment, statefulset, replicaset, job, cronjob and pod",
		text,
	)
}
