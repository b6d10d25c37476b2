package mirror

import (
	"context"
	"encoding/json"
	"path"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

const discoveryTimeout = 10 * time.Second

// endpoint is where a resource is served.
type endpoint struct {
	client   rest.Interface
	resource string
}

// request starts a GET of the mirror's resource, which it first looks up if only its kind is known.
func (m *Mirror) request(ctx context.Context) (*rest.Request, error) {
	e := m.endpoint.Load()
	if e == nil {
		var err error
		e, err = m.connection.discover(ctx, m.kind)
		if err != nil {
			return nil, err
		}
		m.endpoint.Store(e)
	}
	return e.client.Get().Resource(e.resource), nil
}

// discover asks about one group only, since a cluster may have hundreds. A kind that is not served
// is a NotFound error.
func (c *Connection) discover(ctx context.Context, kind schema.GroupVersionKind) (*endpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	versions, err := c.versionsOf(ctx, kind.GroupVersion())
	if err != nil {
		return nil, err
	}
	for _, version := range versions {
		client := c.unstructured(schema.GroupVersion{Group: kind.Group, Version: version})
		served, err := readJSON[metav1.APIResourceList](ctx, client.Get())
		if err != nil {
			return nil, err
		}
		for _, resource := range served.APIResources {
			if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
				return &endpoint{client, resource.Name}, nil
			}
		}
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: "kinds"}, kind.Kind)
}

// versionsOf lists the versions to try, the preferred one first.
func (c *Connection) versionsOf(ctx context.Context, gv schema.GroupVersion) (versions []string, err error) {
	switch {
	case gv.Version != "":
		return []string{gv.Version}, nil
	case gv.Group == "":
		return []string{"v1"}, nil
	}
	group, err := readJSON[metav1.APIGroup](ctx, c.unstructured(gv).Get().AbsPath(path.Join("/apis", gv.Group)))
	for _, version := range group.Versions {
		versions = append(versions, version.Version)
	}
	return versions, err
}

func (c *Connection) unstructured(gv schema.GroupVersion) rest.Interface {
	return c.client(gv, runtime.ContentTypeJSON, dynamic.ConfigFor(c.config).NegotiatedSerializer, -1)
}

func readJSON[T any](ctx context.Context, request *rest.Request) (value T, err error) {
	data, err := request.MaxRetries(0).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}
