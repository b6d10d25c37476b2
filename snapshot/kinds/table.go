// Package kinds knows where workloads keep their pod templates and counts. That knowledge is one
// table, kinds.yaml, to which operators can add rows.
//
// Deployments, ReplicaSets, StatefulSets, Jobs, CronJobs and Pods are not in it: they are read as
// Go types, and their controllers are modelled in full.
package kinds

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Table is never modified. A nil Table is the built-in one.
type Table struct{ rows []*Kind }

// Kind is a row of the table.
type Kind struct {
	Group string `yaml:"group"`
	Kind  string `yaml:"kind"`
	// Resource is the plural name, by which roles and the command line know the kind.
	Resource string `yaml:"resource"`
	// Replicas says how many times the pod sets run. Without it they run once.
	Replicas Path `yaml:"replicas"`
	// PerNode is a kind that runs one pod on each node that it may use.
	PerNode bool `yaml:"perNode"`
	// SpreadByDefault is a kind whose pods kube-scheduler spreads without being asked to.
	SpreadByDefault bool `yaml:"spreadByDefault"`
	// RevisionLabel is the label in which the controller gives each pod its template's hash.
	RevisionLabel string `yaml:"revisionLabel"`
	// Root comes before every path of PodSets.
	Root    Path      `yaml:"root"`
	PodSets []PodSets `yaml:"podSets"`
	// Any one of these tests is enough.
	Suspended []Test `yaml:"suspended"`
	Finished  []Test `yaml:"finished"`
	// NotModelled has the settings with which the controller adds to what the templates say. A step of * is any element of a list.
	NotModelled []Path `yaml:"notModelled"`
	// TemplateOf may have the kind and name of another workload, whose pod this one runs if it has none of its own.
	TemplateOf Path `yaml:"templateOf"`
	// DividedByPods is a kind whose pods Karmada counts as replicas. It shares those out among the sets that have a Count.
	DividedByPods bool `yaml:"dividedByPods"`

	guessed bool
}

// PodSets says where one pod set is or, with Each, where a list or a map of them is.
type PodSets struct {
	// Each comes before the other paths, with each element's index or key.
	Each Path `yaml:"each"`
	// Name is the set's name. An element of a list has the one at NameFrom, or else Name and its
	// index. An element of a map has its key, in lower case.
	Name     string `yaml:"name"`
	NameFrom Path   `yaml:"nameFrom"`
	// Template is tried in order.
	Template []Path `yaml:"template"`
	// Claims has templates for the volume claims that each pod gets.
	Claims Path `yaml:"claims"`
	// Count is multiplied to give the set's pods.
	Count     []Factor `yaml:"count"`
	Suspended []Test   `yaml:"suspended"`
	// Labels are what the controller adds to the pods. $(workload) and $(set) stand for names.
	Labels map[string]string `yaml:"labels"`
	// DependsOn has the name and the status of each set that must get that far before this one starts.
	DependsOn Path `yaml:"dependsOn"`

	// specOnly says that Template leads to the spec of a pod.
	specOnly bool
}

// Factor is a number in an object.
type Factor struct {
	Path    Path  `yaml:"path"`
	Default int32 `yaml:"default"`
	AtLeast Path  `yaml:"atLeast"`
	AtMost  Path  `yaml:"atMost"`
	// Less is taken off last.
	Less int32 `yaml:"less"`
}

// Test passes if the value at Path is one of Is, or if one of Conditions is true in the status.
type Test struct {
	Path       Path     `yaml:"path"`
	Is         []string `yaml:"is"`
	Conditions []string `yaml:"conditions"`
}

//go:embed kinds.yaml
var builtInRows []byte

var builtIn = sync.OnceValue(func() []*Kind {
	rows, err := parse(builtInRows)
	utilruntime.Must(err)
	return rows
})

// Load returns the built-in table with the rows of a file, which replace any for the same kinds.
// An empty path adds none.
func Load(path string) (*Table, error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	rows, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Table{append(rows, builtIn()...)}, nil
}

func parse(data []byte) (rows []*Kind, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	for err == nil {
		var document []*Kind
		err = decoder.Decode(&document)
		rows = append(rows, document...)
	}
	if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("it must be a list of kinds: %w", err)
	}
	for i, row := range rows {
		if err := row.check(rows[:i]); err != nil {
			return nil, fmt.Errorf("row %d: %w", i+1, err)
		}
	}
	return rows, nil
}

func (k *Kind) check(earlier []*Kind) error {
	switch {
	case k == nil || k.Kind == "":
		return errors.New("kind is missing")
	case strings.Contains(k.Group, "/"):
		return fmt.Errorf("group %q has a version: leave that out", k.Group)
	case Typed(k.GroupKind()):
		return fmt.Errorf("%s is built in, and takes no row: is its group missing?", k.Kind)
	case slices.ContainsFunc(earlier, func(other *Kind) bool { return other.GroupKind() == k.GroupKind() }):
		return fmt.Errorf("%q has a row already", k.GroupKind())
	case slices.ContainsFunc(k.PodSets, func(sets PodSets) bool { return len(sets.Template) == 0 }):
		return errors.New("a pod set has no template")
	case k.TemplateOf != "" && !k.OnePod():
		return errors.New("a kind with templateOf has one pod set, with no count")
	case k.PerNode && !k.OnePod():
		return errors.New("a kind that runs on each node has one pod set, with no count")
	}
	return nil
}

// Rows has the operator's rows first.
func (t *Table) Rows() []*Kind {
	if t == nil {
		return builtIn()
	}
	return t.rows
}

// Row is nil for a kind that the table lacks.
func (t *Table) Row(kind schema.GroupKind) *Kind {
	return t.first(func(k *Kind) bool { return k.GroupKind() == kind })
}

// Named is the first row for a kind, in any group, or nil.
func (t *Table) Named(kind string) *Kind {
	return t.first(func(k *Kind) bool { return k.Kind == kind })
}

func (t *Table) first(matches func(*Kind) bool) *Kind {
	if i := slices.IndexFunc(t.Rows(), matches); i >= 0 {
		return t.Rows()[i]
	}
	return nil
}

// GroupKind identifies the row.
func (k *Kind) GroupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }

// Guessed reports that the table has no row for the kind.
func (k *Kind) Guessed() bool { return k.guessed }

// OnePod reports that the kind's replicas are single pods of one template, as a Deployment's are.
func (k *Kind) OnePod() bool {
	return len(k.PodSets) == 1 && k.PodSets[0].Each == "" && len(k.PodSets[0].Count) == 0
}

var typedKinds = []string{"Deployment", "ReplicaSet", "StatefulSet", "Job", "CronJob", "Pod"}

// Typed reports whether a kind is one of the six that are read as Go types.
func Typed(kind schema.GroupKind) bool {
	return !IsCustom(kind.Group) && slices.Contains(typedKinds, kind.Kind)
}

// IsCustom reports whether a group may have custom resources, which takes a dot in its name.
func IsCustom(group string) bool { return strings.Contains(group, ".") }

// Namesake reports whether a custom kind has the name of one of Kubernetes' own workloads.
func Namesake(kind schema.GroupKind) bool {
	return IsCustom(kind.Group) && (slices.Contains(typedKinds, kind.Kind) || kind.Kind == "DaemonSet")
}
