package snapshot

import (
	"encoding/json"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
)

// rawReservation is a Reservation as the watch brings it. The API server does not validate the pod
// template, so the body is decoded apart: one bad object must not spoil a whole list.
// It is never modified, so its copies are shallow.
type rawReservation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   json.RawMessage `json:"spec"`
	Status json.RawMessage `json:"status"`
}

type rawReservationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []rawReservation `json:"items"`
}

func (r *rawReservation) DeepCopyObject() runtime.Object { return new(*r) }

func (l *rawReservationList) DeepCopyObject() runtime.Object {
	return &rawReservationList{l.TypeMeta, l.ListMeta, slices.Clone(l.Items)}
}

func addRawReservations(s *runtime.Scheme) error {
	s.AddKnownTypeWithName(reservationv1.GroupVersion.WithKind("Reservation"), &rawReservation{})
	s.AddKnownTypeWithName(reservationv1.GroupVersion.WithKind("ReservationList"), &rawReservationList{})
	metav1.AddToGroupVersion(s, reservationv1.GroupVersion)
	return nil
}

// decode makes a bad spec a wish for nothing, which is cleared like any other. For a bad status it
// returns nil, so that the object is left alone.
func (r *rawReservation) decode() *reservationv1.Reservation {
	decoded := &reservationv1.Reservation{ObjectMeta: r.ObjectMeta}
	decoded.ManagedFields = nil
	if err := json.Unmarshal(r.Spec, &decoded.Spec); err != nil {
		klog.InfoS("A reservation's spec cannot be read", "name", r.Name, "cause", strconv.Quote(err.Error()))
		decoded.Spec = reservationv1.ReservationSpec{}
	}
	if len(r.Status) > 0 {
		if err := json.Unmarshal(r.Status, &decoded.Status); err != nil {
			klog.InfoS("A reservation's status cannot be read; it holds nothing", "name", r.Name, "cause", strconv.Quote(err.Error()))
			return nil
		}
	}
	return decoded
}
