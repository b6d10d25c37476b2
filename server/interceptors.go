package server

import (
	"context"
	"fmt"
	"runtime/debug"

	"buf.build/go/protovalidate"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	validation "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/protovalidate"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/selector"
	"google.golang.org/grpc"
	"k8s.io/klog/v2"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
)

// interceptors run outermost first. Karmada's calls log a fuller line of their own (recent.go),
// and recover to -1 rather than to an error (karmada.go).
func (s *Server) interceptors() []grpc.UnaryServerInterceptor {
	ours := selector.MatchFunc(func(_ context.Context, call interceptors.CallMeta) bool {
		return call.Service == headroompb.HeadroomService_ServiceDesc.ServiceName
	})
	return []grpc.UnaryServerInterceptor{
		s.metrics.grpc.UnaryServerInterceptor(),
		selector.UnaryServerInterceptor(logging.UnaryServerInterceptor(logging.LoggerFunc(logCall), logging.WithLogOnEvents(logging.FinishCall)), ours),
		recovery.UnaryServerInterceptor(recovery.WithRecoveryHandler(func(p any) error { return statusOf(recovered(p)) })),
		selector.UnaryServerInterceptor(validation.UnaryServerInterceptor(protovalidate.GlobalValidator), ours),
	}
}

func logCall(_ context.Context, level logging.Level, message string, fields ...any) {
	for i, field := range fields {
		if text, ok := field.(string); ok {
			fields[i] = printable(text)
		}
	}
	if level >= logging.LevelError {
		klog.InfoS(message, fields...)
	} else {
		klog.V(2).InfoS(message, fields...)
	}
}

// recovered logs a panic, and returns it as an error.
func recovered(p any) error {
	err := fmt.Errorf("internal error: %s", printable(fmt.Sprint(p)))
	klog.ErrorS(err, "Recovered from a panic", "stack", string(debug.Stack()))
	return err
}
