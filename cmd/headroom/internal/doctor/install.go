package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	serverfleet "github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/fleet/shard"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// This file follows a fleet's install, link by link, from the marks that its servers leave on their Services.

const (
	// leaseSilence allows for the clocks of two machines.
	leaseSilence = time.Minute
	// An ignored answer counts for recently, and a certificate is in trouble from expiryWarning before its end.
	recently, expiryWarning = 15 * time.Minute, 14 * 24 * time.Hour
)

// install is what a fleet's servers have published.
type install struct {
	*exam
	// served has the Service of each cluster that is in order.
	served map[*karmada.Cluster]*corev1.Service
	// marks are those of one of them, and host is the namespace in which the server runs.
	marks map[string]string
	host  string
	// release is its name in Helm.
	release string
}

// links looks at a live control plane.
func (e *exam) links(ctx context.Context, config *rest.Config) []link {
	in := install{exam: e, served: map[*karmada.Cluster]*corev1.Service{}, host: shard.DefaultNamespace}
	in.release = cmp.Or(readRelease(ctx, config), "headroom")
	for _, c := range e.members() {
		if s := e.serviceOf(c); s != nil && published(s) && !c.Deleting {
			in.served[c], in.marks = s, s.Annotations
			if name := strings.Split(s.Spec.ExternalName, "."); len(name) > 2 && name[2] == "svc" {
				in.host = name[1]
			}
		}
	}
	if len(in.served) == 0 {
		return []link{
			{Name: "server", State: off, Detail: "no fleet server has published a Service", Remedy: in.logs()},
			in.checkLink(ctx, config),
		}
	}
	all := []link{
		in.serverLink(ctx, config), in.membersLink(), in.servicesLink(), in.schedulerLink(), in.certificateLink(),
		in.wakingLink(), in.summaryLink(), in.dryRunLink(), in.checkLink(ctx, config),
	}
	for i := range all {
		all[i].Detail, all[i].Remedy = display.Clean(all[i].Detail), display.Clean(all[i].Remedy)
	}
	return all
}

// readRelease goes by a role that every fleet's install has. It is empty if that cannot be read.
func readRelease(ctx context.Context, config *rest.Config) string {
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return ""
	}
	role, err := kube.RbacV1().ClusterRoles().Get(ctx, "headroom-view", metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return role.Labels["app.kubernetes.io/instance"]
}

// The remedies are for the host cluster.
func (in install) kubectl(args string) string { return "kubectl -n " + in.host + " " + args }
func (in install) logs() string {
	return in.kubectl("logs -l app.kubernetes.io/name=headroom --tail=50")
}
func (in install) setUpAgain() string {
	return in.kubectl("create job --from=cronjob/headroom-fleet-upkeep headroom-upkeep-" + fmt.Sprint(in.now.Unix()))
}

func (in install) upgrade(value string) string {
	return fmt.Sprintf("helm upgrade %s deploy/chart -n %s --reuse-values --set %s", in.release, in.host, value)
}

func (in install) has(feature shard.Feature) bool { return feature.In(in.marks) }

// where names the served clusters that pass a test.
func (in install) where(test func(*karmada.Cluster, map[string]string) bool) (names []string) {
	for _, c := range in.members() {
		if s := in.served[c]; s != nil && test(c, s.Annotations) {
			names = append(names, c.Name)
		}
	}
	return names
}

func (in install) markedWith(annotation string, values ...string) []string {
	return in.where(func(_ *karmada.Cluster, marks map[string]string) bool {
		return slices.Contains(values, marks[annotation])
	})
}

// latest is zero if no Service has such a time.
func (in install) latest(annotation string) (latest time.Time) {
	for _, s := range in.served {
		if at, _ := time.Parse(time.RFC3339, s.Annotations[annotation]); at.After(latest) {
			latest = at
		}
	}
	return latest
}

func (in install) ago(t time.Time) string {
	return duration.HumanDuration(max(0, in.now.Sub(t))) + " ago"
}

func fewOf(names []string) string {
	if len(names) > namesShown {
		return fmt.Sprintf("%s and %s more", strings.Join(names[:namesShown], ", "), display.Count(len(names)-namesShown))
	}
	return strings.Join(names, ", ")
}

// serverLink shows whether the marks are current. Outside the host cluster, only the commit check's Lease can.
func (in install) serverLink(ctx context.Context, config *rest.Config) link {
	address := in.marks[shard.AddressAnnotation]
	down := link{"server", broken, "", in.kubectl("describe pods -l app.kubernetes.io/name=headroom")}
	var renewed time.Time
	if kube, err := kubernetes.NewForConfig(config); err == nil {
		name := shard.CheckLease(in.marks[shard.SelectorAnnotation])
		if lease, err := kube.CoordinationV1().
			Leases(in.lookup.namespace).
			Get(ctx, name, metav1.GetOptions{}); err == nil &&
			lease.Spec.RenewTime != nil {
			renewed = lease.Spec.RenewTime.Time
			down.Detail = "last heard of " + in.ago(renewed)
			if in.now.Sub(renewed) < leaseSilence && ptr.Deref(lease.Spec.HolderIdentity, "") != "" {
				return link{Name: "server", State: works, Detail: "running as " + address}
			}
		}
	}
	switch err := in.dial(address); {
	case err == nil:
		return link{Name: "server", State: works, Detail: "running as " + address}
	case onlyHostKnows(err) && renewed.IsZero():
		return link{Name: "server", State: unknown, Detail: "only the host cluster can reach " + address}
	default:
		down.Detail = cmp.Or(down.Detail, err.Error())
	}
	return down
}

func (in install) membersLink() link {
	ready := in.markedWith(shard.StateAnnotation, string(serverfleet.Ready))
	reading := in.markedWith(shard.StateAnnotation, "")
	unread := in.markedWith(shard.StateAnnotation, string(serverfleet.Failed), string(serverfleet.Stale), string(serverfleet.Lost))
	switch {
	case len(unread) > 0 && in.has(shard.Proxy):
		try := "kubectl get --raw /apis/cluster.karmada.io/v1alpha1/clusters/" + unread[0] + "/proxy/version # on Karmada"
		return link{"members", broken, "cannot read " + fewOf(unread) + ": " + serverfleet.ProxyAdvice, try}
	case len(unread) > 0:
		return link{"members", broken, "cannot read " + fewOf(unread), "headroom clusters"}
	case len(reading) > 0:
		return link{Name: "members", State: unknown, Detail: "still reading " + fewOf(reading)}
	}
	return link{Name: "members", State: works, Detail: display.Count(len(ready)) + " read"}
}

func (in install) servicesLink() link {
	var lacking []string
	for _, c := range in.members() {
		if !c.Deleting && in.estimatorOf(c) == "" {
			lacking = append(lacking, c.Name)
		}
	}
	if len(lacking) > 0 {
		return link{"Services", broken, "none leads to an estimator for " + fewOf(lacking), in.logs()}
	}
	return link{Name: "Services", State: works, Detail: display.Count(len(in.served)) + " published"}
}

// lastDecision is when the scheduler last placed a workload whose room it would have asked about.
func (in install) lastDecision() (latest time.Time) {
	for _, b := range in.bindings {
		if at := b.Status.LastScheduledTime.Time; b.Spec.Replicas > 0 && at.After(latest) {
			latest = at
		}
	}
	return latest
}

func (in install) schedulerLink() link {
	called, ignored, decided := in.latest(shard.CalledAnnotation), in.latest(shard.IgnoredAnnotation), in.lastDecision()
	// A decision that came without a call shows that the scheduler is not connected.
	expected := called.Add(shard.MarkEvery + time.Minute)
	for _, s := range in.served {
		if since := s.CreationTimestamp.Add(time.Minute); since.After(expected) {
			expected = since
		}
	}
	restart := in.kubectl("rollout restart deployment karmada-scheduler")
	switch {
	case in.now.Sub(ignored) < recently:
		return link{
			"scheduler",
			broken,
			"went beyond an answer " + in.ago(ignored) + ": it discards all while one estimator fails",
			restart,
		}
	case decided.After(expected):
		return link{"scheduler", broken, "decided " + in.ago(decided) + " without asking: it needs --enable-scheduler-estimator=true, " +
			"and a restart after any other estimator", restart}
	case called.IsZero():
		return link{Name: "scheduler", State: unknown, Detail: "has not asked yet: deploy or scale a workload, and look again"}
	}
	return link{Name: "scheduler", State: works, Detail: "asks, and keeps to the answers"}
}

func (in install) certificateLink() link {
	switch expiry := in.latest(shard.CertificateAnnotation); {
	case expiry.IsZero():
		return link{"certificate", off, "the server has no TLS", in.upgrade("tls.enabled=true")}
	case expiry.Sub(in.now) < expiryWarning:
		return link{"certificate", broken, "valid only until " + expiry.Format(time.DateTime), in.setUpAgain()}
	default:
		return link{Name: "certificate", State: works, Detail: "valid until " + expiry.Format(time.DateOnly)}
	}
}

func (in install) wakingLink() link {
	switch {
	case !in.has(shard.Waking):
		return link{"waking", off, "a refused binding waits for minutes", in.upgrade("wake=true")}
	case len(in.markedWith(shard.WakingAnnotation, shard.Denied)) > 0:
		return link{"waking", broken, "the server may not patch bindings, a right that takes Kubernetes 1.30", in.setUpAgain()}
	}
	return link{Name: "waking", State: works, Detail: "refused bindings are woken once they fit"}
}

func (in install) summaryLink() link {
	contested := in.markedWith(shard.SummaryAnnotation, shard.Contested)
	switch denied := in.markedWith(shard.SummaryAnnotation, shard.Denied); {
	case !in.has(shard.Summary):
		return link{"summary", off, "Karmada's own estimate caps the answers", in.upgrade("publishSummary=true")}
	case len(denied) > 0:
		return link{"summary", broken, "the server may not write that of " + fewOf(denied), in.setUpAgain()}
	case len(contested) > 0:
		const flag = `[{"op":"add","path":"/spec/template/spec/containers/0/command/-","value":"--enable-cluster-resource-modeling=false"}]`
		mend := in.kubectl("patch deployment karmada-controller-manager --type=json -p '" + flag + "'")
		return link{"summary", broken, "Karmada still writes that of " + fewOf(contested), mend}
	}
	return link{Name: "summary", State: works, Detail: "the server writes it"}
}

func (in install) dryRunLink() link {
	denied := in.markedWith(shard.DryRunAnnotation, shard.Denied)
	mendable := in.where(func(c *karmada.Cluster, _ map[string]string) bool {
		return slices.Contains(denied, c.Name) && c.EnforcesGuards()
	})
	switch {
	case !in.has(shard.DryRuns):
		return link{"dry runs", off, "the members' webhooks are not asked", in.upgrade("dryRunPods=auto")}
	case len(mendable) > 0:
		const why = ": the server lacks the right there, or cannot reach the member's own endpoint. Its log says which"
		return link{"dry runs", broken, "not in " + fewOf(mendable) + why, in.setUpAgain()}
	case len(denied) > 0:
		return link{Name: "dry runs", State: off, Detail: "not in " + fewOf(denied) + ": their guard takes Kubernetes 1.30"}
	}
	return link{Name: "dry runs", State: works, Detail: "allowed in each member that is read"}
}
