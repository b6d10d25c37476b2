package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

var memberCount = flag.Int("members", 100, "members in the fleet")

// idleSpan covers several renewals of the watches that are renewed most often.
const idleSpan = time.Minute

// fleetFigures are those of one fleet server.
type fleetFigures struct {
	ready       time.Duration
	peak, cores float64
}

// BenchmarkFleet serves a tenth of the members, and then all. Each has a tenth of the usual nodes.
func BenchmarkFleet(b *testing.B) {
	members := newMembers(b, *nodeCount/10, *nodeCount)
	one := members.serve(b, 1, 0)
	few := members.serve(b, *memberCount/10, 0)
	all := members.serve(b, *memberCount, idleSpan)
	fmt.Printf("\n%d members of %d nodes and %d pods, against a tenth of them\n", *memberCount, *nodeCount/10, *nodeCount)
	row("start to ready", "%v against %v, %s", all.ready.Round(time.Second/10), few.ready.Round(time.Second/10), ratio(all.ready, few.ready))
	row("peak memory", "%.0f MB against %.0f MB, %s", all.peak, few.peak, ratio(all.peak, few.peak))
	row("for each member after the first", "%.1f MB against %.1f MB",
		(all.peak-one.peak)/float64(*memberCount-1), (few.peak-one.peak)/float64(*memberCount/10-1))
	row("cores when idle", "%.3f", all.cores)
}

// BenchmarkFleetAtKarmadasScale has the largest fleet that Karmada has published a test of.
func BenchmarkFleetAtKarmadasScale(b *testing.B) {
	all := newMembers(b, *nodeCount, 4**nodeCount).serve(b, *memberCount, idleSpan)
	fmt.Printf("\n%d members of %d nodes and %d pods\n", *memberCount, *nodeCount, 4**nodeCount)
	row("start to ready", "%v", all.ready.Round(time.Second))
	row("peak memory", "%.0f MB", all.peak)
	row("cores when idle", "%.3f", all.cores)
}

// members are Clusters that all lead to one API server.
type members struct {
	etcd            *harness.Etcd
	member, karmada *harness.Plane
	joined          int
}

func newMembers(b *testing.B, nodes, pods int) *members {
	etcd := harness.StartEtcd(b, "--quota-backend-bytes=8000000000")
	m := &members{etcd: etcd, member: etcd.StartPlane(b, harness.PlaneOptions{}), karmada: etcd.StartPlane(b, harness.PlaneOptions{})}
	m.member.InstallReservations(b)
	m.member.StopAPIServer()
	etcd.Store(b, m.member).PutAll(b, cluster{nodes, fivePools}.withApps(pods/replicas))
	m.member.StartAPIServer(b)
	m.karmada.InstallKarmada(b)
	m.karmada.StoreCredentials(b, "member", m.member)
	startHeadroom(b, "--kubeconfig="+m.member.Kubeconfig).Kill() // the API server's first reader waits for its caches
	return m
}

// start brings the Clusters up to a number, and returns a new server once it has read them all.
func (m *members) start(b *testing.B, count int, flags ...string) (server *harness.Server, reading time.Duration) {
	for ; m.joined < count; m.joined++ {
		m.karmada.Apply(b, harness.NewCluster(b, fmt.Sprint("member", m.joined), m.member.Config.Host, "member"))
	}
	began := time.Now()
	server = harness.Launch(b, harness.ServerOptions{Fleet: true, Flags: append(flags, "--karmada-kubeconfig="+m.karmada.Kubeconfig)})
	for i := range count {
		server.For(fmt.Sprint("member", i)).AwaitAnswers(b)
	}
	return server, time.Since(began)
}

// serve measures a new server until it has been idle for a time.
func (m *members) serve(b *testing.B, count int, idle time.Duration) (f fleetFigures) {
	server, reading := m.start(b, count)
	defer server.Kill()
	f.ready = reading
	s := subject{Process: server.Process, b: b}
	if idle > 0 {
		time.Sleep(idle / 2)
		before := s.cpuTime()
		time.Sleep(idle)
		f.cores = (s.cpuTime() - before).Seconds() / idle.Seconds()
	}
	f.peak = s.PeakMegabytes(b)
	return f
}
