package faults

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func wantModestMemory(t *testing.T, s *harness.Server) {
	t.Helper()
	wantMemoryWithin(t, s, 300)
}

func wantMemoryWithin(t *testing.T, s *harness.Server, megabytes float64) {
	t.Helper()
	peak := s.PeakMegabytes(t)
	t.Logf("the server has taken %.0f MB", peak)
	// The race detector takes several times the memory.
	if peak > megabytes && !hasRaceDetector(t) {
		t.Errorf("that is more than %.0f MB", megabytes)
	}
}

func TestNoManifestTakesMuchMemory(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: big}, spec: {containers: [%s]}}"
	list := func(item string, n int) string { return strings.Repeat(item+",", n) }
	padding := "\n# " + strings.Repeat("x", 1<<20)
	aliased := "{apiVersion: example.com/v1, kind: Farm, a: &a [" + list("{}", 1000) + "], b: [" + list("*a", 70) + "]}\n# " + strings.Repeat("x", 4000) + "\n---\n"
	for name, manifest := range map[string]string{
		"empty containers":          fmt.Sprintf(pod, list("{}", 690_000)),
		"fewer empty containers":    fmt.Sprintf(pod, list("{}", 99_000)),
		"null containers":           fmt.Sprintf(pod, list("~", 199_000)),
		"keys without values":       fmt.Sprintf(pod, "{"+list("a", 199_000)+"}"),
		"containers of a new kind":  "{apiVersion: example.com/v1, kind: Farm, metadata: {name: big}, spec: {template: {spec: {containers: [" + list("{}", 99_000) + "]}}}}",
		"aliases of a list":         fmt.Sprintf(pod, "&c {env: ["+list("{}", 5000)+"]},"+list("*c", 10_000)) + padding,
		"aliases of a string":       fmt.Sprintf(pod, "{args: [&s "+strings.Repeat("x", 1<<20)+","+list("*s", 60)+"]}"),
		"aliases in many documents": strings.Repeat(aliased, 90),
		"many pods":                 strings.Repeat("{spec: {containers: [{}]}}\n---\n", 28_000),
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, "--kubeconfig="+steadyMember(t).Kubeconfig)
			_, err := s.API.Estimate(t.Context(), &headroompb.EstimateRequest{Workload: &headroompb.Workload{Source: &headroompb.Workload_Manifest{Manifest: manifest}}})
			wantCode(t, "Estimate", err, codes.InvalidArgument)
			t.Logf("%.200v", err)
			wantModestMemory(t, s)
		})
	}
}

// upload sends a part of a 16 MB request, and returns when the server has given it up.
func upload(t *testing.T, client *http.Client, s *harness.Server, sent int) {
	const size = 16_000_000
	never, _ := io.Pipe()
	body := io.MultiReader(bytes.NewReader(binary.BigEndian.AppendUint32([]byte{0}, size)), bytes.NewReader(make([]byte, sent)), never)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+s.Address+karmadapb.Estimator_MaxAvailableReplicas_FullMethodName,
		struct {
			io.Reader
			io.Closer
		}{body, never})
	if err != nil {
		t.Error(err)
		return
	}
	request.Header.Set("Content-Type", "application/grpc")
	if response, err := client.Do(request); err == nil {
		_ = response.Body.Close()
	}
}

func TestUnfinishedUploadsHaveABoundAndADeadline(t *testing.T) {
	t.Parallel()
	s := serve(t, "--kubeconfig="+steadyMember(t).Kubeconfig)
	for uploads, sent := range map[int]int{64: 15_000_000, 1: 10} {
		var running sync.WaitGroup
		for range uploads {
			transport := &http.Transport{Protocols: &http.Protocols{}}
			transport.Protocols.SetUnencryptedHTTP2(true)
			defer transport.CloseIdleConnections()
			running.Go(func() { upload(t, &http.Client{Transport: transport}, s, sent) })
		}
		ended := make(chan struct{})
		go func() {
			running.Wait()
			close(ended)
		}()
		harness.Await(t, "whether all uploads have ended", true, func() bool {
			if got := s.Ask(t, web(t)); got != room {
				t.Fatalf("meanwhile Karmada got %d, want %d", got, room)
			}
			select {
			case <-ended:
				return true
			default:
				return false
			}
		})
	}
	wantModestMemory(t, s)
}
