package snapshot

import (
	"encoding/json"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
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

func (r *rawReservation) DeepCopyObject() runtime.Object { return new(*r) }

var reservationCodecs = mirror.JSONCodecs[rawReservation](reservationv1.GroupVersion, "Reservation")

// decode makes a bad spec a wish for nothing, which is cleared like any other. After a bad status it
// returns an error, beside all else.
func (r *rawReservation) decode() (*reservationv1.Reservation, error) {
	decoded := &reservationv1.Reservation{ObjectMeta: r.ObjectMeta}
	decoded.ManagedFields = nil
	wish, err := decodeReservationField("spec", r.Spec)
	if err != nil {
		klog.InfoS("A reservation's spec cannot be read", "name", r.Name, "cause", strconv.Quote(err.Error()))
	}
	decoded.Spec = wish.Spec
	decision, err := decodeReservationField("status", r.Status)
	decoded.Status = decision.Status
	return decoded, err
}

// decodeReservationField is as careful as with a file, since people edit these objects too.
func decodeReservationField(name string, value json.RawMessage) (*reservationv1.Reservation, error) {
	if len(value) == 0 {
		return &reservationv1.Reservation{}, nil
	}
	object, err := manifest.Decode(fmt.Appendf(nil, `{"apiVersion": %q, "kind": "Reservation", "metadata": {"name": "any"}, %q: %s}`,
		reservationv1.GroupVersion, name, value))
	if err != nil {
		return &reservationv1.Reservation{}, err
	}
	return object.(*reservationv1.Reservation), nil
}

// DecodeReservation reads an API server's reply. A spec or a status that cannot be read is left empty.
func DecodeReservation(data []byte) (*reservationv1.Reservation, error) {
	var raw rawReservation
	if err := json.Unmarshal(data, &raw); err != nil {
		return nil, err
	}
	decoded, _ := raw.decode() // the watch has logged it
	return decoded, nil
}
