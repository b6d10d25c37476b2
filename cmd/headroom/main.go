// Command headroom is an estimator for Karmada, and the command line that asks it questions.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/cli"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/doctor"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/serve"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/setup"
)

// stockName is what Karmada's manifests run, with no subcommand.
const stockName = "karmada-scheduler-estimator"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := command(filepath.Base(os.Args[0])).ExecuteContext(ctx)
	klog.Flush()
	if err != nil {
		fmt.Fprintln(os.Stderr, "headroom:", display.Lines(err.Error()))
	}
	os.Exit(cli.ExitCode(err))
}

func command(invokedAs string) *cobra.Command {
	root := serve.Command()
	if invokedAs == stockName {
		root.Use = stockName
	} else {
		server := root
		root = &cobra.Command{Use: "headroom", Short: "How many more replicas of a pod will really run in a cluster?"}
		root.AddCommand(server, doctor.Command(), setup.Command())
	}
	if strings.HasPrefix(invokedAs, "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl headroom"}
	}
	root.AddCommand(cli.Commands()...)
	root.SilenceErrors = true
	root.SilenceUsage = true
	return root
}
