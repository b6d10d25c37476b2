package server

import (
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr/funcr"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"k8s.io/klog/v2"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
)

// captureLog returns a function that gives all that has been logged since. It comes before the server starts.
func captureLog(t *testing.T) func() string {
	var mu sync.Mutex
	var log strings.Builder
	klog.SetLogger(funcr.New(func(_, line string) {
		mu.Lock()
		defer mu.Unlock()
		log.WriteString(line + "\n")
	}, funcr.Options{}))
	t.Cleanup(klog.ClearLogger)
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return log.String()
	}
}

// drill returns how a stream of the drill service ends, if that is before its first response.
func (f fixture) drill(t *testing.T, request proto.Message) error {
	stream, err := f.conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, headroompb.DrillService_Drill_FullMethodName)
	if err == nil {
		err = stream.SendMsg(request)
	}
	if err != nil {
		t.Fatal(err)
	}
	return stream.RecvMsg(&headroompb.DrillResponse{})
}

func TestAStreamIsValidatedRecoveredCountedAndLogged(t *testing.T) {
	logged := captureLog(t)
	f := serve(t, nodes(t, 1))

	wantStatus(t, f.drill(t, &headroompb.DrillRequest{Lose: []string{""}}), codes.InvalidArgument, "lose[0]")
	garbage := &emptypb.Empty{}
	garbage.ProtoReflect().SetUnknown([]byte{0x0a, 0x7f})
	wantStatus(t, f.drill(t, garbage), codes.InvalidArgument, "request")

	f.drills.headroom = nil // the handler now panics
	wantStatus(t, f.drill(t, &headroompb.DrillRequest{}), codes.Internal, "")
	_, err := f.api.ListHolds(t.Context(), &headroompb.ListHoldsRequest{})
	wantStatus(t, err, codes.OK, "")

	const labels = `grpc_method="Drill",grpc_service="headroom.v1alpha1.DrillService",grpc_type="server_stream"}`
	for _, want := range []string{`grpc_code="InvalidArgument",` + labels + " 2", `grpc_code="Internal",` + labels + " 1"} {
		if !strings.Contains(f.scrape(), "grpc_server_handled_total{"+want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	for _, want := range []string{`"finished call"`, `"grpc.method"="Drill"`, `"grpc.code"="Internal"`} {
		if !strings.Contains(logged(), want) {
			t.Errorf("the log lacks %s:\n%s", want, logged())
		}
	}
}
