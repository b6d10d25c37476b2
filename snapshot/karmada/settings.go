package karmada

import (
	"errors"
	"strconv"
	"strings"
)

// The annotations by which an operator sets one Cluster apart.
const (
	GrowthAnnotation     = "headroom-k8s.io/growth"
	ExpendableAnnotation = "headroom-k8s.io/expendable-room"
	MarginAnnotation     = "headroom-k8s.io/margin"
)

// Settings is what those say.
type Settings struct {
	NoGrowth, NoExpendable bool
	// Margin is nil unless it is set.
	Margin *float64
	// Problem names an annotation that cannot be understood, or is empty.
	Problem string
}

// settingsOf takes a switch that cannot be understood to be off, since that promises less.
func settingsOf(annotations map[string]string) (s Settings) {
	isOff := func(key string) bool {
		text, given := annotations[key]
		on, err := strconv.ParseBool(strings.TrimSpace(text))
		if given && err != nil {
			s.Problem = key + " is neither true nor false, and counts as false"
		}
		return given && !on
	}
	s.NoGrowth, s.NoExpendable = isOff(GrowthAnnotation), isOff(ExpendableAnnotation)
	if text, given := annotations[MarginAnnotation]; given {
		if share, err := ParseMargin(text); err != nil {
			s.Problem = MarginAnnotation + " is ignored: " + err.Error()
		} else {
			s.Margin = &share
		}
	}
	return s
}

// ParseMargin returns the share that a percentage stands for.
func ParseMargin(text string) (float64, error) {
	number, isPercentage := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if inRange := percent >= 0 && percent <= 100; err != nil || !inRange || !isPercentage && percent != 0 {
		return 0, errors.New("give a percentage from 0 to 100, such as 10%")
	}
	return percent / 100, nil
}
