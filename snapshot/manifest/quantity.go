package manifest

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// ParseQuantity parses a quantity in time that depends only on its length, which
// resource.ParseQuantity does not: it computes ten to the power of whatever it is given.
// The result saturates at ±math.MaxInt64 units, so Value cannot overflow, though MilliValue can.
func ParseQuantity(s string) (resource.Quantity, error) {
	q, err := resource.ParseQuantity(shorten(s))
	if err != nil {
		return resource.Quantity{}, fmt.Errorf("%.40q is not a quantity such as 2, 500m or 1Gi", s)
	}
	// An exact comparison may allocate, so only a quantity that is near the bounds gets one.
	if near := q; math.Abs(near.AsApproximateFloat64()) > math.MaxInt64/2 {
		if bound := int64(q.Sign()) * math.MaxInt64; near.CmpInt64(bound) != -q.Sign() {
			return *resource.NewQuantity(bound, resource.DecimalSI), nil
		}
	}
	return q, nil
}

// shorten rounds a number that has absurdly many digits, or an absurd exponent, to one that is quick to parse.
// It returns nothing if such a text is no quantity.
func shorten(s string) string {
	const maxLength, maxExponentDigits = 128, 2
	// No unit can bring a number beyond these into the range of a quantity.
	const least, most = 1e-40, 1e40
	number := strings.TrimRight(s, "numkKMGTPEi")
	mantissa, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	if len(number) <= maxLength && len(strings.TrimLeft(exponent, "+-")) <= maxExponentDigits {
		return s
	}
	unit := s[len(number):]
	value, err := strconv.ParseFloat(number, 64)
	if errors.Is(err, strconv.ErrSyntax) || strings.ContainsAny(number, "xX_") || exponent != "" && unit != "" {
		return ""
	}
	if strings.ContainsAny(mantissa, "123456789") {
		value = math.Copysign(min(max(math.Abs(value), least), most), value)
	}
	return strconv.FormatFloat(value, 'f', -1, 64) + unit
}
