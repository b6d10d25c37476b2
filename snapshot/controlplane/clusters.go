package controlplane

import (
	"cmp"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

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

func (c *hub) watchClusters() error {
	client, err := c.mirrors.Custom(clusterVersion, addClusterTypes)
	if err != nil {
		return err
	}
	loss := "a lost member is not noticed, and overrides that pick clusters by label or place are not applied"
	if c.fleet {
		loss = "" // it is required
	}
	c.clusters = newTable(c, client, "clusters", loss, trimCluster, c.clusterChanged)
	return nil
}

func trimCluster(object runtime.Object) *Cluster {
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

// clusterChanged passes over the updates of status, which come every few seconds.
func (c *hub) clusterChanged(before, after *Cluster, _ bool) {
	sameTraits := before != nil && after != nil && reflect.DeepEqual(before.scheduled.Traits, after.scheduled.Traits)
	if !sameTraits || before.UID != after.UID || !reflect.DeepEqual(before.Route, after.Route) {
		c.signalClusters()
	}
	changed := cmp.Or(before, after)
	if sameTraits || changed == nil {
		return
	}
	c.overrides.version++
	if member := c.members[changed.Name]; member != nil {
		member.noteAll()
	}
}

func (c *hub) signalClusters() {
	select {
	case c.clustersChanged <- struct{}{}:
	default:
	}
}

// CallsNotReady reports that Karmada has found a cluster to be unhealthy, or has stopped hearing of it.
func (c *hub) CallsNotReady(cluster string) bool {
	found, _ := c.clusters.find(types.NamespacedName{Name: cluster})
	return found != nil && found.notReady
}
