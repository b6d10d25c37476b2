package controlplane

import (
	"cmp"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// Cluster is a member as Karmada has registered it. It is never modified.
type Cluster struct {
	Name   string
	UID    types.UID
	Labels map[string]string
	Route  Route

	scheduled *karmada.Cluster
	notReady  bool
}

// Route is how Karmada reaches a member's API server.
type Route struct {
	Endpoint string `json:"apiEndpoint"`
	Secret   struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"secretRef"`
	Insecure    bool              `json:"insecureSkipTLSVerification"`
	ProxyURL    string            `json:"proxyURL"`
	ProxyHeader map[string]string `json:"proxyHeader"`
}

// clusters has the Cluster objects, and tells of the changes that matter. Their status changes every few seconds.
type clusters struct {
	*table[*Cluster]
	// signals has a value when a cluster has come or gone, or is now picked or reached in another way.
	signals chan struct{}
	// traitsChanged is called under mu.
	traitsChanged func(cluster string)
}

// watchClusters follows only one if it has a name. Otherwise they are the fleet's members, and so required.
func watchClusters(c *cache, only string, traitsChanged func(cluster string)) *clusters {
	options := mirror.Options{Resource: "clusters", OnlyName: only, Vital: only == ""}
	if only != "" {
		options.Loss = "a lost member is not noticed, and overrides that pick clusters by label or place are not applied"
	}
	client := c.mirrors.Unlimited(clusterVersion, runtime.ContentTypeJSON, mirror.JSONCodecs[wireCluster](clusterVersion, "Cluster"))
	all := &clusters{signals: make(chan struct{}, 1), traitsChanged: traitsChanged}
	all.table = watchTable(c, client, options, keeper[*Cluster]{trim: trimCluster, changed: all.clusterChanged})
	return all
}

func trimCluster(object runtime.Object, _ bool) *Cluster {
	wire := object.(*wireCluster)
	spec := wire.Spec
	traits := karmada.Traits{Name: wire.Name, Labels: wire.Labels, Provider: spec.Provider, Region: spec.Region, Zones: spec.Zones}
	if len(traits.Zones) == 0 {
		traits.Zones = []string{spec.Zone}
	}
	ready := meta.FindStatusCondition(wire.Status.Conditions, "Ready")
	return &Cluster{
		Name: wire.Name, UID: wire.UID, Labels: wire.Labels, Route: spec.Route,
		scheduled: &karmada.Cluster{
			Traits: traits, Taints: spec.Taints, Deleting: wire.DeletionTimestamp != nil, Models: spec.Models, Status: wire.Status.Status,
		},
		notReady: ready != nil && ready.Status != metav1.ConditionTrue,
	}
}

func (all *clusters) clusterChanged(before, after *Cluster, _ bool) {
	sameTraits := before != nil && after != nil && reflect.DeepEqual(before.scheduled.Traits, after.scheduled.Traits)
	if !sameTraits || before.UID != after.UID || !reflect.DeepEqual(before.Route, after.Route) {
		all.signal()
	}
	if changed := cmp.Or(before, after); !sameTraits && changed != nil {
		all.traitsChanged(changed.Name)
	}
}

func (all *clusters) signal() {
	select {
	case all.signals <- struct{}{}:
	default:
	}
}

// CallsNotReady reports that Karmada has found a cluster to be unhealthy, or has stopped hearing of it.
func (r *reading) CallsNotReady(cluster string) bool {
	found, _ := r.clusters.find(types.NamespacedName{Name: cluster})
	return found != nil && found.notReady
}
