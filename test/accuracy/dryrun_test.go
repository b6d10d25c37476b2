package accuracy

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// injector is a mutating webhook that adds a sidecar of one CPU, and denies the image "banned".
type injector struct {
	hangs, down atomic.Bool

	mu   sync.Mutex
	seen map[string][]corev1.Pod // by the label "app"
}

func (in *injector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var pod corev1.Pod
	if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &pod) != nil || !*review.Request.DryRun || in.down.Load() {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	in.mu.Lock()
	in.seen[pod.Labels["app"]] = append(in.seen[pod.Labels["app"]], pod)
	in.mu.Unlock()
	if in.hangs.Load() {
		<-r.Context().Done()
		return
	}
	review.Response = &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
		Patch: []byte(`[{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "proxy", "resources": {"requests": {"cpu": "1"}}}}]`),
	}
	if pod.Spec.Containers[0].Image == "banned" {
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Message: "that image is banned"}}
	}
	_ = json.NewEncoder(w).Encode(review) // the API server reports a broken reply
}

func (in *injector) pods(app string) []corev1.Pod {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.seen[app]
}

// meshed is a member of its own with room for 12 CPUs, and the injector in force.
func meshed(t *testing.T) (*harness.Plane, *injector) {
	member := sharedEtcd(t).StartPlane(t, harness.PlaneOptions{})
	member.Apply(t, harness.Node(t, "n1", "12"))
	in := &injector{seen: map[string][]corev1.Pod{}}
	keys := member.CA.Issue(t, harness.Subject{Name: "injector"})
	certificate, err := tls.X509KeyPair(keys.CertPEM, keys.KeyPEM)
	harness.Check(t, err)
	webhook := httptest.NewUnstartedServer(in)
	webhook.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	webhook.StartTLS()
	t.Cleanup(func() {
		webhook.CloseClientConnections()
		webhook.Close()
	})
	member.ApplyYAML(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: mesh}
webhooks:
- name: mesh.example.com
  clientConfig: {url: %q, caBundle: %s}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30`, webhook.URL, base64.StdEncoding.EncodeToString(member.CA.CertPEM))
	canary := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "canary"}, Spec: harness.Deployment(t, "", "", 0, "1").Template.Spec}
	harness.Eventually(t, func() error {
		admitted, err := member.Kube.CoreV1().Pods("default").Create(t.Context(), canary, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && len(admitted.Spec.Containers) == 1 {
			return errors.New("the webhook is not in force yet")
		}
		return err
	})
	return member, in
}

func TestDryRunsAtTheDefaultSettings(t *testing.T) {
	member, in := meshed(t)
	karmada := emptyKarmada(t)
	server := harness.Serve(t, "--kubeconfig="+member.Kubeconfig, "--karmada-kubeconfig="+karmada.Kubeconfig)
	submit := func(namespace, name, spec string) (harness.Workload, *harness.Object) {
		w := harness.Deployment(t, namespace, name, 1, "1").With(t, spec)
		return w, karmada.Submit(t, w, 1)
	}
	web, binding := submit("default", "web", "{}")

	t.Run("one dry run serves a hundred calls", func(t *testing.T) {
		for range 100 {
			want(t, "the answer", server.Ask(t, web), 6)
		}
		pods := in.pods("web")
		want(t, "dry runs", len(pods), 1)
		owner := metav1.GetControllerOf(&pods[0])
		if name := "web-" + pods[0].Labels["pod-template-hash"]; owner.Kind != "ReplicaSet" || owner.Name != name || pods[0].GenerateName != name+"-" {
			t.Errorf("the pod is not as a ReplicaSet would send it: %v", pods[0].ObjectMeta)
		}
	})

	t.Run("a denial gives 0 in the API server's words", func(t *testing.T) {
		banned, _ := submit("default", "banned", "containers: [{name: main, image: banned}]")
		want(t, "the answer", server.Ask(t, banned), 0)
		if detail := explain(t, server, byName(banned)).GetLimit().GetDetail(); !strings.Contains(detail, "that image is banned") {
			t.Errorf("the limit is %q", detail)
		}
	})

	t.Run("a namespace may still arrive", func(t *testing.T) {
		namespace := "{apiVersion: v1, kind: Namespace, metadata: {name: late}}"
		karmada.ApplyYAML(t, "%s", namespace)
		early, _ := submit("late", "early", "{}")
		want(t, "the answer without it", server.Ask(t, early), 12)
		member.ApplyYAML(t, "%s", namespace)
		server.AwaitAnswer(t, early, 6)
	})

	t.Run("holds have the sidecar", func(t *testing.T) {
		stranger := harness.Deployment(t, "default", "stranger", 0, "1")
		karmada.Assign(t, binding, 2)
		server.AwaitAnswer(t, stranger, 8)
		// The member's cache lacks this one's whole template, and nobody has asked about it.
		local := member.Apply(t, harness.Deployment(t, "default", "local", 3, "1").Object)[0]
		server.AwaitAnswer(t, stranger, 2)
		member.Delete(t, local)
		karmada.Assign(t, binding, 0)
		server.AwaitAnswer(t, stranger, 12)
	})

	// The webhook would hang for 30 s, and never lets a call through: an answer at all is one in time.
	t.Run("a webhook hangs", func(t *testing.T) {
		in.hangs.Store(true)
		fresh, _ := submit("default", "fresh", "{}")
		for range 20 {
			ctx, cancel := context.WithTimeout(harness.About(t.Context(), fresh.Metadata()), karmadasDeadline)
			reply, err := server.Karmada.MaxAvailableReplicas(ctx, fresh.Requirements().Request(t, harness.New))
			cancel()
			harness.Check(t, err)
			want(t, "the answer by local admission", int(reply.GetMaxReplicas()), 12)
			want(t, "the answer for a pod that was admitted before", server.Ask(t, web), 6)
		}
		want(t, "dry runs", len(in.pods("fresh")), 1)
		if !hasNote(explain(t, server, byName(fresh)), "dry-run") {
			t.Error("the estimate does not say that the dry run is missing")
		}
		in.hangs.Store(false)
		server.AwaitAnswer(t, fresh, 6)
	})

	pods, err := member.Kube.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	harness.Check(t, err)
	want(t, "pods that were really created", len(pods.Items), 0)
}

const karmadasDeadline = 3 * time.Second

func TestAPlainPodInAPlainMemberCostsNoRequest(t *testing.T) {
	member := threeNodes(t)
	plain := harness.Deployment(t, "default", "plain", 0, "1")
	tolerant := harness.Deployment(t, "default", "tolerant", 0, "1").With(t, "tolerations: [{key: a, operator: Exists}]")
	member.Apply(t, plain.Object, tolerant.Object)
	for when, requests := range map[string]int{"auto": 1, "true": 2, "false": 0} {
		proxy := harness.StartProxy(t, member.Kubeconfig)
		server := serve(t, proxy.Kubeconfig, "--dry-run-pods="+when)
		want(t, "the answers", server.Ask(t, plain)+server.Ask(t, tolerant), 18)
		posts := slices.DeleteFunc(proxy.Requests(), func(r harness.Request) bool { return r.Method != http.MethodPost })
		want(t, "dry runs with "+when, len(posts), requests)
	}
}

func TestAWebhookThatIsDownGivesZeroUntilItIsBack(t *testing.T) {
	member, in := meshed(t)
	web := harness.Deployment(t, "default", "web", 0, "1")
	member.Apply(t, web.Object)
	in.down.Store(true)
	server := harness.Serve(t, "--kubeconfig="+member.Kubeconfig)
	server.AwaitAnswer(t, web, 0)
	in.down.Store(false)
	server.AwaitAnswer(t, web, 6)
}

func TestADryRunOnTheCommandLine(t *testing.T) {
	member, _ := meshed(t)
	manifest := harness.WriteFile(t, "web.json", []byte(harness.JSON(t, harness.Deployment(t, "default", "web", 1, "1").Object)))
	want(t, "turned off", estimate(t, "--kubeconfig", member.Kubeconfig, "-f", manifest, "--dry-run-pods=false"), 12)
	want(t, "by default", estimate(t, "--kubeconfig", member.Kubeconfig, "-f", manifest), 6)
	want(t, "turned on", estimate(t, "--kubeconfig", member.Kubeconfig, "-f", manifest, "--dry-run-pods"), 6)

	member.ApplyYAML(t, `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}, rules: [{apiGroups: ["*"], resources: ["*"], verbs: [list, watch]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: reader}]`)
	member.AwaitRole(t, "reader", "reader")
	want(t, "without the right to create pods", estimate(t, "--kubeconfig", member.UserKubeconfig(t, "reader"), "-f", manifest, "--dry-run-pods"), 12)
}
