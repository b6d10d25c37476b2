package server

import (
	"context"
	"strings"

	"google.golang.org/grpc/metadata"

	"github.com/headroom-k8s/headroom/snapshot"
)

// workloadOf reads a call's "object" metadata, and reports whether it had any. Metadata that cannot
// be understood names no workload.
func workloadOf(ctx context.Context) (workload snapshot.Ref, present bool) {
	values := metadata.ValueFromIncomingContext(ctx, "object")
	if len(values) == 0 || values[0] == "" {
		return workload, false
	}
	return parseObject(values[0]), true
}

// parseObject reads "kind=KIND, name=NAMESPACE/NAME". A cluster-scoped workload has no namespace.
func parseObject(text string) snapshot.Ref {
	kind, name, _ := strings.Cut(text, ",")
	kind, hasKind := strings.CutPrefix(kind, "kind=")
	name, hasName := strings.CutPrefix(strings.TrimLeft(name, " "), "name=")
	ref := snapshot.Ref{Kind: kind, Name: name}
	if namespace, name, namespaced := strings.Cut(name, "/"); namespaced {
		ref.Namespace = namespace
		ref.Name = name
	}
	if !hasKind || !hasName || !wellFormed(ref) || len(text) > 512 {
		return snapshot.Ref{}
	}
	return ref
}

// wellFormed reports whether a name is fit for a request's path and for a log.
func wellFormed(ref snapshot.Ref) bool {
	segment := func(s string, most int) bool {
		return len(s) <= most && s != "." && s != ".." &&
			!strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' || r == '/' || r == '%' })
	}
	named := ref.Kind != "" && ref.Name != ""
	return named && segment(ref.Kind, 63) && segment(ref.Group, 253) && segment(ref.Namespace, 63) && segment(ref.Name, 253)
}
