package holds

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const capacity = 100

// race is two servers on one member, and the totals of the clients that call them.
type race struct {
	t       *testing.T
	member  *harness.Plane
	servers [2]*harness.Server
	began   time.Time

	acknowledged atomic.Int64 // calls that succeeded
	assured      atomic.Int64 // replicas that clients can count on
}

// contender is a client. It has one reservation, and one call open at a time.
type contender struct {
	*race
	name    string
	random  *rand.Rand
	held    int
	history []step
}

func TestTwoServersUnderContentionAndKills(t *testing.T) {
	r := &race{t: t, member: borrow(t, sharedMember), began: time.Now()}
	for i := range capacity / 10 {
		r.member.Apply(t, harness.Node(t, fmt.Sprint("n", i), "10"))
	}
	for i := range r.servers {
		r.servers[i] = harness.Serve(t, "--kubeconfig="+r.member.Kubeconfig, "--kube-api-qps=1000", "--kube-api-burst=1000")
	}
	r.auditStore()
	contenders := make([]*contender, 64)
	for i := range contenders {
		contenders[i] = &contender{race: r, name: fmt.Sprint("client-", i), random: rand.New(rand.NewPCG(1, uint64(i)))}
	}
	// during has every contender repeat an action for as long as meanwhile runs.
	during := func(action func(*contender), meanwhile func()) {
		var over atomic.Bool
		var running sync.WaitGroup
		defer running.Wait()
		defer over.Store(true)
		for _, c := range contenders {
			running.Go(func() {
				for ; !over.Load(); time.Sleep(time.Duration(c.random.IntN(300)) * time.Millisecond) {
					action(c)
				}
			})
		}
		meanwhile()
	}

	// Together the clients want half as much again as there is.
	during(func(c *contender) { c.set(c.random.IntN(6)) }, func() {
		for kill := range 6 {
			target := r.acknowledged.Load() + 60
			harness.Await(t, "whether clients make progress", true, func() bool { return r.acknowledged.Load() >= target })
			r.servers[kill%2].Restart(t)
		}
	})
	during(func(c *contender) { c.set(c.held + 1) }, func() {
		r.servers[0].Restart(t)
		harness.Await(t, "the number of replicas granted", capacity, r.assured.Load)
	})

	var histories [][]step
	for _, server := range r.servers {
		server.Restart(t)
		listed, err := server.API.ListReservations(t.Context(), &headroompb.ListReservationsRequest{})
		harness.Check(t, err)
		grants := map[string]int{}
		for _, reservation := range listed.GetReservations() {
			grants[reservation.GetName()] = int(reservation.GetReplicas())
		}
		for _, c := range contenders {
			if grants[c.name] != c.held {
				t.Errorf("%s was granted %d replicas, and a restarted server lists %d", c.name, c.held, grants[c.name])
			}
		}
		world{T: t, server: server}.wantFree(0)
	}
	outcomes := map[outcome]int{}
	for _, c := range contenders {
		c.read()
		histories = append(histories, c.history)
		for _, s := range c.history {
			outcomes[s.outcome]++
		}
	}
	t.Logf("%d calls succeeded, %d were refused and %d had no known outcome", r.acknowledged.Load(), outcomes[refused], outcomes[unknown])
	if outcomes[refused] == 0 || outcomes[unknown] == 0 {
		t.Error("the run met no contention, or no kill")
	}
	checkHistory(t, capacity, histories)
}

// set reserves or, with no replicas, releases, at either server. It reads the store before and after.
func (c *contender) set(replicas int) {
	c.read()
	ctx, cancel := context.WithTimeout(c.t.Context(), harness.Patience)
	defer cancel()
	api := c.servers[c.random.IntN(len(c.servers))].API
	s := step{replicas: replicas, start: time.Since(c.began)}
	var err error
	if replicas == 0 {
		_, err = api.Release(ctx, &headroompb.ReleaseRequest{Name: c.name})
	} else {
		_, err = api.Reserve(ctx, wish(c.name, replicas))
	}
	s.end = time.Since(c.began)
	switch status.Code(err) {
	case codes.OK:
		c.acknowledged.Add(1)
	case codes.ResourceExhausted:
		s.outcome = refused
	case codes.Unavailable, codes.Aborted:
		s.outcome = unknown
	default:
		s.outcome = unknown
		c.t.Errorf("setting %s to %d: %v", c.name, replicas, err)
	}
	c.history = append(c.history, s)
	c.assured.Add(int64(s.assured(c.held) - c.held))
	c.held = s.assured(c.held)
	c.read()
}

func (c *contender) read() {
	s := step{read: true, start: time.Since(c.began)}
	o, err := c.member.Dynamic.Resource(reservationResource).Get(c.t.Context(), c.name, metav1.GetOptions{})
	if err == nil {
		s.replicas, err = grantedIn(o)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		c.t.Errorf("reading %s: %v", c.name, err)
		return
	}
	s.end = time.Since(c.began)
	c.history = append(c.history, s)
}

func grantedIn(o *harness.Object) (int, error) {
	var r v1alpha1.Reservation
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &r)
	return granted(&r), err
}

// auditStore follows every write in the API server's order until the test ends. It also sees the
// grants that no client was told of.
func (r *race) auditStore() {
	t := r.t
	client := r.member.Dynamic.Resource(reservationResource)
	empty, err := client.List(t.Context(), metav1.ListOptions{})
	harness.Check(t, err)
	writes, err := watchtools.NewRetryWatcherWithContext(t.Context(), empty.GetResourceVersion(), &cache.ListWatch{WatchFuncWithContext: client.Watch})
	harness.Check(t, err)
	var auditing sync.WaitGroup
	grants := map[string]int{}
	total := 0
	peak := 0
	auditing.Go(func() {
		for event := range writes.ResultChan() {
			o, ok := event.Object.(*harness.Object)
			if !ok {
				t.Errorf("watching reservations: %v", event.Object)
				return
			}
			replicas, err := grantedIn(o)
			if err != nil {
				t.Error(err)
			}
			if event.Type == watch.Deleted {
				replicas = 0
			}
			total += replicas - grants[o.GetName()]
			grants[o.GetName()] = replicas
			peak = max(peak, total)
		}
	})
	t.Cleanup(func() {
		auditing.Wait()
		if peak != capacity {
			t.Errorf("stored grants peaked at %d replicas, want the capacity of %d", peak, capacity)
		}
	})
}
