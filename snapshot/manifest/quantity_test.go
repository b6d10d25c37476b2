package manifest

import (
	"math"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"

	"github.com/headroom-k8s/headroom/internal/seed"
)

func TestMain(m *testing.M) {
	seed.Properties(1000)
	m.Run()
}

const saturated = "9223372036854775807"

func TestParseQuantity(t *testing.T) {
	nines := strings.Repeat("9", 1<<20)
	for text, want := range map[string]string{
		"500m":                     "500m",
		"1.5Gi":                    "1536Mi",
		"-3":                       "-3",
		"12e3":                     "12000",
		"9E":                       "9000000000000000000",
		"10E":                      saturated,
		"100Ei":                    saturated,
		"1e999999999":              saturated,
		"1e4294967296":             saturated,
		"1E+999999999999999999999": saturated,
		"-1e999999999":             "-" + saturated,
		"1e-999999999":             "1n",
		"0e999999999":              "0",
		nines:                      saturated,
		nines + "Ki":               saturated,
		"0." + nines:               "1",
	} {
		got, err := ParseQuantity(text)
		if err != nil || got.Cmp(resource.MustParse(want)) != 0 {
			t.Errorf("ParseQuantity(%.30q) = %s, %v; want %s", text, &got, err, want)
		}
	}
	for _, text := range []string{"", "1GB", "1 Gi", "1,5", "1e", "1e99999999999999x", "1gi", "e-999999999", "1e999Ki", "0x1e999p1", nines + "x"} {
		if got, err := ParseQuantity(text); err == nil {
			t.Errorf("ParseQuantity(%.30q) = %s, want an error", text, &got)
		}
	}
}

func TestParseQuantityAgreesWithKubernetes(t *testing.T) {
	texts := rapid.StringMatching(`[-+]?[0-9]{1,50}(\.[0-9]{0,50})?([numkMGTPE]|[KMGTPE]i|[eE][-+]?[0-9]{1,2})?`)
	rapid.Check(t, func(t *rapid.T) {
		text := texts.Draw(t, "text")
		want := resource.MustParse(text)
		if want.CmpInt64(math.MaxInt64) > 0 || want.CmpInt64(-math.MaxInt64) < 0 {
			want = *resource.NewQuantity(int64(want.Sign())*math.MaxInt64, resource.DecimalSI)
		}
		if got, err := ParseQuantity(text); err != nil || got.Cmp(want) != 0 {
			t.Fatalf("got %s, %v; want %s", &got, err, &want)
		}
	})
}

func TestParseQuantityDoesNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(10, func() { _, _ = ParseQuantity("512Mi") }); n != 0 {
		t.Errorf("%v allocations, want none", n)
	}
}
