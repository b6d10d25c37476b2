package cli

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestDivide(t *testing.T) {
	for _, c := range []struct {
		replicas   int32
		room, want []int32
	}{
		{30, []int32{100, 200}, []int32{10, 20}},
		{30, []int32{0, 100}, []int32{0, 30}},
		{3, []int32{5, 5}, []int32{2, 1}},
		{2, []int32{3, 1}, []int32{1, 1}},
		{0, []int32{3, 1}, []int32{0, 0}},
		{9, []int32{3, 1}, []int32{3, 1}},
		{1_500_000, []int32{1_000_000, 1_000_000}, []int32{750_000, 750_000}},
	} {
		if got := divide(c.replicas, c.room); !slices.Equal(got, c.want) {
			t.Errorf("divide(%d, %v) = %v, want %v", c.replicas, c.room, got, c.want)
		}
	}
}

// TestDivideEqualsOneByOne checks the shortcut against handing out every replica in turn.
func TestDivideEqualsOneByOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		room := rapid.SliceOfN(rapid.Int32Range(0, 200), 1, 8).Draw(t, "room")
		want := make([]int32, len(room))
		claim := func(i int) float64 { return float64(room[i]) / float64(2*want[i]+1) }
		for replicas := int32(1); !slices.Equal(want, room); replicas++ {
			next := 0
			for i := range room {
				if claim(i) > claim(next) || claim(i) == claim(next) && want[i] < want[next] {
					next = i
				}
			}
			want[next]++
			if want[next] > room[next] {
				t.Fatalf("%d replicas overfill a cluster: %v", replicas, want)
			}
			if got := divide(replicas, room); !slices.Equal(got, want) {
				t.Fatalf("%d replicas: got %v, want %v", replicas, got, want)
			}
		}
	})
}
