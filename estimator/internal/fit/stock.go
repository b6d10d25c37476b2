package fit

import (
	"context"
	"slices"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/storage"
)

// Rival is the replicas of a hold whose claims take from the same stock of volumes as another pod's.
type Rival struct {
	Needs []storage.Need
	// Nodes has an entry for each replica.
	Nodes []int32
}

// StockClasses lists the classes of the replica's Needs.
func (c Claims) StockClasses() (classes []string) {
	for _, need := range c.Needs {
		if !slices.Contains(classes, need.Class()) {
			classes = append(classes, need.Class())
		}
	}
	return classes
}

func (c Claims) sharesStockWith(other Claims) bool {
	return slices.ContainsFunc(c.Needs, func(ours storage.Need) bool { return len(needsOf(other.Needs, ours.Class())) > 0 })
}

func needsOf(needs []storage.Need, class string) []storage.Need {
	return slices.DeleteFunc(slices.Clone(needs), func(n storage.Need) bool { return n.Class() != class })
}

// applyStock lets the free volumes and the published capacity run out.
func (p *problem) applyStock(ctx context.Context) {
	for _, class := range p.replica.StockClasses() {
		s := p.newStock(class)
		for _, rival := range p.Rivals {
			theirs := needsOf(rival.Needs, class)
			for i := 0; i < len(rival.Nodes) && len(theirs) > 0; i++ {
				s.Take(s.site(rival.Nodes[i]), theirs, 1)
			}
		}
		if p.placing {
			p.lateChecks = append(p.lateChecks, func(node, _ int32) bool { return s.Take(s.site(node), s.needs, 1) > 0 })
		} else {
			p.capByStock(ctx, s)
		}
	}
}

// stock is a class's Stock, as it bears on one replica.
type stock struct {
	*storage.Stock
	needs []storage.Need
	site  func(node int32) storage.Site
	why   Limit
}

func (p *problem) newStock(class string) stock {
	catalog := p.replica.cluster.Storage
	nodes := p.resources.Nodes
	s := stock{Stock: catalog.Stock(class), needs: needsOf(p.replica.Needs, class)}
	ids, _ := classify(nodes, s.Keys)
	s.site = func(node int32) storage.Site {
		if s.ByName {
			return storage.Site{ID: node, Node: nodes.List[node]}
		}
		return storage.Site{ID: ids[node], Node: nodes.List[node]}
	}
	claim := s.needs[0].Claim
	switch {
	case class == "":
		s.why = Limit{Volume, "claim " + claim.Name + " gets no storage class, and no more free volumes match it"}
	case catalog.ClassOf(claim) == nil:
		s.why = Limit{Volume, "storage class " + class + " does not exist, and no more free volumes match claim " + claim.Name}
	case s.Supply == storage.Static:
		s.why = Limit{Volume, "no more free volumes of storage class " + class + " match claim " + claim.Name}
	default:
		s.why = Limit{Volume, "the published capacity of storage class " + class}
	}
	return s
}

func (p *problem) capByStock(ctx context.Context, s stock) {
	room := map[int32]int32{}
	for _, slot := range p.slots {
		id := s.site(slot.node).ID
		room[id] = min(room[id]+slot.fit, Max)
	}
	take := s.Take
	if slices.ContainsFunc(s.needs, func(n storage.Need) bool { return n.Shared }) {
		take = s.Try // all replicas will be at one site, which may be any
	}
	most := map[int32]int32{}
	for _, slot := range p.slots {
		site := s.site(slot.node)
		if _, known := most[site.ID]; !known && ctx.Err() == nil {
			most[site.ID] = take(site, s.needs, room[site.ID])
		}
	}
	p.Exact = p.Exact && len(most) == len(room)
	before := p.total
	p.cap(s.why, func(node int32) int32 { return most[s.site(node).ID] })

	clear(room)
	short := false
	for _, slot := range p.slots {
		id := s.site(slot.node).ID
		room[id] = min(room[id]+slot.fit, Max)
		short = short || room[id] > most[id]
	}
	if (short || p.total < before) && s.Contested() {
		p.Caveats.Add(caveat.OwnOrder)
	}
	switch {
	case !short:
	case len(room) == 1:
		p.capAll(most[s.site(p.slots[0].node).ID], s.why)
	default:
		p.rules = append(p.rules, &ration{stock: s, most: most, taken: map[int32]int32{}})
	}
}

// ration allows so many replicas at each of a stock's sites.
type ration struct {
	stock       stock
	most, taken map[int32]int32
}

func (r *ration) allows(node int32) bool {
	id := r.stock.site(node).ID
	return r.taken[id] < r.most[id]
}

func (r *ration) take(node int32) { r.taken[r.stock.site(node).ID]++ }

func (r *ration) reset() { clear(r.taken) }

func (r *ration) limit() Limit { return r.stock.why }

// stockDisplacedBy is the most replicas whose volumes one replica of another pod can use up.
func (r *Replica) stockDisplacedBy(other *Replica) (most int64) {
	for _, ours := range r.Needs {
		if ours.Shared && len(needsOf(other.Needs, ours.Class())) > 0 {
			return Max
		}
		var displaced int64
		for _, theirs := range needsOf(other.Needs, ours.Class()) {
			displaced = min(displaced+theirs.Size()/max(1, ours.Size())+1, Max)
		}
		most = max(most, displaced)
	}
	return most
}
