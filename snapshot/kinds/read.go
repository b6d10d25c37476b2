package kinds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-openapi/jsonpointer"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Set is some pods of one template, as an object has them.
type Set struct {
	Name string
	// Count is how many there are in each of the workload's replicas. It may be 0.
	Count int32
	// Template is the pod template, at Path, and Claims a list of volume claims or nil.
	Template, Claims json.RawMessage
	Path             Path
	Labels           map[string]string
}

// Sets returns the pod sets that an object has.
func (k *Kind) Sets(object *unstructured.Unstructured) (sets []Set, err error) {
	root := place{object, k.Root}
	for _, layout := range k.PodSets {
		for _, element := range layout.elements(root) {
			set, err := layout.read(element)
			if err != nil {
				return nil, err
			}
			if set.Template != nil {
				sets = append(sets, set)
			}
		}
	}
	return sets, nil
}

type element struct {
	place
	name string
}

func (s *PodSets) elements(root place) (elements []element) {
	if s.Each == "" {
		return []element{{root, s.Name}}
	}
	switch all := root.value(s.Each).(type) {
	case []any:
		for i := range all {
			index := strconv.Itoa(i)
			at := root.at(s.Each + "/" + Path(index))
			elements = append(elements, element{at, cmp.Or(at.text(s.NameFrom), s.Name+"-"+index)})
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(all)) {
			elements = append(elements, element{root.at(s.Each + "/" + Path(jsonpointer.Escape(key))), strings.ToLower(key)})
		}
	}
	return elements
}

func (s *PodSets) read(e element) (set Set, err error) {
	i := slices.IndexFunc(s.Template, func(path Path) bool { return e.value(path) != nil })
	if i < 0 {
		return Set{}, nil
	}
	set = Set{Name: e.name, Path: e.path + s.Template[i], Labels: map[string]string{}}
	names := strings.NewReplacer("$(workload)", e.object.GetName(), "$(set)", e.name)
	for key, value := range s.Labels {
		set.Labels[key] = names.Replace(value)
	}
	var templateErr, claimsErr error
	set.Template, templateErr = e.json(s.Template[i])
	set.Claims, claimsErr = e.json(s.Claims)
	set.Count, err = s.count(e.place)
	return set, cmp.Or(err, templateErr, claimsErr)
}

func (s *PodSets) count(at place) (int32, error) {
	if anyPasses(s.Suspended, at) {
		return 0, nil
	}
	product := int64(1)
	for _, f := range s.Count {
		n, err := at.count(f.Path, f.Default)
		least, leastErr := at.count(f.AtLeast, 0)
		most, mostErr := at.count(f.AtMost, math.MaxInt32)
		if err := cmp.Or(err, leastErr, mostErr); err != nil {
			return 0, err
		}
		n = min(max(n, least), most)
		product = min(product*max(0, int64(n)-int64(f.Less)), math.MaxInt32)
	}
	return int32(product), nil
}

// ReplicasOf is how many times an object's pod sets run.
func (k *Kind) ReplicasOf(object *unstructured.Unstructured) (int32, error) {
	return place{object: object}.count(k.Replicas, 1)
}

// HasPods reports whether an object is a workload that can be counted from its own templates.
// Without a row, that takes containers at the usual place.
func (k *Kind) HasPods(object *unstructured.Unstructured) bool {
	if !k.guessed {
		return len(k.PodSets) > 0
	}
	containers, _ := place{object: object}.value("/spec/template/spec/containers").([]any)
	return len(containers) > 0
}

// IsSuspended reports that an object creates no pods for now.
func (k *Kind) IsSuspended(object *unstructured.Unstructured) bool {
	return anyPasses(k.Suspended, place{object: object})
}

// IsFinished reports that an object's status says that it will create no more pods.
func (k *Kind) IsFinished(object *unstructured.Unstructured) bool {
	return anyPasses(k.Finished, place{object: object})
}

// NotModelledIn is the first of NotModelled that an object uses, or empty.
func (k *Kind) NotModelledIn(object *unstructured.Unstructured) Path {
	for _, path := range k.NotModelled {
		if value := (place{object: object}).text(path); value != "" && value != "false" {
			return path
		}
	}
	return ""
}

func anyPasses(tests []Test, at place) bool {
	return slices.ContainsFunc(tests, func(t Test) bool { return t.passes(at) })
}

func (t Test) passes(at place) bool {
	conditions, _ := at.value("/status/conditions").([]any)
	for i := range conditions {
		condition := at.at(Path(fmt.Sprint("/status/conditions/", i)))
		if condition.text("/status") == "True" && slices.Contains(t.Conditions, condition.text("/type")) {
			return true
		}
	}
	return slices.Contains(t.Is, at.text(t.Path))
}
