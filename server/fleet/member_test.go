package fleet

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/contain"
)

func newTestMember() *Member {
	m := &Member{patience: time.Second}
	m.setReading(reading{estimator: estimator.New(snapshot.New(), estimator.Options{})})
	return m
}

func TestAPanicIsAnErrorForItsOwnCallOnly(t *testing.T) {
	m := newTestMember()
	if _, err := Ask(t.Context(), m, func(*estimator.Estimator) (int, error) { panic("broken") }); !errors.Is(err, contain.ErrPanic) {
		t.Errorf("got %v, want an internal error", err)
	}
	if n, err := Ask(t.Context(), m, func(*estimator.Estimator) (int, error) { return 7, nil }); n != 7 || err != nil {
		t.Errorf("the next call got %d, %v", n, err)
	}
}

func TestAMemberThatHangsPilesUpOnlySoManyCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMember()
		release := make(chan struct{})
		hang := func(*estimator.Estimator) (int, error) {
			<-release
			return 1, nil
		}
		began := time.Now()
		for range 2 * maxCalls {
			if _, err := Ask(t.Context(), m, hang); !errors.Is(err, ErrStuck) {
				t.Fatalf("got %v, want %v", err, ErrStuck)
			}
		}
		if waited := time.Since(began); waited != maxCalls*m.patience {
			t.Errorf("the calls waited %v in all, want only the first %d to wait", waited, maxCalls)
		}
		close(release)
		synctest.Wait()
		if n, err := Ask(t.Context(), m, hang); n != 1 || err != nil {
			t.Errorf("once it is free, a call got %d, %v", n, err)
		}
		time.Sleep(workerLinger)
	})
}
