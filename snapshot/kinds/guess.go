package kinds

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-openapi/jsonpointer"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// RowOrGuess gives a kind that has no row the layout that most kinds have.
func (t *Table) RowOrGuess(kind schema.GroupKind) *Kind {
	if row := t.Row(kind); row != nil {
		return row
	}
	return &Kind{
		Group:     kind.Group,
		Kind:      kind.Kind,
		Replicas:  "/spec/replicas",
		PodSets:   []PodSets{{Template: []Path{"/spec/template"}, Claims: "/spec/volumeClaimTemplates"}},
		Suspended: []Test{{Path: "/spec/suspend", Is: []string{"true"}}},
		Finished:  []Test{{Conditions: []string{"Complete", "Completed", "Succeeded"}}},
		guessed:   true,
	}
}

// Of is RowOrGuess for one object, in which it looks for the pods that are not at the usual place. It has no PodSets if
// there are none.
func (t *Table) Of(object *unstructured.Unstructured) *Kind {
	k := t.RowOrGuess(object.GroupVersionKind().GroupKind())
	root := place{object: object}
	if !k.guessed || len(root.list("/spec/template/spec/containers")) > 0 {
		return k
	}
	k.PodSets = nil
	// A policy only describes pods, and a revision only remembers them.
	if !strings.HasSuffix(k.Kind, "Policy") && k.Kind != "ControllerRevision" {
		k.findPods("", object.Object, "")
	}
	// The count of an only pod set is the workload's, as in a Deployment.
	if len(k.PodSets) == 1 {
		k.Replicas, k.PodSets[0].Count = k.PodSets[0].Count[0].Path, nil
	} else {
		k.Replicas = ""
	}
	return k
}

// podSpecs matches the paths at which custom resources keep the spec of a pod.
var podSpecs = regexp.MustCompile(`(?i)spec$|template|pod`)

// findPods adds a set for each pod below a JSON value. Its count is the nearest number above it that looks like one.
func (k *Kind) findPods(path Path, value any, count Path) {
	const maxPathBytes = 1000
	if len(path) > maxPathBytes || path == "/status" || path == "/metadata" || len(k.PodSets) > MaxSets {
		return
	}
	switch value := value.(type) {
	case []any:
		for i, element := range value {
			k.findPods(path+"/"+Path(strconv.Itoa(i)), element, count)
		}
	case map[string]any:
		for _, key := range [...]Path{"count", "parallelism", "replicas"} {
			if _, isNumber := value[string(key)].(int64); isNumber {
				count = path + "/" + key
			}
		}
		if containers, _ := value["containers"].([]any); len(containers) > 0 && podSpecs.MatchString(string(path)) {
			k.PodSets = append(k.PodSets, guessedSet(path, count))
			return
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			k.findPods(path+"/"+Path(jsonpointer.Escape(key)), value[key], count)
		}
	}
}

func guessedSet(spec, count Path) PodSets {
	template, inTemplate := strings.CutSuffix(string(spec), "/spec")
	set := PodSets{Template: []Path{Path(template)}, Count: []Factor{{Path: count, Default: 1}}}
	if set.specOnly = !inTemplate || template == ""; set.specOnly {
		set.Template[0] = spec
	}
	set.Name = strings.Join(slices.DeleteFunc(spec.Fields(), func(f string) bool { return f == "spec" || f == "template" }), ".")
	return set
}
