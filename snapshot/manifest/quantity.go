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
	n, ok := splitNumber(s)
	extreme := ok && n.extreme()
	text := s
	if extreme {
		text = n.bounded()
	}
	q, err := resource.ParseQuantity(text)
	if err != nil || !ok {
		return resource.Quantity{}, fmt.Errorf("%.40q is not a quantity such as 2, 500m or 1Gi", s)
	}
	switch {
	case !extreme:
	case q.CmpInt64(math.MaxInt64) >= 0:
		q = *resource.NewQuantity(math.MaxInt64, resource.DecimalSI)
	case q.CmpInt64(-math.MaxInt64) <= 0:
		q = *resource.NewQuantity(-math.MaxInt64, resource.DecimalSI)
	}
	return q, nil
}

// number is the text of a quantity, taken apart. It has a unit or an exponent, never both.
type number struct {
	sign, whole, fraction string
	unit                  string // such as "m" or "Gi"; resource.ParseQuantity checks it
	exponent              int
}

// splitNumber reports false for text that is surely no quantity.
func splitNumber(s string) (number, bool) {
	var n number
	if s != "" && (s[0] == '+' || s[0] == '-') {
		n.sign = s[:1]
		s = s[1:]
	}
	n.whole, s = cutDigits(s)
	if s != "" && s[0] == '.' {
		n.fraction, s = cutDigits(s[1:])
	}
	if len(s) < 2 || s[1] == 'i' {
		n.unit = s
		return n, len(s) <= 2
	}
	if s[0] != 'e' && s[0] != 'E' {
		return n, false
	}
	// Out of range, ParseInt returns the nearest value, which is as absurd as the true one.
	exponent, err := strconv.ParseInt(s[1:], 10, 30)
	n.exponent = int(exponent)
	_, rest := cutDigits(s[2:])
	return n, rest == "" && (err == nil || errors.Is(err, strconv.ErrRange))
}

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && '0' <= s[i] && s[i] <= '9' {
		i++
	}
	return s[:i], s[i:]
}

// extreme reports whether n might be past int64, or costly to parse or to compare.
func (n number) extreme() bool {
	digits := len(n.whole) + n.exponent
	if len(n.unit) == 1 {
		digits += 3 * (strings.Index("kMGTPE", n.unit) + 1)
	}
	return digits > 18 || n.exponent < -18 || len(n.whole)+len(n.fraction) > 40
}

// bounded writes n with few digits and no exponent. The value is the same once it has been
// rounded up to nano units and saturated.
func (n number) bounded() string {
	const reach = 40 // digits on either side of the point: more than any unit can bring into range
	digits := strings.TrimLeft(n.whole+n.fraction, "0")
	point := min(max(len(digits)-len(n.fraction)+n.exponent, -reach), reach)
	digits = strings.TrimRight(digits, "0")
	if len(digits) > 2*reach {
		digits = digits[:2*reach] + "1"
	}
	digits = strings.Repeat("0", max(-point, 0)) + digits + strings.Repeat("0", max(point-len(digits), 0))
	point = max(point, 0)
	return n.sign + "0" + digits[:point] + "." + digits[point:] + n.unit
}

// mayHoldExtreme reports whether any word of a JSON text would be an extreme quantity. It cannot
// tell a quantity from a commit hash; it only spares nearly every object the closer look.
func mayHoldExtreme(data []byte) bool {
	inWord := func(c byte) bool {
		return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || 'A' <= c && c <= 'Z' || c == '.' || c == '-' || c == '+'
	}
	text := string(data)
	for i := 0; i < len(text); i++ {
		start := i
		for i < len(text) && inWord(text[i]) {
			i++
		}
		if i-start < 2 {
			continue
		}
		if n, ok := splitNumber(text[start:i]); ok && n.extreme() {
			return true
		}
	}
	return false
}
