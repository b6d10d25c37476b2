package bench

import (
	"bytes"
	"context"
	"iter"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// store writes a plane's objects straight to etcd. Through the API server, filling a large cluster
// would take most of an hour, and two cores could not make thousands of events a second.
type store struct {
	client *clientv3.Client
	prefix string
}

func newStore(b testing.TB, etcd *harness.Etcd, plane *harness.Plane) store {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{etcd.Endpoint}, Logger: zap.NewNop()})
	harness.Check(b, err)
	b.Cleanup(func() { harness.Check(b, client.Close()) })
	return store{client, plane.EtcdPrefix}
}

// ops returns the operations that create and delete an object.
func (s store) ops(b testing.TB, object runtime.Object) (put, remove clientv3.Op) {
	var data bytes.Buffer
	var folder string
	if custom, ok := object.(*harness.Object); ok {
		resource, _ := apimeta.UnsafeGuessKindToResource(custom.GroupVersionKind())
		folder = path.Join(resource.Group, resource.Resource)
		data.WriteString(harness.JSON(b, custom))
	} else {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		harness.Check(b, err)
		object.GetObjectKind().SetGroupVersionKind(kinds[0])
		folder = strings.Replace(strings.ToLower(kinds[0].Kind)+"s", "nodes", "minions", 1)
		harness.Check(b, protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(object, &data))
	}
	key := path.Join(s.prefix, folder, object.(metav1.Object).GetNamespace(), object.(metav1.Object).GetName())
	return clientv3.OpPut(key, data.String()), clientv3.OpDelete(key)
}

func (s store) commit(ops ...clientv3.Op) error {
	_, err := s.client.Txn(context.Background()).Then(ops...).Commit()
	return err
}

func (s store) putAll(b testing.TB, objects iter.Seq[runtime.Object]) {
	var batch []clientv3.Op
	for object := range objects {
		put, _ := s.ops(b, object)
		if batch = append(batch, put); len(batch) == 100 {
			harness.Check(b, s.commit(batch...))
			batch = nil
		}
	}
	harness.Check(b, s.commit(batch...))
}

// churn adds and removes running pods at so many events a second, until it is stopped. It leaves
// the cluster as it was.
func (s store) churn(b testing.TB, c cluster, perSecond int) (stop func()) {
	const ticksPerSecond = 40
	batches := make([][2][]clientv3.Op, 50)
	for i := range batches {
		for j := range max(1, perSecond/ticksPerSecond) {
			put, remove := s.ops(b, c.pod((i*997+j*31)%c.nodes, replicas+j))
			batches[i][0], batches[i][1] = append(batches[i][0], put), append(batches[i][1], remove)
		}
	}
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(time.Second / ticksPerSecond)
		defer ticker.Stop()
		for i := 0; ctx.Err() == nil; i++ {
			for _, ops := range batches[i%len(batches)] {
				<-ticker.C
				if err := s.commit(ops...); err != nil {
					b.Error(err)
				}
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
