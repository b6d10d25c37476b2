package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// DeepCopy returns a copy that shares nothing with r.
func (r *Reservation) DeepCopy() *Reservation {
	out := *r
	out.ObjectMeta = *r.ObjectMeta.DeepCopy()
	out.Spec.Room = r.Spec.deepCopy()
	if r.Status.Grant != nil {
		out.Status.Grant = new(*r.Status.Grant)
		out.Status.Grant.Room = r.Status.Grant.deepCopy()
	}
	return &out
}

// DeepCopyObject implements runtime.Object.
func (r *Reservation) DeepCopyObject() runtime.Object { return r.DeepCopy() }

// DeepCopyObject implements runtime.Object.
func (l *ReservationList) DeepCopyObject() runtime.Object {
	meta := l.ListMeta
	return &ReservationList{TypeMeta: l.TypeMeta, ListMeta: *meta.DeepCopy(), Items: copyEach(l.Items)}
}

func (r Room) deepCopy() Room {
	r.Template = *r.Template.DeepCopy()
	r.VolumeClaims = copyEach(r.VolumeClaims)
	r.DeviceClaims = copyEach(r.DeviceClaims)
	r.DeviceClaimTemplates = copyEach(r.DeviceClaimTemplates)
	if r.Workload != nil {
		r.Workload = new(*r.Workload)
	}
	return r
}

func copyEach[T any, P interface {
	*T
	DeepCopy() *T
}](items []T) (out []T) {
	for i := range items {
		out = append(out, *P(&items[i]).DeepCopy())
	}
	return out
}
