package harness

import "testing"

func TestAClaimedBlockOfPortsIsNotClaimedAgain(t *testing.T) {
	own, err := ownPorts()
	Check(t, err)
	other, err := claimPorts()
	Check(t, err)
	Check(t, other.claim.Close())
	if other.first < own.first+blockSize && own.first < other.first+blockSize {
		t.Errorf("the blocks at %d and %d overlap", own.first, other.first)
	}
}
