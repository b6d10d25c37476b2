package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"
)

const (
	// maxExpansion is how many times longer a document may grow by its aliases. The parser's own limit
	// counts values, and so lets a long string be repeated until memory runs out.
	maxExpansion = 64
	// maxAliasMemory is what aliases may add to a whole file of workloads, where a value takes valueMemory
	// beside its text.
	maxAliasMemory, valueMemory = 8 << 20, 100
)

var anchorName = regexp.MustCompile(`^[\w-]+`)

// asKubectl writes the keys that YAML takes for booleans, such as `on`, as kubectl does.
var asKubectl = json.WithMarshalers(json.MarshalToFunc(func(enc *jsontext.Encoder, value bool) error {
	if parent, tokens := enc.StackIndex(enc.StackDepth()); parent == '{' && tokens%2 == 0 {
		return enc.WriteToken(jsontext.String(strconv.FormatBool(value)))
	}
	return errors.ErrUnsupported
}))

// yamlToJSON converts one document with kubectl's parser. Unlike kubectl, it refuses text that follows the value.
func (s *scanner) yamlToJSON(document []byte) ([]byte, error) {
	if err := s.checkAliases(document); err != nil {
		return nil, err
	}
	var value, more any
	dec := yamlv2.NewDecoder(bytes.NewReader(document))
	if err := dec.Decode(&value); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := dec.Decode(&more); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("text follows its end: put a line of --- between objects, and indent each evenly (%w)",
			cmp.Or(err, errors.New("a second document")))
	}
	data, err := json.Marshal(value, lenient, asKubectl, json.Deterministic(true))
	if fault, ok := errors.AsType[*json.SemanticError](err); ok {
		return nil, fmt.Errorf("%s: %w", cmp.Or(fieldPath(fault.JSONPointer), "a key"), fault.Err)
	}
	return data, err
}

func (s *scanner) checkAliases(document []byte) error {
	if !mayUseAliases(document) {
		return nil
	}
	var root yamlv3.Node
	if err := yamlv3.Unmarshal(document, &root); err != nil {
		return err
	}
	if expandedSize(&root, 1, map[*yamlv3.Node]float64{}) > float64(maxExpansion*len(document)) {
		return fmt.Errorf("its aliases make it more than %d times as long", maxExpansion)
	}
	s.aliasMemory += expandedSize(&root, valueMemory, map[*yamlv3.Node]float64{}) - expandedSize(&root, valueMemory, nil)
	if s.strict && s.aliasMemory > maxAliasMemory {
		return fmt.Errorf("the file's aliases stand for more than %d MiB", maxAliasMemory>>20)
	}
	return nil
}

// mayUseAliases reports whether some word occurs both after an & and after a *.
func mayUseAliases(document []byte) bool {
	wordsAfter := func(mark string) map[string]bool {
		words := map[string]bool{}
		for _, rest := range bytes.Split(document, []byte(mark))[1:] {
			words[string(anchorName.Find(rest))] = true
		}
		return words
	}
	aliases := wordsAfter("*")
	for word := range wordsAfter("&") {
		if word != "" && aliases[word] {
			return true
		}
	}
	return false
}

// expandedSize is the length of n's text, and so much more for each value, with its aliases written out.
// anchors has that of each anchor before n. If it is nil, aliases stay as they are.
func expandedSize(n *yamlv3.Node, each float64, anchors map[*yamlv3.Node]float64) float64 {
	size := float64(len(n.Value)) + each + anchors[n.Alias]
	for _, child := range n.Content {
		size += expandedSize(child, each, anchors)
	}
	if n.Anchor != "" && anchors != nil {
		anchors[n] = size
	}
	return size
}

// duplicateKeys returns the paths of the keys that a valid YAML document repeats. A key that
// overrides a merged one is no repeat.
func duplicateKeys(document []byte) []string {
	const maxPaths, maxPathBytes = 1000, 1000
	var paths []string
	var visit func(path string, value any)
	visit = func(path string, value any) {
		if len(path) > maxPathBytes {
			return
		}
		switch value := value.(type) {
		case yamlv2.MapSlice:
			seen := map[string]bool{}
			for _, field := range value {
				key := fmt.Sprint(field.Key)
				if seen[key] && len(paths) < maxPaths {
					paths = append(paths, joinPath(path, key))
				}
				seen[key] = true
				visit(joinPath(path, key), field.Value)
			}
		case []any:
			for i, element := range value {
				visit(fmt.Sprintf("%s[%d]", path, i), element)
			}
		}
	}
	var root yamlv2.MapSlice
	if yamlv2.Unmarshal(document, &root) == nil {
		visit("", root)
	}
	return paths
}
