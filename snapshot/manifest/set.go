package manifest

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// Set is what any number of files say about pods to come.
type Set struct {
	// Kinds is the table by which Others are read.
	Kinds *kinds.Table

	// Items are the Deployments, StatefulSets, ReplicaSets, Jobs, CronJobs, Pods and PodTemplates. Companions are the
	// claims, classes and other objects that admission reads. All are typed, and have their TypeMeta and the API
	// server's defaults. A bare pod template becomes a PodTemplate.
	Items, Companions []runtime.Object

	// Policies has Karmada's propagation policies, as JSON.
	Policies []string

	Others []Other
	// Uncounted has the objects that have pods but are no workload that can be read. Each has a Fault.
	Uncounted []Other
	// rest counts, by kind, the objects that are no workload.
	rest map[string]int
}

// Read adds a file. name stands for the file in errors.
//
// A slip that would change an estimate is an error: an unknown or repeated field, a misspelt kind,
// a removed apiVersion, a negative quantity, a pod with no container.
func (set *Set) Read(name string, r io.Reader) error {
	return scan(name, r, true, func(e entry) error { return set.add(name, e) })
}

func (set *Set) add(file string, e entry) error {
	obj, err := decodeWanted(e)
	if err != nil {
		return err
	}
	switch template, path := podTemplate(obj); {
	case obj == nil && set.addOther(file, e):
	case template == nil:
		if set.rest == nil {
			set.rest = map[string]int{}
		}
		set.rest[e.Kind]++
		if obj != nil {
			set.Companions = append(set.Companions, obj)
		} else if e.GroupVersionKind().Group == "policy.karmada.io" && strings.HasSuffix(e.Kind, "PropagationPolicy") {
			set.Policies = append(set.Policies, string(e.data))
		}
	case len(template.Spec.Containers) == 0:
		return fmt.Errorf("%s.containers is empty: a pod needs a container", path)
	default:
		set.Items = append(set.Items, obj)
	}
	return nil
}

// addOther reports whether the object is a workload.
func (set *Set) addOther(file string, e entry) bool {
	other, isWorkload := decodeOther(e, set.Kinds)
	if other.Fault != nil {
		other.Fault = fileError{file, fmt.Errorf("%v: %w", e, other.Fault)}
	}
	switch {
	case isWorkload:
		set.Others = append(set.Others, other)
	case other.Fault != nil:
		set.Uncounted = append(set.Uncounted, other)
	}
	return isWorkload
}

// Complete follows the last Read. It is an error if the files, which name stands for, have no workload.
func (set *Set) Complete(name string) error {
	set.borrowPods()
	if len(set.Items)+len(set.Others) > 0 {
		return nil
	}
	var held []string
	for _, kind := range slices.Sorted(maps.Keys(set.rest)) {
		held = append(held, fmt.Sprintf("%d %s", set.rest[kind], kind))
	}
	problem := fmt.Sprintf("the file holds no Deployment, StatefulSet, ReplicaSet, Job, CronJob, Pod or pod template, only %.400s",
		strings.Join(held, ", "))
	if len(set.Uncounted) > 0 {
		problem += "; " + set.Uncounted[0].Fault.Error()
	}
	return fileError{name, errors.New(problem)}
}
