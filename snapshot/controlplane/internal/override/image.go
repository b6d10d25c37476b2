package override

import (
	_ "crypto/sha512" // A digest parses only if its hash is linked in.
	"fmt"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type imageOverrider struct {
	Predicate *struct {
		Path string `json:"path"`
	} `json:"predicate"`
	Component string `json:"component"`
	Operator  string `json:"operator"`
	Value     string `json:"value"`
}

func (o imageOverrider) apply(object *unstructured.Unstructured) error {
	var paths []string
	if o.Predicate != nil {
		paths = append(paths, o.Predicate.Path)
	} else {
		for _, c := range containersOf(object) {
			paths = append(paths, c.path+"/image")
		}
	}
	for _, path := range paths {
		text, err := valueAt[string](object, path)
		if err != nil {
			return err
		}
		parts, err := parseImage(text)
		if err != nil {
			return fmt.Errorf("image %q: %w", text, err)
		}
		if err := setText(object, path, o.change(parts).String()); err != nil {
			return err
		}
	}
	return nil
}

func (o imageOverrider) change(i image) image {
	changed := func(old string) string {
		switch o.Operator {
		case add:
			return old + o.Value
		case replace:
			return o.Value
		}
		return ""
	}
	switch o.Component {
	case "Registry":
		i.registry = changed(i.registry)
	case "Repository":
		i.repository = changed(i.repository)
	case "Tag":
		// What is neither a tag nor a digest changes nothing.
		if version := changed(i.version); o.Operator == remove || separatorOf(version) != "" {
			i.version = version
		}
	}
	return i
}

// image is an image's name in the parts that Karmada sees.
type image struct {
	registry, repository string
	// version is the tag or else the digest. Of an image that has both, the digest is lost.
	version string
}

func parseImage(text string) (i image, err error) {
	parsed, err := reference.Parse(text)
	if err != nil {
		return i, err
	}
	if named, ok := parsed.(reference.Named); ok {
		i.repository = named.Name()
	}
	if first, rest, ok := strings.Cut(i.repository, "/"); ok && (first == "localhost" || strings.ContainsAny(first, ".:")) {
		i.registry = first
		i.repository = rest
	}
	switch parsed := parsed.(type) {
	case reference.Tagged:
		i.version = parsed.Tag()
	case reference.Digested:
		i.version = parsed.Digest().String()
	}
	return i, nil
}

func (i image) String() string {
	name := i.repository + separatorOf(i.version) + i.version
	if i.registry == "" {
		return name
	}
	return i.registry + "/" + name
}

// separatorOf is what comes before a tag or a digest, and empty for anything else.
func separatorOf(version string) string {
	switch {
	case version == "":
		return ""
	case reference.TagRegexp.FindString(version) == version:
		return ":"
	case reference.DigestRegexp.FindString(version) == version:
		return "@"
	}
	return ""
}
