package serve

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func parse(line string) (*options, error) {
	o := &options{}
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	o.addFlags(flags)
	if err := flags.Parse(strings.Fields(line)); err != nil {
		return nil, err
	}
	return o, o.complete(flags)
}

func TestWhereTheServerListens(t *testing.T) {
	for line, want := range map[string][3]string{
		"--cluster-name=a": {"", ":8080", ":10351"},
		"--demo":           {"127.0.0.1", "127.0.0.1:8080", "127.0.0.1:10351"},
		"--from-file=a.yaml --grpc-bind-address=::1 --metrics-bind-address=0": {"::1", "0", "127.0.0.1:10351"},
		"--cluster_name=a --bind-address=0.0.0.0 --secure-port=9000":          {"", "0.0.0.0:9000", "0.0.0.0:9000"},
	} {
		o, err := parse(line)
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		if got := [3]string{o.grpcHost, o.metricsAddress, o.probeAddress}; got != want {
			t.Errorf("%s: gRPC, metrics and probes are at %q, want %q", line, got, want)
		}
	}
}

func TestTheStockFlagsAreTaken(t *testing.T) {
	if _, err := parse("--cluster-name=a --parallelism=16 --feature-gates=AllAlpha=true,NotInventedYet=false --v=4 --vmodule=a=2 --logging-format=json " +
		"--logtostderr --log_dir=logs --skip-headers --stderrthreshold=2 --log-flush-frequency=5s --enable-pprof --kube-api-qps=5 --master=https://127.0.0.1"); err != nil {
		t.Error(err)
	}
}

func TestMistakesNameTheFlag(t *testing.T) {
	for line, want := range map[string]string{
		"":                           "--cluster-name",
		"--demo --kubeconfig=config": "name one cluster",
		"--demo --holds=binding":     `"binding" is not one of member, bindings`,
		"--demo --hold-ttl=0":        "must be positive",
	} {
		if _, err := parse(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want a mention of %q", line, err, want)
		}
	}
}
