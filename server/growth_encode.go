package server

import (
	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// encodeMade is nil if no room can be made.
func encodeMade(made estimator.Made) *headroompb.MadeRoom {
	if made.Expendable+made.Growth == 0 && len(made.Nodes) == 0 {
		return nil
	}
	return &headroompb.MadeRoom{
		ExpendableReplicas: made.Expendable, GrowthReplicas: made.Growth, Nodes: encodeEach(simulate.ByPool(made.Nodes), encodeNewNodes),
	}
}

func encodeNewNodes(g simulate.Growth) *headroompb.NewNodes {
	return &headroompb.NewNodes{
		Pool:        limits.Printable(g.Name),
		Count:       g.Nodes,
		Like:        limits.Printable(g.Like.Name),
		Allocatable: encodeAmounts(g.Allocatable),
	}
}

func encodePool(p *estimator.NodePool) *headroompb.NodePool {
	message := &headroompb.NodePool{
		Name: limits.Printable(
			p.Name,
		),
		Source:      string(p.Source),
		Nodes:       int32(p.Size),
		ComingNodes: int32(len(p.Coming)),
		Problem:     limits.Printable(p.Problem),
	}
	if len(p.Nodes) > 0 && p.Problem == "" {
		message.More = encodeNewNodes(simulate.Growth{Pool: p.Nodes[0], Nodes: p.MostNodes(p.Nodes[0])})
	}
	return message
}
