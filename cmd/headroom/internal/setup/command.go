// Package setup is `headroom setup`, which the chart's Jobs run as Karmada's administrator. It puts the chart's objects
// on the control plane (objects.go), and gives the server its credentials (credentials.go). It is safe to run again.
package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	batchv1client "k8s.io/client-go/kubernetes/typed/batch/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
	"github.com/headroom-k8s/headroom/server/fleet/shard"
)

const fieldManager = "headroom-setup"

type options struct {
	kubeconfigs, hosts          []string
	objects, serviceNamespace   string
	namespace, cronJob          string
	kubeconfigSecret, tlsSecret string
	remove, deleteReservations  bool
}

// Command returns `headroom setup`.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:    "setup",
		Short:  "Prepare Karmada for a fleet server, as the chart's Jobs do",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := o.connect(cmd.OutOrStdout())
			switch {
			case err != nil && o.remove:
				return fmt.Errorf("%w; if Karmada is gone, uninstall with --no-hooks", err)
			case err != nil:
				return err
			case o.remove:
				return s.takeAway(cmd.Context())
			}
			return s.install(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&o.kubeconfigs, "admin-kubeconfig", nil, "a `FILE` for Karmada; the first that exists is used")
	flags.StringVar(&o.objects, "objects", "", "the `FOLDER` with the chart's objects for the control plane")
	flags.StringVar(&o.serviceNamespace, "service-namespace", shard.DefaultNamespace, "where the server publishes Services")
	flags.StringArrayVar(&o.hosts, "host", nil, "a `NAME` by which the server is reached; repeatable")
	flags.StringVar(&o.namespace, "namespace", "", "the server's, in the host cluster")
	flags.StringVar(&o.kubeconfigSecret, "kubeconfig-secret", "", "the Secret there for its kubeconfig")
	flags.StringVar(&o.tlsSecret, "tls-secret", "", "that for its certificate, if it is to get one")
	flags.BoolVar(&o.remove, "remove", false, "take it all away again")
	flags.StringVar(&o.cronJob, "cron-job", "", "the `NAME` of the CronJob that repeats the setup, which must go first")
	flags.BoolVar(&o.deleteReservations, "delete-reservations", false, "take those away too")
	for _, name := range []string{"admin-kubeconfig", "objects", "namespace", "kubeconfig-secret"} {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
	return cmd
}

// session has the clients of one run.
type session struct {
	options
	out io.Writer
	// admin, kube and dynamic are for the control plane, and the others for the host.
	admin    *rest.Config
	kube     kubernetes.Interface
	dynamic  dynamic.Interface
	secrets  corev1client.SecretInterface
	cronJobs batchv1client.CronJobInterface
}

func (o options) connect(out io.Writer) (s *session, err error) {
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	i := slices.IndexFunc(o.kubeconfigs, exists)
	if i < 0 {
		return nil, fmt.Errorf("found no kubeconfig of Karmada's administrator at %s: name its Secret in the chart's setup.kubeconfig",
			strings.Join(o.kubeconfigs, " or "))
	}
	s = &session{options: o, out: out}
	if s.admin, err = (source.Kubeconfig{Path: o.kubeconfigs[i]}).Load().ClientConfig(); err != nil {
		return nil, fmt.Errorf("the administrator's kubeconfig: %w", err)
	}
	host, err := source.Kubeconfig{}.Load().ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("reaching the host cluster: %w", err)
	}
	s.admin.QPS, s.admin.Timeout, host.Timeout = -1, patience, patience
	hostKube, err := kubernetes.NewForConfig(host)
	if err = errors.Join(err, rest.LoadTLSFiles(s.admin)); err != nil {
		return nil, err
	}
	s.secrets = hostKube.CoreV1().Secrets(o.namespace)
	s.cronJobs = hostKube.BatchV1().CronJobs(o.namespace)
	if s.kube, err = kubernetes.NewForConfig(s.admin); err == nil {
		s.dynamic, err = dynamic.NewForConfig(s.admin)
	}
	return s, err
}

func (s *session) install(ctx context.Context) error {
	objects, err := s.readObjects(ctx)
	if err != nil {
		return err
	}
	for _, step := range []func() error{
		func() error { return s.apply(ctx, objects) },
		func() error { return s.deleteAllBut(ctx, objects) },
		func() error { return s.storeKubeconfig(ctx, objects) },
		func() error { return s.keepCertificate(ctx) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// takeAway deletes the server's Services only once it has lost the right to publish them again.
func (s *session) takeAway(ctx context.Context) error {
	if err := s.deleteCronJob(ctx); err != nil {
		return fmt.Errorf("deleting the CronJob %s: %w", s.cronJob, err)
	}
	if err := s.deleteAllBut(ctx, nil); err != nil {
		return fmt.Errorf("%w; if Karmada is gone, uninstall with --no-hooks", err)
	}
	return errors.Join(s.deleteServices(ctx), s.deleteSecrets(ctx))
}

// deleteCronJob waits for the end of a run that is under way, since that would put back what is taken away.
func (s *session) deleteCronJob(ctx context.Context) error {
	if s.cronJob == "" {
		return nil
	}
	withItsPods := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}
	err := wait.PollUntilContextTimeout(ctx, time.Second/5, patience, true, func(ctx context.Context) (gone bool, _ error) {
		err := s.cronJobs.Delete(ctx, s.cronJob, withItsPods)
		return apierrors.IsNotFound(err), ignoreNotFound(err)
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		s.say("A pod of the CronJob has not ended, as on a node that is down. Going on without it.")
		return nil
	}
	return err
}

func (s *session) say(format string, args ...any) { fmt.Fprintf(s.out, format+"\n", args...) }
