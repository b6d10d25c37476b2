package fleet

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/server/fleet/shard"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

const (
	publishRetry = 5 * time.Second
	// withdrawTimeout bounds the tidying up as the server stops.
	withdrawTimeout = 2 * time.Second
)

// Services says where karmada-scheduler looks for a cluster's estimator, and where it is to be led.
type Services struct {
	Namespace, Prefix string
	Port              int32
	// Host and TargetPort are the server's. With no TargetPort, it is the one that the server listens on.
	Host       string
	TargetPort int
}

// publisher keeps a Service for each member. It changes only those that a fleet server has made.
type publisher struct {
	Services
	fleet  *Fleet
	client corev1client.ServiceInterface
	// changed receives when the Clusters, the Services or the marks have.
	changed chan struct{}
	// claimed has the members whose Service has led here. A server takes a Service over from another only
	// once, so two that select the same cluster do not fight. So each has the marks that were last written.
	claimed map[*Member]map[string]string
}

func newPublisher(f *Fleet, port int) *publisher {
	p := &publisher{Services: f.config.Services, fleet: f, changed: f.marks.changed, claimed: map[*Member]map[string]string{}}
	p.TargetPort = cmp.Or(p.TargetPort, port)
	p.client = f.kube.CoreV1().Services(p.Namespace)
	return p
}

func (p *publisher) run(ctx context.Context) {
	informer := coreinformers.NewServiceInformer(
		p.fleet.kube,
		p.Namespace,
		0,
		cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc},
	)
	var unreadable atomic.Pointer[error]
	utilruntime.Must(informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
		unreadable.Store(&err)
		signal(p.changed)
	}))
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { signal(p.changed) },
		UpdateFunc: func(_, _ any) { signal(p.changed) },
		DeleteFunc: func(any) { signal(p.changed) },
	})
	utilruntime.Must(err)
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { informer.RunWithContext(ctx) })
	watching.Go(func() {
		cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
		signal(p.changed)
	})

	lister := corelisters.NewServiceLister(informer.GetIndexer()).Services(p.Namespace)
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			p.withdraw(ctx, lister)
			return
		case <-p.changed:
		case <-retry:
		}
		retry = nil
		if !informer.HasSynced() {
			p.blameAll(unreadable.Load())
		} else if p.publishAll(ctx, lister) != nil {
			retry = time.After(publishRetry)
		}
	}
}

func (p *publisher) blameAll(cause *error) {
	for _, m := range p.fleet.Members() {
		if cause != nil {
			m.setServiceProblem((*cause).Error())
		}
	}
}

func (m *Member) setServiceProblem(problem string) {
	if before := m.serviceProblem.Swap(&problem); problem != "" && ptr.Deref(before, "") != problem {
		klog.InfoS("A cluster's Service does not lead to this server", "cluster", m.Name, "cause", problem)
	}
}

func (p *publisher) publishAll(ctx context.Context, lister corelisters.ServiceNamespaceLister) (failure error) {
	clusters, known := p.fleet.plane.Clusters()
	if !known {
		return nil
	}
	members := *p.fleet.members.Load()
	maps.DeleteFunc(p.claimed, func(m *Member, _ map[string]string) bool { return members[m.Name] != m })
	registered := sets.Set[string]{}
	for _, c := range clusters {
		name := p.Prefix + "-" + c.Name
		registered.Insert(name)
		existing, _ := lister.Get(name)
		switch m := members[c.Name]; {
		case m != nil && p.fleet.Selects(c.Cluster):
			problem, err := p.publish(ctx, m, p.serviceFor(name, c), c, existing)
			if err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
				problem = err.Error()
			}
			m.setServiceProblem(problem)
			failure = cmp.Or(failure, err)
		case existing != nil:
			// Another shard may take the cluster. Until then an answer of -1 is better than no Service.
			failure = cmp.Or(failure, p.dropRivalry(ctx, existing))
		}
	}
	for _, s := range published(lister) {
		if strings.HasPrefix(s.Name, p.Prefix+"-") && !registered.Has(s.Name) && p.owns(s) {
			err := p.client.Delete(
				ctx,
				s.Name,
				metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &s.ResourceVersion}},
			)
			failure = cmp.Or(failure, err)
		}
	}
	return failure
}

func published(lister corelisters.ServiceNamespaceLister) []*corev1.Service {
	services, _ := lister.List(labels.SelectorFromSet(labels.Set{shard.ManagedBy: shard.Publisher})) // a lister never fails
	return services
}

// serviceFor is owned by its Cluster, so that it goes with it even while no server runs.
func (p *publisher) serviceFor(name string, c *controlplane.Cluster) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Name:   name,
			Labels: map[string]string{shard.ManagedBy: shard.Publisher},
			Annotations: map[string]string{
				shard.AddressAnnotation:  p.address(),
				shard.SelectorAnnotation: p.fleet.config.Selector.String(),
			},
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "cluster.karmada.io/v1alpha1", Kind: "Cluster", Name: c.Name, UID: c.UID},
			},
		},
		Spec: corev1.ServiceSpec{
			Type:         corev1.ServiceTypeExternalName,
			ExternalName: p.Host,
			Ports:        []corev1.ServicePort{{Name: "grpc", Port: p.Port, TargetPort: intstr.FromInt(p.TargetPort)}},
		},
	}
}

func (p *publisher) address() string { return net.JoinHostPort(p.Host, strconv.Itoa(p.TargetPort)) }

func (p *publisher) owns(s *corev1.Service) bool {
	return s.Annotations[shard.AddressAnnotation] == p.address()
}

func (p *publisher) leadsHere(s *corev1.Service) bool {
	return s.Spec.Type == corev1.ServiceTypeExternalName && s.Spec.ExternalName == p.Host &&
		slices.ContainsFunc(s.Spec.Ports, func(port corev1.ServicePort) bool {
			return port.Port == p.Port && port.TargetPort.IntValue() == p.TargetPort
		})
}

// publish returns why the Service, which may be nil, is left to lead elsewhere.
func (p *publisher) publish(
	ctx context.Context,
	m *Member,
	wanted *corev1.Service,
	c *controlplane.Cluster,
	existing *corev1.Service,
) (problem string, err error) {
	marks, written := p.fleet.marks.of(m.Name), p.claimed[m]
	mark := func(s *corev1.Service) {
		s.Annotations = labels.Merge(s.Annotations, marks)
		maps.DeleteFunc(s.Annotations, func(key, value string) bool {
			_, isMark := marks[key]
			return isMark && value == ""
		})
	}
	switch {
	case existing == nil:
		mark(wanted)
		_, err = p.client.Create(ctx, wanted, metav1.CreateOptions{})
	case existing.Labels[shard.ManagedBy] != shard.Publisher:
		if !p.leadsHere(existing) {
			problem = "it was not made by a fleet server, and is left alone"
		}
		return problem, nil
	case written == nil || !shard.Selects(existing.Annotations, c.Labels) || p.owns(existing) && !p.leadsHere(existing):
		err = p.update(ctx, existing, func(s *corev1.Service) {
			s.Spec.Type = wanted.Spec.Type
			s.Spec.ExternalName = wanted.Spec.ExternalName
			if !p.leadsHere(s) {
				s.Spec.Ports = wanted.Spec.Ports
			}
			s.OwnerReferences = wanted.OwnerReferences
			s.Annotations = labels.Merge(s.Annotations, wanted.Annotations)
			delete(s.Annotations, shard.RivalAnnotation) // one that still runs will say so again
			mark(s)
		})
	case !p.owns(existing):
		err = p.update(ctx, existing, func(s *corev1.Service) {
			rival := cmp.Or(s.Annotations[shard.RivalAnnotation], p.address())
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, shard.RivalAnnotation, rival)
		})
		if apierrors.IsConflict(err) {
			return "", err // the watch has yet to show who has it now
		}
		return "the server at " + existing.Annotations[shard.AddressAnnotation] + " has taken it", err
	case !maps.Equal(marks, written):
		err = p.update(ctx, existing, mark)
	}
	if err == nil {
		p.claimed[m] = marks
	}
	return "", err
}

// update writes only if there is a change.
func (p *publisher) update(ctx context.Context, existing *corev1.Service, change func(*corev1.Service)) (err error) {
	changed := existing.DeepCopy()
	change(changed)
	if !equality.Semantic.DeepEqual(existing, changed) {
		_, err = p.client.Update(ctx, changed, metav1.UpdateOptions{})
	}
	return err
}

func (p *publisher) dropRivalry(ctx context.Context, existing *corev1.Service) error {
	if existing.Annotations[shard.RivalAnnotation] != p.address() {
		return nil
	}
	return p.update(ctx, existing, func(s *corev1.Service) { delete(s.Annotations, shard.RivalAnnotation) })
}

// withdraw takes back what this server has said of itself on others' Services. Its own stay, for its other replica.
func (p *publisher) withdraw(ctx context.Context, lister corelisters.ServiceNamespaceLister) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	for _, s := range published(lister) {
		_ = p.dropRivalry(ctx, s) // the next server to start removes what is left
	}
}
