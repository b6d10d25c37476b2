package reservation

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot"
)

// noPods is a member in which nothing is consumed. Upkeep asks it for no more than that.
type noPods struct{ State }

func (noPods) Grants() *Grants { return NewGrants() }

func TestUpkeepRemovesAReservationWhenItsTimeHasCome(t *testing.T) {
	granted := func(consumed int32) *reservationv1.Grant {
		expiry := metav1.NewMicroTime(time.Now().Add(time.Minute))
		return &reservationv1.Grant{Room: reservationv1.Room{Replicas: 2}, Consumed: consumed, ExpiresAt: expiry}
	}
	for name, c := range map[string]struct {
		decided  bool
		consumed int32
		lasts    time.Duration
	}{
		"left undecided":  {lasts: undecidedTimeout},
		"partly consumed": {decided: true, consumed: 1, lasts: time.Minute},
		"consumed":        {decided: true, consumed: 2, lasts: consumedTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := &reservationv1.Reservation{ObjectMeta: metav1.ObjectMeta{Name: "launch", Generation: 1, ResourceVersion: "1"}}
				if c.decided {
					r.Status = reservationv1.ReservationStatus{ObservedGeneration: 1, Grant: granted(c.consumed)}
				}
				s := snapshot.New()
				s.Put(r)
				p := New(s, func(_ context.Context, read func(State)) error { read(noPods{}); return nil }, 1)
				changed := make(chan struct{})
				go p.RunUpkeep(t.Context(), changed)
				changed <- struct{}{}

				time.Sleep(c.lasts - time.Millisecond)
				if len(p.all()) != 1 {
					t.Errorf("it was removed before %v", c.lasts)
				}
				time.Sleep(2 * time.Millisecond)
				if len(p.all()) != 0 {
					t.Errorf("it is still there after %v", c.lasts)
				}
			})
		})
	}
}
