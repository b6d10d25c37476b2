package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

// countOptions are the flags of the commands that count the room for each of some workloads.
type countOptions struct {
	workloadOptions
	require int32
}

var errNegativeRequire = errors.New("--require cannot be negative")

// answer is what such a command has found out about one workload.
type answer interface {
	// room returns the replicas that fit, and says so in words.
	room() (replicas int64, words string)
}

// answerEach asks about each workload and prints the answers. It then fails if any has less room than is required.
func answerEach[A answer](
	cmd *cobra.Command, o *countOptions, workloads []workload, ask func(workload) (A, error), draw func(*display.Page, []A),
) (err error) {
	var answers []A
	var unmet []string
	for _, w := range workloads {
		replicas, words := int64(0), "not counted"
		switch a, err := ask(w); {
		case err == nil:
			answers = append(answers, a)
			replicas, words = a.room()
		case w.excuses(err):
			fmt.Fprintln(cmd.ErrOrStderr(), display.Clean("Warning: not counted: "+err.Error()))
		default:
			return err
		}
		if replicas < int64(o.require) {
			unmet = append(unmet, fmt.Sprintf("%v: %s", w, words))
		}
	}
	drawAll := func(page *display.Page) { draw(page, answers) }
	if len(workloads) == 1 {
		err = display.Write(cmd, o.output, answers[0], drawAll)
	} else {
		err = display.Write(cmd, o.output, map[string][]A{"items": answers}, drawAll)
	}
	if err == nil && len(unmet) > 0 {
		return noRoomError(fmt.Sprintf("--require %d is not met: %s", o.require, strings.Join(unmet, "; ")))
	}
	return err
}

// drawHeadline starts a workload's part of the page.
func drawHeadline(page *display.Page, w workload, a answer) {
	_, words := a.room()
	page.Gap()
	page.Text(display.Bold, fmt.Sprintf("%v: %s", w, words))
}
