package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// This file has a plane stand in for the cluster that hosts Karmada: its pods run as local processes.

// StartPod runs Headroom with the arguments of a pod's container, and with its mounts and its account.
func (p *Plane) StartPod(t testing.TB, namespace string, pod corev1.PodSpec) *Process {
	t.Helper()
	root, container := t.TempDir(), pod.Containers[0]
	for _, mount := range container.VolumeMounts {
		folder := filepath.Join(root, mount.MountPath)
		Check(t, os.MkdirAll(folder, 0o700))
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		for name, data := range p.filesOf(t, namespace, volume) {
			Check(t, os.WriteFile(filepath.Join(folder, name), data, 0o600))
		}
	}
	cmd := exec.Command(HeadroomBinary(t))
	for _, arg := range container.Args {
		cmd.Args = append(cmd.Args, strings.Replace(arg, "=/", "="+root+"/", 1))
	}
	cmd.Env = []string{"HOME=" + root}
	if ptr.Deref(pod.AutomountServiceAccountToken, true) {
		cmd.Env = append(cmd.Env, "KUBECONFIG="+p.ServiceAccountKubeconfig(t, namespace, pod.ServiceAccountName))
	}
	return StartCommand(t, cmd)
}

func (p *Plane) filesOf(t testing.TB, namespace string, volume corev1.Volume) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	if volume.ConfigMap != nil {
		stored, err := p.Kube.CoreV1().ConfigMaps(namespace).Get(t.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
		Check(t, err)
		for name, text := range stored.Data {
			files[name] = []byte(text)
		}
		return files
	}
	stored, err := p.Kube.CoreV1().Secrets(namespace).Get(t.Context(), volume.Secret.SecretName, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		Check(t, err)
	}
	for _, item := range volume.Secret.Items {
		if data, ok := stored.Data[item.Key]; ok {
			files[item.Path] = data
		} else if !ptr.Deref(volume.Secret.Optional, false) {
			t.Fatalf("the pod would wait for the key %s of the Secret %s", item.Key, volume.Secret.SecretName)
		}
	}
	return files
}

// RunPod returns the log of a pod that has to succeed.
func (p *Plane) RunPod(t testing.TB, namespace string, pod corev1.PodSpec) string {
	t.Helper()
	process := p.StartPod(t, namespace, pod)
	if code := process.Wait(t); code != 0 {
		t.Fatalf("%v exited with %d", pod.Containers[0].Args, code)
	}
	return process.Log()
}

// Helm runs a command for karmada-system, and the Jobs that this waits for. It returns what Helm printed.
func (p *Plane) Helm(t testing.TB, args ...string) string {
	t.Helper()
	cmd := exec.Command(Path(t, "bin", "tools", "helm"), append(args, "-n", "karmada-system", "--kubeconfig="+p.Kubeconfig)...)
	cmd.Dir, cmd.Env = Path(t), []string{"HOME=" + t.TempDir()}
	helm := StartCommand(t, cmd)
	for ; !helm.Exited(); time.Sleep(pollInterval) {
		jobs, err := p.Kube.BatchV1().Jobs("").List(t.Context(), metav1.ListOptions{})
		Check(t, err)
		for _, job := range jobs.Items {
			if job.Status.Succeeded == 0 {
				p.runJob(t, &job)
			}
		}
	}
	if helm.Wait(t) != 0 {
		t.Fatalf("helm %v failed", args)
	}
	return helm.Log()
}

func (p *Plane) runJob(t testing.TB, job *batchv1.Job) {
	t.Helper()
	p.RunPod(t, job.Namespace, job.Spec.Template.Spec)
	now := metav1.Now()
	job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
	}}
	_, err := p.Kube.BatchV1().Jobs(job.Namespace).UpdateStatus(t.Context(), job, metav1.UpdateOptions{})
	Check(t, err)
}

// StartSigners runs the controllers that issue tokens and certificates, as each of Karmada's installers does.
func (p *Plane) StartSigners(t testing.TB) {
	t.Helper()
	Start(t, KubeBinary(t, "kube-controller-manager"), append(p.componentFlags(), "--controllers=serviceaccount-token,csrsigning",
		"--service-account-private-key-file="+p.tokens.KeyFile, "--root-ca-file="+p.CA.CertFile,
		"--cluster-signing-cert-file="+p.CA.CertFile, "--cluster-signing-key-file="+p.CA.KeyFile)...)
}
