package template

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/estimator/internal/fixture"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

var webRef = fixture.Ref(snapshot.KindDeployment, "web")

func viewOf(t *testing.T, objects ...string) snapshot.View {
	s := snapshot.New()
	fixture.Put(t, s, objects...)
	view := s.View()
	t.Cleanup(view.Close)
	return view
}

// resolve finds the one pod that Karmada means.
func resolve(r Resolver, view snapshot.View, ref snapshot.Ref, requirements *karmada.Requirements) Template {
	return r.Template(view, ref.Namespace, r.Single(r.Find(view, ref), karmada.Component{Requirements: requirements}))
}

func requesting(cpu string) *karmada.Requirements {
	return &karmada.Requirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}}
}

func TestTheRequestOverrulesOnlyWhatItContradicts(t *testing.T) {
	const sidecar = `initContainers: [{name: proxy, restartPolicy: Always, resources: {requests: {cpu: "1"}}}]`
	view := viewOf(t, fixture.Pod{Name: "web", CPU: 2, Spec: sidecar}.Workload(snapshot.KindDeployment, 1))
	elsewhere := requesting("2")
	elsewhere.NodeSelector = map[string]string{"pool": "gpu"}
	type outcome struct {
		Source   Source
		Fidelity Fidelity
		MilliCPU int64
		Pool     string
	}
	for name, c := range map[string]struct {
		resolver     Resolver
		ref          snapshot.Ref
		requirements *karmada.Requirements
		want         outcome
	}{
		"as Karmada would reduce it": {Resolver{}, webRef, requesting("2"), outcome{Member, Whole, 3000, ""}},
		"no requirements":            {Resolver{}, webRef, nil, outcome{Member, Whole, 3000, ""}},
		"another request":            {Resolver{}, webRef, requesting("4"), outcome{"member+request", Overruled, 5000, ""}},
		"another selector":           {Resolver{}, webRef, elsewhere, outcome{"member+request", Whole, 3000, "gpu"}},
		"an unknown workload":        {Resolver{}, fixture.Ref(snapshot.KindJob, "web"), requesting("2"), outcome{Request, Bare, 2000, ""}},
		"templates turned off":       {Resolver{RequestsOnly: true}, webRef, requesting("2"), outcome{Request, Bare, 2000, ""}},
	} {
		tmpl := resolve(c.resolver, view, c.ref, c.requirements)
		got := outcome{tmpl.Source, tmpl.Fidelity, snapshot.CostOf(tmpl.Pod).Of("cpu"), tmpl.Pod.Spec.NodeSelector["pool"]}
		if diff := cmp.Diff(c.want, got); diff != "" || tmpl.Namespace != fixture.Namespace {
			t.Errorf("%s: in namespace %q, -want +got:\n%s", name, tmpl.Namespace, diff)
		}
	}
}

func TestKarmadaTakesALimitForAMissingRequest(t *testing.T) {
	const limited = `{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, resources: {limits: {cpu: "2"}}}, {name: b, resources: {requests: {cpu: "1"}}}]}}`
	w := snapshot.WorkloadOf(fixture.Parse(t, limited))
	if !Agrees(w, requesting("3")) || Agrees(w, requesting("1")) {
		t.Error("want agreement with 3 CPUs, and not with 1")
	}
}

func TestAReplicaGetsTheLabelsOfItsController(t *testing.T) {
	db := fixture.Pod{Name: "db", Labels: "app: db"}
	view := viewOf(t, db.Workload(snapshot.KindStatefulSet, 3), db.Workload(snapshot.KindJob, 1))

	set := resolve(Resolver{}, view, fixture.Ref(snapshot.KindStatefulSet, "db"), nil)
	if got := set.Pod.Labels[appsv1.StatefulSetPodNameLabel]; got != "db-3" {
		t.Errorf("the next replica of three is named %q", got)
	}
	if set.Siblings["app"] != "db" || set.Siblings.Has(appsv1.StatefulSetPodNameLabel) {
		t.Errorf("its siblings are %v, want what all replicas share", set.Siblings)
	}
	job := resolve(Resolver{}, view, fixture.Ref(snapshot.KindJob, "db"), nil)
	if job.Pod.Labels["job-name"] != "db" || job.Siblings != nil {
		t.Errorf("a Job's pod has the labels %v and the siblings %v, want its name and none", job.Pod.Labels, job.Siblings)
	}
}

func TestAReservationKeepsItsTemplate(t *testing.T) {
	view := viewOf(t, fixture.Pod{Name: "web", CPU: 2, Labels: "app: web", Spec: fixture.Mounts("data")}.Workload(snapshot.KindDeployment, 1))
	whole := resolve(Resolver{}, view, webRef, nil)
	whole.Bring([]runtime.Object{&corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "disk"}}})
	for consumer, want := range map[snapshot.Ref]Template{webRef: whole, {}: OfRequirements(fixture.Namespace, requesting("1"))} {
		room := want.Room(3, consumer)
		want = Template{Namespace: want.Namespace, Pod: want.Pod, Fidelity: want.Fidelity, Source: Caller, Siblings: want.Siblings, Claims: want.Claims}
		if diff := cmp.Diff(want, OfRoom(&room), cmpopts.IgnoreTypes(snapshot.Outline{}), cmpopts.IgnoreUnexported(Claims{}, Classes{})); diff != "" {
			t.Errorf("-stored +read:\n%s", diff)
		}
	}
}
