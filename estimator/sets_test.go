package estimator

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

func component(p podBuilder, replicas int32) karmada.Component {
	return karmada.Component{Name: p.Name, Replicas: replicas, Requirements: p.requirements()}
}

func (c *cluster) sets(components ...karmada.Component) int32 {
	c.t.Helper()
	return c.ask(Question{Subject: Subject{Namespace: shop}, Components: components, FromScheduler: true}).Replicas
}

func TestSets(t *testing.T) {
	small := pod("small", 1)
	large := pod("large", 4)
	for name, c := range map[string]struct {
		components []karmada.Component
		want       int32
	}{
		"the small pod leaves the large node alone": {[]karmada.Component{component(small, 1), component(large, 1)}, 1},
		"a component without replicas is none":      {[]karmada.Component{component(small, 2), component(pod("huge", 99), 0)}, 2},
		"a huge count":                              {[]karmada.Component{component(small, math.MaxInt32), component(large, math.MaxInt32)}, 0},
		"nothing at all":                            {[]karmada.Component{component(small, 0)}, 1_000_000},
		"no requirements":                           {[]karmada.Component{{Replicas: 10}, {Replicas: 1}}, 20},
	} {
		if got := newCluster(t, node("a", 4), node("b", 1)).sets(c.components...); got != c.want {
			t.Errorf("%s: %d sets, want %d", name, got, c.want)
		}
	}
}

func TestSetsMixComponentsThatNeedDifferentResources(t *testing.T) {
	c := newCluster(t)
	for i := range 200 {
		c.put(node(fmt.Sprint("n", i), 8).has("memory", "8Gi"))
	}
	if got := c.sets(component(pod("compute", 3).requests("memory", "1Gi"), 1), component(pod("cache", 1).requests("memory", "3Gi"), 1)); got != 400 {
		t.Errorf("%d sets, want two on each node", got)
	}
}

func TestSetsStopWhenTheCallerGivesUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := newCluster(t, node("a", 4), node("b", 4))
	question := Question{Components: []karmada.Component{component(pod("x", 1), 1), component(pod("y", 3), 1)}, FromScheduler: true}
	c.ask(question)
	cancel()
	if answer, err := c.Estimate(ctx, question); !errors.Is(err, ErrOutOfTime) {
		t.Errorf("got %d sets and %v, want to run out of time", answer.Replicas, err)
	}
}

// box is a node or a pod, for trying every packing.
type box struct {
	cpu, memory int64
	special     bool // a node that has, or a pod that needs, a label
}

func packs(nodes, pods []box) bool {
	if len(pods) == 0 {
		return true
	}
	p := pods[0]
	for i, n := range nodes {
		if n.cpu >= p.cpu && n.memory >= p.memory && (n.special || !p.special) && !slices.Contains(nodes[:i], n) {
			rest := slices.Clone(nodes)
			rest[i].cpu = n.cpu - p.cpu
			rest[i].memory = n.memory - p.memory
			if packs(rest, pods[1:]) {
				return true
			}
		}
	}
	return false
}

func TestSetsAreTheBestPackingInAnyOrder(t *testing.T) {
	boxes := func(most int64) *rapid.Generator[box] {
		return rapid.Custom(func(t *rapid.T) box {
			return box{rapid.Int64Range(1, most).Draw(t, "cpu"), rapid.Int64Range(1, most).Draw(t, "memory"), oneIn(t, 3, "special")}
		})
	}
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.SliceOfN(boxes(7), 1, 3).Draw(t, "nodes")
		c := newCluster(t)
		for i, n := range nodes {
			c.put(node(fmt.Sprint("n", i), n.cpu).has("memory", fmt.Sprint(n.memory)).label("special", fmt.Sprint(n.special)))
		}
		var components []karmada.Component
		var set []box
		for _, b := range rapid.SliceOfN(boxes(3), 2, 3).Draw(t, "components") {
			p := pod("part", b.cpu).requests("memory", fmt.Sprint(b.memory))
			replicas := rapid.IntRange(1, 2).Draw(t, "replicas")
			if b.special {
				p = p.with(`nodeSelector: {special: "true"}`)
			}
			components = append(components, component(p, int32(replicas)))
			set = append(set, slices.Repeat([]box{b}, replicas)...)
		}
		best := 0
		for packs(nodes, slices.Repeat(set, best+1)) {
			best++
		}
		if got := c.sets(rapid.Permutation(components).Draw(t, "order")...); int(got) != best {
			t.Fatalf("%d sets, want %d", got, best)
		}
	})
}
