package cli

import (
	"fmt"
	"math"
	"strings"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
	"github.com/headroom-k8s/headroom/server/forecast"
)

// This file has `plan` for a workload that a policy claims.

// followed is what a plan has if it follows a policy.
type followed struct {
	Policy   string `json:"policy"`
	Strategy string `json:"strategy"`
	Group    string `json:"group"`
	Exists   bool   `json:"exists"`
	RollsOut bool   `json:"rollsOut"`
	// Running is how many replicas would run, with the new template.
	Running int64                        `json:"running"`
	Refusal string                       `json:"refusal"`
	Caveats messages[*headroompb.Caveat] `json:"caveats"`
}

// followedIn is the same for one cluster.
type followedIn struct {
	Before     int32   `json:"before"`
	Running    int32   `json:"running"`
	Pending    int32   `json:"pending"`
	Outdated   int32   `json:"outdated"`
	FilteredBy message `json:"filteredBy"`
	// Asked is what the scheduler would assign, if the commit check changes that.
	Asked  *int32 `json:"asked,omitempty"`
	reason display.Cell
	made   *headroompb.MadeRoom
}

// followPolicies returns the plans that a control plane makes, and the workloads that it makes none for. whole may be nil.
func (o *planOptions) followPolicies(
	cmd *cobra.Command, whole *source.Client, workloads []workload,
) (plans map[*headroompb.Workload]*plan, unclaimed []workload, err error) {
	plans = map[*headroompb.Workload]*plan{}
	request := &headroompb.PlanRequest{Policies: o.policies, Without: o.without, ResourceModels: modelsOf(cmd)}
	if cmd.Flags().Changed("replicas") {
		request.Replicas = &o.replicas
	}
	for _, w := range workloads {
		var response *headroompb.PlanResponse
		if request.Workload = w.request; whole != nil && w.name != nil && w.fault == nil {
			response, err = whole.Plan(cmd.Context(), request)
		}
		switch {
		case response.GetClaimed():
			plans[w.request] = newFollowedPlan(w, response)
		case err == nil || status.Code(err) == codes.Unimplemented || w.excuses(err):
			unclaimed, err = append(unclaimed, w), nil
		case strings.Contains(err.Error(), forecast.ErrNeedsCluster.Error()):
			return nil, nil, fmt.Errorf("%v: %w (--without plans without it)", w, err)
		default:
			return nil, nil, fmt.Errorf("%v: %w", w, err)
		}
	}
	return plans, unclaimed, nil
}

func newFollowedPlan(w workload, r *headroompb.PlanResponse) *plan {
	p := &plan{Workload: message{w.name}, Replicas: r.GetReplicas(), Shortfall: r.GetWanted() - r.GetRunning(), workload: w}
	p.Fits = p.Shortfall == 0
	p.followed = &followed{
		Policy: r.GetPolicy(), Strategy: r.GetStrategy(), Group: r.GetGroup(), Exists: r.GetExists(), RollsOut: r.GetRollsOut(),
		Running: r.GetRunning(), Refusal: r.GetRefusal(), Caveats: r.GetCaveats(),
	}
	for _, c := range r.GetClusters() {
		p.MaxReplicas += int64(c.GetMaxReplicas())
		own := &followedIn{
			Before:     c.GetBefore(),
			Running:    c.GetRunning(),
			Pending:    c.GetAfter() - c.GetRunning(),
			Outdated:   c.GetOutdated(),
			FilteredBy: message{c.GetFilteredBy()},
			reason:     limitOrFilter(c.GetLimit(), c.GetFilteredBy()),
			made:       c.GetMade(),
			Asked:      c.Asked,
		}
		if c.GetLeftOut() {
			own.reason.Text = "left out"
		}
		p.Clusters = append(p.Clusters, &clusterPlan{
			Name:        c.GetName(),
			MaxReplicas: c.GetMaxReplicas(),
			Replicas:    c.GetAfter(),
			Exact:       c.GetExact(),
			LeftOut:     c.GetLeftOut(),
			Limit:       message{c.GetLimit()},
			Freshness:   message{c.GetFreshness()},
			Caveats:     c.GetCaveats(),
			Made:        message{c.GetMade()},
			followedIn:  own,
		})
	}
	return p
}

func (p *plan) drawFollowed(page *display.Page, without []string) {
	verdict := display.Plural(saturated(p.Running), "replica")
	if !p.Fits {
		verdict = "only " + display.Count(p.Running) + " of " + display.Plural(saturated(p.Running+p.Shortfall), "replica")
	}
	page.Text(display.Bold, fmt.Sprintf("%v: %s would run%s", p.workload, verdict, withoutWords(without)))
	drawFact(page, "Policy", p.Policy)
	drawFact(page, "Strategy", strings.ReplaceAll(p.Strategy, "-", " "))
	drawFact(page, "Group", p.Group)
	if p.RollsOut {
		drawFact(page, "Rollout", "its pods are replaced, and only the new ones count")
	}
	drawFact(page, "Refused", p.Refusal)
	table := display.NewTable(
		column("CLUSTER"),
		numbers("ROOM"),
		numbers("BEFORE"),
		numbers("AFTER"),
		numbers("PENDING"),
		column("LIMIT OR FILTER"),
	)
	for _, c := range p.Clusters {
		room := display.Count(c.MaxReplicas)
		if !c.Limit.ProtoReflect().IsValid() {
			room = none
		} else if !c.Exact {
			room += "+"
		}
		table.Cells(
			append(
				display.PlainCells(c.Name, room, display.Count(c.Before), display.Count(c.Replicas), display.Count(c.Pending)),
				c.reason,
			)...)
		if words := madeWords(c.made); words != "" {
			table.Remark("  can make room: ", words)
		}
		if words := nodesWords(c.made.GetNodes()); words != "" {
			table.Remark("  new nodes: ", words)
		}
		if c.Asked != nil && *c.Asked != c.Replicas {
			table.Remark("  spilled: ", "the commit check changes the scheduler's "+display.Count(*c.Asked))
		}
		if c.Outdated > 0 {
			table.Remark("  stuck: ", "the rollout stops with "+display.Plural(c.Outdated, "old pod")+" left")
		}
	}
	page.Table(table)
	drawCaveats(page, "", p.Caveats)
}

func saturated(n int64) int32 { return int32(min(n, math.MaxInt32)) }
