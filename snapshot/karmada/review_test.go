package karmada

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
)

// sharesOf reads text such as "a=1 b=2".
func sharesOf(text string) (shares Shares) {
	for word := range strings.FieldsSeq(text) {
		name, number, _ := strings.Cut(word, "=")
		n, _ := strconv.Atoi(number)
		shares = append(shares, Share{name, int32(n)})
	}
	return shares
}

// countOf has no count for a cluster that is not listed.
func countOf(rooms Shares) Count {
	return func(c *Cluster) (int32, bool) { return rooms.Of(c.Name), rooms.index(c.Name) >= 0 }
}

var reviewed = []*Cluster{
	{Traits: Traits{Name: "a", Region: "east"}}, {Traits: Traits{Name: "b", Region: "east"}}, {Traits: Traits{Name: "c", Region: "west"}},
	{Traits: Traits{Name: "tainted"}, Taints: []corev1.Taint{{Key: "old", Effect: corev1.TaintEffectNoSchedule}}},
}

func TestReview(t *testing.T) {
	const oneCluster, affine = ", spreadConstraints: [{maxGroups: 1}]", ", workloadAffinity: {}"
	for _, c := range []struct {
		name, placement, before, asked, rooms string
		spill                                 bool
		want                                  string
	}{
		{"what fits stays", dynamic, "a=2", "a=5 b=1", "a=3 b=1 c=50", false, "fits a=5 b=1"},
		{"only the added replicas are divided again", dynamic, "a=4", "a=10", "a=0 b=10 c=20", false, "redivided a=4 b=2 c=4"},
		{"Aggregated still fills the cluster in use", aggregated, "a=4", "a=10", "a=2 b=4 c=1", false, "redivided a=6 b=4"},
		{"a taint rules a cluster out", dynamic, "", "a=6", "a=2 b=2 c=1 tainted=50", false, "denied 5 of 6"},
		{"a spread keeps it in one cluster", dynamic + oneCluster, "", "a=6", "a=5 b=4 c=6", false, "redivided c=6"},
		{"or denies it", dynamic + oneCluster, "", "a=6", "a=5 b=4 c=4", false, "denied 5 of 6"},
		{"but moves nothing that runs", dynamic + oneCluster, "a=2", "a=6", "a=0 b=0 c=9", false, "overcommitted a=6"},
		{"a later group takes a new workload", dynamic + fallback, "", "a=6", "a=1 b=6 c=0", false, "redivided b=6"},
		{"and strands none that runs", dynamic + fallback, "a=2", "a=6", "a=1 b=6 c=0", false, "overcommitted a=6"},
		{"the scheduler's group is found", dynamic + fallback, "", "b=6", "a=0 b=2 c=4", false, "redivided b=2 c=4"},
		{"tiers are filled in turn", dynamic + overflow, "", "a=6", "a=1 b=9 c=2", false, "redivided a=1 b=3 c=2"},
		{"an unknown rule keeps it to the scheduler's clusters", dynamic + affine, "", "a=3 b=3", "a=6 b=0 c=50", false, "redivided a=6"},
		{"even if those are full", dynamic + affine, "", "a=3 b=3", "a=1 b=0 c=50", false, "overcommitted a=3 b=3"},
		{"a cluster without a count is believed", dynamic, "", "a=3 b=3", "a=3", false, "unchecked a=3 b=3"},
		{"and prevents a denial", dynamic, "", "a=6", "a=3 b=0", false, "overcommitted a=6"},
		{"static weights are kept", equal, "", "a=3 b=3", "a=9 b=1 c=0", false, "overcommitted a=3 b=3"},
		{"or spilled by the others' weights", oneToThree, "", "a=2 b=6", "a=9 b=1 c=50", true, "spilled a=7 b=1"},
		{"never to a cluster without one", oneToThree, "", "a=2 b=6", "a=3 b=1 c=50", true, "denied 4 of 8"},
		{"the excess stays where it runs", equal, "c=9", "a=3 b=3 c=3", "a=0 b=9 c=0", true, "spilled b=3 c=6"},
		{"a scale-down is never denied", oneToThree, "c=9", "a=2 b=6", "a=0 b=0 c=0", true, "overcommitted a=2 b=6"},
		{"a spill reaches a later group", equal + fallback, "", "a=6", "a=1 b=1 c=9", true, "spilled b=1 c=5"},
		{"empty clusters stay listed", dynamic, "", "a=6 b=0 c=0", "a=0 b=6 c=0", false, "redivided a=0 b=6 c=0"},
		{"Duplicated is left alone", "", "", "a=6 b=6 c=6", "a=9 b=1 c=9", true, "overcommitted a=6 b=6 c=6"},
	} {
		b := &Binding{Estimated: true, Placement: parse[Placement](t, c.placement), Shares: sharesOf(c.before)}
		review := b.Review(sharesOf(c.asked), reviewed, countOf(sharesOf(c.rooms)), c.spill)
		got := fmt.Sprint(review.Outcome, " ", Decision{Shares: review.Shares})
		if r := review.Refusal; r != nil {
			got = fmt.Sprintf("%s %d of %d", review.Outcome, r.Room, r.Wanted)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAWholeWorkloadGoesToAClusterWithRoom(t *testing.T) {
	b := &Binding{Estimated: true, Whole: true, Replicas: 1, Placement: parse[Placement](t, aggregated+", spreadConstraints: [{maxGroups: 1}]")}
	if got := b.Review(sharesOf("a=1"), reviewed, countOf(sharesOf("a=0 b=0 c=1")), false); !slices.Equal(got.Shares, sharesOf("c=1")) {
		t.Errorf("got %+v", got)
	}
}

// The scheduler divides by estimates that are too high, and the check by the truth.
func TestAReviewKeepsItsPromises(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		draw := func(label string, most int32) (shares Shares) {
			for _, c := range reviewed {
				shares = append(shares, Share{c.Name, rapid.Int32Range(0, most).Draw(r, label)})
			}
			return shares
		}
		placement := rapid.SampledFrom([]string{dynamic, aggregated, equal, oneToThree}).Draw(r, "strategy") +
			rapid.SampledFrom([]string{"", fallback, overflow, ", spreadConstraints: [{maxGroups: 2}]"}).Draw(r, "groups")
		b := &Binding{Estimated: true, Placement: parse[Placement](t, placement), Shares: draw("before", 3).withoutEmpty()}
		b.Replicas = rapid.Int32Range(1, 25).Draw(r, "replicas")
		asked, rooms := b.Schedule(reviewed, func(*Cluster) int32 { return 100 }).Shares, draw("room", 8)

		review := b.Review(asked, reviewed, countOf(rooms), true)
		if review.Outcome == Denied && asked.Total() < b.Shares.Total() {
			r.Fatalf("a scale-down to %v was denied", asked)
		} else if !review.Changes() {
			return
		}
		for _, c := range reviewed {
			before, after := b.Shares.Of(c.Name), review.Shares.Of(c.Name)
			if after < min(before, asked.Of(c.Name)) || after > before+rooms.Of(c.Name) || after > 0 && !slices.Contains(b.Candidates(reviewed), c) {
				r.Fatalf("%v became %v, which is wrong for %s", asked, review.Shares, c.Name)
			}
		}
		if review.Shares.Total() != asked.Total() {
			r.Fatalf("%v became %v", asked, review.Shares)
		}
	})
}
