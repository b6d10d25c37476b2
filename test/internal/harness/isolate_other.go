//go:build !linux

package harness

import "testing"

// Isolate skips a test that needs a network namespace.
func Isolate(t *testing.T) bool {
	t.Skip("network namespaces need Linux")
	return false
}

// ResolveToLoopback is never reached here.
func ResolveToLoopback(*testing.T, string) {}
