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
	// Sidecars is how many containers at the template's end the controller adds. Karmada knows nothing of them.
	Sidecars int
	After    []Dependency
	// Share is set in a kind that is DividedByPods.
	Share Share
}

// Dependency is a set that must have started before another does, or Ended.
type Dependency struct {
	Set   string
	Ended bool
}

// MaxSets bounds the work of reading one object. A count takes fewer still.
const MaxSets = 1024

// Sets returns the pod sets that an object has.
func (k *Kind) Sets(object *unstructured.Unstructured) (sets []Set, err error) {
	root := place{object, k.Root}
	for _, layout := range k.PodSets {
		for _, element := range layout.elements(root) {
			set, err := layout.read(element)
			if err != nil {
				return nil, err
			}
			if k.DividedByPods {
				set.Share = layout.share(element.place)
			}
			if set.Template != nil {
				sets = append(sets, set)
			}
		}
	}
	if len(sets) > MaxSets {
		return nil, fmt.Errorf("it has more than %d pod sets", MaxSets)
	}
	if add := operators[k.GroupKind()]; add != nil && len(sets) > 0 {
		sets = add(root, sets)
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
	if s.specOnly {
		set.Template = fmt.Appendf(nil, `{"spec":%s}`, set.Template)
	}
	for _, d := range e.list(s.DependsOn) {
		set.After = append(set.After, Dependency{Set: d.text("/name"), Ended: d.text("/status") == "Complete"})
	}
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

// share takes the first factor for the one that Karmada rewrites. It is for a set whose count could be read.
func (s *PodSets) share(at place) (share Share) {
	if len(s.Count) > 0 {
		share.Weight, _ = at.count(s.Count[0].Path, s.Count[0].Default)
		share.Least, _ = at.count(s.Count[0].AtLeast, 0)
		share.Times, _ = (&PodSets{Count: s.Count[1:], Suspended: s.Suspended}).count(at)
		share.Divided = true
	}
	return share
}

// Source is the workload whose pod an object runs, if it names one and has none of its own.
func (k *Kind) Source(object *unstructured.Unstructured) (kind, name string) {
	root := place{object, k.Root}
	if k.TemplateOf == "" || len(root.list(k.PodSets[0].Template[0]+"/spec/containers")) > 0 {
		return "", ""
	}
	reference := place{object, k.TemplateOf}
	return reference.text("/kind"), reference.text("/name")
}

// ReplicasOf is how many times an object's pod sets run.
func (k *Kind) ReplicasOf(object *unstructured.Unstructured) (int32, error) {
	return place{object: object}.count(k.Replicas, 1)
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
		if found := (place{object: object}).firstSet(path); found != "" {
			return found
		}
	}
	return ""
}

func anyPasses(tests []Test, at place) bool {
	return slices.ContainsFunc(tests, func(t Test) bool { return t.passes(at) })
}

func (t Test) passes(at place) bool {
	for _, condition := range at.list("/status/conditions") {
		if condition.text("/status") == "True" && slices.Contains(t.Conditions, condition.text("/type")) {
			return true
		}
	}
	return slices.Contains(t.Is, at.text(t.Path))
}
