package fleet

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// This file has the workloads of a drawn fleet.

type app struct {
	workload, binding *harness.Object
	placement         string
	// stays says that it tolerates an eviction without end.
	stays bool
}

// herd is the pods of a Farm, and 0 for any other workload.
func (a app) herd() int {
	pods, _, _ := unstructured.NestedInt64(a.workload.Object, "spec", "herd")
	return int(pods)
}

// due is the pods that should run after the loss. A Duplicated workload is owed the copies that it has been
// assigned, and no fewer than its placement needs.
func (a app) due(before, assigned int) int {
	if strings.Contains(a.placement, "Divided") && a.herd() == 0 {
		return before
	}
	copies := 1 + strings.Count(a.placement, "minGroups: 2")
	return max(assigned, copies*(replicasOf(a.workload)+a.herd()))
}

// only is the field of a placement that allows some members.
func only(members ...member) string {
	return "clusterAffinity: {clusterNames: [" + strings.Join(namesOf(members), ", ") + "]}"
}

func namesOf(members []member) (names []string) {
	for _, m := range members {
		names = append(names, m.name)
	}
	return names
}

// fill submits apps until they take a good part of some CPUs.
func (l *loss) fill(cpus int) {
	for left := float64(cpus*l.dice.between(20, 60)) / 100; left > 0; {
		left -= l.addApp(fmt.Sprint("app", len(l.apps)))
	}
}

// addApp returns the CPUs that it takes.
func (l *loss) addApp(name string) float64 {
	d := l.dice
	w, size := d.workload(name, d.percent(30))
	placement, copies := d.placement(namesOf(l.members))
	var more string
	switch d.IntN(16) {
	case 0, 1:
		w, size = d.job(name)
	case 2, 3:
		w, size = d.farm(name)
		placement, copies = "spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 1}]", 1
	case 4, 5:
		w.SetNamespace(d.privateNamespace())
	case 6, 7:
		w, size = harness.Deployment(l.T, d.namespace, name, 2, "1").
			With(l.T, "volumes: [{name: data, persistentVolumeClaim: {claimName: "+name+"-data}}]").Object, 2
		more = l.addClaim(name + "-data")
	case 8, 9, 10:
		l.Apply(l.T, harness.Override(l.T, w, "{clusterNames: ["+oneOf(d, namesOf(l.members)...)+"]}",
			`{operator: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: "`+oneOf(d, "500m", "2", "3")+`"}`))
	}
	toleration, stays := d.toleration()
	l.claim(l.T, w, toleration+placement, more)
	l.Apply(l.T, w)
	l.apps = append(l.apps, app{w, l.awaitVerdict(l.T, l.bindingOf(l.T, w)), toleration + placement, stays})
	return size * float64(copies)
}

// addClaim stores one that either comes with its workload, or goes to some members by a policy of its own. It
// returns what the workload's policy needs for that.
func (l *loss) addClaim(name string) (field string) {
	claim := l.ApplyYAML(l.T, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %s, name: %s},
  spec: {storageClassName: zonal, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`, l.dice.namespace, name)[0]
	if l.dice.percent(50) {
		return "propagateDeps: true"
	}
	reached := l.members[:l.dice.between(1, 2)]
	l.claim(l.T, claim, only(reached...), "")
	for _, m := range reached {
		await(l.T, m.Plane, claim)
	}
	return ""
}

// deliveries returns the pods that some members are assigned of an app. It is settled once no other is assigned any,
// and each has its share, or cannot get it.
func (l *loss) deliveries(a app, members []member) (pods int, settled bool) {
	binding := harness.FromObject[decided](l.T, l.Get(l.T, a.binding))
	shares, failed := map[string]int{}, sets.Set[string]{}
	for _, c := range binding.Spec.Clusters {
		if !l.evicting || !a.stays || c.Name != l.members[0].name {
			shares[c.Name] = c.Replicas + a.herd()
		}
	}
	for _, delivery := range binding.Status.Deliveries {
		if delivery.Failure != "" {
			failed.Insert(delivery.Cluster)
		}
	}
	pods, settled = sum(shares), true
	for _, m := range members {
		settled = (l.delivered(m, a) == shares[m.name] || failed.Has(m.name)) && settled
		delete(shares, m.name)
	}
	return pods, settled && len(shares) == 0
}

// delivered is the pods of a member's copy of an app. For a Farm, it does the operator's work.
func (l *loss) delivered(m member, a app) int {
	w := a.workload
	stored, err := m.Client(l.T, w).Get(l.Context(), w.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return 0
	}
	harness.Check(l.T, err)
	if a.herd() > 0 {
		herd := harness.Deployment(l.T, w.GetNamespace(), w.GetName(), a.herd(), "1").Object
		herd.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(stored, stored.GroupVersionKind())})
		if _, err := m.Client(l.T, herd).Create(l.Context(), herd, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			harness.Check(l.T, err)
		}
	}
	return replicasOf(stored) + a.herd()
}
