// Package doctor finds Karmada settings that defeat an estimator or unbalance a fleet.
package doctor

import "github.com/spf13/cobra"

// Command returns the doctor command.
func Command() *cobra.Command {
	return &cobra.Command{Use: "doctor", Short: "Check a Karmada control plane for common faults"}
}
