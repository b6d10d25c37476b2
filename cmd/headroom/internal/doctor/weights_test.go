package doctor

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/headroom-k8s/headroom/internal/seed"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

func TestMain(m *testing.M) {
	seed.Properties(1000)
	m.Run()
}

func TestOffWeights(t *testing.T) {
	unreachable := "spec: {taints: [{key: cluster.karmada.io/unreachable, effect: NoSchedule}]}"
	wantDetails(t, "off-weights", dump(
		clusterDoc("a", ""), clusterDoc("b", unreachable), clusterDoc("c", "spec: {taints: [{key: gpu, effect: NoSchedule}]}"),
		bindingDoc("even", weighted(1, 1), 5, 5),
		bindingDoc("odd", weighted(1, 1), 2, 3),
		bindingDoc("single", weighted(1, 1), 1, 0),
		bindingDoc("idle", weighted(1, 1), 0, 0),
		bindingDoc("dynamic", divided("dynamicWeight: AvailableReplicas"), 10, 0),
		bindingDoc("aggregated", "replicaScheduling: {replicaDivisionPreference: Aggregated}", 10, 0),
		bindingDoc("duplicated", "", 10, 0),
		bindingDoc("excluded", weighted(1, 1)+", clusterAffinity: {exclude: [b]}", 10, 0),
		bindingDoc("with-others", weighted(1, 1)+", workloadAffinity: {affinity: {groupByLabelKey: app}}", 10, 0),
		bindingDoc("not-joined", weighted(1, 1, 0, 1), 5, 5),
		bindingDoc("implicit-even", divided(""), 5, 5),
		strings.Replace(bindingDoc("unscheduled", weighted(1, 1), 10, 0), "replicas: 10,", "replicas: 20,", 1),
		bindingDoc("lost", weighted(1, 1), 10, 0),
		bindingDoc("pair", weighted(1, 1), 2, 0),
		bindingDoc("implicit-lost", "replicaScheduling: {replicaSchedulingType: Divided}", 10, 0),
		bindingDoc("returned", weighted(3, 1), 0, 8),
		bindingDoc("stray", weighted(1, 1), 4, 4, 1),
	), map[string]string{
		"lost":          "10:0 under weights 1:1 over a:b; b has the taint cluster.karmada.io/unreachable:NoSchedule",
		"pair":          "2:0 under weights 1:1 over a:b; b has the taint cluster.karmada.io/unreachable:NoSchedule",
		"implicit-lost": "10:0 under weights 1:1 over a:b; b has the taint cluster.karmada.io/unreachable:NoSchedule",
		"returned":      "0:8 under weights 3:1 over a:b; no taint keeps it off a now",
		"stray":         "4:4:1 under weights 1:1:0 over a:b:c; no taint keeps it off a now; b has the taint cluster.karmada.io/unreachable:NoSchedule",
	})
}

func TestWeightsFollowSelectorsAndGroups(t *testing.T) {
	bySelector := divided(`staticWeightList: [
  {targetCluster: {fieldSelector: {matchExpressions: [{key: zone, operator: In, values: [z1]}]}}, weight: 1},
  {targetCluster: {fieldSelector: {matchExpressions: [{key: region, operator: NotIn, values: [north]}]}}, weight: 2},
  {targetCluster: {labelSelector: {matchLabels: {name: c}}}, weight: 5}]`)
	groups := weighted(1, 1, 1) + ", clusterAffinities: [{affinityName: main, clusterNames: [a]}, {affinityName: spare, clusterNames: [b, c]}]"
	const onSpare = "\nstatus: {schedulerObservingAffinityName: spare}"
	wantDetails(t, "off-weights", dump(
		clusterDoc("a", "spec: {region: north, zones: [z0, z1]}"), clusterDoc("b", "spec: {region: south}"), clusterDoc("c", ""),
		bindingDoc("fair", bySelector, 10, 20, 50),
		bindingDoc("unfair", bySelector, 30, 0, 50),
		bindingDoc("main", groups, 10),
		bindingDoc("spare", groups, 0, 5, 5)+onSpare,
		bindingDoc("spare-unfair", groups, 0, 10, 0)+onSpare,
		policyDoc("own", weighted(1, 1)), `
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {name: by-policy, annotations: {propagationpolicy.karmada.io/name: own}}
spec: {replicas: 4, clusters: [{name: a, replicas: 4}]}`,
	), map[string]string{
		"unfair":       "30:0:50 under weights 1:2:5 over a:b:c; no taint keeps it off b now",
		"spare-unfair": "10:0 under weights 1:1 over b:c; no taint keeps it off c now",
		"by-policy":    "4:0 under weights 1:1 over a:b; no taint keeps it off b now",
	})
}

func TestWeightsGoByTheSchedulersFilters(t *testing.T) {
	inZone := weighted(1, 1, 1) + ", clusterAffinity: {fieldSelector: {matchExpressions: [{key: zone, operator: In, values: [z1]}]}}"
	wantDetails(t, "off-weights", dump(
		clusterDoc("a", "spec: {zones: [z1]}"), clusterDoc("b", "spec: {zone: z1}"), clusterDoc("c", ""),
		bindingDoc("fair", inZone, 5, 5),
		bindingDoc("unfair", inZone, 10, 0),
		bindingDoc("needs-a-zone", weighted(1, 1, 1)+", spreadConstraints: [{spreadByField: zone}]", 5, 5),
	), map[string]string{"unfair": "10:0 under weights 1:1 over a:b; no taint keeps it off b now"})
}

func TestAnAbsurdRequestDoesNotStopTheChecks(t *testing.T) {
	const request = `spec: {replicaRequirements: {resourceRequest: {cpu: "1e-999999999"}}, `
	wantDetails(t, "off-weights", dump(twoClusters, strings.Replace(bindingDoc("lost", weighted(1, 1), 10, 0), "spec: {", request, 1)),
		map[string]string{"lost": "10:0 under weights 1:1 over a:b; no taint keeps it off b now"})
}

// Whichever way Karmada rounds is fair, and leaving out a cluster that is due two replicas is not.
func TestFairSplits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		weights := rapid.SliceOfN(rapid.Int64Range(1, 100), 2, 8).Draw(t, "weights")
		total := rapid.Int64Range(1, 300).Draw(t, "total")
		fair := func(replicas []int64) bool {
			var shares []share
			assigned := map[string]int64{}
			for i, w := range weights {
				c := &karmada.Cluster{}
				c.Name = string(rune('a' + i))
				shares = append(shares, share{c, w})
				assigned[c.Name] = replicas[i]
			}
			return newSplit(shares, assigned).fair()
		}
		for _, replicas := range [][]int64{byWebster(weights, total), byRoundingDown(weights, total)} {
			if !fair(replicas) {
				t.Fatalf("%v counts as unfair", replicas)
			}
		}
		without := slices.Concat([]int64{0}, byWebster(weights[1:], total))
		if byWebster(weights, total)[0] >= 2 && byRoundingDown(weights, total)[0] >= 2 && fair(without) {
			t.Fatalf("%v counts as fair", without)
		}
	})
}

func byWebster(weights []int64, total int64) []int64 {
	seats := make([]int64, len(weights))
	for range total {
		best := 0
		for i, w := range weights {
			if w*(2*seats[best]+1) > weights[best]*(2*seats[i]+1) {
				best = i
			}
		}
		seats[best]++
	}
	return seats
}

func byRoundingDown(weights []int64, total int64) []int64 {
	var sum int64
	for _, w := range weights {
		sum += w
	}
	seats := make([]int64, len(weights))
	left := total
	for i, w := range weights {
		seats[i] = total * w / sum
		left -= seats[i]
	}
	for i := range left {
		seats[i]++
	}
	return seats
}

func TestExposedWeights(t *testing.T) {
	tolerating := func(tolerations string) string { return weighted(1, 2) + ", clusterTolerations: [" + tolerations + "]" }
	fleet := dump(twoClusters,
		policyDoc("all", tolerating("{operator: Exists}")),
		policyDoc("both", tolerating("{key: cluster.karmada.io/not-ready, operator: Exists}, {key: cluster.karmada.io/unreachable, effect: NoSchedule}")),
		policyDoc("dynamic", divided("dynamicWeight: AvailableReplicas")),
		policyDoc("one-cluster", weighted(1)),
		policyDoc("bare", weighted(1, 2)),
		policyDoc("half", tolerating("{key: cluster.karmada.io/not-ready, operator: Exists}, {operator: Exists, effect: NoExecute}")),
		policyDoc("fallback", weighted(1, 2)+", clusterAffinities: [{affinityName: x, clusterNames: [a]}, {affinityName: z}]"),
		policyDoc("--kubeconfig=$(reboot)", weighted(1, 2)),
		strings.Replace(policyDoc("wide", tolerating("")), "kind: ", "kind: Cluster", 1),
	)
	wantDetails(t, "exposed-weights", fleet, map[string]string{
		"bare": "weights 1:2 over a:b", "half": "weights 1:2 over a:b", "wide": "weights 1:2 over a:b",
		"fallback":               "weights 1:2 over a:b; no patch, since it would also stop the fallback to the next of its clusterAffinities",
		"--kubeconfig=$(reboot)": "weights 1:2 over a:b; no patch, since its name is not valid",
	})

	const (
		list        = `"path":"/spec/placement/clusterTolerations`
		notReady    = `{"op":"add",` + list + `/-","value":{"key":"cluster.karmada.io/not-ready","operator":"Exists","effect":"NoSchedule"}}`
		unreachable = `{"op":"add",` + list + `/-","value":{"key":"cluster.karmada.io/unreachable","operator":"Exists","effect":"NoSchedule"}}`
		create      = `{"op":"test",` + list + `","value":null},{"op":"add",` + list + `","value":[]}`
	)
	want := "kubectl patch clusterpropagationpolicy.policy.karmada.io wide --type=json -p '[" + notReady + "," + unreachable + "]'\n" +
		"kubectl patch propagationpolicy.policy.karmada.io bare -n default --type=json -p '[" + create + "," + notReady + "," + unreachable + "]'\n" +
		"kubectl patch propagationpolicy.policy.karmada.io half -n default --type=json -p '[" + unreachable + "]'\n"
	if got := doctor(t, fleet, "--patches"); got != want {
		t.Errorf("got patches:\n%swant:\n%s", got, want)
	}
}
