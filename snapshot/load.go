package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	quota "k8s.io/apiserver/pkg/quota/v1"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	podv1util "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/apis/core"
	coreconversion "k8s.io/kubernetes/pkg/apis/core/v1"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// stillTime is added to the expiry of a dump's reservations, since time stands still in a dump.
const stillTime = 100 * 365 * 24 * time.Hour

// Load adds the objects of a dump. The name is for errors. Each object is first shown to each,
// which may end the reading, and must not keep it.
func (s *Snapshot) Load(name string, r io.Reader, each func(runtime.Object) error) error {
	return manifest.ReadMember(name, r, func(object runtime.Object) error {
		if _, kept := s.feedFor(object); !kept {
			return nil
		}
		if meta := object.(metav1.Object); meta.GetName() == "" {
			return errors.New("metadata.name is missing")
		}
		switch o := object.(type) {
		case *corev1.Pod:
			if err := cmp.Or(checkRequests(o), defaultPodLevelRequests(o)); err != nil {
				return err
			}
		case *reservationv1.Reservation:
			if o.Status.Grant == nil {
				return nil
			}
			o.Status.Grant.ExpiresAt = metav1.NewMicroTime(time.Now().Add(stillTime))
			o.Status.Grant.ConsumedAtPodVersion = "" // no watch will get there
			o.Status.ObservedGeneration = o.Generation
			o.ResourceVersion = "1"
		}
		if err := each(object); err != nil {
			return err
		}
		s.unkept.add(object)
		s.Put(object)
		return nil
	})
}

// MadeAlike takes the dumps of one fleet to have been made by the same command. If one has claims or classes, another
// that has none of them was not merely dumped without.
func MadeAlike(dumps ...*Snapshot) {
	for _, resource := range []string{"persistentvolumeclaims", "resourceclaims", "resourceclaimtemplates", "runtimeclasses", "storageclasses"} {
		if slices.ContainsFunc(dumps, func(s *Snapshot) bool { return s.given.Has(resource) }) {
			for _, s := range dumps {
				s.given.Insert(resource)
			}
		}
	}
}

// checkRequests refuses what the API server would have: such a pod would seem to take no room.
func checkRequests(pod *corev1.Pod) error {
	lists := []corev1.ResourceList{pod.Spec.Overhead}
	if pod.Spec.Resources != nil {
		lists = append(lists, pod.Spec.Resources.Requests)
	}
	for container := range podv1util.ContainerIter(&pod.Spec, podv1util.InitContainers|podv1util.Containers) {
		lists = append(lists, container.Resources.Requests)
	}
	for _, list := range lists {
		if negative := quota.IsNegative(list); len(negative) > 0 {
			return fmt.Errorf("the request for %s is negative", slices.Min(negative))
		}
	}
	return nil
}

// defaultPodLevelRequests is the one default that the API server gives a pod only as it stores it.
func defaultPodLevelRequests(pod *corev1.Pod) error {
	if pod.Spec.Resources == nil {
		return nil
	}
	internal := &core.Pod{}
	if err := coreconversion.Convert_v1_Pod_To_core_Pod(pod, internal, nil); err != nil {
		return err
	}
	podutil.DefaultPodLevelResources(internal)
	return coreconversion.Convert_core_Pod_To_v1_Pod(internal, pod, nil)
}
