package feedback

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

var epoch = time.Unix(1_800_000_000, 0)

// ours has 100 CPUs, of which so many are taken.
func ours(taken int64, at time.Time) published {
	cpus := func(n int64) map[corev1.ResourceName]int64 {
		return map[corev1.ResourceName]int64{corev1.ResourceCPU: 1000 * n}
	}
	return published{Summary: karmada.NewSummary(cpus(100), cpus(taken), at)}
}

func theirs(taken int64) published {
	p := ours(taken, epoch)
	p.Summary.Allocating = nil
	return p
}

func TestWhenASummaryIsContested(t *testing.T) {
	type look struct {
		after   time.Duration
		inForce published
		taken   int64
		want    bool
	}
	mine := ours(1, epoch)
	fight := []look{{0, theirs(1), 1, false}, {0, mine, 1, false}, {0, theirs(1), 1, false}, {0, mine, 1, false}, {0, theirs(1), 1, true}}
	for name, looks := range map[string][]look{
		"Karmada keeps up with the member": append(fight[:5:5],
			look{time.Minute, theirs(1), 1, true}, look{10 * time.Second, theirs(1), 2, true}, look{time.Minute, theirs(2), 2, true}),
		"Karmada lets it go out of date":  append(fight[:5:5], look{neglect, theirs(1), 2, true}, look{time.Second, theirs(1), 2, false}),
		"nothing changes for long":        append(fight[:5:5], look{truce, theirs(1), 1, true}, look{time.Second, theirs(1), 1, false}),
		"a copy is put back now and then": append(fight[:4:4], look{truce + time.Second, mine, 1, false}, look{0, theirs(1), 1, false}),
		"there is none yet":               {{0, published{}, 1, false}, {time.Second, published{}, 2, false}},
	} {
		t.Run(name, func(t *testing.T) {
			var r rivalry
			now := epoch
			for i, l := range looks {
				now = now.Add(l.after)
				if got := r.contested(now, l.inForce, ours(l.taken, now)); got != l.want {
					t.Fatalf("at look %d it is contested: %v", i, got)
				}
			}
		})
	}
}

func TestWhenASummaryIsDue(t *testing.T) {
	for name, test := range map[string]struct {
		inForce     published
		age         time.Duration
		taken       int64
		urgent, due bool
	}{
		"Karmada's":                      {theirs(50), 0, 50, false, true},
		"unchanged":                      {ours(50, epoch), 2 * otherChangesAfter, 50, true, false},
		"unchanged for long":             {ours(50, epoch), karmada.Heartbeat + time.Second, 50, false, true},
		"less room":                      {ours(50, epoch), time.Second, 60, true, false},
		"less room for a while":          {ours(50, epoch), 2 * otherChangesAfter, 60, false, true},
		"more room in a busy member":     {ours(50, epoch), time.Second, 40, false, false},
		"more room that a wake is after": {ours(50, epoch), time.Second, 40, true, true},
	} {
		k, now := newKeeper(nil, nil), epoch.Add(test.age)
		k.rises.AllowN(now, riseBurst)
		if got := k.due(now, test.inForce, ours(test.taken, now), test.urgent); got != test.due {
			t.Errorf("%s: due is %v", name, got)
		}
	}
}
