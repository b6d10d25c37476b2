package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

var unreachableCheck = check{
	code:  "unreachable-estimator",
	title: "Clusters whose estimator cannot be reached",
	cause: "While karmada-scheduler has no connection to one cluster's estimator, it discards the estimates " +
		"of every cluster, and goes by its own coarse ones.",
	remedy: "Start the estimator, or correct its Service. This was tried from here: if the scheduler has a way " +
		"that this machine lacks, use --skip unreachable-estimator.",
	find: findUnreachable,
}

const (
	// dialTimeout is karmada-scheduler's own.
	dialTimeout     = 5 * time.Second
	concurrentDials = 64
)

// dialer opens a TCP connection and closes it.
type dialer func(address string) error

func dialWithin(ctx context.Context) dialer {
	return func(address string) error {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

func findUnreachable(e *exam) (found []subject) {
	if e.dial == nil {
		return nil
	}
	addresses := map[*karmada.Cluster]string{}
	for _, c := range e.clusters {
		if address := e.estimatorOf(c); address != "" && !c.Deleting {
			addresses[c] = address
		}
	}
	failures := e.dial.all(addresses)
	mostHaveServices := 2*len(addresses) > len(e.clusters)
	var hidden int
	for _, c := range e.members() {
		switch err := failures[addresses[c]]; {
		case c.Deleting:
		case onlyHostKnows(err), e.serviceOf(c) == nil && !mostHaveServices:
			hidden++
		case err != nil:
			found = append(found, aboutCluster(c, err.Error()))
		case e.serviceOf(c) == nil && !e.hasFleetServer():
			found = append(found, aboutCluster(c, "unlike most it has no Service here, so only an estimator on the host would be found"))
		}
	}
	if hidden > 0 {
		e.unread = append(e.unread, fmt.Sprintf("Not checked: the estimators of %s, whose names only the host cluster knows.",
			display.Plural(hidden, "Cluster")))
	}
	return found
}

// estimatorOf is the address that the scheduler takes from a cluster's Service, or empty.
func (e *exam) estimatorOf(c *karmada.Cluster) string {
	s := e.serviceOf(c)
	if s == nil || len(e.serviceFaults(s, e.lookup.namespace, c.Name)) > 0 {
		return ""
	}
	port := s.Spec.Ports[slices.IndexFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == e.lookup.port })]
	return net.JoinHostPort(s.Spec.ExternalName, strconv.Itoa(int(cmp.Or(port.TargetPort.IntVal, port.Port))))
}

// all dials each address once, however many clusters share it.
func (dial dialer) all(addresses map[*karmada.Cluster]string) map[string]error {
	failures := map[string]error{}
	var mu sync.Mutex
	var dialling errgroup.Group
	dialling.SetLimit(concurrentDials)
	for _, address := range slices.Compact(slices.Sorted(maps.Values(addresses))) {
		dialling.Go(func() error {
			err := dial(address)
			mu.Lock()
			defer mu.Unlock()
			failures[address] = err
			return nil
		})
	}
	_ = dialling.Wait() // the failures are in the map
	return failures
}

// onlyHostKnows reports that a Service's name could not be looked up, as it cannot from outside its cluster.
func onlyHostKnows(err error) bool {
	lookup, failed := errors.AsType[*net.DNSError](err)
	return failed && strings.Contains(lookup.Name+".", ".svc.")
}
