package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/headroom-k8s/headroom/estimator"
)

const (
	// maxMessageBytes and maxFields bound what is decoded. Decoding costs memory by the field.
	maxMessageBytes = 4 << 20
	maxFields       = 400_000
	// maxReadBytes is the size up to which a larger message is still read, so that it can get -1.
	maxReadBytes = 16 << 20
)

// guarded is a request on its way through the codec. gRPC turns a codec's error into a status at
// once, so the error travels here instead.
type guarded struct {
	message proto.Message
	size    int
	err     error
}

// guard has undecodable answer the unary calls of a service whose request cannot be decoded.
func guard(
	service grpc.ServiceDesc,
	undecodable func(ctx context.Context, method string, err error) (proto.Message, error),
) *grpc.ServiceDesc {
	service.Methods = slices.Clone(service.Methods)
	for i, method := range service.Methods {
		handler := func(server any, ctx context.Context, decode func(any) error, next grpc.UnaryServerInterceptor) (any, error) {
			var request guarded
			response, err := method.Handler(server, ctx, func(message any) error {
				request.message = message.(proto.Message)
				defer uploaded(ctx)
				return cmp.Or(decode(&request), request.err)
			}, next)
			answered(ctx, request.size)
			if request.err != nil {
				return undecodable(ctx, method.MethodName, request.err)
			}
			return response, err
		}
		service.Methods[i].Handler = handler
	}
	return &service
}

// guardStream does for a stream what guard does for a unary call.
func guardStream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	return handle(server, guardedStream{stream})
}

// guardedStream is a call of our own API that has one request, and many responses.
type guardedStream struct{ grpc.ServerStream }

func (s guardedStream) RecvMsg(message any) error {
	request := guarded{message: message.(proto.Message)}
	err := s.ServerStream.RecvMsg(&request)
	uploaded(s.Context())
	answered(s.Context(), request.size)
	if request.err != nil {
		return statusOf(request.err)
	}
	return err
}

func refuseUndecodable(_ context.Context, _ string, err error) (proto.Message, error) {
	return nil, statusOf(err)
}

// codec is gRPC's own, but for guarded requests.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(grpcproto.Name)} }

func (c codec) Unmarshal(data mem.BufferSlice, target any) error {
	request, ok := target.(*guarded)
	if !ok {
		return c.CodecV2.Unmarshal(data, target)
	}
	request.size = data.Len()
	switch size := request.size; {
	case size > maxMessageBytes:
		request.err = fmt.Errorf("%w: the message has %d bytes, and the limit is %d", estimator.ErrTooLarge, size, maxMessageBytes)
	case size > maxFields && countFields(data.Materialize(), request.message.ProtoReflect().Descriptor()) > maxFields:
		request.err = fmt.Errorf("%w: the message has more than %d fields", estimator.ErrTooLarge, maxFields)
	default:
		if err := c.CodecV2.Unmarshal(data, request.message); err != nil {
			request.err = invalidf("request", "%v", err)
		}
	}
	return nil
}

// countFields counts the fields of a message and of those within it, up to any fault in the
// encoding. No request type contains itself.
func countFields(data []byte, message protoreflect.MessageDescriptor) (n int) {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		n++
		if field := message.Fields().ByNumber(number); field != nil && field.Message() != nil && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(data) // a tag may be padded
			inner, _ := protowire.ConsumeBytes(data[tag:])
			n += countFields(inner, field.Message())
		}
		data = data[size:]
	}
	return n
}
