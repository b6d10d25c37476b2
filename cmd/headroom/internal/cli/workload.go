package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// workloadOptions add the flags that say which pods a command asks about: those of files, of a named workload, or of
// short requirements.
type workloadOptions struct {
	options
	files     []string
	namespace string
	short     requirementFlags
	// policies has the propagation policies of the files, once those have been read.
	policies []string
}

// workload is one thing to ask about.
type workload struct {
	request *headroompb.Workload
	// name is nil for short requirements.
	name *headroompb.WorkloadReference
	// replicas is how many pods it runs at once. Only a workload from a file has it.
	replicas *int32
	// kind is set for a workload from a file that is read by the table of kinds, and fault if it
	// cannot be counted.
	kind  *kinds.Kind
	fault error
	// extra is such a workload beside one of a typed kind. Its faults do not stop the command.
	extra bool
}

func (w workload) String() string {
	if w.name == nil {
		return "Pod"
	}
	return workloadWords(w.name)
}

// estimate asks about the workload, and adds to an error that is about it.
func (w workload) estimate(ctx context.Context, c *source.Client, r *headroompb.EstimateRequest) (*headroompb.EstimateResponse, error) {
	if w.fault != nil {
		return nil, w.fault
	}
	r.Workload = w.request
	e, err := c.Estimate(ctx, r)
	switch code := status.Code(err); {
	case code == codes.InvalidArgument && w.request.GetManifest() != "":
		return nil, fmt.Errorf("%v: %w", w, err)
	case code == codes.NotFound && w.request.GetReference() != nil:
		return nil, fmt.Errorf("%w: give its namespace with -n, or its manifest with -f", err)
	}
	return e, err
}

// excuses reports that an error is the fault of an extra workload, and so only a warning.
func (w workload) excuses(err error) bool {
	return w.extra && err != nil && (errors.Is(err, w.fault) || status.Code(err) == codes.InvalidArgument)
}

func (o *workloadOptions) addWorkloadFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "read workloads from `PATH`, or - (repeatable)")
	cmd.Flags().StringVarP(&o.namespace, "namespace", "n", "", "the workload's namespace `NAME`")
	o.short.addFlags(cmd)
}

// workloads checks the flags, and returns at least one workload. args is empty, or one KIND/NAME: a workload of the
// files if there are any, and else of the cluster.
func (o *workloadOptions) workloads(cmd *cobra.Command, args []string) ([]workload, error) {
	if err := o.source.Check(cmd, o.files...); err != nil {
		return nil, err
	}
	table := o.source.Kinds()
	namespace := cmp.Or(o.namespace, o.source.DefaultNamespace())
	if flag := source.FirstChanged(cmd.Flags(), requirementFlagNames...); flag != "" {
		if len(o.files) > 0 || len(args) > 0 {
			return nil, fmt.Errorf("%s describes a pod of its own: it cannot go with -f or KIND/NAME", flag)
		}
		requirements, err := o.short.requirements()
		wire := &headroompb.Workload_Requirements{Requirements: requirements}
		return []workload{{request: &headroompb.Workload{Source: wire, Namespace: namespace}}}, err
	}
	switch {
	case len(o.files) == 0 && len(args) == 0:
		return nil, errors.New("name a workload: -f FILE, KIND/NAME, or --requests cpu=500m,memory=1Gi")
	case len(o.files) == 0:
		name, err := parseReference(args[0], namespace, table)
		wire := &headroompb.Workload_Reference{Reference: name}
		return []workload{{name: name, request: &headroompb.Workload{Source: wire, Namespace: namespace}}}, err
	}
	all, err := o.fromFiles(cmd, namespace, table)
	if err != nil || len(args) == 0 {
		return all, err
	}
	return o.choose(all, args[0], table)
}

// choose picks the workloads that KIND/NAME names.
func (o *workloadOptions) choose(all []workload, text string, table *kinds.Table) (chosen []workload, err error) {
	var inFiles []*kinds.Kind
	for _, w := range all {
		if w.kind != nil {
			inFiles = append(inFiles, w.kind)
		}
	}
	name, err := parseReference(text, "", table, inFiles...)
	if err != nil {
		return nil, err
	}
	for _, w := range all {
		if kindWords(w.name) == kindWords(name) && w.name.GetName() == name.GetName() {
			w.extra = false
			chosen = append(chosen, w)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%s is not in %s, only %s", text, strings.Join(o.files, " or "), listWorkloads(all))
	}
	return chosen, nil
}

// listWorkloads names workloads as an argument would.
func listWorkloads(workloads []workload) string {
	var names []string
	for _, w := range workloads {
		names = append(names, strings.ToLower(kindWords(w.name))+"/"+w.name.GetName())
	}
	return fmt.Sprintf("%.400s", strings.Join(names, ", "))
}

// fromFiles has the workloads of typed kinds first.
func (o *workloadOptions) fromFiles(cmd *cobra.Command, namespace string, table *kinds.Table) (workloads []workload, err error) {
	all := manifest.Set{Kinds: table}
	if err := cmp.Or(source.EachFile(cmd, o.files, all.Read), all.Complete(fileWords(o.files))); err != nil {
		return nil, err
	}
	o.policies = all.Policies
	for _, obj := range all.Items {
		w, err := newWorkload(obj, all.Companions, namespace)
		if err := cmp.Or(err, o.checkNamespace(w)); err != nil {
			return nil, err
		}
		w.replicas = new(replicasOf(obj))
		workloads = append(workloads, w)
	}
	for i, other := range slices.Concat(all.Others, all.Uncounted) {
		w, err := newWorkload(other.Object, all.Companions, namespace)
		if err != nil {
			return nil, err
		}
		w.kind = table.Of(other.Object)
		w.fault = cmp.Or(other.Fault, o.checkNamespace(w))
		w.extra = len(all.Items) > 0 || i >= len(all.Others)
		if replicas, err := w.kind.ReplicasOf(other.Object); err == nil && !w.kind.PerNode {
			w.replicas = &replicas
		}
		workloads = append(workloads, w)
	}
	return workloads, nil
}

func (o *workloadOptions) checkNamespace(w workload) error {
	if o.namespace != "" && w.name.GetNamespace() != o.namespace {
		return fmt.Errorf("%v names its own namespace, which is not %q: leave out -n", w, o.namespace)
	}
	return nil
}

func fileWords(paths []string) string {
	if slices.Equal(paths, []string{source.Stdin}) {
		return "standard input"
	}
	return strings.Join(paths, " and ")
}

// newWorkload makes a manifest of obj and its companions, as concatenated JSON.
func newWorkload(obj runtime.Object, companions []runtime.Object, defaultNamespace string) (workload, error) {
	var text strings.Builder
	var own metav1.Object
	for _, part := range append([]runtime.Object{obj}, companions...) {
		m, err := meta.Accessor(part)
		if err != nil {
			return workload{}, err
		}
		m.SetNamespace(cmp.Or(m.GetNamespace(), defaultNamespace))
		if !manifest.Namespaced(part) {
			m.SetNamespace("")
		}
		m.SetManagedFields(nil)
		if own == nil {
			own = m
		}
		if manifest.Namespaced(part) && m.GetNamespace() != own.GetNamespace() {
			continue
		}
		if err := json.NewEncoder(&text).Encode(part); err != nil {
			return workload{}, err
		}
	}
	return workload{
		request: &headroompb.Workload{Source: &headroompb.Workload_Manifest{Manifest: text.String()}, Namespace: own.GetNamespace()},
		name:    referenceTo(obj.GetObjectKind().GroupVersionKind().GroupKind(), own.GetNamespace(), own.GetName()),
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
