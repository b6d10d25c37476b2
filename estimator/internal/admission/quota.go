package admission

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	quota "k8s.io/apiserver/pkg/quota/v1"
	evaluator "k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Account is one resource of one quota.
type Account struct {
	Namespace, Quota string
	Resource         corev1.ResourceName
}

// Charge is what replicas take of an account, in thousandths of its unit. A quota sums quantities
// such as 1.2Gi exactly, and does not round each to whole bytes.
type Charge struct {
	Account
	// Each is taken by every replica, and Once by the claims that they share.
	Each, Once int64
	// Left is what the account had at admission, before holds.
	Left int64
}

// Of is what some replicas take together.
func (c Charge) Of(replicas int32) int64 {
	if replicas == 0 {
		return 0
	}
	return fit.Sum(c.Once, c.Each, replicas)
}

// Replicas is how many fit in what holds leave of the account.
func (c Charge) Replicas(held int64) int32 {
	left := max(0, c.Left-held)
	switch {
	case left < c.Once:
		return 0
	case c.Each == 0:
		return fit.Max
	}
	return int32(min(fit.Max, (left-c.Once)/c.Each))
}

// Allows is Replicas, with the reason.
func (c Charge) Allows(held int64) fit.Bound {
	left := snapshot.Amount{Name: c.Resource, Value: max(0, c.Left-held) / thousandthsIn(c.Resource)}
	detail := c.Quota + " has " + left.String() + " of " + string(c.Resource) + " left"
	return fit.Bound{Limit: fit.Limit{Rule: fit.Quota, Detail: detail}, Count: c.Replicas(held)}
}

// TakesAsMuchAs compares two charges, whatever their account had left at the time.
func (c Charge) TakesAsMuchAs(other Charge) bool {
	return c.Account == other.Account && c.Each == other.Each && c.Once == other.Once
}

// ShareAnAccount reports whether two pods take from the same account.
func ShareAnAccount(a, b []Charge) bool {
	return slices.ContainsFunc(a, func(ours Charge) bool {
		return slices.ContainsFunc(b, func(theirs Charge) bool { return ours.Account == theirs.Account })
	})
}

// AccountsOf lists the accounts of a namespace's quotas.
func AccountsOf(view snapshot.View, namespace string) (accounts []Account) {
	for _, q := range view.Policy(namespace).Quotas {
		for name := range enforced(q).Status.Hard {
			accounts = append(accounts, Account{namespace, q.Name, name})
		}
	}
	return accounts
}

var (
	podEvaluator         = evaluator.NewPodEvaluator(nil, clock.RealClock{})
	volumeClaimEvaluator = evaluator.NewPersistentVolumeClaimEvaluator(nil)
)

// Left is what an account has before holds. It is false if the account no longer exists.
func (a Account) Left(view snapshot.View) (int64, bool) {
	for _, q := range view.Policy(a.Namespace).Quotas {
		if q.Name == a.Quota {
			return leftOf(view, enforced(q), a.Resource), true
		}
	}
	return 0, false
}

func leftOf(view snapshot.View, q *corev1.ResourceQuota, name corev1.ResourceName) int64 {
	stated := q.Status.Used[name]
	used := thousandths(stated)
	unit := thousandthsIn(name)
	// The snapshot rounds each pod up to whole bytes, which is not worth a replica.
	var rounding int64
	if strings.HasSuffix(string(name), "memory") || strings.HasSuffix(string(name), "storage") {
		rounding = 1 << 20
	}
	if counted := view.QuotaUsed(q, name); counted > snapshot.AmountOf(name, stated)+rounding {
		used = fit.Sum(0, counted, int32(unit))
	}
	return thousandths(q.Status.Hard[name]) - used
}

// thousandths saturates, as amounts do.
func thousandths(q resource.Quantity) int64 { return snapshot.AmountOf(corev1.ResourceCPU, q) }

// thousandthsIn is how many make one unit of a snapshot's amount.
func thousandthsIn(name corev1.ResourceName) int64 {
	return 1000 / snapshot.AmountOf(name, *resource.NewQuantity(1, resource.DecimalSI))
}

// enforced gives a quota that its controller has not seen yet the limits that it is about to have.
func enforced(q *corev1.ResourceQuota) *corev1.ResourceQuota {
	if q.Status.Hard != nil {
		return q
	}
	q = new(*q)
	q.Status.Hard = q.Spec.Hard
	return q
}

// ChargesOfRunning is what a pod that runs gives back to the quotas when it ends, with the claims that were made for it alone.
func (a *Admitter) ChargesOfRunning(view snapshot.View, t template.Template) []Charge {
	c := a.newCreation(view, t, nil)
	replica := c.admit().Replica
	if replica == nil || !a.applyQuota {
		return nil
	}
	charges, _ := c.chargesOf(replica, template.Admitted) // nothing refuses an admitted pod
	return slices.DeleteFunc(charges, func(c Charge) bool { return c.Once > 0 })
}

// chargesOf returns an error if a quota refuses the pod outright.
func (c *creation) chargesOf(r *fit.Replica, fidelity template.Fidelity) ([]Charge, error) {
	b := bill{view: c.view, quotas: c.policy.Quotas, strict: fidelity == template.Whole}
	pod := r.Pod
	if fidelity == template.Bare {
		// The limits are unknown, but where a quota counts them they are at least the requests.
		pod = new(*pod)
		requests := pod.Spec.Containers[0].Resources.Requests
		pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests, Limits: requests}}}
	}
	b.add(podEvaluator, pod, fit.Generated)
	for _, claim := range r.Volumes {
		b.add(volumeClaimEvaluator, claim.Object, claim.Origin)
	}
	if len(r.Devices) > 0 {
		b.addDevices(evaluator.NewResourceClaimEvaluator(nil, c.admitter.cluster.ExtendedResources(), nil, nil), r.Devices)
	}
	return Merge(b.charges), b.err
}

// bill collects the charges of the objects that a replica brings about.
type bill struct {
	view    snapshot.View
	quotas  []*corev1.ResourceQuota
	strict  bool // a quota may refuse the pod for leaving out a request or limit
	charges []Charge
	err     error // the first refusal
}

func (b *bill) add(e quota.Evaluator, object runtime.Object, origin fit.Origin) {
	if origin == fit.Existing || b.err != nil {
		return
	}
	var usage corev1.ResourceList
	for _, q := range b.quotas {
		q = enforced(q)
		matches, err := e.Matches(q, object)
		if err == nil && !matches {
			continue
		}
		names := e.MatchingResources(quota.ResourceNames(q.Status.Hard))
		if err == nil && b.strict {
			err = e.Constraints(names, object)
		}
		if err == nil && usage == nil {
			usage, err = e.Usage(object)
		}
		if err != nil {
			b.err = fmt.Errorf("%s: %w", q.Name, err)
			return
		}
		for _, name := range names {
			charge := Charge{Account: Account{q.Namespace, q.Name, name}, Left: leftOf(b.view, q, name)}
			if amount := thousandths(usage[name]); amount == 0 {
				continue
			} else if origin == fit.Generated {
				charge.Each = amount
			} else {
				charge.Once = amount
			}
			b.charges = append(b.charges, charge)
		}
	}
}

// addDevices leaves out two charges of stand-ins. The pod has already been charged for the resource
// that each stands for. And they, which come last, are one object together.
func (b *bill) addDevices(e quota.Evaluator, claims []deviceClaim) {
	for i, claim := range claims {
		before := len(b.charges)
		followsStandIn := i > 0 && claims[i-1].StandsFor != ""
		b.add(e, claim.Object, claim.Origin)
		b.charges = append(b.charges[:before], slices.DeleteFunc(b.charges[before:], func(c Charge) bool {
			chargedToPod := c.Resource == corev1.DefaultResourceRequestsPrefix+claim.StandsFor
			sameObject := followsStandIn && c.Resource == evaluator.ClaimObjectCountName
			return chargedToPod || sameObject
		})...)
	}
}

// Merge sums the charges to each account, and sorts them.
func Merge(charges []Charge) []Charge {
	slices.SortFunc(charges, func(a, b Charge) int {
		return cmp.Or(cmp.Compare(a.Quota, b.Quota), cmp.Compare(a.Resource, b.Resource))
	})
	merged := charges[:0]
	for _, c := range charges {
		if last := len(merged) - 1; last >= 0 && merged[last].Account == c.Account {
			merged[last].Each = fit.Sum(merged[last].Each, c.Each, 1)
			merged[last].Once = fit.Sum(merged[last].Once, c.Once, 1)
		} else {
			merged = append(merged, c)
		}
	}
	return merged
}
