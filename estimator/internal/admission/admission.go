// Package admission does to a pod template what the API server would do to its pods. It uses the API
// server's own code for defaults, limit ranges, classes, validation, Pod Security and quota. What else
// the cluster does is known from a dry run, or from the pods that it has admitted before.
package admission

import (
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	nodelisters "k8s.io/client-go/listers/node/v1"
	schedulinglisters "k8s.io/client-go/listers/scheduling/v1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	"k8s.io/kubernetes/plugin/pkg/admission/priority"
	"k8s.io/kubernetes/plugin/pkg/admission/runtimeclass"
	"k8s.io/utils/lru"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/dryrun"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Config configures an Admitter.
type Config struct {
	ApplyQuota bool
	// IgnoredResources are the extended resources that kube-scheduler leaves to an extender.
	IgnoredResources []string
	// DryRuns may be nil.
	DryRuns *dryrun.Runner
}

// Admitter admits pods to one cluster.
type Admitter struct {
	snapshot    *snapshot.Snapshot
	cluster     *fit.Cluster
	applyQuota  bool
	dryRuns     *dryrun.Runner
	tolerations []corev1.Toleration // the defaults
	evaluators  evaluators
	reviews     *lru.Cache // of reviewKey and findings
	hooks       atomic.Pointer[hookList]

	priorityClasses schedulinglisters.PriorityClassLister
	priority        *priority.Plugin
	runtimeClasses  nodelisters.RuntimeClassLister
	runtimeClass    *runtimeclass.RuntimeClass
}

// New returns an Admitter for a snapshot.
func New(s *snapshot.Snapshot, config Config) *Admitter {
	a := &Admitter{
		snapshot:        s,
		cluster:         fit.NewCluster(s, config.IgnoredResources...),
		applyQuota:      config.ApplyQuota,
		dryRuns:         config.DryRuns,
		tolerations:     defaultTolerations(),
		evaluators:      newEvaluators(),
		reviews:         lru.New(maxReviews),
		priorityClasses: s.Objects().Scheduling().V1().PriorityClasses().Lister(),
		priority:        priority.NewPlugin(),
		runtimeClasses:  s.Objects().Node().V1().RuntimeClasses().Lister(),
		runtimeClass:    runtimeclass.NewRuntimeClass(),
	}
	a.priority.SetExternalKubeInformerFactory(s.Objects())
	a.runtimeClass.SetExternalKubeInformerFactory(s.Objects())
	return a
}

// Cluster is what the admitted pods' rules read.
func (a *Admitter) Cluster() *fit.Cluster { return a.cluster }

// Pod is the outcome of admission.
type Pod struct {
	// Replica is nil if the pod is refused.
	*fit.Replica
	Refusal fit.Limit
	// Charges is what replicas take of the namespace's quotas.
	Charges []Charge
	// OnGrace says that the outcome rests on the template's Grace, and so may change at any time.
	OnGrace bool
	// MayBeRefused says that the API server would refuse the pod, unless something mends it first.
	MayBeRefused bool
}

// Remarks is what a question learns of its pod's admission, beside the outcome.
type Remarks struct {
	Notes    []Note
	Caveats  caveat.List
	Priority Priority
	// Trial, if not nil, is a dry run that will tell more.
	Trial *dryrun.Trial
}

// Note is something that admission had to assume. Its Code is stable.
type Note struct {
	Code, Message string
}

// creation is one pod on its way through admission.
type creation struct {
	*Admitter
	template.Template
	view        snapshot.View
	policy      snapshot.Policy
	forQuestion bool
	// local rules out a dry run.
	local bool

	dryRunAdmitted, onGrace bool

	notes   []Note
	caveats caveat.List
	trial   *dryrun.Trial
}

func (c *creation) note(code, format string, args ...any) {
	c.notes = append(c.notes, Note{code, fmt.Sprintf(format, args...)})
}

// Admit is for a hold's pod. It needs an open view, which also keeps the listers still, and uses up the
// template.
func (a *Admitter) Admit(view snapshot.View, t template.Template) Pod {
	c := creation{Admitter: a, Template: t, view: view, policy: view.Policy(t.Namespace)}
	return c.admit()
}

// AdmitAsked is Admit for the pod of a question. If local, no dry run is made or used.
func (a *Admitter) AdmitAsked(view snapshot.View, t template.Template, local bool) (Pod, Remarks) {
	c := creation{Admitter: a, Template: t, view: view, policy: view.Policy(t.Namespace), forQuestion: true, local: local}
	pod := c.admit()
	if pod.Replica != nil {
		c.addCaveats(pod.Replica)
	}
	return pod, Remarks{Notes: c.notes, Caveats: c.caveats, Priority: c.podPriority(), Trial: c.trial}
}

// Vet is for a template that will be stored, and admitted later without its workload. It makes the
// checks that need the workload, and gives the pod what the cluster's own admission will add.
func (a *Admitter) Vet(view snapshot.View, t template.Template) (fit.Limit, Remarks) {
	if failure := t.Overrides.Failure; failure != nil {
		return refused(fit.Override, failure).Refusal, Remarks{}
	}
	c := creation{Admitter: a, Template: t, view: view, policy: view.Policy(t.Namespace), forQuestion: true}
	var refusal fit.Limit
	if err := c.vet(); err != nil {
		refusal = refused(fit.Admission, err).Refusal
	}
	return refusal, Remarks{Notes: c.notes, Trial: c.trial}
}

func refused(rule fit.Rule, cause error) Pod {
	return Pod{Refusal: fit.Limit{Rule: rule, Detail: cause.Error()}}
}

func (c *creation) admit() Pod {
	if failure := c.Overrides.Failure; failure != nil {
		return refused(fit.Override, failure)
	}
	c.Pod.Namespace = c.Namespace
	c.Pod.Name = "replica"
	if c.Fidelity != template.Admitted {
		err := c.vet()
		if err == nil {
			err = c.complete()
		}
		if err != nil {
			return refused(fit.Admission, err)
		}
	}
	if c.Growth != nil {
		return c.admitGrowth()
	}
	if c.OnNode != "" {
		c.Pod.Spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(c.Pod.Spec.Affinity, c.OnNode)
		c.Daemon = nil
	}
	return c.admitWithClaims()
}

func (c *creation) admitWithClaims() Pod {
	claims, refusal := c.claims()
	if refusal.Rule != "" {
		return Pod{Refusal: refusal}
	}
	replica, err := c.cluster.NewReplica(c.Pod, claims, c.Siblings)
	if err != nil {
		return refused(fit.Admission, err)
	}
	replica.Daemon = c.Daemon
	replica.PartnerMayCome = c.Grace != nil && replica.NeedsPartner() && !c.Grace.PartnerElsewhere(replica.MayBePartner)
	admitted := Pod{Replica: replica, OnGrace: c.onGrace || replica.PartnerMayCome, MayBeRefused: c.caveats.Has(caveat.Refusal)}
	if c.applyQuota && len(c.policy.Quotas) > 0 && c.Fidelity != template.Admitted {
		admitted.Charges, err = c.chargesOf(c.view, c.policy.Quotas, replica, c.Fidelity)
		if err != nil {
			return refused(fit.Quota, err)
		}
	}
	return admitted
}

// vet takes the API server's own word on the pod if there is one, and otherwise works that out.
func (c *creation) vet() error {
	if c.policy.Terminating {
		return fmt.Errorf("namespace %s is being deleted", c.Namespace)
	}
	admitted, err := c.dryRun()
	if admitted || err != nil {
		return err
	}
	if err := c.checkClasses(); err != nil {
		return err
	}
	c.learn()
	return c.review()
}
