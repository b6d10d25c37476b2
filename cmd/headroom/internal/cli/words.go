package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// This file puts the API's values into words, the same way for every command.

// none stands in a cell that has nothing to show.
const none = "-"

func workloadWords(w *headroompb.WorkloadReference) string {
	switch {
	case w == nil:
		return none
	case w.GetName() == "":
		return kindWords(w)
	case w.GetNamespace() == "":
		return kindWords(w) + " " + w.GetName()
	}
	return kindWords(w) + " " + w.GetNamespace() + "/" + w.GetName()
}

func partitionWords(taints []*headroompb.Taint) string {
	if len(taints) == 0 {
		return "untainted"
	}
	var words []string
	for _, t := range taints {
		taint := corev1.Taint{Key: t.GetKey(), Value: t.GetValue(), Effect: corev1.TaintEffect(t.GetEffect())}
		words = append(words, taint.ToString())
	}
	return strings.Join(words, ", ")
}

func limitWords(l *headroompb.Limit) string {
	switch {
	case l.GetRule() == "":
		return none
	case l.GetDetail() == "":
		return l.GetRule()
	}
	return l.GetRule() + ": " + l.GetDetail()
}

// quantitiesWords gives quantities as they were written, such as "cpu=500m, memory=1Gi".
func quantitiesWords(quantities map[string]string) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(quantities)) {
		if name != string(corev1.ResourcePods) || quantities[name] != "1" {
			words = append(words, name+"="+quantities[name])
		}
	}
	if len(words) == 0 {
		return "nothing"
	}
	return strings.Join(words, ", ")
}

// amountOf is near enough for a table. A quantity that does not parse counts as zero.
func amountOf(quantity string) float64 {
	q, _ := manifest.ParseQuantity(quantity)
	return q.AsApproximateFloat64()
}

// amountWords rounds a sum over nodes.
func amountWords(resource, quantity string) string {
	if resource == string(corev1.ResourceMemory) || resource == string(corev1.ResourceEphemeralStorage) ||
		strings.HasPrefix(resource, corev1.ResourceHugePagesPrefix) {
		return display.Bytes(amountOf(quantity))
	}
	return display.Decimal(amountOf(quantity))
}

func durationWords(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }

// fitWords says how many replicas or sets fit, such as "at least 3 more replicas fit".
func fitWords(e *headroompb.EstimateResponse) string {
	unit := "more replica"
	if len(e.GetPodSets()) > 0 {
		unit = "more set"
	}
	words := display.Plural(e.GetMaxReplicas(), unit) + " fit"
	switch {
	case e.GetMaxReplicas() == 0 && e.GetExact():
		return "no " + unit + "s fit"
	case e.GetMaxReplicas() == 1:
		words += "s"
	}
	if !e.GetExact() {
		return "at least " + words
	}
	return words
}

// caveatLabel says which way a count may be wrong.
func caveatLabel(c *headroompb.Caveat) string {
	switch caveat.Direction(c.GetDirection()) {
	case caveat.TooHigh:
		return "May be too high: "
	case caveat.TooLow:
		return "May be too low: "
	}
	return "May be wrong: "
}

// warnIfStale flags an answer that comes from an old snapshot.
func warnIfStale(page *display.Page, whose string, f *headroompb.Freshness) {
	if f.GetStale() {
		page.Gap()
		page.Labelled(display.Red, "Stale: ", fmt.Sprintf(
			"%s API server was last heard from %s ago. These figures may be out of date, and Karmada is not given them.",
			whose, durationWords(f.GetAge().AsDuration())))
	}
}
