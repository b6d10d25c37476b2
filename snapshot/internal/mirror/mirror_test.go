package mirror

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
)

// slowStore takes its time over a list, as a large cluster's does.
type slowStore struct{}

func (slowStore) Trim(runtime.Object) struct{}      { return struct{}{} }
func (slowStore) Put(*Item[struct{}])               {}
func (slowStore) Delete(*Item[struct{}])            {}
func (slowStore) Replace([]*Item[struct{}], string) { time.Sleep(200 * time.Millisecond) }

// apiServer answers in the test's own process, and so in its made-up time. An answer stays open for as long as it says.
type apiServer func(query url.Values) (status int, body string, open time.Duration)

func (answer apiServer) RoundTrip(request *http.Request) (*http.Response, error) {
	status, body, open := answer(request.URL.Query())
	reader, writer := io.Pipe()
	go func() {
		defer func() { _ = writer.Close() }()
		fmt.Fprintln(writer, body)
		select {
		case <-time.After(open):
		case <-request.Context().Done():
		}
	}()
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: reader}, nil
}

// mirrorNodes runs until the test ends.
func mirrorNodes(t *testing.T, server apiServer) *Mirror {
	config := &rest.Config{WrapTransport: func(http.RoundTripper) http.RoundTripper { return server }}
	set, err := Connect(config, Settings{Name: "test", MaxStaleness: 2 * time.Second, Clock: clock.RealClock{}, OnStateChange: func() {}})
	if err != nil {
		t.Fatal(err)
	}
	m := Add(set, set.BuiltIn(corev1.SchemeGroupVersion, scheme.Codecs), Options{Resource: "nodes", Vital: true}, slowStore{})
	go set.Run(t.Context())
	return m
}

func TestAQuietClusterIsListedOnceAndThenWatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := make(chan string, 100)
		mirrorNodes(t, func(query url.Values) (int, string, time.Duration) {
			switch {
			case query.Has("sendInitialEvents"):
				requests <- "list"
				return http.StatusOK, `{"type": "BOOKMARK", "object": {"apiVersion": "v1", "kind": "Node",
					"metadata": {"resourceVersion": "7", "annotations": {"k8s.io/initial-events-end": "true"}}}}`, time.Hour
			case query.Has("limit"):
				return http.StatusOK, `{"apiVersion": "v1", "kind": "NodeList", "metadata": {"resourceVersion": "7"}}`, 0
			}
			requests <- "watch from " + query.Get("resourceVersion") + " for " + query.Get("timeoutSeconds")
			return http.StatusOK, "", time.Second
		})

		got := []string{<-requests, <-requests, <-requests}
		if want := []string{"list", "watch from 7 for 1", "watch from 7 for 1"}; !slices.Equal(got, want) {
			t.Errorf("the requests were %q, want %q", got, want)
		}
	})
}

func TestAServerThatFailsIsTriedLessAndLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := make(chan time.Time, 100)
		m := mirrorNodes(t, func(query url.Values) (int, string, time.Duration) {
			if query.Has("limit") {
				attempts <- time.Now()
			}
			return http.StatusServiceUnavailable, "", 0
		})

		last := <-attempts
		for _, seconds := range []float64{0.5, 1, 2, 4, 8, 12, 12} {
			next := <-attempts
			if pause := next.Sub(last).Seconds(); pause < seconds || pause > seconds*1.25 {
				t.Errorf("a pause of %.2f s, want %v s and up to a quarter more", pause, seconds)
			}
			last = next
		}
		if m.State() != Failing {
			t.Errorf("the state is %v, want Failing", m.State())
		}
	})
}
