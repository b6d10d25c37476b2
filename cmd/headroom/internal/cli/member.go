package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
)

// maxKubeconfigBytes spares reading a large dump just to see that it is no kubeconfig.
const maxKubeconfigBytes = 8 << 20

// member is one --cluster NAME=SOURCE. It has an address, or else a cluster to read.
type member struct {
	name, address string
	cluster       Cluster
}

func parseMembers(values []string, engine Engine) (members []member, err error) {
	for _, value := range values {
		name, source, _ := strings.Cut(value, "=")
		if name == "" || source == "" {
			return nil, fmt.Errorf("--cluster %q is not NAME=SOURCE, such as east=east.yaml or east=127.0.0.1:10352", value)
		}
		if slices.ContainsFunc(members, func(m member) bool { return m.name == name }) {
			return nil, fmt.Errorf("--cluster %s is given twice", name)
		}
		m := member{name: name, cluster: Cluster{Engine: engine}}
		if err := m.parseSource(source); err != nil {
			return nil, fmt.Errorf("--cluster %s: %w", name, err)
		}
		members = append(members, m)
	}
	return members, nil
}

// parseSource takes a dump, a kubeconfig with or without #CONTEXT, or HOST:PORT.
func (m *member) parseSource(text string) (err error) {
	path, context, _ := strings.Cut(text, "#")
	_, statErr := os.Stat(text)
	switch {
	case statErr == nil && isKubeconfig(text):
		m.cluster.Config, err = (&source{kubeconfig: text}).clientConfig().ClientConfig()
	case text == stdinName || statErr == nil:
		m.cluster.Files = []string{text}
	case isKubeconfig(path):
		m.cluster.Config, err = (&source{kubeconfig: path, context: context}).clientConfig().ClientConfig()
	case isAddress(text):
		m.address = text
	default:
		err = fmt.Errorf("%q is neither HOST:PORT nor a file: %w", text, errors.Unwrap(statErr))
	}
	return err
}

// isKubeconfig never reads a pipe, which could not be read again.
func isKubeconfig(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxKubeconfigBytes {
		return false
	}
	config, err := clientcmd.LoadFromFile(path)
	return err == nil && len(config.Clusters) > 0
}
