package server

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/fleet/shard"
)

// This file leaves on a fleet's Services what `headroom doctor` needs, since that can seldom reach the server itself.

func (s *Server) markInstall(context.Context) {
	features := s.fleet.Features()
	features[shard.Waking], features[shard.Summary] = s.config.Feedback.Wake, s.config.Feedback.PublishSummary
	features[shard.NoModels] = s.config.NoResourceModels
	var names []string
	for _, feature := range slices.Sorted(maps.Keys(features)) {
		if features[feature] {
			names = append(names, string(feature))
		}
	}
	s.fleet.Mark("", shard.FeaturesAnnotation, strings.Join(names, ","))
	if s.keys != nil {
		s.fleet.Mark("", shard.CertificateAnnotation, s.keys.Expiries()["server"].UTC().Format(time.RFC3339))
	}
}

// stamp notes when something has happened, but seldom, and on one member's Service. It is safe for concurrent use.
type stamp struct {
	fleet      *fleet.Fleet
	annotation string
	seldom     rate.Sometimes
}

func newStamp(f *fleet.Fleet, annotation string) *stamp {
	return &stamp{fleet: f, annotation: annotation, seldom: rate.Sometimes{Interval: shard.MarkEvery}}
}

func (s *stamp) mark(member string) {
	s.seldom.Do(func() { s.fleet.Mark(member, s.annotation, time.Now().UTC().Format(time.RFC3339)) })
}
