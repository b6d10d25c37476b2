package server

import (
	"bytes"
	"errors"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/estimator"
)

// receive reads a request as the server does.
func receive(t *testing.T, data []byte, message proto.Message) error {
	request := &guarded{message: message}
	if err := newCodec().Unmarshal(mem.BufferSlice{mem.SliceBuffer(data)}, request); err != nil {
		t.Fatalf("gRPC was told of %v, and would fail the call", err)
	}
	return request.err
}

func TestTooManyFieldsAreRefusedHoweverTheyAreWritten(t *testing.T) {
	const assumedWorkloads = 3<<3 | uint64(protowire.BytesType)
	// The generated decoder keeps only the low 32 bits of a field's number.
	for name, tag := range map[string]uint64{"plainly": assumedWorkloads, "with stray high bits": assumedWorkloads | 1<<35} {
		empty := append(protowire.AppendVarint(nil, tag), 0)
		if err := receive(t, bytes.Repeat(empty, maxFields+1), &karmadapb.MaxAvailableReplicasRequest{}); !errors.Is(err, estimator.ErrTooLarge) {
			t.Errorf("written %s: got %v, want a refusal", name, err)
		}
	}
}

func FuzzTheGeneratedDecoderReadsWhatTheStandardOneWrites(f *testing.F) {
	for _, data := range recorded(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = receive(t, data, &karmadapb.MaxAvailableReplicasRequest{}) // must not panic
		want, got := &karmadapb.MaxAvailableReplicasRequest{}, &karmadapb.MaxAvailableReplicasRequest{}
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, want) != nil {
			return
		}
		written, err := proto.Marshal(want)
		if err = errors.Join(err, receive(t, written, got)); err != nil || !proto.Equal(want, got) {
			t.Errorf("got %v and %v, want %v", got, err, want)
		}
	})
}
