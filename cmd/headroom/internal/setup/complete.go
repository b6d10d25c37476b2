package setup

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// guardedOnly marks a propagation policy that is for the members which can enforce a guard.
const guardedOnly = "headroom-k8s.io/guarded-members-only"

// complete leaves out a policy that is for no member.
func (s *session) complete(ctx context.Context, objects []*object) (completed []*object, err error) {
	guarded, err := s.guardedMembers(ctx)
	for i := 0; i < len(objects) && err == nil; i++ {
		switch o := objects[i]; {
		case o.GroupVersionKind() == webhookKind:
			err = s.completeWebhooks(ctx, o)
		case o.GetAnnotations()[guardedOnly] == "":
		case len(guarded) == 0:
			continue
		default:
			err = unstructured.SetNestedStringSlice(o.Object, guarded, "spec", "placement", "clusterAffinity", "clusterNames")
		}
		completed = append(completed, objects[i])
	}
	return completed, err
}

func (s *session) guardedMembers(ctx context.Context) (names []string, err error) {
	clusters, err := s.client(karmada.ClusterVersion.WithKind("Cluster"), "").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing Karmada's Clusters: %w", err)
	}
	for _, item := range clusters.Items {
		var c karmada.ClusterObject
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &c); err != nil {
			return nil, fmt.Errorf("the Cluster %s: %w", item.GetName(), err)
		}
		if c.Cluster().EnforcesGuards() {
			names = append(names, c.Name)
		}
	}
	return names, nil
}

// completeWebhooks gives those that lack them Karmada's own authority, and a key. One that is in use is kept.
func (s *session) completeWebhooks(ctx context.Context, o *object) error {
	path := karmada.CheckPath + "/" + rand.Text()
	stored, err := s.kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, o.GetName(), metav1.GetOptions{})
	if ignoreNotFound(err) != nil {
		return err
	}
	if in := karmada.RegistrationsIn(stored); len(in) > 0 && in[0].HasKey() {
		path = in[0].Path
	}
	var config admissionv1.MutatingWebhookConfiguration
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &config); err != nil {
		return err
	}
	for i := range config.Webhooks {
		client := &config.Webhooks[i].ClientConfig
		if server, keyless := strings.CutSuffix(ptr.Deref(client.URL, ""), karmada.CheckPath); keyless {
			client.URL = new(server + path)
		}
		if len(client.CABundle) == 0 {
			client.CABundle = s.admin.CAData
		}
	}
	o.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&config)
	return err
}
