package serve

import (
	"bytes"
	"io"
	"os"
	"unicode"

	logsv1 "k8s.io/component-base/logs/api/v1"
)

// mostVerbose is the last level at which client-go logs no bodies. Those include the Secrets with the members' tokens.
const mostVerbose = 7

// startLogging applies the flags of Kubernetes' logging.
func startLogging(config *logsv1.LoggingConfiguration) error {
	config.Verbosity = min(config.Verbosity, mostVerbose)
	for i := range config.VModule {
		config.VModule[i].Verbosity = min(config.VModule[i].Verbosity, mostVerbose)
	}
	streams := &logsv1.LoggingOptions{ErrorStream: printing{os.Stderr}, InfoStream: printing{os.Stdout}}
	return logsv1.ValidateAndApplyWithOptions(config, streams, nil)
}

// printing takes whole entries of a log, and blanks what could drive a terminal. klog quotes a value of one line, but
// only indents one of several.
type printing struct{ io.Writer }

func (p printing) Write(entry []byte) (int, error) {
	_, err := p.Writer.Write(bytes.Map(func(r rune) rune {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' {
			return r
		}
		return ' '
	}, entry))
	return len(entry), err
}
