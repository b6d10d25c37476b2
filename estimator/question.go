package estimator

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// Subject says which pod a question is about. The fullest description wins: Manifest, then the
// template of Workload, then Requirements.
type Subject struct {
	// Workload is the zero Ref if the pod belongs to none.
	Workload snapshot.Ref
	// Namespace overrides Workload's. If both are empty, no namespace's rules apply.
	Namespace string
	// Requirements overrule Workload's template where they show it to be stale. They may be nil.
	Requirements *karmada.Requirements
	// Manifest is the caller's own workload. Brought are the claims, classes and the like that are applied with it.
	Manifest *snapshot.Workload
	Brought  []runtime.Object
	// Object, if not nil, is what Manifest was made of, with its kind. Override policies then apply to it.
	Object runtime.Object
}

// Question asks how many more replicas fit, or how many more sets of components.
type Question struct {
	Subject
	// Components, if not nil, asks for sets. Only the subject's Workload and Namespace then count.
	Components []karmada.Component
	// Assumed counts for this question alone.
	Assumed []AssumedWorkload
	// FromScheduler says that Karmada's scheduler asks and will act on the answer. Its earlier
	// decisions are caught up with first, a stale snapshot is an error, and a workload that cannot
	// be found is not. Other callers get an Explanation.
	FromScheduler bool
	// Onlooker says that somebody only wants to see the scheduler's answer, so that no decision follows.
	Onlooker bool
	// MakeRoom has the scheduler's answer say what room can be made. Any other always does.
	MakeRoom bool
	// UseReservations counts room that is reserved for Workload as available.
	UseReservations bool
	// ExcludeNodes, if not nil, picks nodes to treat as cordoned.
	ExcludeNodes labels.Selector
}

type (
	// AssumedWorkload is the whole footprint of a recent decision, as Karmada's scheduler remembers it.
	AssumedWorkload = holds.AssumedWorkload
	// Limit is a Rule, such as "resource" or "quota", and its particular cause.
	Limit = fit.Limit
	// Rule names a kind of Limit.
	Rule = fit.Rule
	// Bound is a Limit with a number.
	Bound = fit.Bound
)

// OutOfTime is the Rule of a count that the work budget has cut short.
const OutOfTime = fit.WorkBudget

// Answer is a count and its reasons.
type Answer struct {
	// Replicas counts sets, for components and for a workload that has several pod sets. It is at most 1,000,000.
	Replicas int32
	// Exact is false if Replicas is a lower bound.
	Exact bool
	// Limit is what stops the next replica.
	Limit Limit
	// CanMakeRoom says that the member has expendable pods or an autoscaler, and Made how many more replicas that would allow.
	CanMakeRoom bool
	Made        Made
	// Held is the replicas held on the nodes that the pod can reach.
	Held int32
	// TemplateSource is "caller", "control-plane", "member" or "request". It ends in "+request" if
	// the requirements overruled a template.
	TemplateSource string
	// Behind says that the control plane could not be read in time.
	Behind bool
	Freshness
	// Explanation is nil for the scheduler, and for components.
	Explanation *Explanation
	// Caveats says why Replicas may be wrong.
	Caveats caveat.List
}

// Freshness says how current the snapshot behind an answer was.
type Freshness struct {
	Age   time.Duration
	Stale bool
}

func (e *Estimator) freshness() Freshness {
	age, stale := e.snapshot.Age()
	return Freshness{age, stale}
}

// err is for a snapshot that is stale.
func (f Freshness) err() error {
	return fmt.Errorf("%w: last confirmed %s ago", ErrStale, f.Age.Round(time.Second))
}

// check refuses a question that is past a limit.
func (q *Question) check() error {
	assumedComponents := 0
	for _, w := range q.Assumed {
		assumedComponents += len(w.Components)
	}
	err := cmp.Or(
		limits.CheckAssumed(len(q.Assumed), assumedComponents),
		q.Requirements.Check(),
		karmada.CheckComponents(q.Components),
	)
	for i := 0; i < len(q.Assumed) && err == nil; i++ {
		err = karmada.CheckComponents(q.Assumed[i].Components)
	}
	return err
}
