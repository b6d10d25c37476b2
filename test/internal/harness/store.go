package harness

import (
	"bytes"
	"context"
	"iter"
	"path"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

// Store writes a plane's objects straight to etcd. Through the API server, filling a large cluster
// would take most of an hour, and two cores could not make thousands of events a second.
type Store struct {
	client *clientv3.Client
	prefix string
}

// Store connects to the etcd behind a plane.
func (e *Etcd) Store(t testing.TB, plane *Plane) Store {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{e.Endpoint}, Logger: zap.NewNop()})
	Check(t, err)
	t.Cleanup(func() { Check(t, client.Close()) })
	return Store{client, plane.EtcdPrefix}
}

// Ops returns the operations that create and delete an object.
func (s Store) Ops(t testing.TB, object runtime.Object) (put, remove clientv3.Op) {
	var data bytes.Buffer
	var folder string
	if custom, ok := object.(*Object); ok {
		resource, _ := apimeta.UnsafeGuessKindToResource(custom.GroupVersionKind())
		folder = path.Join(resource.Group, resource.Resource)
		data.WriteString(JSON(t, custom))
	} else {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		Check(t, err)
		object.GetObjectKind().SetGroupVersionKind(kinds[0])
		resource, _ := apimeta.UnsafeGuessKindToResource(kinds[0])
		folder = resource.Resource
		if folder == "nodes" {
			folder = "minions"
		}
		Check(t, protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(object, &data))
	}
	key := path.Join(s.prefix, folder, object.(metav1.Object).GetNamespace(), object.(metav1.Object).GetName())
	return clientv3.OpPut(key, data.String()), clientv3.OpDelete(key)
}

// Commit applies operations together.
func (s Store) Commit(ops ...clientv3.Op) error {
	_, err := s.client.Txn(context.Background()).Then(ops...).Commit()
	return err
}

// PutAll creates or replaces objects. Many share one revision, so a watch that begins meanwhile can miss some: stop the API server first.
func (s Store) PutAll(t testing.TB, objects iter.Seq[runtime.Object]) {
	var batch []clientv3.Op
	for object := range objects {
		put, _ := s.Ops(t, object)
		batch = append(batch, put)
		if len(batch) == 100 {
			Check(t, s.Commit(batch...))
			batch = nil
		}
	}
	Check(t, s.Commit(batch...))
}
