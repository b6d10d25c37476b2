package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

// version can be set with the linker's -X, for a build that has no Git history to go by.
var version string

type buildVersions struct {
	Version string `json:"version"`
	// Kubernetes is the release whose scheduling rules are built in.
	Kubernetes string `json:"kubernetes"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
}

func versionCommand() *cobra.Command {
	var output display.Format
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  atMost(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			v := readVersions()
			return display.Write(cmd, output, v, func(page *display.Page) {
				page.Text(display.Plain, "headroom "+v.Version)
				page.Text(display.Plain, "Kubernetes "+v.Kubernetes+", "+v.Go+", "+v.Platform)
			})
		},
	}
	output.AddFlag(cmd)
	return cmd
}

func readVersions() buildVersions {
	v := buildVersions{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		v.Version = cmp.Or(version, info.Main.Version)
		for _, module := range info.Deps {
			if module.Path == "k8s.io/kubernetes" {
				v.Kubernetes = module.Version
			}
		}
	}
	return v
}
