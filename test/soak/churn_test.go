package soak

import (
	"fmt"
	"math/rand/v2"
	"testing"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/faults/portrait"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// churn replaces objects one at a time, so that the cluster keeps its size. No name, label, taint
// or resource name is used twice: whatever the server fails to forget adds up.
type churn struct {
	t               *testing.T
	member, karmada *harness.Plane
	random          *rand.Rand
	changes         int

	nodes, pods []*harness.Object
	decisions   []decision
	// questions are the workloads that the server is asked about all along.
	questions []harness.Workload
}

// decision is a workload that Karmada has assigned to the member.
type decision struct {
	template, binding *harness.Object
	// delivered is the member's copy, if it has arrived.
	delivered []*harness.Object
}

func newChurn(t *testing.T, member, karmada *harness.Plane) *churn {
	seed := rand.Uint64()
	t.Log("seed", seed)
	c := &churn{t: t, member: member, karmada: karmada, random: rand.New(rand.NewPCG(seed, 0))}
	for range 100 {
		c.nodes = append(c.nodes, c.newNode())
	}
	for range 1000 {
		c.pods = append(c.pods, c.newPod())
	}
	for range 20 {
		c.decisions = append(c.decisions, c.newDecision())
	}
	for name, spec := range map[string]string{
		"plain":    "",
		"tolerant": "tolerations: [{operator: Exists}], nodeSelector: {zone: z1}",
		"shy":      "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {tier: t0}}}]}}",
		"spread":   "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 2, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {tier: t1}}}]",
	} {
		w := harness.ParseWorkload(t, `
apiVersion: v1
kind: Pod
metadata: {namespace: default, name: %s, labels: {tier: t1}}
spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 700m}}}], %s}
`, name, spec)
		karmada.Apply(t, w.Object)
		c.questions = append(c.questions, w)
	}
	return c
}

// unique returns a name that has not been used.
func (c *churn) unique() string {
	c.changes++
	return fmt.Sprint("x", c.changes)
}

// step makes one change, and asks one question.
func (c *churn) step(s *harness.Server) {
	switch n := c.random.IntN(100); {
	case n < 60:
		i := c.random.IntN(len(c.pods))
		c.member.Delete(c.t, c.pods[i])
		c.pods[i] = c.newPod()
	case n < 65:
		// The old node's pods stay for a while, as they do until they are collected.
		i := c.random.IntN(len(c.nodes))
		c.member.Delete(c.t, c.nodes[i])
		c.nodes[i] = c.newNode()
	case n < 80:
		taints := "null"
		if c.random.IntN(3) == 0 {
			taints = fmt.Sprintf("[{key: %s, effect: NoSchedule}]", c.unique())
		}
		c.member.Patch(c.t, pick(c.random, c.nodes), fmt.Sprintf("{metadata: {labels: {batch: %s}}, spec: {taints: %s}}", c.unique(), taints))
	case n < 97:
		i := c.random.IntN(len(c.decisions))
		c.karmada.Delete(c.t, c.decisions[i].binding, c.decisions[i].template)
		c.member.Delete(c.t, c.decisions[i].delivered...)
		c.decisions[i] = c.newDecision()
		c.wantNoEvidence(s, harness.NewWorkload(c.t, pick(c.random, c.decisions).template))
	default:
		name := c.unique()
		_, err := s.API.Reserve(c.t.Context(), &headroompb.ReserveRequest{Name: name, Replicas: 2, Workload: portrait.Manifest(c.t, harness.Deployment(c.t, "default", name, 2, "1"))})
		harness.Check(c.t, err)
		_, err = s.API.Release(c.t.Context(), &headroompb.ReleaseRequest{Name: name})
		harness.Check(c.t, err)
	}
	if w := pick(c.random, c.questions); s.Ask(c.t, w) < 0 {
		c.t.Fatalf("the server has no opinion about %s", w.GetName())
	}
}

// wantNoEvidence asks about a workload that the member has refused nothing of, and has room for.
func (c *churn) wantNoEvidence(s *harness.Server, w harness.Workload) {
	if s.Ask(c.t, w) == 0 {
		c.t.Fatalf("a healthy member gives %s 0", w.GetName())
	}
}

func (c *churn) newNode() *harness.Object {
	return c.member.ApplyYAML(c.t, `
apiVersion: v1
kind: Node
metadata: {name: %[1]s, labels: {kubernetes.io/hostname: %[1]s, zone: z%[2]d}}
status:
  allocatable: {cpu: "32", memory: 128Gi, pods: "110", example.com/%[1]s: "1"}
`, c.unique(), c.random.IntN(3))[0]
}

// newPod makes a bound pod, or now and then a pending one.
func (c *churn) newPod() *harness.Object {
	node := pick(c.random, c.nodes).GetName()
	if c.random.IntN(30) == 0 {
		node = ""
	}
	return c.member.ApplyYAML(c.t, `
apiVersion: v1
kind: Pod
metadata: {namespace: default, name: %[1]s, labels: {id: %[1]s, tier: t%[2]d}}
spec:
  nodeName: %[3]q
  containers: [{name: main, image: app, resources: {requests: {cpu: %[4]dm}}}]
`, c.unique(), c.random.IntN(20), node, 1+c.random.IntN(2000))[0]
}

func (c *churn) newDecision() decision {
	replicas := 1 + c.random.IntN(10)
	w := harness.Deployment(c.t, "default", c.unique(), replicas, fmt.Sprintf("%dm", 1+c.random.IntN(2000)))
	d := decision{template: c.karmada.Apply(c.t, w.Object)[0]}
	d.binding = c.karmada.Assign(c.t, c.karmada.Bind(c.t, d.template, replicas), replicas)
	if c.random.IntN(2) == 0 {
		d.delivered = c.member.Apply(c.t, w.Delivered())
	}
	return d
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
