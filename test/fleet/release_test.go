package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const (
	system      = "karmada-system"
	releaseName = "capacity"
	serviceHost = "headroom-fleet.karmada-system.svc"
)

// installer says in which Secret of the host, and under which key, one has put the administrator's kubeconfig.
type installer struct{ name, secret, key, certificates string }

var installers = []installer{
	{"karmadactl init", "karmada-controller-manager-config", "karmada.config", "karmada-cert"},
	{"operator", "demo-admin-config", "karmada.config", "demo-cert"},
	{"chart", "prod-kubeconfig", "kubeconfig", "prod-cert"},
}

// release is the chart on a host, whose pods run with exactly their own arguments. So it needs [harness.Isolate].
type release struct {
	host, karmada *harness.Plane
	server        *harness.Process
	notes         string
	// secrets are the installer's.
	secrets []*harness.Object
}

func startHost(t *testing.T, karmada *harness.Plane) *release {
	harness.ResolveToLoopback(t, serviceHost)
	karmada.StartSigners(t)
	r := &release{host: sharedEtcd(t).StartPlane(t, harness.PlaneOptions{}), karmada: karmada}
	r.host.StartControllers(t, "garbagecollector")
	r.host.ApplyYAML(t, `{apiVersion: v1, kind: Namespace, metadata: {name: karmada-system, labels: {pod-security.kubernetes.io/enforce: restricted}}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: karmada-system, name: m1-kubeconfig}, stringData: {kubeconfig: a member's}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: karmada-system, name: its-scheduler}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: app, command: [/bin/karmada-scheduler]}]}}}}`)
	return r
}

// install also runs the Helm commands of the notes.
func (r *release) install(t *testing.T, by installer, values ...string) {
	admin, err := os.ReadFile(r.karmada.Kubeconfig)
	harness.Check(t, err)
	r.secrets = r.host.ApplyYAML(t, `{apiVersion: v1, kind: Secret, metadata: {namespace: karmada-system, name: %s}, stringData: {%s: %q}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: karmada-system, name: %s}}`, by.secret, by.key, admin, by.certificates)
	r.notes = r.host.Helm(t, append([]string{"install", releaseName, "deploy/chart", "--set", "image.repository=example/headroom"}, values...)...)
	for line := range strings.Lines(r.notes) {
		if words := strings.Fields(line); len(words) > 0 && words[0] == "helm" {
			r.host.Helm(t, words[1:]...)
		}
	}
	d, err := r.host.Kube.AppsV1().Deployments(system).Get(t.Context(), "headroom-fleet", metav1.GetOptions{})
	harness.Check(t, err)
	if strings.Contains(harness.JSON(t, d), by.secret) {
		t.Errorf("the server's pods name the administrator's Secret: %v", d.Spec.Template.Spec.Volumes)
	}
	r.server = r.host.StartPod(t, system, d.Spec.Template.Spec)
	(&harness.Server{Process: r.server, ProbeAddress: "127.0.0.1:10351"}).AwaitReadiness(t)
}

// schedulerFlags are those that the notes' patches add.
func (r *release) schedulerFlags() (flags []string) {
	for _, match := range regexp.MustCompile(`patch deployment its-scheduler .*"value":"(.*?)"`).FindAllStringSubmatch(r.notes, -1) {
		flags = append(flags, match[1])
	}
	return flags
}

func (r *release) secret(t *testing.T, name string) *corev1.Secret {
	stored, err := r.host.Kube.CoreV1().Secrets(system).Get(t.Context(), name, metav1.GetOptions{})
	harness.Check(t, err)
	return stored
}

func (r *release) cronJob(t *testing.T) *batchv1.CronJob {
	job, err := r.host.Kube.BatchV1().CronJobs(system).Get(t.Context(), "headroom-fleet-upkeep", metav1.GetOptions{})
	harness.Check(t, err)
	return job
}

// upkeep runs the CronJob once.
func (r *release) upkeep(t *testing.T) {
	r.host.RunPod(t, system, r.cronJob(t).Spec.JobTemplate.Spec.Template.Spec)
}

// awaitDoctor waits until its findings, and the links that are not ok, are those wanted.
func (r *release) awaitDoctor(t *testing.T, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		out, err := exec.Command(harness.HeadroomBinary(t), "doctor", "-o", "json", "--kubeconfig", r.karmada.Kubeconfig).Output()
		harness.Check(t, err)
		var report struct {
			Findings []struct{ Code string }
			Install  []struct{ Name, State, Remedy string }
		}
		harness.Check(t, json.Unmarshal(out, &report))
		var amiss []string
		for _, finding := range report.Findings {
			amiss = append(amiss, finding.Code)
		}
		for _, link := range report.Install {
			if link.State != "ok" {
				amiss = append(amiss, link.Name+" "+link.State)
			}
			if strings.HasPrefix(link.Remedy, "helm") && !strings.HasPrefix(link.Remedy, "helm upgrade "+releaseName+" ") {
				t.Fatalf("the remedy for %s is not for this release: %s", link.Name, link.Remedy)
			}
		}
		if len(report.Install) != 9 || strings.Join(amiss, ", ") != want {
			return fmt.Errorf("want nothing amiss but %q, and got %s", want, out)
		}
		return nil
	})
}

// uninstall comes during a run of the CronJob. It leaves the server running, as Helm does until its Job is done.
func (r *release) uninstall(t *testing.T) {
	upkeep := r.beginUpkeep(t)
	r.host.Helm(t, "uninstall", releaseName)
	harness.Check(t, <-upkeep)
	for plane, kinds := range map[*harness.Plane][]string{
		r.karmada: {
			"v1 Service", "v1 Secret", "v1 ServiceAccount", "rbac.authorization.k8s.io/v1 ClusterRoleBinding",
			"rbac.authorization.k8s.io/v1 RoleBinding", "admissionregistration.k8s.io/v1 MutatingWebhookConfiguration",
			"admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy",
		},
		r.host: {"v1 Secret", "v1 ServiceAccount", "batch/v1 CronJob", "rbac.authorization.k8s.io/v1 RoleBinding"},
	} {
		for _, kind := range kinds {
			version, name, _ := strings.Cut(kind, " ")
			example := harness.Parse(t, "{apiVersion: %s, kind: %s, metadata: {namespace: karmada-system}}", version, name)[0]
			list, err := plane.Client(t, example).List(t.Context(), metav1.ListOptions{})
			harness.Check(t, err)
			for _, o := range list.Items {
				if strings.Contains(o.GetName(), "headroom") || strings.Contains(o.GetName(), "estimator") {
					t.Errorf("the %s %s is left", name, o.GetName())
				}
			}
		}
	}
	r.karmada.Get(t, reservationsDefinition(t))
	r.host.Delete(t, r.secrets...)
}

// deleteSlowly empties and deletes a ClusterRole, which stays until something has written rules to it again.
func (r *release) deleteSlowly(t *testing.T, o *harness.Object) <-chan error {
	r.karmada.Delete(t, r.karmada.Patch(t, o, "{metadata: {finalizers: [example.com/slow]}, rules: null}"))
	return finalizeWhen(t, r.karmada, o, func(_ context.Context, role *harness.Object) (bool, error) { return role.Object["rules"] != nil, nil })
}

// finalizeWhen takes an object's finalizers away once it is ready for that.
func finalizeWhen(t *testing.T, p *harness.Plane, o *harness.Object, ready func(context.Context, *harness.Object) (bool, error)) <-chan error {
	client, done := p.Client(t, o), make(chan error, 1)
	go func() {
		done <- wait.PollUntilContextTimeout(t.Context(), time.Second/10, time.Minute, true, func(ctx context.Context) (bool, error) {
			stored, err := client.Get(ctx, o.GetName(), metav1.GetOptions{})
			if err != nil {
				return false, err
			}
			if is, err := ready(ctx, stored); !is || err != nil {
				return false, err
			}
			_, err = client.Patch(ctx, o.GetName(), types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
			return true, err
		})
	}()
	return done
}

// beginUpkeep stands in for a run of the CronJob, whose last write comes just as its pod is stopped.
func (r *release) beginUpkeep(t *testing.T) <-chan error {
	owner := r.cronJob(t)
	pod := r.host.ApplyYAML(t, `{apiVersion: v1, kind: Pod, spec: %s, metadata: {namespace: karmada-system, name: upkeep, finalizers: [example.com/slow],
  ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: %s, uid: %s, blockOwnerDeletion: true}]}}`,
		harness.JSON(t, owner.Spec.JobTemplate.Spec.Template.Spec), owner.Name, owner.UID)[0]
	late := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "headroom-late", Labels: map[string]string{"headroom-k8s.io/set-up": "true"}}}
	return finalizeWhen(t, r.host, pod, func(ctx context.Context, pod *harness.Object) (bool, error) {
		if pod.GetDeletionTimestamp() == nil {
			return false, nil
		}
		_, err := r.karmada.Kube.CoreV1().ServiceAccounts(system).Create(ctx, late, metav1.CreateOptions{})
		return true, err
	})
}

func reservationsDefinition(t testing.TB) *harness.Object {
	return harness.Parse(t, "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: reservations.headroom-k8s.io}}")[0]
}

func TestOneCommandInstallsForEachKarmada(t *testing.T) {
	needKarmada(t)
	if !harness.Isolate(t) {
		return
	}
	p := pool{karmada: startKarmada(t, sharedEtcd(t)), members: []member{newMember(t, "m1", 4), newMember(t, "m2", 2)}}
	for _, m := range p.members {
		m.StartControllers(t, "deployment", "replicaset", "garbagecollector", "namespace", "root-ca-cert-publisher")
		m.StartScheduler(t)
		m.StartKubelets(t, nil)
		p.join(t, m, "", "")
	}
	p.runAlone(t, "controller-manager")
	for _, m := range p.members {
		p.awaitSummary(t, m)
	}
	p.members[0].ApplyYAML(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: ban}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]},
  validations: [{expression: "!object.metadata.name.startsWith('banned')", message: no pod named banned}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: ban}, spec: {policyName: ban, validationActions: [Deny]}}`)
	banned := harness.WriteFile(t, "banned.json", []byte(harness.JSON(t, harness.Deployment(t, "default", "banned", 1, "1").Object)))
	r := startHost(t, p.Plane)
	for i, by := range installers {
		t.Run(by.name, func(t *testing.T) {
			asFound := p.runAlone(t, "scheduler")
			r.install(t, by)
			r.awaitDoctor(t, "scheduler unknown, summary off")
			asFound.Kill()
			p.runAlone(t, "scheduler", append(r.schedulerFlags(),
				"--scheduler-estimator-ca-file="+p.CA.CertFile,
				"--scheduler-estimator-cert-file="+p.serving.CertFile, "--scheduler-estimator-key-file="+p.serving.KeyFile)...)

			workloads := p.submitAll(t, fmt.Sprint("burst", i), 11, 6, byRoom)
			refused := slices.DeleteFunc(slices.Clone(workloads), func(w *harness.Object) bool {
				return harness.FromObject[decided](t, p.awaitVerdict(t, p.bindingOf(t, w))).Spec.Clusters != nil
			})
			p.awaitPods(t, "", 60)
			if len(refused) != 1 {
				t.Fatalf("%d workloads were refused, want 1", len(refused))
			}
			placed := slices.DeleteFunc(workloads, func(w *harness.Object) bool { return w == refused[0] })
			p.Delete(t, placed[0])
			p.awaitPods(t, refused[0].GetName(), 6)
			r.awaitDoctor(t, "summary off")
			r.wantNarrowRights(t, p.bindingOf(t, refused[0]), p.members[0])
			harness.Await(t, "whether the member is asked", true, func() bool {
				out, _ := headroom(t, "estimate --cluster m1 --kubeconfig "+p.Kubeconfig+" -f "+banned)
				return strings.Contains(out, "no pod named banned")
			})

			r.uninstall(t)
			p.Delete(t, append(placed[1:], refused...)...)
			p.awaitPods(t, "", 0)
			harness.Await(t, "the rights that are left in a member", 0, func() int {
				ours := metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=headroom"}
				list, err := p.members[0].Kube.RbacV1().ClusterRoleBindings().List(t.Context(), ours)
				harness.Check(t, err)
				return len(list.Items)
			})
			p.members[0].Get(t, reservationsDefinition(t))
		})
	}
}

// A stand-in has no cluster proxy.
func TestOneCommandInstallsForAStandIn(t *testing.T) {
	if !harness.Isolate(t) {
		return
	}
	karmada, m1 := sharedEtcd(t).StartPlane(t, harness.PlaneOptions{}), newMember(t, "m1", 4)
	karmada.InstallKarmada(t)
	m1.InstallReservations(t)
	karmada.StoreCredentials(t, "m1", m1.Plane)
	karmada.Patch(t, karmada.Apply(t, harness.NewCluster(t, "m1", m1.Config.Host, "m1"))[0], "status: "+harness.RoomyStatus, "status")
	r := startHost(t, karmada)
	r.install(t, installers[1], "--set", "fleet.access=direct")
	binding := karmada.Submit(t, harness.Deployment(t, "default", "web", 1, "1"), 1)
	r.awaitDoctor(t, "scheduler unknown, summary off")
	if len(r.schedulerFlags()) != 2 || strings.Contains(r.notes, "restart") {
		t.Errorf("the notes should ask for the scheduler's two flags, and for no restart:\n%s", r.notes)
	}
	t.Run("the server's rights", func(t *testing.T) {
		r.wantNarrowRights(t, binding)
	})
	t.Run("callers' rights", r.wantTenantsApart)

	t.Log("an upgrade keeps what will do, and upkeep replaces a certificate that is near its end")
	before := r.secret(t, "headroom-fleet-tls")
	role := harness.Parse(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: headroom-drill}}")[0]
	finalized := r.deleteSlowly(t, role)
	r.host.Helm(t, "upgrade", releaseName, "deploy/chart", "--reuse-values")
	harness.Check(t, <-finalized)
	karmada.Get(t, role)
	if after := r.secret(t, before.Name); after.ResourceVersion != before.ResourceVersion {
		t.Error("the upgrade replaced the certificate")
	}
	old := karmada.CA.Issue(t, harness.Subject{DNSNames: []string{serviceHost, serviceHost + ".cluster.local"}, NotAfter: time.Now().Add(time.Hour)})
	r.host.Patch(t, harness.Parse(t, "{apiVersion: v1, kind: Secret, metadata: {namespace: karmada-system, name: %s}}", before.Name)[0],
		fmt.Sprintf("stringData: {tls.crt: %q, tls.key: %q}", old.CertPEM, old.KeyPEM))
	if r.upkeep(t); string(r.secret(t, before.Name).Data["tls.crt"]) == string(old.CertPEM) {
		t.Error("the certificate was not renewed")
	}

	t.Log("a kubeconfig is enough, with the server or without")
	const without = "without the installed server"
	if out, status := headroom(t, "clusters --kubeconfig "+karmada.Kubeconfig); status != 0 || strings.Contains(out, without) || !strings.Contains(out, "m1 ready") {
		t.Errorf("with the server, exit status %d: %s", status, out)
	}
	r.server.Signal(t, syscall.SIGSTOP)
	if out, status := headroom(t, "clusters --kubeconfig "+karmada.Kubeconfig); status != 0 || !strings.Contains(out, without) || !strings.Contains(out, "m1 ready") {
		t.Errorf("without the server, exit status %d: %s", status, out)
	}
	r.server.Signal(t, syscall.SIGCONT)
	r.uninstall(t)
}
