package estimator

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// assign is a binding's event. No replicas withdraws the decision.
func (c *cluster) assign(w workload, decided time.Time) {
	var assignment *controlplane.Assignment
	if w.replicas > 0 {
		assignment = &controlplane.Assignment{Decided: decided, Components: []karmada.Component{{Replicas: w.replicas, Requirements: w.pod.requirements()}}}
	}
	c.decisions.assign(w.ref(), assignment)
}

type reservationBuilder struct{ reservationv1.Reservation }

func (b reservationBuilder) object() runtime.Object { return b.DeepCopy() }

// life is one workload that grows, stage by stage. Each stage is told to the estimator through a
// watch of its own, and no watch waits for another.
type life struct {
	workload
	// What has really happened.
	reserved, assigned, delivered, ordered, created, bound int32
	reservations                                           []reservationBuilder
	// What the estimator has been told: the most replicas that any stage has shown.
	shown int32
	// A ReplicaSet speaks for its Deployment only until that has been seen.
	setShown int32
	seen     bool
}

const (
	reservationWatch = iota
	bindingWatch
	workloadWatch
	replicaSetWatch
	podWatch
	watches
)

type story struct {
	*cluster
	lives      []*life
	queues     [watches][]func()
	podVersion int
}

func (s *story) send(watch int, l *life, replicas int32, event func()) {
	s.queues[watch] = append(s.queues[watch], func() {
		event()
		l.shown = max(l.shown, replicas)
	})
}

func (s *story) sendPod(l *life, replicas int32, p podBuilder) {
	s.podVersion++
	p.ResourceVersion = strconv.Itoa(s.podVersion)
	s.send(podWatch, l, replicas, func() { s.put(p) })
}

// advance takes one step in a workload's life, if it can.
func (s *story) advance(t *rapid.T, l *life) {
	more := rapid.Int32Range(1, 3).Draw(t, "more")
	switch pick(t, "step", "reserve", "assign", "deliver", "deliver", "scale", "scale", "create", "create", "create", "bind", "bind", "consume") {
	case "reserve":
		// A server that grants has seen at least what this one is about to: both wait for the same pods.
		if level := max(l.reserved, l.assigned); l.shown == level {
			r := reservationBuilder{}
			r.Name = fmt.Sprint(l.pod.Name, "-", level)
			r.Status.Grant = &reservationv1.Grant{Baseline: level, ExpiresAt: metav1.NewMicroTime(time.Now().Add(time.Hour)), Room: reservationv1.Room{
				Namespace: shop, Replicas: more, Template: l.pod.template(), Workload: &reservationv1.WorkloadReference{Kind: l.kind, Name: l.pod.Name},
			}}
			l.reserved, l.reservations = level+more, append(l.reservations, r)
			s.send(reservationWatch, l, l.reserved, func() { s.put(r) })
		}
	case "assign":
		l.assigned += more
		w := l.scaled(l.assigned)
		s.send(bindingWatch, l, w.replicas, func() { s.assign(w, time.Now()) })
	case "deliver":
		l.delivered = l.assigned
		if l.delivered > 0 {
			w := l.scaled(l.delivered)
			s.send(workloadWatch, l, w.replicas, func() { s.put(w); l.seen = true })
		}
	case "scale":
		l.ordered = l.delivered
		if l.ordered > 0 && l.kind == snapshot.KindDeployment {
			set := l.scaled(l.ordered).replicaSet()
			s.send(replicaSetWatch, l, 0, func() { s.put(set); l.setShown = set.replicas })
		}
	case "create":
		if l.created < l.ordered {
			l.created++
			s.sendPod(l, l.created, l.replica(l.created))
		}
	case "bind":
		if l.bound < l.created {
			l.bound++
			s.sendPod(l, l.bound, l.replica(l.bound).on(pick(t, "node", "a", "b")))
		}
	case "consume":
		// Another server, whose pod watch is ahead, records that a reservation is used up and deletes it.
		if len(l.reservations) > 0 {
			r := reservationBuilder{*l.reservations[0].DeepCopy()}
			if grant := r.Status.Grant; l.bound >= grant.Baseline+grant.Replicas {
				grant.Consumed = grant.Replicas
				grant.ConsumedAtPodVersion = strconv.Itoa(s.podVersion)
				l.reservations = l.reservations[1:]
				s.send(reservationWatch, l, 0, func() { s.put(r); s.estimate(probe) })
				s.send(reservationWatch, l, 0, func() { s.delete(r) })
			}
		}
	}
}

func TestEveryReplicaIsChargedOnceWhateverTheOrderOfEvents(t *testing.T) {
	const capacity = 2000
	rapid.Check(t, func(t *rapid.T) {
		s := &story{cluster: newCluster(t, node("a", capacity/2).has("pods", "2000"), node("b", capacity/2).has("pods", "2000"))}
		for i, kind := range []string{snapshot.KindDeployment, pick(t, "kind", snapshot.KindStatefulSet, snapshot.KindJob)} {
			s.lives = append(s.lives, &life{workload: workload{kind: kind, pod: pod(fmt.Sprint("app", i), 1), revision: "one"}})
		}
		for range 120 {
			if rapid.Bool().Draw(t, "act") {
				s.advance(t, pick(t, "workload", s.lives...))
			} else if watch := rapid.IntRange(0, watches-1).Draw(t, "watch"); len(s.queues[watch]) > 0 {
				s.queues[watch][0]()
				s.queues[watch] = s.queues[watch][1:]
			}
			if !oneIn(t, 2, "ask") {
				continue
			}
			q := Question{Subject: Subject{Requirements: pod("probe", 1).requirements()}, FromScheduler: true}
			charged := int32(0)
			for _, l := range s.lives {
				replicas := l.shown
				if !l.seen {
					replicas = max(replicas, l.setShown)
				}
				if l.assigned > 0 && oneIn(t, 3, "assumed") {
					q.Assumed = append(q.Assumed, AssumedWorkload{Namespace: shop, Components: []karmada.Component{component(l.pod, l.assigned)}})
					replicas = max(replicas, l.assigned)
				}
				charged += replicas
			}
			if got := capacity - s.ask(q).Replicas; got != charged {
				holds, _, _ := s.Holds(t.Context())
				t.Fatalf("%d replicas are charged, want %d; holds: %+v; assumed: %+v", got, charged, holds, q.Assumed)
			}
		}
	})
}

// However holds were moved about as the cluster changed, they take what they would on a new server.
func TestHoldsFollowTheClusterAsAFreshServerWouldPlaceThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCluster(t)
		objects := map[string]builder{}
		template := pick(t, "pod", pod("web", 1), pod("web", 1).port(80), pod("web", 1).avoids("web", zone), pod("web", 1).avoids("db", hostname))
		set := func(name string, b builder) {
			if oneIn(t, 4, "delete") {
				delete(objects, name)
				c.delete(b)
			} else {
				objects[name] = b
				c.put(b)
			}
		}
		held := func(c *cluster) (n int32) {
			holds, _, _ := c.Holds(t.Context())
			for _, h := range holds {
				n += h.Replicas
			}
			return n
		}
		for range 40 {
			name := pick(t, "node", "a", "b", "c")
			switch i := rapid.Int32Range(0, 5).Draw(t, "i"); pick(t, "event", "node", "other", "other", "workload", "replica", "replica") {
			case "node":
				set(name, node(name, int64(i)).label(zone, pick(t, "zone", "x", "y")))
			case "other":
				set(fmt.Sprint("db", i), pod("db", pick[int64](t, "cpu", 0, 1, 2)).named(fmt.Sprint("db", i)).on(name).port(pick[int32](t, "port", 80, 81)))
			case "workload":
				set("web", deployment(template, i))
			case "replica":
				set(fmt.Sprint("web", i), deployment(template, 0).replica(i).on(pick(t, "bound", name, "")))
			}
			if oneIn(t, 2, "compare") {
				fresh := newCluster(t)
				for _, b := range objects {
					fresh.put(b)
				}
				if got, want := held(c), held(fresh); got != want {
					t.Fatalf("%d replicas are held, and %d on a fresh server", got, want)
				}
			}
		}
	})
}
