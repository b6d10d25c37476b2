package autoscaling

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/kubernetes/pkg/util/taints"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

// DeclaredPool is an operator's description of a pool. With the name of one that has been discovered, it only says what
// that one's nodes are like.
type DeclaredPool struct {
	Name string `json:"name"`
	// Clusters names the members that have it. If it is empty, all do.
	Clusters []string `json:"clusters"`
	// Labels pick the nodes that it has now, and are given to new ones.
	Labels map[string]string `json:"labels"`
	Taints []corev1.Taint    `json:"taints"`
	// Allocatable may be empty for a pool that has a node.
	Allocatable corev1.ResourceList `json:"allocatable"`
	// MaxNodes is nil for no limit.
	MaxNodes *int32 `json:"maxNodes"`
}

// LoadDeclared reads a file with a list of pools. An empty path has none.
func LoadDeclared(path string) (pools []DeclaredPool, err error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := yaml.UnmarshalStrict(data, &pools); err != nil {
		return nil, fmt.Errorf("%s must be a list of pools: %w", path, err)
	}
	for i, p := range pools {
		if err := p.check(); err != nil {
			return nil, fmt.Errorf("%s: pool %d: %w", path, i+1, err)
		}
	}
	return pools, nil
}

func (p *DeclaredPool) check() error {
	switch {
	case p.Name == "":
		return errors.New("it needs a name")
	case len(p.Labels) == 0:
		return errors.New("it needs labels, by which its nodes are told from others")
	case ptr.Deref(p.MaxNodes, 0) < 0 || len(quota.IsNegative(p.Allocatable)) > 0:
		return errors.New("maxNodes and allocatable cannot be negative")
	case len(p.Allocatable) > 0 && (p.Allocatable.Cpu().IsZero() || p.Allocatable.Memory().IsZero()):
		return errors.New("allocatable needs cpu and memory")
	}
	var err error
	for _, taint := range p.Taints {
		err = cmp.Or(err, taints.CheckTaintValidation(taint))
	}
	return err
}

// In returns those of some pools that a member has.
func In(cluster string, pools []DeclaredPool) []DeclaredPool {
	return slices.DeleteFunc(slices.Clone(pools), func(p DeclaredPool) bool {
		return cluster != "" && len(p.Clusters) > 0 && !slices.Contains(p.Clusters, cluster)
	})
}

func (m *Member) addDeclared(pools []*Pool, memory Memory) []*Pool {
	for _, d := range m.Declared {
		var kinds []*Kind
		if len(d.Allocatable) > 0 {
			kinds = []*Kind{described(d.Name, d.Allocatable, d.Labels, d.Taints)}
		}
		i := slices.IndexFunc(pools, func(p *Pool) bool { return p.Name == d.Name })
		if i < 0 {
			i, pools = len(pools), append(pools, m.declaredPool(d, memory))
		}
		if len(pools[i].Kinds) == 0 {
			pools[i].Kinds = kinds
		}
	}
	return pools
}

func (m *Member) declaredPool(d DeclaredPool, memory Memory) *Pool {
	var nodes []int
	selector := labels.SelectorFromValidatedSet(d.Labels)
	for i, node := range m.Nodes {
		if selector.Matches(node.Labels) {
			nodes = append(nodes, i)
		}
	}
	p := &Pool{Name: d.Name, Source: Declared, Size: m.started(nodes), Kinds: smallest(memory.remember(d.Name, m.kindsOf(nodes)))}
	if d.MaxNodes != nil {
		p.Left = map[corev1.ResourceName]int64{NodeCount: int64(max(0, int(*d.MaxNodes)-len(nodes)))}
	}
	return p
}
