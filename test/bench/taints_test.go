package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// BenchmarkTaints serves dumps of nodes, since an estimate does not visit pods.
func BenchmarkTaints(b *testing.B) {
	fmt.Printf("\nA plain estimate against the no-op, on %d nodes\n", *nodeCount)
	for _, layout := range []struct {
		name  string
		taint func(int) string
	}{
		{"five pools", fivePools},
		{"no taints", func(int) string { return "" }},
		{"a different taint on every node", func(node int) string { return fmt.Sprint("taint", node) }},
	} {
		s := startHeadroom(b, "--from-file="+cluster{*nodeCount, layout.taint}.dumpNodes(b))
		times := alternate(b, s.noOp, s.plain(""))
		row(layout.name, "%v, %s the no-op's %v", micro(times[1].median()), ratio(times[1].median(), times[0].median()), micro(times[0].median()))
		s.Kill()
	}
}

// dumpNodes returns the path of a file that has the nodes.
func (c cluster) dumpNodes(b *testing.B) string {
	var dump strings.Builder
	for i := range c.nodes {
		dump.WriteString(harness.JSON(b, harness.ToObject(b, c.node(i))))
	}
	return harness.WriteFile(b, "nodes.json", []byte(dump.String()))
}
