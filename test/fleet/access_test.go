package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/faults/portrait"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// wantNarrowRights tries the server's own credentials on the control plane, and through its proxy in some members.
func (r *release) wantNarrowRights(t *testing.T, binding *harness.Object, members ...member) {
	own, err := clientcmd.RESTConfigFromKubeConfig(r.secret(t, "headroom-fleet-kubeconfig").Data["kubeconfig"])
	harness.Check(t, err)
	wantDenied := func(what string, err error) {
		t.Helper()
		if !apierrors.IsForbidden(err) && !strings.Contains(fmt.Sprint(err), "ValidatingAdmissionPolicy") {
			t.Errorf("%s: got %v, want a denial", what, err)
		}
	}
	for _, m := range append(members, member{}) {
		config := rest.CopyConfig(own)
		if m.name != "" {
			config.Host += "/apis/cluster.karmada.io/v1alpha1/clusters/" + m.name + "/proxy"
		}
		kube := kubernetes.NewForConfigOrDie(config)
		_, err := kube.CoreV1().Secrets(system).List(t.Context(), metav1.ListOptions{})
		wantDenied("listing Secrets at "+config.Host, err)
		_, err = kube.CoreV1().Secrets(system).Get(t.Context(), "headroom-fleet-token", metav1.GetOptions{})
		wantDenied("reading a Secret at "+config.Host, err)
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "real"}, Spec: stranger(t).Template.Spec}
		_, err = kube.CoreV1().Pods("default").Create(t.Context(), pod, metav1.CreateOptions{})
		wantDenied("creating a pod at "+config.Host, err)
		wantDenied("changing a binding at "+config.Host, kube.RESTClient().Patch(types.MergePatchType).
			AbsPath("/apis/work.karmada.io/v1alpha2/namespaces/default/resourcebindings", binding.GetName()).
			Body([]byte(`{"spec": {"replicas": 99}}`)).Do(t.Context()).Error())
		if m.name != "" {
			issued, err := kube.CoreV1().ServiceAccounts("headroom-dry-runs").CreateToken(t.Context(), "headroom", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
			harness.Check(t, err)
			direct := rest.AnonymousClientConfig(m.Config)
			direct.BearerToken = issued.Status.Token
			_, err = kubernetes.NewForConfigOrDie(direct).CoreV1().Pods("default").Create(t.Context(), pod, metav1.CreateOptions{})
			wantDenied("creating a pod with the token for dry runs", err)
		}
	}
}

// tenant returns a context with the token of an account that may reserve in one namespace.
func (r *release) tenant(t *testing.T, namespace string) context.Context {
	r.karmada.ApplyYAML(t, `{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: %[1]s, name: ci},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: headroom-reserve}, subjects: [{kind: ServiceAccount, name: ci}]}`, namespace)
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+r.karmada.Token(t, namespace, "ci"))
}

func (r *release) wantTenantsApart(t *testing.T) {
	const address = serviceHost + ":10352"
	ca := r.karmada.CA
	anonymous := harness.Dial(t, address, ca.ClientTLS())
	api := headroompb.NewHeadroomServiceClient(anonymous)
	reserve := func(ctx context.Context, name, namespace string) error {
		workload := portrait.Manifest(t, harness.Deployment(t, namespace, "secret-of-"+namespace, 1, "1"))
		_, err := api.Reserve(ctx, &headroompb.ReserveRequest{Name: name, Cluster: "m1", Replicas: 5, Workload: workload})
		return err
	}
	red, blue := r.tenant(t, "red"), r.tenant(t, "blue")
	harness.Eventually(t, func() error {
		return errors.Join(reserve(red, "launch-red", "red"), reserve(blue, "launch-blue", "blue"))
	})

	for what, err := range map[string]error{"reserving in red": reserve(blue, "other", "red"), "replacing red's": reserve(blue, "launch-red", "blue")} {
		if status.Code(err) != codes.PermissionDenied {
			t.Errorf("%s: blue got %v", what, err)
		}
	}
	if reply, _ := api.Release(blue, &headroompb.ReleaseRequest{Name: "launch-red", Cluster: "m1"}); reply.GetReleased() {
		t.Error("blue released red's reservation")
	}
	seen := func(ctx context.Context) string {
		list, err := api.ListReservations(ctx, &headroompb.ListReservationsRequest{Cluster: "m1"})
		harness.Check(t, err)
		holds, err := api.ListHolds(ctx, &headroompb.ListHoldsRequest{Cluster: "m1"})
		harness.Check(t, err)
		return fmt.Sprint(list, holds)
	}
	if reds, blues := seen(red), seen(blue); !strings.Contains(reds, "launch-red") || strings.Contains(reds, "blue") || strings.Contains(blues, "-red") {
		t.Errorf("red sees %s, and blue %s", reds, blues)
	}
	estimate, err := api.Estimate(blue, &headroompb.EstimateRequest{Cluster: "m1", Workload: portrait.Manifest(t, harness.Deployment(t, "blue", "web", 1, "1"))})
	if harness.Check(t, err); estimate.GetMaxReplicas() != 30 || strings.Contains(estimate.String(), "-red") {
		t.Errorf("want the room of 30, and nothing of red's: %v", estimate)
	}
	if reply, err := api.Release(red, &headroompb.ReleaseRequest{Name: "launch-red", Cluster: "m1"}); !reply.GetReleased() {
		t.Errorf("red could not release its own: %v", err)
	}

	nobody := harness.Dial(t, address, ca.ClientTLS(ca.Issue(t, harness.Subject{Name: "nobody"})))
	for _, method := range ownMethods(t) {
		for conn, want := range map[*grpc.ClientConn]codes.Code{nobody: codes.PermissionDenied, anonymous: codes.Unauthenticated} {
			if err := conn.Invoke(t.Context(), method, &emptypb.Empty{}, &emptypb.Empty{}); status.Code(err) != want {
				t.Errorf("%s: got %v, want %s", method, err, want)
			}
		}
	}
	ask := &karmadapb.MaxAvailableReplicasRequest{Cluster: "m1"}
	if _, err := karmadapb.NewEstimatorClient(nobody).MaxAvailableReplicas(t.Context(), ask); err != nil {
		t.Errorf("Karmada's method should need no role: %v", err)
	}
	if _, err := karmadapb.NewEstimatorClient(anonymous).MaxAvailableReplicas(blue, ask); status.Code(err) != codes.Unauthenticated {
		t.Errorf("Karmada's method should need a certificate: %v", err)
	}
}

// ownMethods lists those of Headroom's API.
func ownMethods(t *testing.T) (methods []string) {
	own := (&headroompb.ReserveRequest{}).ProtoReflect().Descriptor().ParentFile().Package()
	protoregistry.GlobalFiles.RangeFilesByPackage(own, func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				methods = append(methods, fmt.Sprintf("/%s/%s", service.FullName(), service.Methods().Get(j).Name()))
			}
		}
		return true
	})
	if len(methods) == 0 {
		t.Fatal("found no methods")
	}
	return methods
}
