package estimator

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// judgeBudget replaces a shorter work budget, since no scheduler waits for a reservation.
const judgeBudget = 3 * time.Second

var errSuperseded = errors.New("the wish was replaced or cleared")

// verdict is what a wish was judged on.
type verdict struct {
	wish    *reservationv1.Reservation // the version that was judged
	terms   reservationv1.Grant
	earlier int // undecided wishes that counted against it
}

// judge returns a Refusal if a wish does not fit. A wish that is stored is judged as the snapshot
// has it, behind all earlier wishes; a draft against grants alone.
func (e *Estimator) judge(ctx context.Context, wish *reservationv1.Reservation, stored bool) (verdict, error) {
	release, err := occupy(ctx, e.reserveLane)
	if err != nil {
		return verdict{}, err
	}
	defer release()
	c := count{e: e, deadline: time.Now().Add(max(judgeBudget, e.options.WorkBudget))}
	visit, err := e.enter(ctx, c.deadline)
	if err != nil {
		return verdict{}, err
	}
	defer visit.leave()

	variation := holds.Variation{Without: func(h *holds.Hold) bool { return h.Source == holds.Reservation && h.Name == wish.Name }}
	if stored {
		current := visit.Reservations()[wish.Name]
		if current == nil || current.UID != wish.UID || current.Generation != wish.Generation || !undecided(current) {
			return verdict{}, errSuperseded
		}
		wish, variation.Extra = current, earlierWishes(visit.View, current)
	}
	v := verdict{wish: wish, earlier: len(variation.Extra)}
	var taken int32
	v.terms, taken = e.board.Ledger.Terms(visit.View, wish)
	if taken >= wish.Spec.Replicas || beyondGrant(wish) <= 0 {
		return v, nil
	}

	c.add(visit.View, template.OfRoom(&wish.Spec.Room), 1)
	result, err := c.run(ctx, visit, variation)
	if err == nil && result.Replicas < wish.Spec.Replicas-taken {
		err = &Refusal{Wanted: wish.Spec.Replicas, Fits: result.Replicas + taken, Limit: limitOf(result.Limit)}
	}
	return v, err
}

func undecided(r *reservationv1.Reservation) bool { return r.Status.ObservedGeneration != r.Generation }

// beyondGrant is how many replicas a wish adds to the live grant of its name: all of them, if it
// is for another pod.
func beyondGrant(wish *reservationv1.Reservation) int32 {
	grant := wish.Status.Grant
	if grant == nil || time.Now().After(grant.ExpiresAt.Time) {
		return wish.Spec.Replicas
	}
	granted := grant.Room
	if granted.Replicas = wish.Spec.Replicas; !equality.Semantic.DeepEqual(granted, wish.Spec.Room) {
		return wish.Spec.Replicas
	}
	return wish.Spec.Replicas - grant.Replicas
}

func earlierWishes(view snapshot.View, own *reservationv1.Reservation) (extra []*holds.Hold) {
	for _, other := range view.Reservations() {
		if undecided(other) && !snapshot.Reached(other.ResourceVersion, own.ResourceVersion) {
			if replicas := beyondGrant(other); replicas > 0 {
				extra = append(extra, holds.NewHold(holds.Key{Source: holds.Reservation, Name: other.Name}, replicas,
					func(snapshot.View) template.Template { return template.OfRoom(&other.Spec.Room) }))
			}
		}
	}
	slices.SortFunc(extra, func(a, b *holds.Hold) int { return a.Compare(b.Key) })
	return extra
}
