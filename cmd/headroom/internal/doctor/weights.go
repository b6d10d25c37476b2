package doctor

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

var offWeightsCheck = check{
	code:  "off-weights",
	title: "Bindings that are off their static weights",
	cause: "Static weights divide replicas among the clusters that pass the policy's filters at the " +
		"moment of scheduling. A tainted cluster's share goes to the others, whatever an estimator " +
		"says, and does not move back when the taint goes.",
	remedy: "Ask `headroom drill --lose CLUSTER` whether the others have room. Once the cluster " +
		"is back, name the workloads in a WorkloadRebalancer to restore the split.",
	find: findOffWeights,
}

var exposedWeightsCheck = check{
	code:  "exposed-weights",
	title: "Policies whose static weights will not survive an outage",
	cause: "Karmada puts a NoSchedule taint on a cluster that is not ready or unreachable. These " +
		"policies do not tolerate it, so a workload that is first scheduled meanwhile lands wholly " +
		"on the other clusters.",
	remedy: "To keep the split, tolerate both taints: `headroom doctor --patches` prints the " +
		"commands. The lost cluster's share then waits for its return. If you want that share to " +
		"move, check the room with `headroom drill --lose CLUSTER` and use --skip exposed-weights.",
	find: findExposedWeights,
}

// outageTaints are what Karmada puts on a cluster whose Ready condition is not True.
var outageTaints = []corev1.Taint{
	{Key: "cluster.karmada.io/not-ready", Effect: corev1.TaintEffectNoSchedule},
	{Key: "cluster.karmada.io/unreachable", Effect: corev1.TaintEffectNoSchedule},
}

// share is one cluster's static weight.
type share struct {
	cluster *karmada.Cluster
	weight  int64
}

// sharesOf returns the weights that a static placement means for the clusters of one group, whatever
// outages there are now.
func sharesOf(p *karmada.Placement, group karmada.Group, clusters []*karmada.Cluster) []share {
	var listed, equal []share
	for _, c := range p.MeantFor(group, clusters) {
		if weight := p.Weight(&c.Traits); weight > 0 {
			listed = append(listed, share{c, weight})
		}
		// Where no weight names it, a cluster that its operator has set aside is not meant.
		setAside := slices.DeleteFunc(slices.Clone(c.Taints), func(t corev1.Taint) bool {
			return strings.HasPrefix(t.Key, "cluster.karmada.io/")
		})
		if _, repelled := p.RepelledBy(setAside...); !repelled {
			equal = append(equal, share{c, 1})
		}
	}
	if len(listed) > 0 {
		return listed
	}
	return equal
}

func findOffWeights(e *exam) []subject {
	var found []subject
	clusters := e.members()
	for r, b := range sorted(e.bindings) {
		p := e.placementOf(r, b)
		// Workload affinity narrows the clusters by where other workloads are.
		if p.Strategy() != karmada.StaticWeight || p.WorkloadAffinity != nil || b.DeletionTimestamp != nil {
			continue
		}
		assigned := map[string]int64{}
		var total int64
		for _, c := range b.Spec.Clusters {
			assigned[c.Name] += int64(c.Replicas)
			total += int64(c.Replicas)
		}
		shares := sharesOf(p, p.GroupsFrom(b.Status.Group)[0], clusters)
		// Unequal totals mean that the scheduler has yet to divide the latest count.
		if total == 0 || total != int64(b.Spec.Replicas) || len(shares) == 0 {
			continue
		}
		s := newSplit(shares, assigned)
		if !s.fair() && b.Change() == nil { // a spill is what the policy's owner has asked for
			found = append(found, describeOffWeights(r, p, shares, s))
		}
	}
	return found
}

// placementOf returns the binding's copy of its placement, or else that of the policy which claimed its workload.
func (e *exam) placementOf(r ref, b *karmada.BindingObject) *karmada.Placement {
	policy := ref{Kind: "ClusterPropagationPolicy", Name: b.Annotations["clusterpropagationpolicy.karmada.io/name"]}
	if name := b.Annotations["propagationpolicy.karmada.io/name"]; name != "" {
		policy = ref{Kind: "PropagationPolicy", Namespace: r.Namespace, Name: name}
	}
	if p := e.policies[policy]; p != nil && reflect.ValueOf(b.Spec.Placement).IsZero() {
		return &p.Spec.Placement
	}
	return &b.Spec.Placement
}

func describeOffWeights(r ref, p *karmada.Placement, shares []share, s split) subject {
	found := subject{ref: r}
	details := []string{s.describeWeights()}
	for i, sh := range shares {
		if float64(s.replicas[i]) >= s.quota(i) {
			continue
		}
		name := sh.cluster.Name
		found.Clusters = append(found.Clusters, name)
		if taint, repelled := p.RepelledBy(sh.cluster.Taints...); repelled {
			details = append(details, fmt.Sprintf("%s has the taint %s", name, taint.ToString()))
		} else {
			details = append(details, "no taint keeps it off "+name+" now")
		}
	}
	found.figure = ratio(s.replicas)
	found.shared = strings.Join(details, "; ")
	found.Detail = found.figure + " under " + found.shared
	return found
}

// split is a binding's replicas beside its weights. The three columns have one entry a cluster:
// first those with a share, in order, then those that have replicas and no share.
type split struct {
	clusters          []string
	weights, replicas []int64
	// perWeight is the replicas that one unit of weight is due.
	perWeight float64
}

func newSplit(shares []share, assigned map[string]int64) split {
	var s split
	var weights, replicas float64
	add := func(name string, weight int64) {
		s.clusters = append(s.clusters, name)
		s.weights = append(s.weights, weight)
		s.replicas = append(s.replicas, assigned[name])
		weights += float64(weight)
		replicas += float64(assigned[name])
	}
	for _, sh := range shares {
		add(sh.cluster.Name, sh.weight)
	}
	for _, name := range slices.Sorted(maps.Keys(assigned)) {
		if assigned[name] > 0 && !slices.Contains(s.clusters, name) {
			add(name, 0)
		}
	}
	s.perWeight = replicas / weights
	return s
}

func (s split) describeWeights() string {
	return fmt.Sprintf("weights %s over %s", ratio(s.weights), strings.Join(s.clusters, ":"))
}

func (s split) quota(i int) float64 { return s.perWeight * float64(s.weights[i]) }

// fair reports whether rounding explains the split. Older releases of Karmada round every quota
// down and hand out the rest one each. Newer ones use Webster's method, which can stray further.
func (s split) fair() bool {
	roundedDown := true
	strongestUnmet := 0.0
	weakestMet := math.Inf(1)
	for i, replicas := range s.replicas {
		weight := float64(s.weights[i])
		n := float64(replicas)
		if weight == 0 {
			return false
		}
		// The margin keeps a whole quota from being rounded to the number below.
		floor := math.Floor(s.quota(i) + 1e-9)
		roundedDown = roundedDown && floor <= n && n <= floor+1
		strongestUnmet = max(strongestUnmet, weight/(2*n+1))
		if n > 0 {
			weakestMet = min(weakestMet, weight/(2*n-1))
		}
	}
	return roundedDown || strongestUnmet <= weakestMet
}

func ratio(numbers []int64) string {
	parts := make([]string, len(numbers))
	for i, n := range numbers {
		parts[i] = strconv.FormatInt(n, 10)
	}
	return strings.Join(parts, ":")
}

func findExposedWeights(e *exam) []subject {
	var found []subject
	clusters := e.members()
	for r, p := range sorted(e.policies) {
		place := &p.Spec.Placement
		if place.Strategy() != karmada.StaticWeight || p.DeletionTimestamp != nil {
			continue
		}
		missing := slices.DeleteFunc(slices.Clone(outageTaints), func(t corev1.Taint) bool {
			_, repelled := place.RepelledBy(t)
			return !repelled
		})
		if len(missing) == 0 {
			continue
		}
		for _, group := range place.Groups() {
			shares := sharesOf(place, group, clusters)
			if len(shares) < 2 {
				continue
			}
			s := newSplit(shares, nil)
			exposed := subject{
				ref:      r,
				Clusters: s.clusters,
				Detail:   s.describeWeights(),
			}
			switch {
			case len(place.Groups()) > 1:
				exposed.Detail += "; no patch, since it would also stop the fallback to the next of its clusterAffinities"
			case !patchable(r):
				exposed.Detail += "; no patch, since its name is not valid"
			default:
				exposed.Patch = tolerate(place, missing)
			}
			found = append(found, exposed)
			break
		}
	}
	return found
}
