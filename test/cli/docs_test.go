package cli

// These tests run the commands in the docs. A page that is listed in TestDocs keeps these rules:
//
//   - Commands stand in fenced blocks marked sh or console. In sh, each line is a command. In
//     console, a line that starts with "$ " is one, and the lines under it are its output. A
//     backslash at the end continues a command.
//   - A command that starts with headroom, bin/headroom or grpcurl is run by sh, in order, in a
//     scratch folder that has examples/, deploy/ and bin/headroom. It may redirect, and pipe into
//     POSIX tools. Other commands (make, helm, kubectl) are not run, so nothing may need their files.
//   - It must exit with 0, or with N if its last line ends in the comment "# exit N".
//   - In console, the text must equal its standard output followed by its standard error, less any
//     progress lines. A line "..." stands for any lines. An age that ends in seconds, such as 4s or
//     9m58s, stands for any age.
//   - The only server address is 127.0.0.1:10352 (or localhost). A fresh demo server stands behind
//     it for each page, on a free port. A `headroom serve` command takes its place from then on;
//     the text under that command need only appear in what it prints.
//   - A command with no offline source, or with any kubeconfig path, gets a real API server that has
//     Karmada's and Headroom's resource types and the objects of examples/failover/{west,web}.yaml.
//     --context is not supported.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

var (
	ourCommand     = regexp.MustCompile(`^((\./)?(bin/)?headroom|(bin/tools/)?grpcurl) `)
	serveCommand   = regexp.MustCompile(`^\S*headroom serve\b`)
	lastComment    = regexp.MustCompile(`\s+# [^\n'"]*$`)
	exitComment    = regexp.MustCompile(`# exit (\d+)$`)
	docsAddress    = regexp.MustCompile(`(127\.0\.0\.1|localhost):10352`)
	anyAddress     = regexp.MustCompile(`[\w\]-]:\d{2,5}\b`)
	kubeconfigFlag = regexp.MustCompile(`(--(?:karmada-)?kubeconfig)[ =]\S+`)
	noCluster      = regexp.MustCompile(`grpcurl|--demo|--from-file|--server[ =]|--cluster[ =]| version| completion|--help`)
	progressLine   = regexp.MustCompile(`(?m)^Loading the cluster: .*\n`)
	age            = regexp.MustCompile(`^(\d+m)?\d+s$`)
)

// example is one command of a page.
type example struct {
	line    int
	command string
	// output is nil in an sh block.
	output []string
}

func parseExamples(page string) (examples []*example) {
	var language, indent string
	var last *example
	inBlock := false
	continued := false
	for i, line := range strings.Split(page, "\n") {
		if before, info, ok := strings.Cut(line, "```"); ok && strings.TrimSpace(before) == "" {
			inBlock = !inBlock
			language = info
			indent = before
			last = nil
			continue
		}
		line = strings.TrimPrefix(line, indent)
		command, prompted := strings.CutPrefix(line, "$ ")
		switch {
		case !inBlock:
			continue
		case continued:
			last.command += "\n" + line
		case language == "console" && prompted:
			last = &example{line: i + 1, command: command, output: []string{}}
			examples = append(examples, last)
		case language == "console" && last != nil:
			last.output = append(last.output, line)
			continue
		default:
			// Blocks with any other mark count as sh, so that none escapes the test.
			last = &example{line: i + 1, command: command}
			examples = append(examples, last)
		}
		continued = strings.HasSuffix(line, `\`)
	}
	return examples
}

// outputPattern matches the output that lines describe.
func outputPattern(lines []string) string {
	var pattern strings.Builder
	for line := range strings.Lines(strings.TrimRight(strings.Join(lines, "\n"), "\n")) {
		line = strings.TrimSuffix(line, "\n")
		words := strings.Fields(line)
		hasAge := false
		for i, word := range words {
			words[i] = regexp.QuoteMeta(word)
			if age.MatchString(word) {
				words[i] = `(\d+[smhd])+`
				hasAge = true
			}
		}
		switch {
		case strings.TrimSpace(line) == "...":
			pattern.WriteString(`(.*\n)*`)
		case hasAge || strings.Contains(line, " AGE "):
			// An age's width moves the columns.
			pattern.WriteString(` *` + strings.Join(words, ` +`) + `\n`)
		default:
			pattern.WriteString(regexp.QuoteMeta(line) + `\n`)
		}
	}
	return pattern.String()
}

var docsPlane = harness.Shared(func(t testing.TB) *harness.Plane {
	plane := etcd(t).StartPlane(t, harness.PlaneOptions{})
	plane.InstallKarmada(t)
	plane.InstallReservations(t)
	plane.ApplyFile(t, harness.Path(t, west))
	plane.Apply(t, harness.ReadWorkload(t, harness.Path(t, web)).Idle(t))
	return plane
})

// reader follows one page.
type reader struct {
	*shell
	address string
	server  *harness.Process
}

// serve runs a serve command on loopback, in place of the last one.
func (r *reader) serve(command string) {
	r.t.Helper()
	if r.server != nil {
		r.server.Kill()
	}
	r.server = harness.StartCommand(r.t, r.command(context.Background(), fmt.Sprintf(
		"exec %s --grpc-bind-address=127.0.0.1 --server-port=%s --health-probe-bind-address=0 --metrics-bind-address=0",
		strings.TrimSuffix(command, " &"), harness.Port(r.address))))
	api := headroompb.NewHeadroomServiceClient(harness.Dial(r.t, r.address, nil))
	r.server.AwaitReady(r.t, func() error {
		_, err := api.ListHolds(r.t.Context(), &headroompb.ListHoldsRequest{})
		return err
	})
}

func (r *reader) follow(e *example) error {
	r.t.Helper()
	command := lastComment.ReplaceAllString(e.command, "")
	if anyAddress.MatchString(docsAddress.ReplaceAllString(command, "")) {
		return errors.New("it names an address other than 127.0.0.1:10352")
	}
	if kubeconfigFlag.MatchString(command) || !noCluster.MatchString(command) {
		kubeconfig := docsPlane(r.t).Kubeconfig
		command = kubeconfigFlag.ReplaceAllString(command, "$1="+kubeconfig)
		r.env = append(r.env, "KUBECONFIG="+kubeconfig)
	}
	asInDocs := strings.NewReplacer(r.address, "127.0.0.1:10352", net.JoinHostPort("localhost", harness.Port(r.address)), "localhost:10352")
	want := outputPattern(e.output)
	if serveCommand.MatchString(command) && !strings.Contains(command, "--help") {
		r.serve(command)
		harness.Eventually(r.t, func() error { return match(want, e, asInDocs.Replace(r.server.Log())) })
		return nil
	}
	if r.server == nil && docsAddress.MatchString(command) {
		r.serve("headroom serve --demo")
	}
	command = strings.TrimPrefix(docsAddress.ReplaceAllString(command, r.address), "bin/tools/")
	got := r.run(command)
	output := asInDocs.Replace(got.stdout + progressLine.ReplaceAllString(got.stderr, ""))
	status := "0"
	if m := exitComment.FindStringSubmatch(e.command); m != nil {
		status = m[1]
	}
	if strconv.Itoa(got.status) != status {
		return fmt.Errorf("exit status %d, want %s:\n%s", got.status, status, output)
	}
	if e.output == nil {
		return nil
	}
	return match(`^`+want+`$`, e, output)
}

func match(pattern string, e *example, output string) error {
	if !regexp.MustCompile(pattern).MatchString(output) {
		return fmt.Errorf("the page shows:\n%s\nbut the output is:\n%s", strings.Join(e.output, "\n"), cmp.Or(output, "nothing"))
	}
	return nil
}

func TestDocs(t *testing.T) {
	for _, page := range []string{"README.md", "docs/recipes.md", "docs/cli.md", "docs/drill.md", "docs/status.md", "docs/doctor.md", "docs/serve.md"} {
		t.Run(page, func(t *testing.T) {
			text, err := os.ReadFile(harness.Path(t, page))
			harness.Check(t, err)
			r := &reader{shell: newShell(t), address: harness.FreeAddress(t)}
			commands := 0
			for _, e := range parseExamples(string(text)) {
				if !ourCommand.MatchString(e.command) {
					continue
				}
				commands++
				if err := r.follow(e); err != nil {
					t.Errorf("%s:%d: %s\n%v", page, e.line, e.command, err)
				}
			}
			if commands == 0 {
				t.Error("the page has no commands")
			}
		})
	}
}

func TestDocsThatAreWrongFail(t *testing.T) {
	const estimate = "$ headroom estimate --from-file " + west + " -f " + web
	r := &reader{shell: newShell(t), address: harness.FreeAddress(t)}
	for block, right := range map[string]bool{
		estimate + "\nDeployment default/web: 24 more replicas fit\n...":  true,
		estimate + "\nDeployment default/web: 25 more replicas fit\n...":  false,
		estimate + "\nDeployment default/web: 24 more replicas fit":       false,
		estimate + " \\\n  --require 25  # exit 3\n...":                   true,
		estimate + " --require 25\n...":                                   false,
		"$ headroom model --plaintext --server 127.0.0.1:10353  # exit 1": false,
	} {
		if err := r.follow(parseExamples("```console\n" + block + "\n```")[0]); (err == nil) != right {
			t.Errorf("%s\ngives %v", block, err)
		}
	}
}
