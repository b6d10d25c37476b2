package differential

import (
	"fmt"
	"math/rand/v2"

	"k8s.io/apimachinery/pkg/api/resource"
)

// dice draws one cluster and its workloads. The same seed draws the same.
type dice struct {
	*rand.Rand
	// The workloads' namespace and another. They are new for each seed, since admission caches
	// what it finds in a namespace for half a minute.
	home, away string
	// uniform makes all nodes one size, so that kube-scheduler often has to break ties.
	uniform bool
}

func newDice(seed uint64) dice {
	return dice{rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("home-", seed), fmt.Sprint("away-", seed), seed%2 == 0}
}

func (d dice) percent(chance int) bool { return d.IntN(100) < chance }

func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

func (d dice) quantity(low, high int, unit string) resource.Quantity {
	return resource.MustParse(fmt.Sprint(d.between(low, high), unit))
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
