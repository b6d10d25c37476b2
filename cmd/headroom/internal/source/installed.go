package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/server/fleet/shard"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// This file has a kubeconfig that turns out to be Karmada's, and so stands for the fleet.

// lookTimeout is how long a command tries to find out what is behind a kubeconfig, and then to reach the server.
const lookTimeout = 3 * time.Second

// controlPlane is a Karmada API server, as the user reaches it.
type controlPlane struct {
	config *rest.Config
	kube   kubernetes.Interface
}

// findControlPlane returns nil if the kubeconfig is a member's. The error is for a command that needs Karmada.
func (f *Flags) findControlPlane(ctx context.Context) (*controlPlane, error) {
	config, err := f.Kubeconfig.Load().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, cmp.Or(f.unnamed, err)
	} else if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	config.WarningHandler = rest.NoWarnings{}
	timeout := f.transport.timeout
	if f.unnamed == nil {
		timeout = min(cmp.Or(timeout, lookTimeout), lookTimeout) // reading the member will say what is wrong with it
	}
	if err := checkKarmada(ctx, config, timeout, "--kubeconfig or --context"); err != nil {
		return nil, err
	}
	config.Timeout = timeout
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	// A cluster may have Karmada's definitions without being its control plane.
	if nodes, err := kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1}); f.unnamed == nil && err == nil && len(nodes.Items) > 0 {
		return nil, nil
	}
	return &controlPlane{config, kube}, nil
}

// followKubeconfig points the flags at the installed server or else at the fleet, if the kubeconfig is Karmada's.
func (f *Flags) followKubeconfig(cmd *cobra.Command) error {
	plane, err := f.findControlPlane(cmd.Context())
	if plane == nil {
		if f.unnamed == nil {
			return nil
		}
		return err
	}
	if own := FirstChanged(cmd.Flags(), append(estimatorFlags, "kinds", "member-access")...); own != "" {
		err = errors.New(own + " is given")
	} else if err = f.useInstalled(cmd.Context(), plane); err == nil {
		return nil
	}
	cmd.PrintErrln("Reading the fleet without the installed server, since " + display.Clean(err.Error()) + ".")
	f.Whole, f.foundKarmada, f.Karmada = true, true, f.Kubeconfig
	if !cmd.Flags().Changed("member-access") {
		f.Config.ViaProxy = plane.hasProxy()
	}
	return nil
}

func (p *controlPlane) hasProxy() bool {
	served, err := p.kube.Discovery().ServerResourcesForGroupVersion(karmada.ClusterVersion.String())
	return err == nil && slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == "clusters/proxy" })
}

// useInstalled says why it cannot.
func (f *Flags) useInstalled(ctx context.Context, plane *controlPlane) error {
	selector := labels.Set{shard.ManagedBy: shard.Publisher}.String()
	services, err := plane.kube.CoreV1().Services(shard.DefaultNamespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	switch {
	case err != nil:
		return fmt.Errorf("its Services cannot be listed: %w", err)
	case len(services.Items) == 0:
		return errors.New("none has published a Service")
	case plane.config.Impersonate.UserName != "":
		return errors.New("the kubeconfig impersonates")
	}
	marks := services.Items[0].Annotations
	if marks[shard.SelectorAnnotation] != "" {
		return errors.New("each has only some of the clusters")
	}
	t := transport{timeout: f.transport.timeout, plaintext: marks[shard.CertificateAnnotation] == ""}
	if !t.plaintext {
		t.identity = plane.config
	}
	c, err := t.dial(marks[shard.AddressAnnotation])
	if err != nil {
		return err
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	// A server that knows the user has the last word on what they may do.
	if _, err := c.ListClusters(
		ctx,
		&headroompb.ListClustersRequest{PageSize: 1},
	); err != nil &&
		status.Code(err) != codes.PermissionDenied {
		return fmt.Errorf("%s gives no answer here (%s)", marks[shard.AddressAnnotation], status.Code(err))
	}
	f.Server, f.transport = marks[shard.AddressAnnotation], t
	return nil
}

// bearer gives each call the token that client-go would send the API server, whether that is from a file or from a plugin.
type bearer struct{ config *rest.Config }

func (b bearer) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	header := map[string]string{}
	sender, err := rest.HTTPWrappersForConfig(b.config, authorizationReader(header))
	if err != nil {
		return nil, err
	}
	request := &http.Request{URL: &url.URL{}, Header: http.Header{}}
	response, err := sender.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	return header, response.Body.Close()
}

// RequireTransportSecurity leaves that to --plaintext.
func (bearer) RequireTransportSecurity() bool { return false }

// authorizationReader takes that header from a request, and sends nothing.
type authorizationReader map[string]string

func (r authorizationReader) RoundTrip(request *http.Request) (*http.Response, error) {
	if value := request.Header.Get("Authorization"); value != "" {
		r["authorization"] = value
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}
