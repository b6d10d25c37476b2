package mirror

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// slowStore takes its time over a list, as a large cluster's does.
type slowStore struct{}

func (slowStore) Trim(runtime.Object) struct{}      { return struct{}{} }
func (slowStore) Put(*Item[struct{}])               {}
func (slowStore) Delete(*Item[struct{}])            {}
func (slowStore) Replace([]*Item[struct{}], string) { time.Sleep(200 * time.Millisecond) }

func TestAQuietClusterIsListedOnceAndThenWatched(t *testing.T) {
	requests := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		query := r.URL.Query()
		if query.Has("sendInitialEvents") {
			requests <- "list"
			fmt.Fprintln(w, `{"type": "BOOKMARK", "object": {"apiVersion": "v1", "kind": "Node",
				"metadata": {"resourceVersion": "7", "annotations": {"k8s.io/initial-events-end": "true"}}}}`)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			return
		}
		if query.Has("limit") {
			fmt.Fprintln(w, `{"apiVersion": "v1", "kind": "NodeList", "metadata": {"resourceVersion": "7"}}`)
			return
		}
		requests <- "watch from " + query.Get("resourceVersion") + " for " + query.Get("timeoutSeconds")
		w.(http.Flusher).Flush()
		time.Sleep(time.Second)
	}))
	defer server.Close()
	connection, err := Connect("test", &rest.Config{Host: server.URL}, 2*time.Second)
	if err != nil {
		t.Fatal(err)
	}
	client, err := connection.BuiltIn(corev1.SchemeGroupVersion, nil)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { New(connection, client, "nodes", "", slowStore{}).Run(ctx) })

	if got, want := []string{<-requests, <-requests, <-requests}, []string{"list", "watch from 7 for 1", "watch from 7 for 1"}; !slices.Equal(got, want) {
		t.Errorf("the requests were %q, want %q", got, want)
	}
}
