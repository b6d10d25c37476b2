package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
)

// completeFlags tells the shell what each flag's value can be. It never contacts a cluster.
func completeFlags(cmd *cobra.Command) {
	const partOfWord = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	resources := cobra.FixedCompletions([]string{"cpu=", "memory=", "ephemeral-storage="}, partOfWord)
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		complete := cobra.NoFileCompletions
		switch flag.Name {
		case "filename", "from-file", "kubeconfig", "karmada-kubeconfig", "cacert", "cert", "key", "kinds":
			return // The shell completes file names.
		case "cluster":
			if flag.Value.Type() == "stringArray" {
				return // Its value ends in a file's name.
			}
		case "output":
			return // It has its own.
		case "requests", "grade":
			complete = resources
		case "context":
			complete = completeContexts
		case "for":
			complete = completeKinds
		case "member-access":
			complete = oneOf("direct", "proxy")
		case "without", "lose":
			complete = completeClusters
		}
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag.Name, complete))
	})
}

func oneOf(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func completeKinds(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	var words []string
	for _, kind := range typedKinds {
		words = append(words, strings.ToLower(kind.Kind)+"/")
	}
	return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func completeContexts(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	kubeconfig := source.Kubeconfig{Path: cmd.Flag("kubeconfig").Value.String()}
	config, _ := kubeconfig.Load().RawConfig() // A broken kubeconfig has no contexts to offer.
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

func completeClusters(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	values, _ := cmd.Flags().GetStringArray("cluster")
	for _, value := range values {
		name, _, _ := strings.Cut(value, "=")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}
