package server

import (
	"context"

	"buf.build/go/protovalidate"
	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	validation "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/protovalidate"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"google.golang.org/grpc"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/snapshot/contain"
)

// interceptors run outermost first. Karmada's calls log a fuller line of their own (recent.go),
// and recover to -1 rather than to an error (karmada.go).
func (s *Server) interceptors() []grpc.UnaryServerInterceptor {
	return []grpc.UnaryServerInterceptor{
		s.metrics.grpc.UnaryServerInterceptor(),
		forOwnAPI(logging.UnaryServerInterceptor(logging.LoggerFunc(logCall), logging.WithLogOnEvents(logging.FinishCall))),
		recovery.UnaryServerInterceptor(recovery.WithRecoveryHandler(func(p any) error { return statusOf(contain.Logged(p)) })),
		forOwnAPI(validation.UnaryServerInterceptor(protovalidate.GlobalValidator)),
	}
}

func forOwnAPI(intercept grpc.UnaryServerInterceptor) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, call *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		switch call.Server.(type) {
		case *headroomService, *fleetService, *drillService:
			return intercept(ctx, request, call, handle)
		}
		return handle(ctx, request)
	}
}

// endingWith ends the context of every stream when another ends.
func endingWith(all context.Context) grpc.StreamServerInterceptor {
	return func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		ctx, cancel := context.WithCancel(stream.Context())
		defer cancel()
		defer context.AfterFunc(all, cancel)()
		return handle(server, &middleware.WrappedServerStream{ServerStream: stream, WrappedContext: ctx})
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
