package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/headroom-k8s/headroom/server/fleet/shard"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

type object = unstructured.Unstructured

// ours marks what a later run may delete.
var ours = labels.Set{"headroom-k8s.io/set-up": "true"}

var (
	definitionKind  = schema.FromAPIVersionAndKind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
	guardKind       = admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy")
	propagationKind = karmada.PolicyVersion.WithKind("ClusterPropagationPolicy")
	webhookKind     = admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration")
)

// kinds are applied in this order, and deleted in the reverse. So a right never stands without its guard, and the
// webhook is the last to come and the first to go.
var kinds = []schema.GroupVersionKind{
	definitionKind,
	corev1.SchemeGroupVersion.WithKind("Namespace"),
	corev1.SchemeGroupVersion.WithKind("ServiceAccount"),
	corev1.SchemeGroupVersion.WithKind("Secret"),
	coordinationv1.SchemeGroupVersion.WithKind("Lease"),
	guardKind,
	admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicyBinding"),
	rbacv1.SchemeGroupVersion.WithKind("ClusterRole"),
	rbacv1.SchemeGroupVersion.WithKind("Role"),
	rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"),
	rbacv1.SchemeGroupVersion.WithKind("RoleBinding"),
	propagationKind,
	webhookKind,
}

func (s *session) client(kind schema.GroupVersionKind, namespace string) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return s.dynamic.Resource(resource).Namespace(namespace)
}

// readObjects takes the set that suits the control plane, and fills in what the chart cannot see from the host.
func (s *session) readObjects(ctx context.Context) ([]*object, error) {
	name := "with-policies.yaml"
	if _, err := s.client(guardKind, "").List(ctx, metav1.ListOptions{Limit: 1}); apierrors.IsNotFound(err) {
		name = "without-policies.yaml"
		s.say("The Karmada API server is older than Kubernetes 1.30, so waking and dry runs are off.")
	} else if err != nil {
		return nil, fmt.Errorf("reaching the Karmada API server: %w", err)
	}
	all, err := readFile(filepath.Join(s.objects, name))
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(all, func(a, b *object) int {
		return slices.Index(kinds, a.GroupVersionKind()) - slices.Index(kinds, b.GroupVersionKind())
	})
	return s.complete(ctx, all)
}

func readFile(path string) (all []*object, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	add := func(item runtime.Object) error {
		o := item.(*object)
		if !slices.Contains(kinds, o.GroupVersionKind()) {
			return fmt.Errorf("%s has a %s, which this version cannot set up: use the chart of the image", path, o.GetKind())
		}
		all = append(all, o)
		return nil
	}
	for documents := yaml.NewYAMLToJSONDecoder(file); err == nil; {
		o := &object{}
		if err = documents.Decode(&o.Object); err == nil && o.IsList() {
			err = o.EachListItem(add)
		} else if err == nil && o.Object != nil {
			err = add(o)
		}
	}
	if errors.Is(err, io.EOF) {
		return all, nil
	}
	return nil, err
}

func (s *session) apply(ctx context.Context, objects []*object) error {
	for _, o := range objects {
		if name := o.GetNamespace(); name != "" {
			_, err := s.kube.CoreV1().
				Namespaces().
				Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
			if err != nil && !apierrors.IsAlreadyExists(err) {
				return fmt.Errorf("creating the namespace %s: %w", name, err)
			}
		}
		if err := s.applyOne(ctx, o); err != nil {
			return fmt.Errorf("applying the %s %s: %w", o.GetKind(), o.GetName(), err)
		}
	}
	s.say("Applied %d objects to the control plane.", len(objects))
	return nil
}

// applyOne waits out an object of the same name that an uninstall has deleted. Until its finalizers are done, that one takes
// what is applied, and then goes with it.
func (s *session) applyOne(ctx context.Context, o *object) error {
	o.SetLabels(labels.Merge(o.GetLabels(), ours))
	client, options := s.client(o.GroupVersionKind(), o.GetNamespace()), metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
	leaving := false
	err := wait.PollUntilContextTimeout(ctx, time.Second, patience, true, func(ctx context.Context) (bool, error) {
		stored, err := client.Apply(ctx, o.GetName(), o, options)
		if err != nil {
			return false, err
		}
		leaving = stored.GetDeletionTimestamp() != nil
		return !leaving, nil
	})
	if leaving && wait.Interrupted(err) {
		return errors.New("an earlier one is still being deleted: install again once it is gone")
	}
	return err
}

// deleteAllBut keeps the definition of Reservations unless it is asked, since Karmada would delete those in every member.
func (s *session) deleteAllBut(ctx context.Context, wanted []*object) error {
	for _, kind := range slices.Backward(kinds) {
		if kind == definitionKind && !s.deleteReservations {
			continue
		}
		stored, err := s.client(kind, "").List(ctx, metav1.ListOptions{LabelSelector: ours.String()})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return fmt.Errorf("listing each %s: %w", kind.Kind, err)
		}
		for _, o := range stored.Items {
			isIt := func(w *object) bool {
				return w.GroupVersionKind() == kind && w.GetNamespace() == o.GetNamespace() && w.GetName() == o.GetName()
			}
			if slices.ContainsFunc(wanted, isIt) {
				continue
			}
			if err := ignoreNotFound(s.client(kind, o.GetNamespace()).Delete(ctx, o.GetName(), metav1.DeleteOptions{})); err != nil {
				return fmt.Errorf("deleting the %s %s: %w", kind.Kind, o.GetName(), err)
			}
			s.say("Deleted the %s %s.", kind.Kind, o.GetName())
		}
	}
	return nil
}

// deleteServices goes on until none comes back.
func (s *session) deleteServices(ctx context.Context) error {
	services := s.kube.CoreV1().Services(s.serviceNamespace)
	published := metav1.ListOptions{LabelSelector: labels.Set{shard.ManagedBy: shard.Publisher}.String()}
	return wait.PollUntilContextTimeout(ctx, time.Second, patience, false, func(ctx context.Context) (gone bool, err error) {
		list, err := services.List(ctx, published)
		if err != nil {
			return false, fmt.Errorf("listing the Services: %w", err)
		}
		gone = true
		for _, service := range list.Items {
			if slices.Contains(s.hosts, service.Spec.ExternalName) {
				gone, err = false, errors.Join(err, ignoreNotFound(services.Delete(ctx, service.Name, metav1.DeleteOptions{})))
			}
		}
		return gone, err
	})
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
