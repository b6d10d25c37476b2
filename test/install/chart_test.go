package install

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const stockName = "karmada-scheduler-estimator-" + harness.Cluster

// everyOption turns on each part of the chart that is off by default.
var everyOption = []string{
	"controlPlane.kubeconfig.secretName=karmada", "controlPlane.externalName=estimator.example", "controlPlane.externalPort=30352",
	"tls.certManager.enabled=true", "tls.certManager.issuerRef.name=fleet", "tls.clientCA.secretName=karmada-ca",
	"service.type=LoadBalancer", "service.nodePort=30352", "service.loadBalancerSourceRanges={127.0.0.0/8}", "service.annotations.a=b",
	"networkPolicy.enabled=true", "networkPolicy.grpcFrom[0].ipBlock.cidr=127.0.0.0/8", "networkPolicy.metricsFrom[0].podSelector.matchLabels.a=b",
	"monitoring.serviceMonitor.enabled=true", "monitoring.rules.enabled=true", "monitoring.rules.labels.a=b", "monitoring.dashboard.enabled=true",
	"image.digest=sha256:" + strings.Repeat("a", 64), "image.pullSecrets[0].name=pull", "resources.limits.memory=1Gi",
	"podLabels.a=b", "podLabels.app=ignored", "podAnnotations.a=b", "nodeSelector.a=b", "tolerations[0].operator=Exists",
	"priorityClassName=system-cluster-critical", "extraArgs={--kube-api-qps=50}", "extraEnv[0].name=GOGC", "extraEnv[0].value=off",
	"dryRunPods=true", "ignoredResources={nvidia.com/gpumem,example.com}", "kinds[0].group=example.com", "kinds[0].kind=Farm", "kinds[0].resource=farms",
}

func TestChartLints(t *testing.T) {
	if _, err := helm(t, "lint", chart); err != nil {
		t.Error(err)
	}
	for _, form := range []string{
		"home=member", "home=member,part=control-plane", "home=host", "home=host,part=control-plane", "home=host,part=member-access",
		"home=host,ownName=true,part=control-plane", "part=doctor",
		"home=fleet", "home=fleet,part=control-plane", "home=fleet,part=control-plane,fleet.access=proxy",
	} {
		if _, err := helm(t, slices.Concat([]string{"lint", "--strict", chart}, set(everyOption...), set(form))...); err != nil {
			t.Error(err)
		}
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	for value, want := range map[string]string{
		"home=member,clusterName=":                               "set clusterName",
		"clusterName=Member_1":                                   "/clusterName",
		"clusterName=" + strings.Repeat("a", 36):                 "/clusterName",
		"home=cloud":                                             "/home",
		"holds={bindings,rumours}":                               "/holds/1",
		"maxStaleness=soon":                                      "/maxStaleness",
		"tls.secret=typo":                                        "secret",
		"controlPlane.externalName=host:10352":                   "/controlPlane/externalName",
		"kinds[0].group=a.b,kinds[0].kind=A,kinds[0].resource=*": "/kinds/0/resource",
		"part=control-plane":                                     "set controlPlane.externalName",
		"home=fleet,fleet.shards.EU=a":                           "EU",
		"part=member-access":                                     "is for home host",
		"tls.certManager.enabled=true":                           "set tls.certManager.issuerRef.name",
	} {
		if out, err := helm(t, append([]string{"template", chart}, set(value)...)...); err == nil || !strings.Contains(out, want) {
			t.Errorf("%s: got %v, want an error with %q", value, err, want)
		}
	}
}

func TestAPIServerAcceptsEachHome(t *testing.T) {
	plane := etcd(t).StartPlane(t, harness.PlaneOptions{})
	plane.Define(t, "Namespaced", "cert-manager.io/v1", "Certificate", "certificates")
	plane.Define(t, "Namespaced", "monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors")
	plane.Define(t, "Namespaced", "monitoring.coreos.com/v1", "PrometheusRule", "prometheusrules")
	for home, name := range map[string]string{"member": "headroom", "host": stockName, "fleet": "headroom-fleet"} {
		t.Run(home, func(t *testing.T) {
			r := release{plane, home}
			plane.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}}", home)
			r.install(t, "home="+home, "controlPlane.kubeconfig.secretName=karmada")
			checkPods(t, r, name)
			r.install(t, append(slices.Clone(everyOption), "home="+home)...)
			checkPods(t, r, name)
			checkOptionalObjects(t, r, name)
			r.uninstall(t)
		})
	}
}

// checkPods checks that the Deployment's pods are admitted, and that the other objects select them.
func checkPods(t *testing.T, r release, name string) {
	t.Helper()
	ctx := t.Context()
	kube := r.plane.Kube
	d := r.deployment(t, name)
	if *d.Spec.Replicas != 2 {
		t.Errorf("the Deployment has %d replicas, want 2", *d.Spec.Replicas)
	}
	pod := &corev1.Pod{ObjectMeta: d.Spec.Template.ObjectMeta, Spec: d.Spec.Template.Spec}
	pod.Name = name
	create := func() error {
		_, err := kube.CoreV1().Pods(r.namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	harness.Check(t, create())
	pod.Spec.Containers[0].SecurityContext.Capabilities = nil
	if err := create(); !apierrors.IsForbidden(err) {
		t.Errorf("a pod that keeps its capabilities got %v, so the restricted level is not enforced", err)
	}

	service, err := kube.CoreV1().Services(r.namespace).Get(ctx, name, metav1.GetOptions{})
	harness.Check(t, err)
	budget, err := kube.PolicyV1().PodDisruptionBudgets(r.namespace).Get(ctx, name, metav1.GetOptions{})
	harness.Check(t, err)
	for kind, selector := range map[string]map[string]string{"Service": service.Spec.Selector, "budget": budget.Spec.Selector.MatchLabels} {
		if len(selector) == 0 || !labels.SelectorFromSet(selector).Matches(labels.Set(pod.Labels)) {
			t.Errorf("the %s selects %v, and the pod has %v", kind, selector, pod.Labels)
		}
	}
}

func checkOptionalObjects(t *testing.T, r release, name string) {
	t.Helper()
	get := func(apiVersion, kind, name string) *harness.Object {
		return r.plane.Get(t, harness.Parse(t, "{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s}}", apiVersion, kind, r.namespace, name)[0])
	}
	qualified := "headroom-" + r.deployment(t, name).Labels["cluster"]
	get("networking.k8s.io/v1", "NetworkPolicy", name)

	certificate := get("cert-manager.io/v1", "Certificate", name)
	names, _, _ := unstructured.NestedStringSlice(certificate.Object, "spec", "dnsNames")
	for _, want := range []string{"estimator.example", name + "." + r.namespace + ".svc.cluster.local"} {
		if !slices.Contains(names, want) {
			t.Errorf("the certificate is for %v, and lacks %s", names, want)
		}
	}
	secret, _, _ := unstructured.NestedString(certificate.Object, "spec", "secretName")
	if !slices.ContainsFunc(r.deployment(t, name).Spec.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.Secret != nil && v.Secret.SecretName == secret }) {
		t.Errorf("the pod does not mount the certificate's Secret %s", secret)
	}

	scraped, _, _ := unstructured.NestedStringMap(get("monitoring.coreos.com/v1", "ServiceMonitor", qualified).Object, "spec", "selector", "matchLabels")
	services, err := r.plane.Kube.CoreV1().Services(r.namespace).List(t.Context(), metav1.ListOptions{LabelSelector: labels.Set(scraped).String()})
	harness.Check(t, err)
	if len(services.Items) != 1 || services.Items[0].Spec.Ports[0].Name != "metrics" {
		t.Errorf("the ServiceMonitor selects %d Services, want only the one for metrics", len(services.Items))
	}
	if groups, _, _ := unstructured.NestedSlice(get("monitoring.coreos.com/v1", "PrometheusRule", qualified).Object, "spec", "groups"); len(groups) == 0 {
		t.Error("the PrometheusRule has no groups")
	}
	dashboard, _, _ := unstructured.NestedString(get("v1", "ConfigMap", qualified+"-dashboard").Object, "data", "headroom.json")
	if dashboard != string(readFile(t, harness.Path(t, chart, "files", "dashboard.json"))) {
		t.Error("the ConfigMap does not hold the dashboard as it is on disk")
	}
}

// karmada-scheduler dials the externalName at the targetPort of the port 10352.
func TestControlPlaneService(t *testing.T) {
	out, err := helm(t, append([]string{"template", chart, "-n", "karmada-system"}, set(
		"part=control-plane", "controlPlane.externalName=estimator.example", "controlPlane.externalPort=30352")...)...)
	harness.Check(t, err)
	objects := harness.Parse(t, "%s", out)
	s := harness.FromObject[corev1.Service](t, objects[slices.IndexFunc(objects, func(o *harness.Object) bool { return o.GetKind() == "Service" })])
	if port := s.Spec.Ports[0]; s.Namespace != "karmada-system" || s.Name != stockName || s.Spec.Type != corev1.ServiceTypeExternalName ||
		s.Spec.ExternalName != "estimator.example" || port.Port != 10352 || port.TargetPort != intstr.FromInt32(30352) {
		t.Errorf("the scheduler cannot use this Service: %v", s)
	}
}

func TestEachShardHasADeploymentAndAServiceOfItsOwn(t *testing.T) {
	objects := render(t, "home=fleet", "controlPlane.kubeconfig.secretName=karmada", "fleet.shards.eu=region=eu", `fleet.shards.rest=region notin (eu\,cn)`,
		"tls.certManager.enabled=true", "tls.certManager.issuerRef.name=fleet")
	names, _, _ := unstructured.NestedStringSlice(*ofKind[map[string]any](t, objects, "Certificate"), "spec", "dnsNames")
	for name, selector := range map[string]string{"headroom-fleet-eu": "region=eu", "headroom-fleet-rest": "region notin (eu,cn)"} {
		own := slices.DeleteFunc(slices.Clone(objects), func(o *harness.Object) bool { return o.GetName() != name })
		pod := ofKind[appsv1.Deployment](t, own, "Deployment").Spec.Template
		host := name + ".default.svc"
		if args := pod.Spec.Containers[0].Args; !slices.Contains(args, "--cluster-selector="+selector) || !slices.Contains(args, "--advertise-address="+host) {
			t.Errorf("%s runs %q", name, args)
		}
		if selected := ofKind[corev1.Service](t, own, "Service").Spec.Selector["app"]; selected != name || pod.Labels["app"] != name || !slices.Contains(names, host) {
			t.Errorf("%s selects %q among %v, and the certificate is for %v", name, selected, pod.Labels, names)
		}
	}
}
