package holds

import (
	"math"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// outcome is what a client learns from a call.
type outcome int

const (
	done    outcome = iota
	refused         // nothing changed; always allowed, since wishes contend
	unknown         // it may take effect, now or later
)

// step is one call about a client's reservation: it sets its replicas, where 0 is a release, or
// it reads the stored grant from the API server.
type step struct {
	read       bool
	replicas   int
	outcome    outcome
	start, end time.Duration // since the test began
}

// register is one reservation. It proves that what was acknowledged stays until the next call.
var register = porcupine.NondeterministicModel{
	Init: func() []any { return []any{0} },
	Step: func(state, input, _ any) []any {
		switch s := input.(step); {
		case s.read && s.replicas != state:
			return nil
		case s.read || s.outcome == refused:
			return []any{state}
		case s.outcome == unknown:
			return []any{state, s.replicas}
		default:
			return []any{s.replicas}
		}
	},
}

// pool is the cluster's room. Each input is a change in the replicas granted.
func pool(capacity int) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return 0 },
		Step: func(state, input, _ any) (bool, any) {
			total := state.(int) + input.(int)
			return total <= capacity, total
		},
	}
}

// assured returns the replicas that a client can count on after a step, given those before it.
func (s step) assured(before int) int {
	switch s.outcome {
	case refused:
		return before
	case unknown:
		return min(before, s.replicas)
	default:
		return s.replicas
	}
}

// checkHistory takes each client's steps in order.
func checkHistory(t *testing.T, capacity int, clients [][]step) {
	var changes []porcupine.Operation
	for id, steps := range clients {
		var calls []porcupine.Operation
		held := 0
		for _, s := range steps {
			call := porcupine.Operation{ClientId: id, Input: s, Call: int64(s.start), Return: int64(s.end)}
			if s.outcome == unknown {
				call.Return = math.MaxInt64
			}
			calls = append(calls, call)
			if s.read {
				continue
			}
			// If any order keeps the pool within capacity, so does the one that grows as late and
			// shrinks as early as it can. Fixing that order spares a search over 64 open calls.
			change := s.assured(held) - held
			at := s.end
			if change < 0 {
				at = s.start
			}
			held += change
			changes = append(changes, porcupine.Operation{ClientId: id, Input: change, Call: int64(at), Return: int64(at)})
		}
		if result := porcupine.CheckOperationsTimeout(register.ToModel(), calls, harness.Patience); result != porcupine.Ok {
			t.Errorf("the history of client %d is %s: %+v", id, result, steps)
		}
	}
	if result := porcupine.CheckOperationsTimeout(pool(capacity), changes, harness.Patience); result != porcupine.Ok {
		t.Errorf("the history of acknowledged grants is %s for a capacity of %d", result, capacity)
	}
}
