package estimator

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/internal/seed"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

func TestMain(m *testing.M) {
	seed.Properties(500)
	goleak.VerifyTestMain(m)
}

const (
	shop     = "shop"
	hostname = corev1.LabelHostname
	zone     = corev1.LabelTopologyZone
)

// tester is a testing.T or a rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
	Cleanup(func())
}

// builder makes an API object. Each call returns a fresh one.
type builder interface{ object() runtime.Object }

// cluster is an estimator whose snapshot and decisions the test feeds.
type cluster struct {
	*Estimator
	t         tester
	decisions *decisions
}

// newCluster has a work budget that a busy machine cannot use up.
func newCluster(t tester, objects ...builder) *cluster {
	return newClusterWith(t, Options{WorkBudget: time.Minute}, objects...)
}

// newClusterWith lets holds expire only if the options have a TTL.
func newClusterWith(t tester, options Options, objects ...builder) *cluster {
	c := &cluster{t: t, decisions: &decisions{}}
	c.Estimator = newEstimator(snapshot.New(), options, member.Config{HoldTTL: options.HoldTTL, Decisions: c.decisions})
	c.put(objects...)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	ctx := t.Context()
	running.Go(func() { c.Run(ctx) })
	return c
}

// inMadeUpTime runs a story on a running estimator with the default settings.
func inMadeUpTime(t *testing.T, story func(c *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		story(newClusterWith(t, Options{HoldTTL: DefaultHoldTTL}))
	})
}

// decisions stands in for a control plane.
type decisions struct {
	mu      sync.Mutex
	changes map[snapshot.Ref]*controlplane.Assignment
	notify  func()
}

func (d *decisions) assign(ref snapshot.Ref, assignment *controlplane.Assignment) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.changes == nil {
		d.changes = map[snapshot.Ref]*controlplane.Assignment{}
	}
	d.changes[ref] = assignment
	d.notify()
}

func (d *decisions) Settled() bool { return true }

func (d *decisions) OnChange(notify func()) { d.notify = notify }

func (d *decisions) HasChanges() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.changes) > 0
}

func (d *decisions) TakeChanges() map[snapshot.Ref]*controlplane.Assignment {
	d.mu.Lock()
	defer d.mu.Unlock()
	changes := d.changes
	d.changes = nil
	return changes
}

func (c *cluster) put(objects ...builder) {
	for _, o := range objects {
		c.snapshot.Put(o.object())
	}
}

func (c *cluster) delete(objects ...builder) {
	for _, o := range objects {
		c.snapshot.Delete(o.object())
	}
}

// apply puts objects that are written in YAML.
func (c *cluster) apply(format string, args ...any) {
	c.t.Helper()
	if err := c.snapshot.Load("test", strings.NewReader(fmt.Sprintf(format, args...)), func(runtime.Object) error { return nil }); err != nil {
		c.t.Fatalf("%v", err)
	}
}

func (c *cluster) ask(q Question) Answer {
	c.t.Helper()
	answer, err := c.Estimate(c.t.Context(), q)
	if err != nil {
		c.t.Fatalf("%v", err)
	}
	return answer
}

func (c *cluster) estimate(p podBuilder) Answer {
	c.t.Helper()
	return c.ask(Question{Subject: p.subject()})
}

func (c *cluster) wantFits(p podBuilder, want int32) {
	c.t.Helper()
	if got := c.estimate(p); got.Replicas != want {
		c.t.Fatalf("%d replicas fit (%v), want %d", got.Replicas, got.Limit, want)
	}
}

func cores(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }

type nodeBuilder struct{ corev1.Node }

func node(name string, cpu int64) nodeBuilder {
	n := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{hostname: name}}}
	n.Status.Allocatable = corev1.ResourceList{"cpu": cores(cpu), "memory": resource.MustParse("64Gi"), "pods": cores(110)}
	return nodeBuilder{n}
}

func (b nodeBuilder) object() runtime.Object { return b.DeepCopy() }

func (b nodeBuilder) label(key, value string) nodeBuilder {
	b.Node = *b.DeepCopy()
	b.Labels[key] = value
	return b
}

func (b nodeBuilder) has(name corev1.ResourceName, amount string) nodeBuilder {
	b.Node = *b.DeepCopy()
	b.Status.Allocatable[name] = resource.MustParse(amount)
	return b
}

func (b nodeBuilder) taint(key string, effect corev1.TaintEffect) nodeBuilder {
	b.Spec.Taints = append(slices.Clip(b.Spec.Taints), corev1.Taint{Key: key, Effect: effect})
	return b
}

type podBuilder struct{ corev1.Pod }

// pod is labelled app=NAME.
func pod(name string, cpu int64) podBuilder {
	p := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: shop, Name: name, Labels: map[string]string{"app": name}}}
	p.Spec.Containers = []corev1.Container{{Name: "main", Image: "app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": cores(cpu)}}}}
	return podBuilder{p}
}

func (b podBuilder) object() runtime.Object { return b.DeepCopy() }

func (b podBuilder) subject() Subject { return Subject{Manifest: snapshot.WorkloadOf(b.DeepCopy())} }

func (b podBuilder) template() corev1.PodTemplateSpec {
	p := b.DeepCopy()
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: p.Labels}, Spec: p.Spec}
}

func (b podBuilder) requirements() *karmada.Requirements {
	r := &karmada.Requirements{Requests: b.Spec.Containers[0].Resources.Requests.DeepCopy()}
	r.NodeSelector = b.Spec.NodeSelector
	r.Tolerations = b.Spec.Tolerations
	return r
}

func (b podBuilder) named(name string) podBuilder { b.Name = name; return b }

func (b podBuilder) on(node string) podBuilder { b.Spec.NodeName = node; return b }

func (b podBuilder) phase(phase corev1.PodPhase) podBuilder { b.Status.Phase = phase; return b }

func (b podBuilder) terminating() podBuilder { b.DeletionTimestamp = new(metav1.Now()); return b }

func (b podBuilder) requests(name corev1.ResourceName, amount string) podBuilder {
	b.Pod = *b.DeepCopy()
	b.Spec.Containers[0].Resources.Requests[name] = resource.MustParse(amount)
	return b
}

// with sets fields of the pod's spec, which are written in YAML.
func (b podBuilder) with(format string, args ...any) podBuilder {
	b.Pod = *b.DeepCopy()
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, "{"+format+"}", args...), &b.Spec); err != nil {
		panic(err)
	}
	return b
}

func (b podBuilder) port(port int32) podBuilder {
	b.Pod = *b.DeepCopy()
	b.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: port, HostPort: port}}
	return b
}

func (b podBuilder) avoids(app, key string) podBuilder {
	return b.with("affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}]}}", key, app)
}

// workload is a Deployment, ReplicaSet, StatefulSet or Job. A Deployment may surge by 1.
type workload struct {
	kind     string
	pod      podBuilder
	replicas int32
	revision string // of a Deployment, and of its ReplicaSet
}

func deployment(p podBuilder, replicas int32) workload {
	return workload{snapshot.KindDeployment, p, replicas, "one"}
}

func (w workload) scaled(replicas int32) workload { w.replicas = replicas; return w }

func (w workload) revised(revision string) workload { w.revision = revision; return w }

func (w workload) replicaSet() workload { w.kind = snapshot.KindReplicaSet; return w }

func (w workload) ref() snapshot.Ref {
	ref := snapshot.Ref{Kind: w.kind, Namespace: shop, Name: w.pod.Name}
	if w.kind == snapshot.KindReplicaSet {
		ref.Name += "-" + w.revision
	}
	return ref
}

func ownedBy(ref snapshot.Ref) []metav1.OwnerReference {
	return []metav1.OwnerReference{{Kind: ref.Kind, Name: ref.Name, Controller: new(true)}}
}

func (w workload) object() runtime.Object {
	meta := metav1.ObjectMeta{Namespace: shop, Name: w.ref().Name}
	template := w.pod.template()
	template.Spec.Containers[0].Image = w.revision
	switch w.kind {
	case snapshot.KindDeployment:
		strategy := appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1))}}
		return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: &w.replicas, Template: template, Strategy: strategy}}
	case snapshot.KindReplicaSet:
		meta.OwnerReferences = ownedBy(snapshot.Ref{Kind: snapshot.KindDeployment, Name: w.pod.Name})
		template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = w.revision
		return &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: &w.replicas, Template: template}}
	case snapshot.KindStatefulSet:
		return &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: &w.replicas, Template: template}}
	}
	return &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: &w.replicas, Completions: &w.replicas, Template: template}}
}

// replica is one of the workload's pods, pending.
func (w workload) replica(i int32) podBuilder {
	p := podBuilder{*w.pod.DeepCopy()}
	if w.kind == snapshot.KindDeployment {
		w = w.replicaSet()
		p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = w.revision
	}
	p.Name = fmt.Sprint(w.ref().Name, "-", i)
	p.OwnerReferences = ownedBy(w.ref())
	return p
}
