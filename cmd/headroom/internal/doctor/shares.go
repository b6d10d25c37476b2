package doctor

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// share is one cluster's static weight.
type share struct {
	cluster *cluster
	weight  int64
}

func isStatic(p *karmada.Placement) bool { return p.Strategy() == karmada.StaticWeight }

// sharesOf returns the weights that a static placement means for the clusters of one group, whatever
// outages there are now.
func sharesOf(p *karmada.Placement, group karmada.Group, clusters []*cluster) []share {
	var listed, equal []share
	for _, c := range clusters {
		traits := &karmada.Traits{
			Name:     c.Metadata.Name,
			Labels:   c.Metadata.Labels,
			Provider: c.Spec.Provider,
			Region:   c.Spec.Region,
			Zones:    c.Spec.Zones,
		}
		if c.deleting() || !group.Matches(traits) {
			continue
		}
		if weight := p.Weight(traits); weight > 0 {
			listed = append(listed, share{c, weight})
		}
		// Where no weight names it, a cluster that its operator has set aside is not meant.
		setAside := slices.DeleteFunc(slices.Clone(c.Spec.Taints), func(t corev1.Taint) bool {
			return strings.HasPrefix(t.Key, "cluster.karmada.io/")
		})
		if _, repelled := p.RepelledBy(setAside...); !repelled {
			equal = append(equal, share{c, 1})
		}
	}
	if len(listed) > 0 {
		return listed
	}
	return equal
}
