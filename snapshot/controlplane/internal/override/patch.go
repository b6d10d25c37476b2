package override

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// operation is one step of a JSON patch, in Karmada's spelling.
type operation struct {
	Operator string          `json:"operator"`
	Path     string          `json:"path"`
	SubPath  string          `json:"subPath"`
	Value    json.RawMessage `json:"value"`
}

func patchJSON(document []byte, operations []operation) ([]byte, error) {
	type step struct {
		Op    string          `json:"op"`
		Path  string          `json:"path"`
		Value json.RawMessage `json:"value"`
	}
	var steps []step
	for _, o := range operations {
		steps = append(steps, step{o.Operator, cmp.Or(o.Path, o.SubPath), o.Value})
	}
	text, err := json.Marshal(steps)
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.DecodePatch(text)
	if err != nil {
		return nil, err
	}
	return patch.Apply(document)
}

func patchObject(object *unstructured.Unstructured, operations []operation) error {
	// Karmada's copy of the object has managed fields, and ours has none.
	operations = slices.DeleteFunc(slices.Clone(operations), func(o operation) bool {
		return strings.HasPrefix(o.Path, "/metadata/managedFields")
	})
	if len(operations) == 0 {
		return nil
	}
	data, err := object.MarshalJSON()
	if err == nil {
		data, err = patchJSON(data, operations)
	}
	if err != nil {
		return err
	}
	return object.UnmarshalJSON(data)
}
