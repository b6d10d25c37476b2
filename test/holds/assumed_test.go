package holds

import (
	"testing"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// assumed is a recent decision as karmada-scheduler sends it: with its whole footprint.
func assumed(t testing.TB, w harness.Workload, replicas int) *karmadapb.AssumedWorkload {
	return &karmadapb.AssumedWorkload{
		Namespace:  w.GetNamespace(),
		Components: []*karmadapb.Component{w.Requirements().Component(t, harness.Both, w.GetName(), int32(replicas))},
	}
}

func TestAssumedWorkloads(t *testing.T) {
	w := newWorld(t)
	running := w.app("running", 4)
	decided := w.app("decided", 3)
	local := w.app("local", 2)
	w.run(running, 4)
	w.assign(decided, 3)
	w.member.Apply(t, local.Object)
	w.settlesAt(11)

	for _, c := range []struct {
		name    string
		assumed []*karmadapb.AssumedWorkload
		free    int
	}{
		{"an unknown workload takes all its room", []*karmadapb.AssumedWorkload{assumed(t, w.app("new", 5), 5)}, 6},
		{"and does so for that request only", nil, 11},
		{"bound pods are not charged again", []*karmadapb.AssumedWorkload{assumed(t, running, 4), assumed(t, local, 2)}, 11},
		{"a binding is not charged again", []*karmadapb.AssumedWorkload{assumed(t, decided, 3)}, 11},
		{"only the increase counts", []*karmadapb.AssumedWorkload{assumed(t, local, 3), assumed(t, decided, 5)}, 8},
		{"a decrease frees nothing", []*karmadapb.AssumedWorkload{assumed(t, running, 1)}, 11},
		{"the same name in another namespace is another workload", []*karmadapb.AssumedWorkload{assumed(t, harness.Deployment(t, "other", "running", 4, "1"), 4)}, 7},
		{"replicas that fit nowhere take nothing", []*karmadapb.AssumedWorkload{assumed(t, harness.Deployment(t, "default", "giant", 1, "11"), 1)}, 11},
	} {
		request := w.question()
		request.AssumedWorkloads = c.assumed
		if got := w.server.Call(t, "", request); got != c.free {
			t.Errorf("%s: the room is %d, want %d", c.name, got, c.free)
		}
	}
}
