package holds

import (
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// daemonHolds has a hold for each node on which a DaemonSet's pod is missing. It looks only at the nodes
// that an event is about.
type daemonHolds struct {
	resolver template.Resolver
	byRef    map[snapshot.Ref]*daemon
	outdated sets.Set[snapshot.Ref]
}

type daemon struct {
	workload *snapshot.Workload // nil if it is gone, or creates no pods
	// pod has the tolerations that the controller adds.
	pod      *corev1.Pod
	affinity nodeaffinity.RequiredNodeAffinity
	holds    map[string]*Hold // by node
	// unsure has the nodes to look at in the next update.
	unsure sets.Set[string]
}

func newDaemonHolds(resolver template.Resolver) *daemonHolds {
	return &daemonHolds{resolver: resolver, byRef: map[snapshot.Ref]*daemon{}, outdated: sets.Set[snapshot.Ref]{}}
}

// followWorkload ignores all but a kind that runs on each node.
func (d *daemonHolds) followWorkload(view snapshot.View, ref snapshot.Ref) {
	w := view.Workload(ref)
	if w != nil && (w.Custom == nil || !w.Custom.Kind.PerNode || w.Idle || w.Template == "") {
		w = nil
	}
	known := d.byRef[ref]
	switch {
	case known == nil && w == nil:
		return
	case known == nil:
		known = &daemon{holds: map[string]*Hold{}, unsure: sets.Set[string]{}}
		d.byRef[ref] = known
	case w != nil && known.workload != nil && known.workload.Revision == w.Revision:
		return
	}
	known.workload = w
	if w != nil {
		known.pod = &corev1.Pod{Spec: w.Template.Decode().Spec}
		daemonutil.AddOrUpdateDaemonPodTolerations(&known.pod.Spec)
		known.affinity = nodeaffinity.GetRequiredNodeAffinity(known.pod)
	}
	d.doubtAll(view, ref)
}

func (d *daemonHolds) doubtAll(view snapshot.View, ref snapshot.Ref) {
	for _, node := range view.Nodes().List {
		d.doubt(ref, node.Name)
	}
	for node := range d.byRef[ref].holds {
		d.doubt(ref, node)
	}
	d.outdated.Insert(ref)
}

func (d *daemonHolds) doubt(ref snapshot.Ref, node string) {
	if known := d.byRef[ref]; known != nil {
		known.unsure.Insert(node)
		d.outdated.Insert(ref)
	}
}

func (d *daemonHolds) followNode(name string) {
	for ref := range d.byRef {
		d.doubt(ref, name)
	}
}

func (d *daemonHolds) reread(view snapshot.View) {
	for ref := range d.byRef {
		d.followWorkload(view, ref)
		d.doubtAll(view, ref)
	}
	for ref := range view.Refs() {
		d.followWorkload(view, ref)
	}
}

// update reports what has changed. At start-up, a DaemonSet's own times say how old its holds are.
func (d *daemonHolds) update(view snapshot.View, now time.Time, atStart bool) (changes []Change) {
	var objects snapshot.NodeObjects
	for ref := range d.outdated {
		known := d.byRef[ref]
		since := now
		if w := known.workload; atStart && w != nil && w.Touched.Unix() > 0 {
			since = w.Touched
		}
		served := servedNodes(view, ref, known.unsure)
		for node := range known.unsure {
			old := known.holds[node]
			switch missing := !served.Has(node) && known.belongsOn(view.Nodes(), &objects, node); {
			case missing && (old == nil || old.Revision != known.workload.Revision):
				known.holds[node] = d.hold(known.workload, node, since)
				changes = append(changes, Change{Key: known.holds[node].Key, Hold: known.holds[node]})
			case missing || old == nil:
			case served.Has(node):
				delete(known.holds, node)
				changes = append(changes, Change{Key: old.Key, Ending: Landed})
			default:
				delete(known.holds, node)
				changes = append(changes, Change{Key: old.Key, Ending: Withdrawn})
			}
		}
		known.unsure = emptied(known.unsure)
		if known.workload == nil {
			delete(d.byRef, ref)
		}
	}
	d.outdated = emptied(d.outdated)
	return changes
}

// servedNodes picks the nodes that have a pod of a DaemonSet. A terminating one counts, since the next
// will take its room.
func servedNodes(view snapshot.View, ref snapshot.Ref, among sets.Set[string]) sets.Set[string] {
	served := sets.Set[string]{}
	for g := range view.Owned(ref).All() {
		if g.Stage <= snapshot.Pending {
			served.Insert(g.DaemonNode)
		}
		for node := range g.NodeNames() {
			if among.Has(node) {
				served.Insert(node)
			}
		}
	}
	return served
}

// belongsOn is the controller's test, which goes by the template and not by the admitted pod.
func (d *daemon) belongsOn(nodes *snapshot.Nodes, objects *snapshot.NodeObjects, name string) bool {
	i, exists := nodes.Index(name)
	return exists && d.belongsOnNode(objects.Of(nodes.List[i]))
}

func (d *daemon) belongsOnNode(node *corev1.Node) bool {
	if d.workload == nil || d.pod.Spec.NodeName != "" && d.pod.Spec.NodeName != node.Name {
		return false
	}
	isHard := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	_, keptOff := corehelpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, d.pod.Spec.Tolerations, isHard, true)
	matches, _ := d.affinity.Match(node)
	return matches && !keptOff
}

func (d *daemonHolds) hold(w *snapshot.Workload, node string, since time.Time) *Hold {
	return &Hold{
		Key: Key{Source: Controller, Workload: w.Ref, Name: node}, Wanted: 1, Since: since, Revision: w.Revision,
		Template: func(view snapshot.View) template.Template {
			t := d.resolver.Of(view, w, template.Member)
			t.OnNode = node
			return t
		},
	}
}

// OwedByDaemon lists the holds of a DaemonSet. It is empty for any other workload.
func (l *Ledger) OwedByDaemon(ref snapshot.Ref) (keys []Key) {
	if known := l.daemons.byRef[ref]; known != nil {
		for _, h := range known.holds {
			keys = append(keys, h.Key)
		}
	}
	return keys
}

// Daemon is the pod of a DaemonSet, or its like.
type Daemon struct {
	*snapshot.Shape
	// BelongsOn reports whether a node gets one. It needs the View.
	BelongsOn func(*corev1.Node) bool
}

// Daemons lists them. Each goes by a pod that runs, if it has one, since admission may add to its template.
func (l *Ledger) Daemons(view snapshot.View) (all []Daemon) {
	for ref, known := range l.daemons.byRef {
		if known.workload == nil {
			continue
		}
		d := Daemon{BelongsOn: known.belongsOnNode}
		for g := range view.Owned(ref).All() {
			if g.Stage == snapshot.Bound {
				d.Shape = g.Shape
				break
			}
		}
		if d.Shape == nil {
			d.Shape = template.ShapeOf(&known.workload.Template.Decode().Spec)
		}
		all = append(all, d)
	}
	return all
}
