// Package admission does to a pod template what the API server would do to its pods. It uses the API
// server's own code for defaults, limit ranges, classes, validation, Pod Security and quota. What else
// the cluster does is known from a dry run, or from the pods that it has admitted before.
package admission

import (
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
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
	// DryRuns may be nil. It is asked about each pod if AskAlways is set, and else where the model may be wrong.
	DryRuns   *dryrun.Runner
	AskAlways bool
}

// Admitter admits pods to one cluster.
type Admitter struct {
	snapshot   *snapshot.Snapshot
	cluster    *fit.Cluster
	applyQuota bool
	askAlways  bool
	classes    *classes
	hooks      *hookCache
	reviews    *lru.Cache // of reviewKey and findings
	// These are nil unless dry runs are on.
	dryRunForHold, dryRunForQuestion dryRun
}

// dryRun returns what the API server has made of a pod, and a trial that is worth waiting for, if there is one.
type dryRun func(snapshot.View, *template.Template) (dryrun.Outcome, *dryrun.Trial)

// New returns an Admitter for a snapshot.
func New(s *snapshot.Snapshot, config Config) *Admitter {
	a := &Admitter{
		snapshot:   s,
		cluster:    fit.NewCluster(s, config.IgnoredResources...),
		applyQuota: config.ApplyQuota,
		askAlways:  config.AskAlways,
		classes:    newClasses(s.Objects()),
		hooks:      &hookCache{objects: s.Objects()},
		reviews:    lru.New(maxReviews),
	}
	if config.DryRuns != nil {
		a.dryRunForHold = config.DryRuns.ForHold
		a.dryRunForQuestion = config.DryRuns.ForQuestion
	}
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
	// Unread says that the outcome rests on a kind of object that was not read.
	Unread bool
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

// creation takes one pod through the steps of admission, in the API server's order.
type creation struct {
	request
	admitter *Admitter
	// dryRun is nil if there is to be none. dryRunAdmitted says that the pod is the one that came back from it.
	dryRun         dryRun
	dryRunAdmitted bool
}

func (a *Admitter) newCreation(view snapshot.View, t template.Template, dryRun dryRun) *creation {
	policy := view.Policy(t.Namespace).With(t.Namespace, t.Setting.Namespace.Object, t.Setting.LimitRanges, t.Setting.Quotas)
	// A dry run needs a whole pod, and knows nothing of what is still to be applied.
	if t.Workload == nil || t.Workload.TooLarge != nil || policy.Amended {
		dryRun = nil
	}
	r := request{Template: t, view: view, policy: policy, live: a.snapshot.Live(), hooks: a.hooks}
	return &creation{request: r, admitter: a, dryRun: dryRun}
}

// Admit is for a hold's pod. It needs an open view, which also keeps the listers still, and uses up the
// template.
func (a *Admitter) Admit(view snapshot.View, t template.Template) Pod {
	return a.newCreation(view, t, a.dryRunForHold).admit()
}

// AdmitAsked is Admit for the pod of a question. If local, no dry run is made or used.
func (a *Admitter) AdmitAsked(view snapshot.View, t template.Template, local bool) (Pod, Remarks) {
	dryRun := a.dryRunForQuestion
	if local {
		dryRun = nil
	}
	c := a.newCreation(view, t, dryRun)
	pod := c.admit()
	if pod.Replica != nil {
		c.addCaveats(pod.Replica)
	}
	c.remarks.Priority = a.classes.priorityOf(&c.Pod.Spec, c.Classes.Priority.Object)
	return pod, c.remarks
}

// Vet is for a template that will be stored, and admitted later without its workload. It makes the
// checks that need the workload, and gives the pod what the cluster's own admission will add.
func (a *Admitter) Vet(view snapshot.View, t template.Template) (fit.Limit, Remarks) {
	if failure := t.Overrides.Failure; failure != nil {
		return refused(fit.Override, failure).Refusal, Remarks{}
	}
	c := a.newCreation(view, t, a.dryRunForQuestion)
	var refusal fit.Limit
	if err := c.vet(); err != nil {
		refusal = refused(fit.Admission, err).Refusal
	} else if t.Evidence != nil {
		refusal = *t.Evidence
	}
	return refusal, Remarks{Notes: c.remarks.Notes, Trial: c.remarks.Trial}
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
			err = c.plugins().complete()
		}
		if err != nil {
			return refused(fit.Admission, err)
		}
	}
	// Evidence comes after the dry run, which may show that its cause is gone.
	if c.Evidence != nil {
		return Pod{Refusal: *c.Evidence}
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
	finder := claimFinder{request: &c.request, objects: c.admitter.snapshot.Objects(), catalog: c.admitter.cluster.Storage}
	refusal := finder.find(c.admitter.snapshot)
	if refusal.Rule != "" {
		return Pod{Refusal: refusal}
	}
	replica, err := c.admitter.cluster.WithStorage(finder.catalog).NewReplica(c.Pod, finder.claims, c.Siblings)
	if err != nil {
		return refused(fit.Admission, err)
	}
	replica.Daemon = c.Daemon
	replica.PartnerMayCome = c.Grace != nil && replica.NeedsPartner() && !c.Grace.PartnerElsewhere(replica.MayBePartner)
	admitted := Pod{Replica: replica, OnGrace: c.onGrace || replica.PartnerMayCome, MayBeRefused: c.remarks.Caveats.Has(caveat.Refusal)}
	admitted.Unread = c.remarks.Caveats.Has(caveat.Unread)
	if c.admitter.applyQuota && len(c.policy.Quotas) > 0 && c.Fidelity != template.Admitted {
		admitted.Charges, err = c.chargesOf(replica, c.Fidelity)
		if err != nil {
			return refused(fit.Quota, err)
		}
	}
	return admitted
}

// vet takes the API server's own word on the pod if there is one, and otherwise works that out.
func (c *creation) vet() error {
	if err := c.checkNamespace(); err != nil {
		return err
	}
	admitted, err := c.takeDryRun()
	if admitted || err != nil {
		return err
	}
	if err := c.admitter.classes.check(&c.request); err != nil {
		return err
	}
	learn(&c.request)
	return c.reviewer().review()
}

func (c *creation) plugins() plugins { return plugins{&c.request, c.admitter.classes} }

func (c *creation) reviewer() reviewer { return reviewer{c.plugins(), c.admitter.reviews} }
