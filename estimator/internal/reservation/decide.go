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
	state, err := p.read(ctx)
	if err != nil {
		return decision{}, err
	}
	defer state.Close()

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
	terms, taken := state.Grants().Terms(view, wish, state.Size(ConsumerOf(&wish.Spec.Room)))
	d := decision{wish: wish, terms: terms, earlierWishes: len(earlier)}
	wanted := wish.Spec.Replicas
	if taken >= wanted || addedToGrant(wish) <= 0 {
		return d, nil
	}

	result, err := state.Count(ctx, wish, earlier)
	if err == nil && result.Replicas < wanted-taken {
		err = &Refusal{Wanted: wanted, Fits: result.Replicas + taken, Limit: result.Limit, provisional: result.Provisional}
	}
	return d, err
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
