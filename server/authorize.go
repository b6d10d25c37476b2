package server

import (
	"context"
	"crypto/tls"
	"slices"
	"strings"

	"buf.build/go/protovalidate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/internal/access"
)

// This file says what each call of our own API needs, and what a tenant is shown of its response.

// tlsOf is nil for a call in plaintext.
func tlsOf(ctx context.Context) *tls.ConnectionState {
	if caller, ok := peer.FromContext(ctx); ok {
		if info, secured := caller.AuthInfo.(credentials.TLSInfo); secured {
			return &info.State
		}
	}
	return nil
}

func hasCertificate(ctx context.Context) bool {
	state := tlsOf(ctx)
	return state != nil && len(state.VerifiedChains) > 0
}

// turnAway refuses, before its request is read, a call that a handshake would have refused had it not allowed for tokens.
func turnAway(ctx context.Context, call *tap.Info) error {
	switch {
	case hasCertificate(ctx), strings.HasPrefix(call.FullMethodName, "/grpc."):
		return nil
	case strings.HasPrefix(call.FullMethodName, "/"+karmadapb.Estimator_ServiceDesc.ServiceName):
		return status.Error(codes.Unauthenticated, "Karmada's methods need a client certificate")
	case len(call.Header.Get("authorization")) == 0:
		return statusOf(access.ErrUnauthenticated)
	}
	return nil
}

type callerKey struct{}

// callerOf is nil on a server that lets anybody do anything.
func callerOf(ctx context.Context) *access.Caller {
	caller, _ := ctx.Value(callerKey{}).(*access.Caller)
	return caller
}

// pass is one call's permission.
type pass struct {
	caller *access.Caller
	// shown is nil if the caller sees all namespaces.
	shown sets.Set[string]
}

// admit lets a call in if its caller may view some namespace, and may do what the request asks in each that it names.
func (s *Server) admit(ctx context.Context, request proto.Message) (p pass, err error) {
	p.caller, err = s.gate.Identify(ctx, tlsOf(ctx), metadata.ValueFromIncomingContext(ctx, "authorization"))
	if err != nil {
		return p, statusOf(err)
	}
	verb := access.View
	switch request.(type) {
	case *headroompb.ReserveRequest, *headroompb.ReleaseRequest:
		verb = access.Reserve
	case *headroompb.DrillRequest: // it names what would not run, whoever's that is
		return p, statusOf(p.caller.May(ctx, access.Drill, ""))
	}
	if p.shown, err = p.caller.Namespaces(ctx, verb); p.shown == nil {
		return p, statusOf(err)
	}
	if protovalidate.Validate(request) != nil {
		return p, statusOf(err) // it is not fit to be decoded, and the next interceptor says why
	}
	for _, namespace := range namespacesOf(request, s.fleet) {
		if err = p.caller.May(ctx, verb, namespace); err != nil {
			break
		}
		p.shown.Insert(namespace)
	}
	return p, statusOf(err)
}

// namespacesOf lists those that a request is about. What cannot be decoded is left for its handler to refuse.
func namespacesOf(request proto.Message, f *fleet.Fleet) (namespaces []string) {
	switch r := request.(type) {
	case interface{ GetWorkload() *headroompb.Workload }:
		if subject, err := decodeSubject(r.GetWorkload(), f.Kinds()); err == nil {
			return []string{subject.Namespace}
		}
	case *headroompb.PlaceTogetherRequest:
		submissions, _, _ := decodeTogether(r, f.Kinds())
		for _, submitted := range submissions {
			namespaces = append(namespaces, submitted.Namespace)
		}
	case *headroompb.ExplainBindingRequest:
		return []string{decodeRef(r.GetWorkload(), metav1.NamespaceDefault).Namespace}
	case *headroompb.GetStatusRequest:
		if r.GetNamespace() != "" {
			return []string{r.GetNamespace()}
		}
	}
	return namespaces
}

// redact takes what belongs to other namespaces out of a response.
func (p pass) redact(response proto.Message) {
	if p.shown == nil {
		return
	}
	switch r := response.(type) {
	case *headroompb.EstimateResponse:
		r.Holds = ofWorkloadsIn(p.shown, r.GetHolds())
	case *headroompb.ListHoldsResponse:
		r.Holds = ofWorkloadsIn(p.shown, r.GetHolds())
	case *headroompb.ListRecentEstimatesResponse:
		r.Estimates = ofWorkloadsIn(p.shown, r.GetEstimates())
	case *headroompb.ListReservationsResponse:
		r.Reservations = slices.DeleteFunc(
			r.GetReservations(),
			func(r *headroompb.Reservation) bool { return !p.shown.Has(r.GetNamespace()) },
		)
	case *headroompb.GetStatusResponse:
		r.Workloads = ofWorkloadsIn(p.shown, r.GetWorkloads())
		r.Reservations = slices.DeleteFunc(r.GetReservations(), func(r *headroompb.ShrunkReservation) bool {
			return !p.shown.Has(r.GetReservation().GetNamespace())
		})
	case *headroompb.GetResourceModelResponse:
		for _, part := range r.GetPartitions() {
			part.Namespaces = slices.DeleteFunc(
				part.GetNamespaces(),
				func(n *headroompb.NamespaceUsage) bool { return !p.shown.Has(n.GetName()) },
			)
		}
	}
}

func ofWorkloadsIn[T interface {
	GetWorkload() *headroompb.WorkloadReference
}](namespaces sets.Set[string], all []T) []T {
	return slices.DeleteFunc(all, func(each T) bool { return !namespaces.Has(each.GetWorkload().GetNamespace()) })
}

func (s *Server) authorizeCall(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if s.gate == nil {
		return handle(ctx, request)
	}
	p, err := s.admit(ctx, request.(proto.Message))
	if err != nil {
		return nil, err
	}
	response, err := handle(context.WithValue(ctx, callerKey{}, p.caller), request)
	if err == nil {
		p.redact(response.(proto.Message))
	}
	return response, err
}

func (s *Server) authorizeStream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if s.gate == nil {
		return handle(server, stream)
	}
	return handle(server, &authorizedStream{ServerStream: stream, server: s})
}

// authorizedStream has one request, and many responses.
type authorizedStream struct {
	grpc.ServerStream
	server *Server
	pass   pass
}

func (a *authorizedStream) RecvMsg(request any) (err error) {
	if err = a.ServerStream.RecvMsg(request); err == nil {
		a.pass, err = a.server.admit(a.Context(), request.(proto.Message))
	}
	return err
}

func (a *authorizedStream) SendMsg(response any) error {
	a.pass.redact(response.(proto.Message))
	return a.ServerStream.SendMsg(response)
}
