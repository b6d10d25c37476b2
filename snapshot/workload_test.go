package snapshot

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestOnlyADeploymentMayKeepItsOwnReplicas(t *testing.T) {
	labelled := metav1.ObjectMeta{Name: "web", Labels: map[string]string{retainReplicasLabel: "true"}}
	for object, want := range map[runtime.Object]bool{
		&appsv1.Deployment{ObjectMeta: labelled}:  true,
		&appsv1.Deployment{}:                      false,
		&appsv1.StatefulSet{ObjectMeta: labelled}: false,
	} {
		if w, err := ReadWorkload(object, nil); err != nil || w.OwnReplicas != want {
			t.Errorf("%T: got %+v, %v; want OwnReplicas to be %v", object, w, err, want)
		}
	}
}
