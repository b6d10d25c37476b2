package snapshot

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Absurd quantities saturate. What a node offers stops lower than what a pod asks for, so that an
// absurd request never fits, and no difference of these overflows.
const (
	maxAmount      = 1 << 62
	maxAllocatable = 1 << 50 // a pebibyte
)

// Amount is a quantity of one resource: millicores of CPU, and whole units of anything else.
type Amount struct {
	Name  corev1.ResourceName
	Value int64
}

// Amounts are positive, and sorted by name.
type Amounts []Amount

// AmountOf rounds a quantity up, as kube-scheduler does. The name may be a quota's, such as
// "limits.cpu". A negative quantity gives 0.
func AmountOf(name corev1.ResourceName, q resource.Quantity) int64 {
	scale := resource.Scale(0)
	units := q.AsApproximateFloat64()
	if isCPU(name) {
		scale = resource.Milli
		units *= 1000
	}
	switch {
	case q.Sign() <= 0:
		return 0
	case units >= maxAmount:
		return maxAmount
	}
	return q.ScaledValue(scale)
}

func isCPU(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceRequestsCPU || name == corev1.ResourceLimitsCPU
}

// AmountsOf converts a resource list, leaving out zeros.
func AmountsOf(list corev1.ResourceList) Amounts {
	amounts := make(Amounts, 0, len(list))
	for name, q := range list {
		if value := AmountOf(name, q); value > 0 {
			amounts = append(amounts, Amount{name, value})
		}
	}
	slices.SortFunc(amounts, Amount.Compare)
	return amounts
}

// Of is the amount of one resource, 0 if absent.
func (a Amounts) Of(name corev1.ResourceName) int64 {
	for _, amount := range a {
		if amount.Name == name {
			return amount.Value
		}
	}
	return 0
}

// Compare orders by name, and then by value.
func (a Amount) Compare(other Amount) int {
	return cmp.Or(cmp.Compare(a.Name, other.Name), cmp.Compare(a.Value, other.Value))
}

// String writes the value as a Kubernetes quantity.
func (a Amount) String() string {
	name := string(a.Name)
	switch {
	case isCPU(a.Name):
		return resource.NewMilliQuantity(a.Value, resource.DecimalSI).String()
	case strings.HasSuffix(name, "memory"), strings.HasSuffix(name, "storage"), strings.Contains(name, corev1.ResourceHugePagesPrefix):
		return resource.NewQuantity(a.Value, resource.BinarySI).String()
	}
	return resource.NewQuantity(a.Value, resource.DecimalSI).String()
}

// Columns holds, for each resource, one amount for each node, in the order of Nodes.List.
type Columns map[corev1.ResourceName][]int64

// Clone returns a copy that shares nothing with c.
func (c Columns) Clone() Columns {
	clone := make(Columns, len(c))
	for name, column := range c {
		clone[name] = slices.Clone(column)
	}
	return clone
}

// plus adds two amounts, and saturates.
func plus(a, b int64) int64 { return min(a, maxAmount-b) + b }

// totals sums amounts by resource.
type totals map[corev1.ResourceName]total

// total has 128 bits, so that taking an absurd pod away undoes adding it.
type total struct{ high, low uint64 }

// add adds the amounts if sign is 1, and takes them away if it is -1.
func (t totals) add(amounts Amounts, sign int64) {
	for _, a := range amounts {
		sum, delta := t[a.Name], sign*a.Value
		low, carry := bits.Add64(sum.low, uint64(delta), 0)
		if sum = (total{sum.high + uint64(delta>>63) + carry, low}); sum == (total{}) {
			delete(t, a.Name)
		} else {
			t[a.Name] = sum
		}
	}
}

func (t totals) of(name corev1.ResourceName) int64 {
	if sum := t[name]; sum.high == 0 {
		return int64(min(sum.low, maxAmount))
	}
	return maxAmount
}
