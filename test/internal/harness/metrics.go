package harness

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Metrics is one scrape, by family name.
type Metrics map[string]*dto.MetricFamily

// Metrics scrapes the server.
func (s *Server) Metrics(t testing.TB) Metrics {
	t.Helper()
	status, body, err := HTTPGet("http://" + s.MetricsAddress + "/metrics")
	if err != nil || status != http.StatusOK {
		t.Fatalf("scraping metrics: status %d, %v", status, err)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(body))
	Check(t, err)
	return families
}

// Metric scrapes the server and returns [Metrics.Sum].
func (s *Server) Metric(t testing.TB, name string, labels ...string) float64 {
	t.Helper()
	return s.Metrics(t).Sum(name, labels...)
}

// Sum adds up the series of a family that have all the labels, each given as "name=value".
// A histogram counts as its number of observations.
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
	for _, series := range m[name].GetMetric() {
		matches := 0
		for _, l := range series.GetLabel() {
			if slices.Contains(labels, l.GetName()+"="+l.GetValue()) {
				matches++
			}
		}
		if matches == len(labels) {
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return sum
}

// HTTPGet returns the status and the body at a URL.
func HTTPGet(url string) (status int, body string, err error) {
	response, err := (&http.Client{Timeout: Patience}).Get(url)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}
