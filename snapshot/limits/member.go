package limits

import (
	"errors"
	"fmt"
	"time"
)

// ErrMemberTooLarge is a live member that is not read any further. It is no fault of a question's.
var ErrMemberTooLarge = errors.New("the cluster is too large to be read")

// MemberRetry is how long such a member is left alone.
const MemberRetry = 5 * time.Minute

// The most that one member may have. Kubernetes supports 5,000 nodes and 150,000 pods.
const (
	maxNodes       = 150_000
	maxPods        = 1_500_000
	maxMemberMiB   = 1024
	maxResponseMiB = 256
)

// CheckMember takes how many objects of one resource a member has, and the bytes that are kept of all its resources.
func CheckMember(resource string, objects int, bytes int64) error {
	switch {
	case resource == "nodes" && objects > maxNodes:
		return fmt.Errorf("%w: it has more than %d nodes", ErrMemberTooLarge, maxNodes)
	case resource == "pods" && objects > maxPods:
		return fmt.Errorf("%w: it has more than %d pods", ErrMemberTooLarge, maxPods)
	case bytes > maxMemberMiB<<20:
		return fmt.Errorf("%w: its objects take more than %d MiB, the last of them %s", ErrMemberTooLarge, maxMemberMiB, resource)
	}
	return nil
}

// CheckResponse takes the bytes of one page of a list, or of one event.
func CheckResponse(bytes int64) error {
	if bytes > maxResponseMiB<<20 {
		return fmt.Errorf("%w: its API server has sent more than %d MiB in one piece", ErrMemberTooLarge, maxResponseMiB)
	}
	return nil
}
