package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/source"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

type planOptions struct {
	countOptions
	without  []string
	replicas int32
}

// plan is what would come of one workload's replicas.
type plan struct {
	Workload message `json:"workload"`
	Replicas int32   `json:"replicas"`
	// MaxReplicas is the room in all clusters together.
	MaxReplicas int64          `json:"maxReplicas"`
	Fits        bool           `json:"fits"`
	Shortfall   int64          `json:"shortfall"`
	Clusters    []*clusterPlan `json:"clusters"`
	// followed is nil unless the plan follows a policy.
	*followed
	workload workload
}

type clusterPlan struct {
	Name        string                       `json:"name"`
	MaxReplicas int32                        `json:"maxReplicas"`
	Replicas    int32                        `json:"replicas"`
	Exact       bool                         `json:"exact"`
	LeftOut     bool                         `json:"leftOut"`
	Limit       message                      `json:"limit"`
	Freshness   message                      `json:"freshness"`
	Caveats     messages[*headroompb.Caveat] `json:"caveats"`
	Made        message                      `json:"made"`
	*followedIn
	// estimate is nil for a cluster that is left out, and under a policy.
	estimate *headroompb.EstimateResponse
}

func planCommand() *cobra.Command {
	o := &planOptions{}
	cmd := &cobra.Command{
		Use:   "plan [KIND/NAME]",
		Short: "Say whether a new or changed workload would run, and where",
		Long: `Say what would come of applying or scaling a workload. With a control plane, the
plan follows the policy that claims the workload, or would. One that exists is
judged as a change: the added replicas, or the rollout to the new template.

Without a policy, the replicas count as new, and are divided by the room in each
cluster. A SOURCE is a dump, a kubeconfig as FILE[#CONTEXT], or HOST:PORT.`,
		Example: `  headroom plan deployment/web -n shop --replicas 60 --demo
  headroom plan -f web.yaml --cluster east=east.yaml --cluster west=west.yaml
  headroom plan -f web.yaml --context karmada-apiserver --without east`,
		Args:              atMost(1),
		ValidArgsFunction: completeKinds,
		RunE:              o.run,
	}
	o.addWorkloadFlags(cmd)
	cmd.Flags().StringSliceVar(&o.without, "without", nil, "plan as if the cluster `NAME` were lost")
	cmd.Flags().Int32Var(&o.replicas, "replicas", 0, "plan `N` replicas, not the workload's own")
	cmd.Flags().Int32Var(&o.require, "require", 0, "exit with status 3 if fewer than `N` would run")
	addModelsFlag(cmd)
	o.output.AddFlag(cmd)
	o.source.AddFleetFlags(cmd.Flags())
	o.source.AllowMembersAlone()
	return cmd
}

func (o *planOptions) run(cmd *cobra.Command, args []string) error {
	if o.require < 0 {
		return errNegativeRequire
	}
	workloads, err := o.workloads(cmd, args)
	if err != nil {
		return err
	}
	if o.replicas < 0 {
		return errors.New("say how many replicas to divide with --replicas, 0 or more")
	}
	var whole *source.Client
	if len(o.source.Members) == 0 || len(o.source.Files) > 0 {
		if whole, err = o.source.Connect(cmd); err != nil {
			return err
		}
		defer whole.Close()
	}
	plans, unclaimed, err := o.followPolicies(cmd, whole, workloads)
	if err == nil && len(unclaimed) > 0 {
		err = o.divideByRoom(cmd, whole, unclaimed, plans)
	}
	if err != nil {
		return err
	}
	planOf := func(w workload) (*plan, error) { return plans[w.request], plans[w.request].workload.fault }
	return answerEach(cmd, &o.countOptions, workloads, planOf, func(page *display.Page, all []*plan) { drawPlans(page, all, o.without) })
}

// divideByRoom adds the plans of the workloads that no policy claims. whole is nil if each cluster has its own source.
func (o *planOptions) divideByRoom(
	cmd *cobra.Command,
	whole *source.Client,
	workloads []workload,
	plans map[*headroompb.Workload]*plan,
) error {
	for i := range workloads {
		if err := o.setReplicas(cmd, &workloads[i]); err != nil {
			return err
		}
	}
	shares, err := o.askAll(cmd, whole, workloads)
	for _, w := range workloads {
		plans[w.request] = newPlan(w, shares[w.request])
	}
	return err
}

// setReplicas settles how many replicas of a workload are to be divided.
func (o *planOptions) setReplicas(cmd *cobra.Command, w *workload) error {
	if w.extra && w.kind.PerNode {
		w.fault = fmt.Errorf("%v: Karmada does not divide its pods among clusters: use `headroom estimate` on each", w)
	}
	if cmd.Flags().Changed("replicas") || w.fault != nil {
		w.replicas = &o.replicas
	}
	if w.replicas == nil || *w.replicas < 0 {
		return fmt.Errorf("%v: say how many replicas to divide with --replicas, 0 or more", w)
	}
	return nil
}

// askAll returns each workload's room in each cluster. It reads one cluster at a time, so that only one dump is in memory.
func (o *planOptions) askAll(
	cmd *cobra.Command, whole *source.Client, workloads []workload,
) (shares map[*headroompb.Workload][]*clusterPlan, err error) {
	members := o.source.Members
	if whole != nil {
		members, err = membersOf(cmd.Context(), whole)
	}
	if err := cmp.Or(err, o.checkWithout(members)); err != nil {
		return nil, err
	}
	shares = map[*headroompb.Workload][]*clusterPlan{}
	for _, m := range members {
		estimates, err := o.ask(cmd, whole, m, workloads)
		if code := status.Code(err); code == codes.Unavailable || code == codes.DeadlineExceeded {
			return nil, fmt.Errorf("cluster %s: %w (--without %[1]s plans without it)", m.Name, err)
		} else if err != nil {
			return nil, fmt.Errorf("cluster %s: %w", m.Name, err)
		}
		for i, w := range workloads {
			shares[w.request] = append(shares[w.request], newClusterPlan(m.Name, estimates[i]))
		}
	}
	return shares, nil
}

func membersOf(ctx context.Context, whole *source.Client) (members []source.Member, _ error) {
	clusters, err := fleetMembers(ctx, whole)
	if err == nil && len(clusters) == 0 {
		err = errors.New("found no fleet with clusters: name a server for one member with --cluster NAME=HOST:PORT")
	}
	for _, c := range clusters {
		members = append(members, source.Member{Name: c.GetName()})
	}
	return members, err
}

func (o *planOptions) checkWithout(members []source.Member) error {
	var names []string
	for _, m := range members {
		names = append(names, m.Name)
	}
	for _, name := range o.without {
		if !slices.Contains(names, name) {
			return fmt.Errorf("--without %s names no cluster: they are %s", name, strings.Join(names, ", "))
		}
	}
	return nil
}

// ask returns a cluster's estimate for each workload, by a connection of its own if c is nil. An extra workload that
// the cluster refuses gets a fault instead. A cluster that is left out is not read, since it may well be down.
func (o *planOptions) ask(
	cmd *cobra.Command, c *source.Client, m source.Member, workloads []workload,
) (_ []*headroompb.EstimateResponse, err error) {
	estimates := make([]*headroompb.EstimateResponse, len(workloads))
	if slices.Contains(o.without, m.Name) {
		return estimates, nil
	}
	if c == nil {
		c, err = o.source.ConnectMember(cmd, m)
		if err != nil {
			return nil, err
		}
		defer c.Close()
		if clusters, err := fleetMembers(cmd.Context(), c); err != nil {
			return nil, err
		} else if len(clusters) == 0 {
			m.Name = "" // a server without a fleet may be given a name of the user's choosing
		}
	}
	for i, w := range workloads {
		estimates[i], err = w.estimate(cmd.Context(), c, &headroompb.EstimateRequest{Cluster: m.Name, UseReservations: true})
		if w.excuses(err) {
			workloads[i].fault = err
		} else if err != nil {
			return nil, err
		}
	}
	return estimates, nil
}

// newClusterPlan takes no estimate for a cluster that is left out.
func newClusterPlan(name string, e *headroompb.EstimateResponse) *clusterPlan {
	return &clusterPlan{
		Name:        name,
		MaxReplicas: max(e.GetMaxReplicas(), 0),
		Exact:       e.GetExact() || e == nil,
		LeftOut:     e == nil,
		Limit:       message{e.GetLimit()},
		Freshness:   message{e.GetFreshness()},
		Caveats:     e.GetCaveats(),
		Made:        message{e.GetMade()},
		estimate:    e,
	}
}

// newPlan divides by Karmada's dynamic weights. If there is not enough room, it fills every cluster.
func newPlan(w workload, clusters []*clusterPlan) *plan {
	p := &plan{Workload: message{w.name}, Replicas: *w.replicas, Clusters: clusters, workload: w}
	var room []int64
	for _, c := range p.Clusters {
		room = append(room, int64(c.MaxReplicas))
		p.MaxReplicas += int64(c.MaxReplicas)
	}
	p.Shortfall = max(int64(p.Replicas)-p.MaxReplicas, 0)
	p.Fits = p.Shortfall == 0
	for i, share := range karmada.Webster(p.Replicas-int32(p.Shortfall), room) {
		p.Clusters[i].Replicas = share
	}
	return p
}

func (p *plan) room() (int64, string) {
	if p.followed != nil {
		return p.Running, display.Count(p.Running) + " would run"
	}
	return p.MaxReplicas, "the clusters have room for " + display.Count(p.MaxReplicas)
}
