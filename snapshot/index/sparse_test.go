package index

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/headroom-k8s/headroom/internal/seed"
)

func TestMain(m *testing.M) {
	seed.Properties(1000)
	m.Run()
}

func TestSparseHasWhatAMultimapHas(t *testing.T) {
	items := []*string{new("a"), new("b"), new("c")}
	rapid.Check(t, func(t *rapid.T) {
		sparse, plain := Sparse[bool, string]{}, Multimap[bool, *string]{}
		t.Repeat(map[string]func(*rapid.T){"set": func(t *rapid.T) {
			key, item, present := rapid.Bool().Draw(t, "key"), rapid.SampledFrom(items).Draw(t, "item"), rapid.Bool().Draw(t, "present")
			sparse.Set(key, item, present)
			plain.Set(key, item, present)
			got, want := slices.Collect(sparse[key].All()), plain[key]
			if !want.Equal(sets.New(got...)) || len(got) != len(want) || sparse[key].Len() != len(want) || len(sparse) != len(plain) {
				t.Fatalf("it has %v, and says %d, in %d keys; want %v in %d", got, sparse[key].Len(), len(sparse), want, len(plain))
			}
		}})
	})
}
