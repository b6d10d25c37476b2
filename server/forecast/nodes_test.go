package forecast

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestPodsOfLostNodesStayInTheirMember(t *testing.T) {
	w := newWorld(t).member("roomy", node("n9", 99, "a"))
	w.member("a", node("n1", 8, "lost"), node("n2", 4, "a"), web.on("n1", "n1", "n1", "n2"))
	w.want(losingZone, "survives")
	w.put("a", app{name: "more", cpus: 1}.on("n2", "n2"))
	w.want(losingZone, "falls-short web=2(resource) +1 a/n2")
}

func TestPodsThatBelongToANodeAreNotPlacedAgain(t *testing.T) {
	w := newWorld(t).member("a", node("n1", 8, "lost"), node("n2", 1, "a"),
		app{name: "agent", cpus: 2}.ownedOn("{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}", "n1"),
		app{name: "static", cpus: 2}.ownedOn("{apiVersion: v1, kind: Node, name: n1, controller: true}", "n1"))
	if r := w.want(losingZone, "survives"); r.Displaced != 0 {
		t.Errorf("%d are displaced", r.Displaced)
	}
	w.put("a", web.ownedOn("", "n1"))
	w.want(losingZone, "survives ?no-controller")
}

func TestRoomThatIsHeldOnLostNodesIsDisplaced(t *testing.T) {
	w := newWorld(t).member("a", node("n1", 8, "lost"), node("n2", 2, "a")).with(web.bound(7, "a=7", byRoom))
	w.want(losingZone, "falls-short web=5(resource) +3 a/n2")
}

func TestALostZoneStillCountsInAHardSpread(t *testing.T) {
	const spread = "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}"
	for more, want := range map[string]string{
		spread + "}]":                          "falls-short web=2(topology-spread) ?lost-domain",
		spread + ", nodeTaintsPolicy: Honor}]": "survives",
	} {
		newWorld(t).member("a", node("n1", 8, "lost"), node("n2", 8, "a"), app{"web", 1, more}.on("n1", "n1", "n2", "n2")).want(losingZone, want)
	}
}

func TestAPodWhoseVolumeIsLostHasNowhereToGo(t *testing.T) {
	db := app{"db", 1, "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"}
	newWorld(t).member("a", node("n1", 8, "lost"), node("n2", 8, "a"), db.on("n1"), `
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: default, name: data, annotations: {pv.kubernetes.io/bind-completed: "yes"}},
  spec: {volumeName: disk}, status: {phase: Bound}}`, `
{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {local: {path: /disk},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [lost]}]}]}}}}`).
		want(losingZone, "falls-short db=1(volume)")
}

func TestAPodThatCouldPreemptGivesACaveat(t *testing.T) {
	w := newWorld(t).member("a", node("n1", 2, "lost"), node("n2", 2, "a"), app{"vital", 2, "priority: 10"}.on("n1"), api.on("n2"))
	w.want(losingZone, "falls-short vital=1(resource) +1 a/n2 ?preemption")
}

func TestASelectorThatMatchesNothingIsAnError(t *testing.T) {
	d, err := NewDrill(t.Context(), newWorld(t).member("a", node("n1", 8, "a")).fleet(), losingZone, Options{})
	check(t, err)
	if _, err := d.Run(t.Context(), losingZone); !errors.Is(err, ErrNoSuchNodes) {
		t.Errorf("got %v", err)
	}
}

// A member places its holds afresh whenever it has been quiet for a while after a change.
func TestADrillGivesOneVerdictBesideRebuilds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shy := app{"shy", 1, "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: shy}}}]}}"}
		w := newWorld(t).member("a", node("n1", 9, "lost"), node("n2", 8, "a"), node("n3", 1, "a"), shy.on(`""`, `""`))
		f := w.fleet()
		for run := range 100 {
			pauses := 0
			d, err := NewDrill(t.Context(), f, losingZone, Options{Brief: true, Pause: func(context.Context) {
				if pauses++; pauses > run%4 {
					w.put("a", fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: other, labels: {run: r%d-%d}}}", run, pauses))
					time.Sleep(time.Minute)
				}
			}})
			check(t, err)
			r, err := d.Run(t.Context(), d.Losses[0])
			check(t, err)
			if r.Verdict != Survives || r.Displaced != 2 {
				t.Fatalf("run %d: %s, with %d pods displaced; want both to find a node", run, r.short(), r.Displaced)
			}
		}
	})
}
