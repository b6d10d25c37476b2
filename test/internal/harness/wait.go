package harness

import (
	"fmt"
	"testing"
	"time"
)

// Patience is how long a test waits for something that must happen. It suits a busy machine.
const Patience = 90 * time.Second

const pollInterval = 20 * time.Millisecond

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually polls until check returns nil, and ends the test with its last error after [Patience].
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(pollInterval) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
	}
}

// Await polls until get returns want. The failure names the value as what.
func Await[T comparable](t testing.TB, what string, want T, get func() T) {
	t.Helper()
	Eventually(t, func() error {
		if got := get(); got != want {
			return fmt.Errorf("%s is %v, want %v", what, got, want)
		}
		return nil
	})
}

// Stays polls for the whole period, and ends the test as soon as get returns anything but want.
func Stays[T comparable](t testing.TB, what string, period time.Duration, want T, get func() T) {
	t.Helper()
	for deadline := time.Now().Add(period); ; time.Sleep(pollInterval) {
		if got := get(); got != want {
			t.Fatalf("%s is %v, want it to stay %v", what, got, want)
		}
		if time.Now().After(deadline) {
			return
		}
	}
}
