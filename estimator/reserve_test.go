package estimator

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot"
)

// reserve returns -1 for a grant, and otherwise how many would fit.
func (c *cluster) reserve(name string, w workload, ttl time.Duration) int32 {
	c.t.Helper()
	subject := Subject{Workload: w.ref(), Manifest: snapshot.WorkloadOf(w.object())}
	_, err := c.Reserve(c.t.Context(), Wish{Name: name, Subject: subject, Replicas: w.replicas, Consumer: w.ref(), TTL: ttl})
	if refusal := new(Refusal); errors.As(err, &refusal) {
		return refusal.Fits
	} else if err != nil {
		c.t.Fatalf("%v", err)
	}
	return -1
}

func (c *cluster) wantGrant(name string, w workload) {
	c.t.Helper()
	if fits := c.reserve(name, w, time.Hour); fits >= 0 {
		c.t.Fatalf("%s was refused with room for %d", name, fits)
	}
}

func (c *cluster) wantReservations(want ...string) {
	c.t.Helper()
	granted, _ := c.Reservations(c.t.Context())
	var got []string
	for _, r := range granted {
		got = append(got, r.Name)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		c.t.Fatalf("reservations -want +got:\n%s", diff)
	}
}

// withUpkeep runs a story on a running estimator that has room for ten CPUs.
func withUpkeep(t *testing.T, story func(c *cluster)) {
	inMadeUpTime(t, func(c *cluster) {
		c.put(node("a", 10))
		story(c)
	})
}

func TestAReservationIsResizedWholeOrNotAtAll(t *testing.T) {
	c := newCluster(t, node("a", 10))
	web := deployment(pod("web", 1), 4)
	c.wantGrant("one", web)
	c.wantGrant("one", web)
	c.wantGrant("two", web.scaled(3))
	c.wantFits(probe, 3)
	if fits := c.reserve("one", web.scaled(8), time.Hour); fits != 7 {
		t.Errorf("the refusal says that %d fit, want 7", fits)
	}
	c.wantFits(probe, 3)
	c.wantGrant("one", web.scaled(7))
	c.wantFits(probe, 0)
	for _, want := range []bool{true, false} {
		if released, err := c.Release(t.Context(), "one", nil); err != nil || released != want {
			t.Errorf("released is %v (%v), want %v", released, err, want)
		}
	}
	c.wantFits(probe, 7)
}

func TestAReservationSaysWhenItNoLongerFits(t *testing.T) {
	withUpkeep(t, func(c *cluster) {
		web := deployment(pod("web", 1), 8)
		wantLost := func(lost int32) {
			c.t.Helper()
			time.Sleep(time.Second)
			if all, _ := c.Reservations(c.t.Context()); all[0].Lost != lost || all[0].Status.Grant.Replicas != 8 {
				c.t.Fatalf("%d of %d replicas are lost, want %d of 8", all[0].Lost, all[0].Status.Grant.Replicas, lost)
			}
		}
		c.wantGrant("launch", web)
		wantLost(0)
		direct := pod("direct", 5).on("a")
		c.put(direct)
		wantLost(3)
		if fits := c.reserve("launch", web, time.Hour); fits != 5 {
			c.t.Fatalf("a renewal gives %d, want a refusal with room for 5", fits)
		}
		wantLost(3)
		c.delete(direct)
		wantLost(0)
		c.wantGrant("launch", web)
	})
}

func TestKarmadaMaySpendAReservationOnItsWorkloadAlone(t *testing.T) {
	c := newCluster(t, node("a", 10))
	web := deployment(pod("web", 1), 10)
	c.wantGrant("all", web)
	if own, other := c.schedulerAsks(web, web.pod.requirements()), c.schedulerAsks(deployment(probe, 0), probe.requirements()); own.Replicas != 10 || other.Replicas != 0 {
		t.Errorf("the workload is told %d and another %d, want 10 and 0", own.Replicas, other.Replicas)
	}
	c.assign(web.scaled(6), time.Now())
	if own := c.schedulerAsks(web, web.pod.requirements()); own.Replicas != 4 {
		t.Errorf("after 6 were assigned the workload is told %d, want 4", own.Replicas)
	}
}

func TestConcurrentWishesTakeAllTheRoomAndNoMore(t *testing.T) {
	c := newCluster(t, node("a", 10), node("b", 10))
	var granted atomic.Int32
	var clients sync.WaitGroup
	for i := range 32 {
		clients.Go(func() {
			if c.reserve(fmt.Sprint("r", i), deployment(pod("web", 1), 2), time.Hour) < 0 {
				granted.Add(2)
			}
		})
	}
	clients.Wait()
	if granted.Load() != 20 {
		t.Errorf("%d replicas were granted, want 20", granted.Load())
	}
}

func TestAReservationExpiresUnlessRenewed(t *testing.T) {
	withUpkeep(t, func(c *cluster) {
		for range 3 {
			c.reserve("short", deployment(pod("web", 1), 4), time.Minute)
			time.Sleep(50 * time.Second)
			c.wantFits(probe, 6)
		}
		time.Sleep(11 * time.Second)
		c.wantFits(probe, 10)
		c.wantReservations()
	})
}

func TestNewPodsConsumeReservationsInTurn(t *testing.T) {
	withUpkeep(t, func(c *cluster) {
		web := deployment(pod("web", 1), 2)
		c.running(web)
		c.wantGrant("first", web.scaled(3))
		c.wantGrant("second", web.scaled(2))
		for _, step := range []struct {
			replicas int32
			left     []string
		}{{2, []string{"first", "second"}}, {5, []string{"second"}}, {6, []string{"second"}}, {7, nil}} {
			c.running(web.scaled(step.replicas))
			c.wantFits(probe, 3)
			time.Sleep(5 * time.Second)
			c.wantFits(probe, 3)
			c.wantReservations(step.left...)
		}
	})
}

func TestAWishThatNobodyDecidesIsCleared(t *testing.T) {
	withUpkeep(t, func(c *cluster) {
		orphan := reservationBuilder{}
		orphan.ObjectMeta = metav1.ObjectMeta{Name: "orphan", Generation: 1, ResourceVersion: "1"}
		orphan.Spec.Room = reservationv1.Room{Namespace: shop, Replicas: 8, Template: probe.template()}
		c.put(orphan)
		if fits := c.reserve("later", deployment(probe, 5), time.Hour); fits != 2 {
			c.t.Fatalf("a later wish has room for %d, want 2", fits)
		}
		time.Sleep(11 * time.Second)
		c.wantGrant("later", deployment(probe, 5))
	})
}

// Users have objects of this form stored, so the file is never edited. A new form gets a new file.
func TestAStoredReservationOpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/reservation-v1alpha1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if err := yaml.UnmarshalStrict(stored, &reservationv1.Reservation{}); err != nil {
		t.Error(err)
	}
	c := newCluster(t, node("a", 10))
	c.apply("%s", stored)
	c.wantFits(probe, 4)
}
