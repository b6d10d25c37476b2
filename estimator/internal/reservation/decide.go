package reservation

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot"
)

// decision is what a wish was decided on.
type decision struct {
	wish  *reservationv1.Reservation // the version that was counted
	terms reservationv1.Grant
	// earlierWishes is how many undecided wishes counted against it.
	earlierWishes int
	// taken is the replicas that the consumer has already, and count is nil if the wish asks for no more room than its grant still has.
	taken int32
	count Count
}

// decide returns a Refusal if a wish does not fit. A wish that is stored is counted as the snapshot
// has it, behind all earlier wishes. A draft is counted against grants alone.
func (p *Protocol) decide(ctx context.Context, wish *reservationv1.Reservation, stored bool) (decision, error) {
	select {
	case p.deciding <- struct{}{}:
		defer func() { <-p.deciding }()
	case <-ctx.Done():
		return decision{}, ctx.Err()
	}
	var d decision
	var superseded error
	err := p.read(ctx, func(state State) { d, superseded = weigh(ctx, state, wish, stored) })
	if err != nil || d.count == nil {
		return d, cmp.Or(err, superseded)
	}
	result, err := d.count()
	if wanted := d.wish.Spec.Replicas; err == nil && result.Replicas < wanted-d.taken {
		err = &Refusal{Wanted: wanted, Fits: result.Replicas + d.taken, Limit: result.Limit, provisional: result.Provisional}
	}
	return d, err
}

// weigh is the part of a decision that needs the state.
func weigh(ctx context.Context, state State, wish *reservationv1.Reservation, stored bool) (decision, error) {
	view := state.View()
	var earlier []Outstanding
	if stored {
		current := view.Reservations()[wish.Name]
		if current == nil || current.UID != wish.UID || current.Generation != wish.Generation || !undecided(current) {
			return decision{}, errSuperseded
		}
		wish = current
		earlier = earlierWishes(view, wish)
	}
	d := decision{wish: wish, earlierWishes: len(earlier)}
	d.terms, d.taken = state.Grants().Terms(view, wish, state.Size(ConsumerOf(&wish.Spec.Room)))
	if d.taken < wish.Spec.Replicas && addedToGrant(wish)+state.Lost(wish.Name) > 0 {
		d.count = state.Count(ctx, wish, earlier)
	}
	return d, nil
}

func undecided(r *reservationv1.Reservation) bool { return r.Status.ObservedGeneration != r.Generation }

// addedToGrant is how many replicas a wish adds to the live grant of its name: all of them, if it
// is for another pod.
func addedToGrant(wish *reservationv1.Reservation) int32 {
	grant := wish.Status.Grant
	if grant == nil || time.Now().After(grant.ExpiresAt.Time) {
		return wish.Spec.Replicas
	}
	resized := grant.Room
	resized.Replicas = wish.Spec.Replicas
	if !equality.Semantic.DeepEqual(resized, wish.Spec.Room) {
		return wish.Spec.Replicas
	}
	return wish.Spec.Replicas - grant.Replicas
}

func earlierWishes(view snapshot.View, own *reservationv1.Reservation) (earlier []Outstanding) {
	for _, other := range view.Reservations() {
		if !undecided(other) || snapshot.Reached(other.ResourceVersion, own.ResourceVersion) {
			continue
		}
		if replicas := addedToGrant(other); replicas > 0 {
			earlier = append(earlier, Outstanding{other, replicas})
		}
	}
	slices.SortFunc(earlier, func(a, b Outstanding) int { return cmp.Compare(a.Name, b.Name) })
	return earlier
}
