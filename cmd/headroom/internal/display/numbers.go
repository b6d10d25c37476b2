package display

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Count writes a number with commas between the thousands.
func Count[N int | int32 | int64](n N) string {
	return groupThousands(strconv.FormatInt(int64(n), 10))
}

// Plural writes a count and its noun, such as "1 node" or "2,000 nodes".
func Plural[N int | int32](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Decimal writes an amount to the thousandth if it is small, and in whole units if it is large.
func Decimal(amount float64) string {
	decimals := 3
	if math.Abs(amount) >= 1000 {
		decimals = 0
	}
	return rounded(amount, decimals)
}

// Bytes writes an amount in the largest binary unit that it fills, such as "1.5Gi".
func Bytes(amount float64) string {
	units := []string{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"}
	for len(units) > 1 && math.Abs(amount) >= 1024 {
		amount /= 1024
		units = units[1:]
	}
	return rounded(amount, 1) + units[0]
}

func rounded(amount float64, decimals int) string {
	whole, fraction, _ := strings.Cut(strconv.FormatFloat(amount, 'f', decimals, 64), ".")
	return strings.TrimSuffix(groupThousands(whole)+"."+strings.TrimRight(fraction, "0"), ".")
}

func groupThousands(digits string) string {
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Bar draws a share of a whole, and gives it in per cent. Held is a further share, drawn lighter.
func Bar(used, held, whole float64) Cell {
	const width = 10
	if whole <= 0 {
		return Cell{}
	}
	share := (used + held) / whole
	cells := func(part float64) int { return int(math.Round(width * min(max(part/whole, 0), 1))) }
	solid := cells(used)
	taken := max(cells(used+held), solid)
	bar := strings.Repeat("█", solid) + strings.Repeat("▒", taken-solid) + strings.Repeat("░", width-taken)
	cell := Cell{Text: fmt.Sprintf("%s %3.0f%%", bar, min(100*share, 999)), Style: Green, whole: true}
	switch {
	case share >= 0.9:
		cell.Style = Red
	case share >= 0.7:
		cell.Style = Yellow
	}
	return cell
}
