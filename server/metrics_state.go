package server

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/internal/certs"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// However many taints and resources the nodes have, only so many become labels.
const maxPartitionLabels, maxResourceLabels = 20, 16

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("headroom_"+name, help, labels, nil)
}

var (
	syncedDesc      = describe("snapshot_synced", "1 once the cluster has been read.")
	stateDesc       = describe("cluster_state", "1 for the state that the cluster is in.", "state")
	ageDesc         = describe("snapshot_age_seconds", "Time since the API server last confirmed the nodes and pods.")
	availableDesc   = describe("api_available", "1 if a resource can be read.", "cluster", "resource")
	nodesDesc       = describe("partition_nodes", "Nodes in a partition.", "partition")
	allocatableDesc = describe("partition_allocatable", "What a partition's nodes offer. CPU is in cores.", "partition", "resource")
	freeDesc        = describe("partition_free", "What pods and holds leave of a partition. CPU is in cores.", "partition", "resource")
	heldDesc        = describe("partition_held", "What holds take of a partition. CPU is in cores.", "partition", "resource")
	replicasDesc    = describe("held_replicas", "Replicas that hold room.", "source")
	shrunkDesc      = describe("reserved_replicas_without_room", "Reserved replicas that no longer fit.")
	endedDesc       = describe("holds_ended_total", "Holds that have ended.", "source", "reason")
	expiryDesc      = describe("certificate_expiry_timestamp_seconds", "When a certificate in use expires.", "certificate")
)

// scrape has the samples of one scrape.
type scrape []prometheus.Metric

func (s *scrape) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	*s = append(*s, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...))
}

func (s *scrape) flag(desc *prometheus.Desc, set bool, labels ...string) {
	s.gauge(desc, map[bool]float64{true: 1}[set], labels...)
}

func (s *scrape) send(samples chan<- prometheus.Metric) {
	for _, sample := range *s {
		samples <- sample
	}
}

// serverCollector has what belongs to no member. Either field may be nil.
type serverCollector struct {
	controlPlane fleet.ControlPlane
	keys         *certs.Files
}

// Describe has nothing, since a member's collector may stand beside it with one of the same metrics.
func (serverCollector) Describe(chan<- *prometheus.Desc) {}

func (c serverCollector) Collect(samples chan<- prometheus.Metric) {
	var s scrape
	defer s.send(samples)
	if c.controlPlane != nil {
		for resource, available := range c.controlPlane.Available() {
			s.flag(availableDesc, available, "control-plane", resource)
		}
	}
	if c.keys != nil {
		for name, expiry := range c.keys.Expiries() {
			s.gauge(expiryDesc, float64(expiry.Unix()), name)
		}
	}
}

// memberCollector reads a member when it is scraped.
type memberCollector struct{ *fleet.Member }

func (memberCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		syncedDesc, stateDesc, ageDesc, availableDesc, nodesDesc, allocatableDesc, freeDesc, heldDesc, replicasDesc,
		shrunkDesc, endedDesc,
	} {
		descs <- desc
	}
}

func (c memberCollector) Collect(samples chan<- prometheus.Metric) {
	ctx := context.Background()
	s, _ := fleet.Ask(ctx, c.Member, collectEstimator) // the state says why there is nothing
	defer s.send(samples)
	status := c.Status(ctx)
	e, unread := c.Estimator()
	s.flag(syncedDesc, unread == nil && e.Snapshot().Synced())
	s.gauge(ageDesc, status.Age.Seconds())
	for _, state := range fleet.States() {
		s.flag(stateDesc, state == status.State, string(state))
	}
}

func collectEstimator(e *estimator.Estimator) (s scrape, _ error) {
	for resource, available := range e.Snapshot().Available() {
		s.flag(availableDesc, available, "member", resource)
	}
	collectHolds(&s, e)
	if capacity, err := e.Capacity(context.Background()); err == nil {
		collectPartitions(&s, capacity)
	}
	return s, nil
}

func collectHolds(s *scrape, e *estimator.Estimator) {
	holds, _, err := e.Holds(context.Background())
	held := map[string]float64{}
	ended := e.HoldsEnded()
	lost := map[string]float64{}
	for _, h := range holds {
		held[h.Source] += float64(h.Replicas)
		lost[h.Source] += float64(h.Lost)
	}
	if err == nil {
		s.gauge(shrunkDesc, lost["reservation"])
	}
	for _, source := range []string{"pending", "controller", "binding", "reservation"} {
		if err == nil {
			s.gauge(replicasDesc, held[source], source)
		}
		for _, reason := range []string{"landed", "withdrawn", "expired"} {
			n := ended[estimator.HoldEnding{Source: source, Reason: reason}]
			*s = append(*s, prometheus.MustNewConstMetric(endedDesc, prometheus.CounterValue, float64(n), source, reason))
		}
	}
}

func collectPartitions(s *scrape, capacity *estimator.Capacity) {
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
			name := limits.Printable(string(r.Name))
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
	return limits.Printable(strings.Join(names, ","))
}
