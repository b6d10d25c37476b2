package karmada

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/headroom-k8s/headroom/internal/seed"
)

func TestMain(m *testing.M) {
	seed.Properties(1000)
	m.Run()
}

func TestWebster(t *testing.T) {
	for _, c := range []struct {
		replicas int32
		weights  []int64
		want     []int32
	}{
		{30, []int64{100, 200}, []int32{10, 20}},
		{30, []int64{0, 100}, []int32{0, 30}},
		{3, []int64{5, 5}, []int32{2, 1}},
		{2, []int64{3, 1}, []int32{1, 1}},
		{0, []int64{3, 1}, []int32{0, 0}},
		{9, []int64{0, 0}, []int32{0, 0}},
		{9, []int64{1, 3}, []int32{2, 7}},
		{1_500_000, []int64{1 << 62, 1 << 62}, []int32{750_000, 750_000}},
	} {
		if got := Webster(c.replicas, c.weights); !slices.Equal(got, c.want) {
			t.Errorf("Webster(%d, %v) = %v, want %v", c.replicas, c.weights, got, c.want)
		}
	}
}

// TestWebsterEqualsOneByOne checks the shortcut against handing out every replica in turn.
func TestWebsterEqualsOneByOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		room := rapid.SliceOfN(rapid.Int64Range(0, 200), 1, 8).Draw(t, "room")
		var total int32
		for _, r := range room {
			total += int32(r)
		}
		want := make([]int32, len(room))
		claim := func(i int) float64 { return float64(room[i]) / float64(2*want[i]+1) }
		for replicas := int32(1); replicas <= total; replicas++ {
			next := 0
			for i := range room {
				if claim(i) > claim(next) || claim(i) == claim(next) && want[i] < want[next] {
					next = i
				}
			}
			want[next]++
			if int64(want[next]) > room[next] {
				t.Fatalf("%d replicas overfill a cluster: %v", replicas, want)
			}
			if got := Webster(replicas, room); !slices.Equal(got, want) {
				t.Fatalf("%d replicas: got %v, want %v", replicas, got, want)
			}
		}
	})
}
