package snapshot

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestNodesThatShareAKindKeepTheirOwnLabels(t *testing.T) {
	const host = corev1.LabelHostname
	all := []metav1.ObjectMeta{
		{Name: "a", Labels: map[string]string{host: "a", "disk/node": "a", "pool": "p"}},
		{Name: "b", Labels: map[string]string{host: "ip-10-0-0-1", "disk/node": "b", "pool": "p"}},
		{Name: "c", Labels: map[string]string{host: "", "disk/node": "c", "pool": "p"}},
		{Name: "d", Labels: map[string]string{host: "d", "disk/node": "a", "pool": "p"}},
		{Name: "p", Labels: map[string]string{"disk/node": "", "pool": "p"}},
		{Name: "q", Labels: map[string]string{"disk/node": "", "pool": "p"}},
		{Name: "bare"},
	}
	var nodes []*Node
	var reused NodeObjects
	for _, meta := range all {
		n := nodeOf(&corev1.Node{ObjectMeta: meta})
		nodes = append(nodes, n)
		for _, object := range []*corev1.Node{n.Object(), reused.Of(n)} {
			if object.Name != meta.Name || !maps.Equal(object.Labels, meta.Labels) {
				t.Errorf("%s comes back as %s with %v", meta.Name, object.Name, object.Labels)
			}
		}
		for _, key := range []string{host, "disk/node", "pool", "other"} {
			want, has := meta.Labels[key]
			if got, found := n.Lookup(key); got != want || found != has {
				t.Errorf("%s has %s=%q (%v), want %q (%v)", meta.Name, key, got, found, want, has)
			}
		}
	}
	if nodes[0].NodeKind != nodes[1].NodeKind || nodes[0].NodeKind != nodes[2].NodeKind {
		t.Error("nodes that differ only by name do not share a kind")
	}
	if nodes[0].equal(nodeOf(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{host: "x", "disk/node": "a", "pool": "p"}}})) {
		t.Error("a new hostname is no change")
	}
}
