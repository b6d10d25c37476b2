package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// readFiles reads dumps.
func readFiles(cmd *cobra.Command, paths []string) (*fleet, error) {
	f := newFleet()
	if err := source.EachFile(cmd, paths, func(name string, r io.Reader) error { return manifest.Read(name, r, f.add) }); err != nil {
		return nil, err
	}
	if len(f.clusters)+len(f.policies)+len(f.bindings)+len(f.services) == 0 {
		return nil, errors.New("found no Cluster, policy, binding or Service: dump them from the Karmada API server, not from a member")
	}
	return f, nil
}

// readControlPlane lists each kind in every namespace. Only Clusters must be readable.
func readControlPlane(ctx context.Context, client dynamic.Interface) (*fleet, error) {
	f := newFleet()
	for _, k := range kinds {
		err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.Resource(k.resource).List(ctx, options)
		}).EachListItem(ctx, metav1.ListOptions{}, f.add)
		name := k.resource.GroupResource()
		switch optional := k.resource.Group != karmada.ClusterVersion.Group; {
		case err == nil:
		case apierrors.IsNotFound(err) && !optional:
			return nil, fmt.Errorf("this API server has no %s: point --kubeconfig or --context at the Karmada API server", name)
		case apierrors.IsNotFound(err):
			f.unread = append(f.unread, fmt.Sprintf("Not checked: %s, which this API server lacks.", name))
		case apierrors.IsForbidden(err) && optional:
			f.unread = append(f.unread, fmt.Sprintf("Not checked: %s, which you may not list.", name))
		default:
			return nil, fmt.Errorf("listing %s: %w", name, err)
		}
	}
	return f, nil
}
