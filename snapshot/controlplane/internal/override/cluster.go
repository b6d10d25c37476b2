package override

import "github.com/headroom-k8s/headroom/snapshot/karmada"

// Cluster is what rules can pick a member by.
type Cluster struct {
	karmada.Traits
	// Known says that more than the name has been read.
	Known bool
}

func (c Cluster) isTarget(target *karmada.Affinity) (bool, error) {
	if !c.Known && !target.OnlyNames() && target.AllowsName(c.Name) {
		return false, ErrClusterUnknown
	}
	return target.Matches(&c.Traits), nil
}
