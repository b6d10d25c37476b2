package server

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/internal/certs"
	"github.com/headroom-k8s/headroom/snapshot"
)

// However many taints and resources the nodes have, only so many become labels.
const maxPartitionLabels, maxResourceLabels = 20, 16

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("headroom_"+name, help, labels, nil)
}

var (
	syncedDesc      = describe("snapshot_synced", "1 once the cluster has been read.")
	ageDesc         = describe("snapshot_age_seconds", "Time since the API server last confirmed the nodes and pods.")
	availableDesc   = describe("api_available", "1 if a resource can be read.", "cluster", "resource")
	nodesDesc       = describe("partition_nodes", "Nodes in a partition.", "partition")
	allocatableDesc = describe("partition_allocatable", "What a partition's nodes offer. CPU is in cores.", "partition", "resource")
	freeDesc        = describe("partition_free", "What pods and holds leave of a partition. CPU is in cores.", "partition", "resource")
	heldDesc        = describe("partition_held", "What holds take of a partition. CPU is in cores.", "partition", "resource")
	replicasDesc    = describe("held_replicas", "Replicas that hold room.", "source")
	endedDesc       = describe("holds_ended_total", "Holds that have ended.", "source", "reason")
	expiryDesc      = describe("certificate_expiry_timestamp_seconds", "When a certificate in use expires.", "certificate")
)

// stateCollector reads the estimator when it is scraped.
type stateCollector struct {
	estimator *estimator.Estimator
	keys      *certs.Files // may be nil
}

func (stateCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{syncedDesc, ageDesc, availableDesc, nodesDesc, allocatableDesc, freeDesc, heldDesc, replicasDesc, endedDesc, expiryDesc} {
		descs <- desc
	}
}

// scrape takes the samples of one scrape.
type scrape chan<- prometheus.Metric

func (s scrape) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (s scrape) flag(desc *prometheus.Desc, set bool, labels ...string) {
	s.gauge(desc, map[bool]float64{true: 1}[set], labels...)
}

func (c stateCollector) Collect(samples chan<- prometheus.Metric) {
	s := scrape(samples)
	cluster := c.estimator.Snapshot()
	age, _ := cluster.Age()
	s.flag(syncedDesc, cluster.Synced())
	s.gauge(ageDesc, age.Seconds())
	for resource, available := range cluster.Available() {
		s.flag(availableDesc, available, "member", resource)
	}
	if controlPlane := c.estimator.ControlPlane(); controlPlane != nil {
		for resource, available := range controlPlane.Available() {
			s.flag(availableDesc, available, "control-plane", resource)
		}
	}
	if c.keys != nil {
		for name, expiry := range c.keys.Expiries() {
			s.gauge(expiryDesc, float64(expiry.Unix()), name)
		}
	}
	c.collectHolds(s)
	if capacity, err := c.estimator.Capacity(context.Background()); err == nil {
		collectPartitions(s, capacity)
	}
}

func (c stateCollector) collectHolds(s scrape) {
	holds, _, err := c.estimator.Holds(context.Background())
	held := map[string]float64{}
	ended := c.estimator.HoldsEnded()
	for _, h := range holds {
		held[h.Source] += float64(h.Replicas)
	}
	for _, source := range []string{"pending", "controller", "binding", "reservation"} {
		if err == nil {
			s.gauge(replicasDesc, held[source], source)
		}
		for _, reason := range []string{"landed", "withdrawn", "expired"} {
			n := ended[estimator.HoldEnding{Source: source, Reason: reason}]
			s <- prometheus.MustNewConstMetric(endedDesc, prometheus.CounterValue, float64(n), source, reason)
		}
	}
}

func collectPartitions(s scrape, capacity *estimator.Capacity) {
	partitions := slices.Clone(capacity.Partitions())
	slices.SortStableFunc(partitions, func(a, b snapshot.Partition) int { return cmp.Compare(b.To-b.From, a.To-a.From) })
	groups := map[string][]snapshot.Partition{}
	for i, p := range partitions {
		label := "other"
		if i < maxPartitionLabels {
			label = partitionLabel(p.Taints)
		}
		groups[label] = append(groups[label], p)
	}
	for label, group := range groups {
		model := capacity.Of(nil, group...)
		s.gauge(nodesDesc, float64(model.Nodes), label)
		for _, r := range model.Resources[:min(len(model.Resources), maxResourceLabels)] {
			name := printable(string(r.Name))
			unit := 1.0
			if r.Name == corev1.ResourceCPU {
				unit = 1000
			}
			s.gauge(allocatableDesc, float64(r.Allocatable)/unit, label, name)
			s.gauge(freeDesc, float64(r.Free)/unit, label, name)
			s.gauge(heldDesc, float64(r.Held)/unit, label, name)
		}
	}
}

func partitionLabel(taints []corev1.Taint) string {
	if len(taints) == 0 {
		return "untainted"
	}
	names := make([]string, len(taints))
	for i := range taints {
		names[i] = taints[i].ToString()
	}
	return printable(strings.Join(names, ","))
}
