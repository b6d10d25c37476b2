package server

import (
	"context"
	"strings"

	"buf.build/go/protovalidate"
	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	validation "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/protovalidate"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/selector"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/snapshot/contain"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// interceptors are the same for unary calls and for streams, and run outermost first. Karmada's calls log a fuller line of
// their own (recent.go), and recover to -1 rather than to an error (karmada.go).
func (s *Server) interceptors() (unary, stream grpc.ServerOption) {
	ownAPI := selector.MatchFunc(func(_ context.Context, call interceptors.CallMeta) bool {
		return strings.HasPrefix(call.Service, "headroom.")
	})
	logger := logging.LoggerFunc(logCall)
	onFinish := logging.WithLogOnEvents(logging.FinishCall)
	toStatus := recovery.WithRecoveryHandler(func(p any) error { return statusOf(contain.Logged(p)) })
	unary = grpc.ChainUnaryInterceptor(
		s.metrics.grpc.UnaryServerInterceptor(),
		selector.UnaryServerInterceptor(logging.UnaryServerInterceptor(logger, onFinish), ownAPI),
		recovery.UnaryServerInterceptor(toStatus),
		selector.UnaryServerInterceptor(s.authorizeCall, ownAPI),
		selector.UnaryServerInterceptor(validation.UnaryServerInterceptor(protovalidate.GlobalValidator), ownAPI),
	)
	stream = grpc.ChainStreamInterceptor(
		endingWith(wait.ContextForChannel(s.streamsEnd)),
		selector.StreamServerInterceptor(guardStream, ownAPI),
		s.metrics.grpc.StreamServerInterceptor(),
		selector.StreamServerInterceptor(logging.StreamServerInterceptor(logger, onFinish), ownAPI),
		recovery.StreamServerInterceptor(toStatus),
		selector.StreamServerInterceptor(s.authorizeStream, ownAPI),
		selector.StreamServerInterceptor(validation.StreamServerInterceptor(protovalidate.GlobalValidator), ownAPI),
	)
	return unary, stream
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
			fields[i] = limits.Printable(text)
		}
	}
	if level >= logging.LevelError {
		klog.InfoS(message, fields...)
	} else {
		klog.V(2).InfoS(message, fields...)
	}
}
