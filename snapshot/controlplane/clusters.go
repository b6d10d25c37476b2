package controlplane

import (
	"cmp"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// Cluster is a member as Karmada has registered it. It is never modified.
type Cluster struct {
	*karmada.Cluster
	UID   types.UID
	Route karmada.Route
	// Version is the object's resource version.
	Version string

	notReady bool
}

// clusters has the Cluster objects, and tells of the changes that matter. Their status changes every few seconds.
type clusters struct {
	*table[*Cluster]
	// signals has a value when a cluster has come or gone, or is now picked or reached in another way.
	signals chan struct{}
	// onChange is called under mu. It gets nil for a cluster that is gone.
	onChange func(name string, after *Cluster, sameTraits bool)
}

// watchClusters follows only one if it has a name. Otherwise they are the fleet's members, and so required.
func watchClusters(c *cache, only string, onChange func(name string, after *Cluster, sameTraits bool)) *clusters {
	options := mirror.Options{Resource: "clusters", Vital: only == ""}
	if only != "" {
		options.Only = fields.OneTermEqualSelector(metav1.ObjectNameField, only)
		options.Loss = "a lost member is not noticed, and overrides that pick clusters by label or place are not applied"
	}
	codecs := mirror.JSONCodecs[karmada.ClusterObject](karmada.ClusterVersion, "Cluster")
	client := c.mirrors.Unlimited(karmada.ClusterVersion, runtime.ContentTypeJSON, codecs)
	all := &clusters{signals: make(chan struct{}, 1), onChange: onChange}
	all.table = watchTable(c, client, options, keeper[*Cluster]{trim: trimCluster, changed: all.clusterChanged})
	return all
}

func trimCluster(object runtime.Object, _ bool) *Cluster {
	wire := object.(*karmada.ClusterObject)
	ready := meta.FindStatusCondition(wire.Status.Conditions, "Ready")
	notReady := ready != nil && ready.Status != metav1.ConditionTrue
	return &Cluster{Cluster: wire.Cluster(), UID: wire.UID, Version: wire.ResourceVersion, Route: wire.Spec.Route, notReady: notReady}
}

func (all *clusters) clusterChanged(before, after *Cluster, _ bool) {
	sameTraits := before != nil && after != nil && reflect.DeepEqual(before.Traits, after.Traits)
	if !sameTraits || before.UID != after.UID || !reflect.DeepEqual(before.Route, after.Route) {
		all.signal()
	}
	if changed := cmp.Or(before, after); changed != nil {
		all.onChange(changed.Name, after, sameTraits)
	}
}

func (all *clusters) signal() {
	select {
	case all.signals <- struct{}{}:
	default:
	}
}

// Cluster is nil if none of that name has been read.
func (r *reading) Cluster(name string) *Cluster {
	found, _ := r.clusters.find(types.NamespacedName{Name: name})
	return found
}

// CallsNotReady reports that Karmada has found a cluster to be unhealthy, or has stopped hearing of it.
func (r *reading) CallsNotReady(cluster string) bool {
	found := r.Cluster(cluster)
	return found != nil && found.notReady
}
