package snapshot

import (
	"errors"
	"io"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// stillTime is added to the expiry of a dump's reservations, since time stands still in a dump.
const stillTime = 100 * 365 * 24 * time.Hour

// Load adds the objects of a dump. The name is for errors. Each object is first shown to each,
// which may end the reading.
func (s *Snapshot) Load(name string, r io.Reader, each func(runtime.Object) error) error {
	return manifest.Read(name, r, func(object runtime.Object) error {
		if _, kept := s.feedFor(object); !kept {
			return nil
		}
		if meta := object.(metav1.Object); meta.GetName() == "" {
			return errors.New("metadata.name is missing")
		}
		if reservation, ok := object.(*reservationv1.Reservation); ok {
			if reservation.Status.Grant == nil {
				return nil
			}
			reservation.Status.Grant.ExpiresAt = metav1.NewMicroTime(time.Now().Add(stillTime))
			reservation.Status.ObservedGeneration, reservation.ResourceVersion = reservation.Generation, "1"
		}
		if err := each(object); err != nil {
			return err
		}
		s.Put(object)
		return nil
	})
}
