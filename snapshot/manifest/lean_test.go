package manifest

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestPodsThatRepeatATextGetTheirOwnDefaults(t *testing.T) {
	const resources = `{"requests": {"cpu": "1"}, "limits": {"memory": "1Gi"}}`
	pod := func(name, spec string) string {
		return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q}, "spec": {%s}}`, name, spec)
	}
	dump := "[" + strings.Join([]string{
		pod("container", `"containers": [{"env": [{"name": "A"}], "resources": `+resources+`}]`),
		pod("whole", `"containers": [{}], "resources": `+resources),
		pod("none", `"containers": [{}], "affinity": null, "tolerations": null`),
	}, ",") + "]"
	read := func(with func(string, io.Reader, func(runtime.Object) error) error) (got []string) {
		if err := with("dump", strings.NewReader(dump), func(o runtime.Object) error {
			p := o.(*corev1.Pod)
			got = append(got, fmt.Sprint(p.Name, p.Spec.Containers[0].Resources.String(), p.Spec.Resources.String(), p.Spec.Affinity))
			return nil
		}); err != nil {
			t.Fatal(err)
		}
		return got
	}
	got, want := read(ReadMember), read(Read)
	if len(got) != 3 || !slices.Equal(got, want) {
		t.Errorf("got  %q,\nwant %q", got, want)
	}
}

func TestABadPodOfAMemberIsExplained(t *testing.T) {
	const dump = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [{"resources": {"requests": {"cpu": "lots"}}}]}}`
	err := ReadMember("dump", strings.NewReader(dump), func(runtime.Object) error { return nil })
	if err == nil || !strings.Contains(err.Error(), `spec.containers[0].resources.requests.cpu: "lots" is not a quantity`) {
		t.Errorf("got %v", err)
	}
}
