package server

import (
	"bytes"
	"errors"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/estimator"
)

func TestTooManyFieldsAreRefusedHoweverTheTagsAreWritten(t *testing.T) {
	const assumedWorkloads, components = 3<<3 | byte(protowire.BytesType), 2<<3 | byte(protowire.BytesType)
	workload := bytes.Repeat([]byte{components, 0}, maxFields)
	for name, tag := range map[string][]byte{"shortest": {assumedWorkloads}, "padded": {assumedWorkloads | 0x80, 0}} {
		request := &guarded{message: &karmadapb.MaxAvailableReplicasRequest{}}
		err := newCodec().Unmarshal(mem.BufferSlice{mem.SliceBuffer(protowire.AppendBytes(tag, workload))}, request)
		if err != nil || !errors.Is(request.err, estimator.ErrTooLarge) {
			t.Errorf("with the %s tag, gRPC got %v and the request %v; want only a refusal of the request", name, err, request.err)
		}
	}
}
