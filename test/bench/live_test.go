package bench

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// fleet is the cluster behind a real API server, and a control plane that has assigned it all.
type fleet struct {
	cluster
	member, karmada           *harness.Plane
	memberStore, karmadaStore harness.Store
}

func newFleet(b *testing.B) *fleet {
	etcd := harness.StartEtcd(b, "--quota-backend-bytes=8000000000")
	f := &fleet{cluster: cluster{*nodeCount, fivePools}, member: etcd.StartPlane(b, harness.PlaneOptions{}), karmada: etcd.StartPlane(b, harness.PlaneOptions{})}
	f.member.InstallReservations(b)
	f.karmada.InstallKarmada(b)
	f.memberStore, f.karmadaStore = etcd.Store(b, f.member), etcd.Store(b, f.karmada)
	f.member.StopAPIServer()
	f.memberStore.PutAll(b, f.objects())
	f.karmadaStore.PutAll(b, func(yield func(runtime.Object) bool) {
		for app := range f.nodes {
			d := deployment(appName(app), app, replicas)
			if !yield(d) || !yield(landedBinding(b, d)) {
				return
			}
		}
	})
	f.member.StartAPIServer(b)
	return f
}

// figures is what any estimator is measured by.
type figures struct {
	ready, sets       time.Duration
	plain             latencies
	rate, peak, burst float64
	answers           []int32
	setsFound         int32
}

// BenchmarkLive runs Headroom with everything on, and then the peer, against one cluster.
func BenchmarkLive(b *testing.B) {
	f := newFleet(b)
	fmt.Printf("\n%d nodes and %d pods behind a real API server\n", f.nodes, f.nodes*replicas)
	startHeadroom(b, "--kubeconfig="+f.member.Kubeconfig).Kill() // the API server's first reader waits for its caches
	s := startHeadroom(b, "--kubeconfig="+f.member.Kubeconfig, "--karmada-kubeconfig="+f.karmada.Kubeconfig)
	ours := f.measure(b, s)
	f.measureRules(b, s)
	f.measureChurn(b, s)
	f.measureHolds(b, s)
	ours.peak = s.PeakMegabytes(b)
	ours.burst = f.burst(b, s)
	s.Kill()

	theirs := ours
	versus := func(_, _ string) string { return "" }
	if *peer != "" {
		s = start(b, append(strings.Fields(*peer), "--kubeconfig="+f.member.Kubeconfig)...)
		theirs = f.measure(b, s)
		theirs.peak = s.PeakMegabytes(b)
		theirs.burst = f.burst(b, s)
		versus = func(figure, gain string) string { return "; peer " + figure + ", " + gain }
		if slices.Equal(ours.answers, theirs.answers) {
			row("plain answers", "the same as the peer's")
		} else {
			row("plain answers", "%v; peer %v", ours.answers, theirs.answers)
		}
	}
	times := func(what string, ours, theirs time.Duration) {
		row(what, "%v%s", micro(ours), versus(micro(theirs).String(), ratio(theirs, ours)))
	}
	times("start to first answer", ours.ready, theirs.ready)
	times("plain estimate, median", ours.plain.median(), theirs.plain.median())
	times("plain estimate, p99", ours.plain.p99(), theirs.plain.p99())
	times("component sets", ours.sets, theirs.sets)
	row("component sets found", "%d%s", ours.setsFound, versus(fmt.Sprint(theirs.setsFound), ratio(float64(ours.setsFound), float64(theirs.setsFound))))
	row("plain estimates a second", "%.0f%s", ours.rate, versus(fmt.Sprintf("%.0f", theirs.rate), ratio(ours.rate, theirs.rate)))
	row("peak memory", "%.0f MB%s", ours.peak, versus(fmt.Sprintf("%.0f MB", theirs.peak), ratio(theirs.peak, ours.peak)))
	if ours.burst > 0 {
		row("bindings a second through karmada-scheduler", "%.1f%s", ours.burst, versus(fmt.Sprintf("%.1f", theirs.burst), ratio(ours.burst, theirs.burst)))
	}
}

func (f *fleet) measure(b *testing.B, s *subject) figures {
	m := figures{ready: s.ready}
	time.Sleep(3 * time.Second) // an estimator may answer before it has applied all that it has read
	for i := range 20 {
		n, err := s.ask("", harness.Reduce(requests(i)).Request(b, harness.New))
		harness.Check(b, err)
		m.answers = append(m.answers, n)
	}
	stop := f.churn(b, 40)
	m.plain = alternate(b, s.plain(""))[0]
	m.rate = throughput(b, s.plain(""))
	stop()

	request := &karmadapb.MaxAvailableComponentSetsRequest{Cluster: harness.Cluster}
	for i, size := range []int{1, 4, 12} {
		request.Components = append(request.Components, harness.Reduce(requests(1000-400*i)).Component(b, harness.New, fmt.Sprint("part", i), int32(size)))
	}
	m.sets = alternate(b, func(int) func() error {
		return func() error {
			reply, err := karmadapb.NewEstimatorClient(s.conn).MaxAvailableComponentSets(b.Context(), request)
			m.setsFound = reply.GetMaxSets()
			return err
		}
	})[0].median()
	return m
}

// measureRules asks as Karmada does, about workloads that have replicas running. Each call also
// reads the previous one's binding from the control plane.
func (f *fleet) measureRules(b *testing.B, s *subject) {
	times := alternate(b, s.noOp, s.plain(""), s.plain(namespaceOf(0)))
	row("no-op", "%v", micro(times[0].median()))
	row("plain estimate", "%v, %s the no-op", micro(times[1].median()), ratio(times[1].median(), times[0].median()))
	row("plain estimate under a quota", "%v, %s the no-op", micro(times[2].median()), ratio(times[2].median(), times[0].median()))

	for app, rule := range []struct {
		name string
		add  func(*corev1.PodTemplateSpec)
	}{
		{"no rule", func(*corev1.PodTemplateSpec) {}},
		{"host port", func(t *corev1.PodTemplateSpec) { t.Spec.Containers[0].Ports[0].HostPort = 8080 }},
		{"hostname anti-affinity", avoidItself},
		{"zone spread", func(t *corev1.PodTemplateSpec) { spread(t, zone) }},
		{"zone and hostname spread", func(t *corev1.PodTemplateSpec) { spread(t, zone); spread(t, corev1.LabelHostname) }},
	} {
		d := deployment(appName(app), app, replicas)
		rule.add(&d.Spec.Template)
		f.karmadaStore.PutAll(b, slices.Values([]runtime.Object{d}))
		w := harness.NewWorkload(b, harness.ToObject(b, d))
		request := w.Requirements().Request(b, harness.New)
		var fits int32
		median := alternate(b, func(int) func() error {
			return func() (err error) {
				fits, err = s.ask(w.Metadata(), request)
				return err
			}
		})[0].median()
		row("template, "+rule.name, "%v (%d fit)", micro(median), fits)
	}
}

func (f *fleet) measureChurn(b *testing.B, s *subject) {
	quiet := alternate(b, s.plain(""))[0]

	// A pod that fills a node of its own comes and goes.
	node := f.node(f.nodes)
	pod := f.pod(0, 2*replicas+2000)
	node.Labels["alone"] = "yes"
	node.Status.Allocatable["pods"] = *resource.NewQuantity(1, resource.DecimalSI)
	pod.Spec.NodeName = node.Name
	addNode, removeNode := f.memberStore.Ops(b, node)
	put, remove := f.memberStore.Ops(b, pod)
	request := harness.Reduce(&corev1.PodSpec{NodeSelector: map[string]string{"alone": "yes"}, Tolerations: pod.Spec.Tolerations}).Request(b, harness.New)
	shows := func(op clientv3.Op, want int32) call {
		return func(int) func() error {
			return func() error {
				err := f.memberStore.Commit(op)
				for got := int32(-1); err == nil && got != want; got, err = s.ask("", request) {
					time.Sleep(time.Millisecond)
				}
				return err
			}
		}
	}
	harness.Check(b, shows(addNode, 1)(0)())
	stop := f.churn(b, 2000)
	delays := alternate(b, shows(put, 0), shows(remove, 1))[0]
	busy := alternate(b, s.plain(""), s.noOp)
	stop()
	harness.Check(b, shows(put, 0)(0)()) // by then the events before it have arrived too
	harness.Check(b, errors.Join(shows(remove, 1)(0)(), shows(removeNode, 0)(0)()))
	row("2,000 pod events a second: p99", "%v, %s the quiet %v; the no-op's is %v", micro(busy[0].p99()), ratio(busy[0].p99(), quiet.p99()), micro(quiet.p99()), micro(busy[1].p99()))
	row("from a write in etcd to the answer, meanwhile", "median %v, p99 %v", micro(delays.median()), micro(delays.p99()))
}

// measureHolds has a thousand Deployments owe five replicas each.
func (f *fleet) measureHolds(b *testing.B, s *subject) {
	defer f.churn(b, 40)()
	none := alternate(b, s.plain(""))[0]
	var owing []runtime.Object
	for i := range 1000 {
		d := deployment(fmt.Sprint("new-", i), i, 5)
		d.CreationTimestamp = metav1.Now()
		owing = append(owing, d)
	}
	awaitHolds := func(want int) {
		harness.Await(b, "holds", want, func() int {
			reply, _ := headroompb.NewHeadroomServiceClient(s.conn).ListHolds(b.Context(), &headroompb.ListHoldsRequest{PageSize: 1000})
			return len(reply.GetHolds())
		})
	}
	// One at a time: a watch that is renewed within one etcd revision would miss the rest of it.
	for _, d := range owing {
		put, _ := f.memberStore.Ops(b, d)
		harness.Check(b, f.memberStore.Commit(put))
	}
	awaitHolds(len(owing))
	held := alternate(b, s.plain(""))[0]
	row("plain estimate with 1,000 holds", "%v, %s that with none", micro(held.median()), ratio(held.median(), none.median()))
	for _, d := range owing {
		_, remove := f.memberStore.Ops(b, d)
		harness.Check(b, f.memberStore.Commit(remove))
	}
	awaitHolds(0)
}
