package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

type planOptions struct {
	fleet     fleetSource
	workloads workloadFlags
	output    format
	without   []string
	replicas  int32
	require   int32
	// whole is the connection to a fleet, or nil if each cluster has a source of its own.
	whole *client
}

// plan is the division of one workload's replicas.
type plan struct {
	Workload message `json:"workload"`
	Replicas int32   `json:"replicas"`
	// MaxReplicas is the room in all clusters together.
	MaxReplicas int64          `json:"maxReplicas"`
	Fits        bool           `json:"fits"`
	Shortfall   int64          `json:"shortfall"`
	Clusters    []*clusterPlan `json:"clusters"`
	workload    workload
	// uncounted is an extra workload that has a fault.
	uncounted bool
}

type clusterPlan struct {
	Name        string    `json:"name"`
	MaxReplicas int32     `json:"maxReplicas"`
	Replicas    int32     `json:"replicas"`
	Exact       bool      `json:"exact"`
	LeftOut     bool      `json:"leftOut"`
	Limit       message   `json:"limit"`
	Freshness   message   `json:"freshness"`
	Caveats     []message `json:"caveats"`
	// estimate is nil for a cluster that is left out.
	estimate *headroompb.EstimateResponse
}

func planCommand(open Opener) *cobra.Command {
	o := &planOptions{fleet: fleetSource{open: open}}
	cmd := &cobra.Command{
		Use:   "plan [KIND/NAME]",
		Short: "Divide a workload's replicas among clusters by their room",
		Long: `Divide a workload's replicas among clusters in proportion to the room in each,
as Karmada's dynamic weights would. The replicas are counted as new, on top of
any that run already. The clusters are those of a fleet server or of Karmada, or
each has a SOURCE: a dump, a kubeconfig as FILE[#CONTEXT], or HOST:PORT.`,
		Example: `  headroom plan -f web.yaml --cluster east=east.yaml --cluster west=west.yaml
  headroom plan -f web.yaml --karmada-kubeconfig karmada.config --without east`,
		Args:              atMost(1),
		ValidArgsFunction: completeKinds,
		RunE:              o.run,
	}
	o.workloads.addFlags(cmd)
	cmd.Flags().StringArrayVar(&o.fleet.clusters, "cluster", nil, "a cluster, as `NAME=SOURCE`")
	cmd.Flags().StringSliceVar(&o.without, "without", nil, "plan as if the cluster `NAME` were lost")
	cmd.Flags().Int32Var(&o.replicas, "replicas", 0, "divide `N` replicas, not the workload's own")
	cmd.Flags().Int32Var(&o.require, "require", 0, "exit with status 3 if fewer than `N` fit in all")
	o.output.addFlag(cmd)
	o.fleet.addLiveFlags(cmd)
	return cmd
}

func (o *planOptions) run(cmd *cobra.Command, args []string) error {
	if o.require < 0 {
		return errNegativeRequire
	}
	members, err := o.namedMembers(cmd)
	if err != nil {
		return err
	}
	plans, err := o.emptyPlans(cmd, args)
	if err != nil {
		return err
	}
	if members == nil {
		o.whole, err = o.fleet.connect(cmd)
		if err != nil {
			return err
		}
		defer o.whole.close()
		members, err = o.fleetMembers(cmd)
	}
	if err := cmp.Or(err, o.checkWithout(members)); err != nil {
		return err
	}
	// One cluster at a time, so that only one dump is in memory.
	for _, m := range members {
		if err := o.ask(cmd, m, plans); err != nil {
			if code := statusOf(err).Code(); code == codes.Unavailable || code == codes.DeadlineExceeded {
				err = fmt.Errorf("%w (--without %s plans without it)", err, m.name)
			}
			return fmt.Errorf("cluster %s: %w", m.name, err)
		}
	}
	var unmet []string
	var results perWorkload[*plan]
	for _, p := range plans {
		if !p.uncounted {
			p.divide()
			results.add(p.workload, p)
		}
		if p.uncounted && o.require > 0 {
			unmet = append(unmet, headline(p.workload, nil))
		} else if p.MaxReplicas < int64(o.require) {
			unmet = append(unmet, fmt.Sprintf("%v: the clusters have room for %s", p.workload, display.Count(p.MaxReplicas)))
		}
	}
	err = write(cmd, o.output, results, func(page *display.Page) { drawPlans(page, results.all, o.without) })
	if err == nil && len(unmet) > 0 {
		return unmetError(o.require, unmet)
	}
	return err
}

// namedMembers is nil if the command is about a whole fleet.
func (o *planOptions) namedMembers(cmd *cobra.Command) ([]member, error) {
	switch named, err := givenSources(cmd, fleetFlags...); {
	case err != nil || len(named) > 0:
		return nil, o.fleet.check(cmd)
	case len(o.fleet.clusters) == 0:
		return nil, errors.New("name the clusters: --server, --karmada-kubeconfig, or --cluster NAME=SOURCE for each")
	}
	if err := o.fleet.engine.Complete(true); err != nil {
		return nil, err
	}
	members, err := parseMembers(o.fleet.clusters, o.fleet.engine)
	inputs := slices.Clone(o.workloads.files)
	for _, m := range members {
		inputs = append(inputs, m.cluster.Files...)
	}
	return members, cmp.Or(err, o.checkWithout(members), checkStdin(inputs))
}

func (o *planOptions) fleetMembers(cmd *cobra.Command) (members []member, _ error) {
	clusters, err := o.whole.fleetMembers(cmd.Context())
	if err == nil && len(clusters) == 0 {
		err = errors.New("found no fleet with clusters: name a server for one member with --cluster NAME=HOST:PORT")
	}
	for _, c := range clusters {
		members = append(members, member{name: c.GetName()})
	}
	return members, err
}

func (o *planOptions) checkWithout(members []member) error {
	var names []string
	for _, m := range members {
		names = append(names, m.name)
	}
	for _, name := range o.without {
		if !slices.Contains(names, name) {
			return fmt.Errorf("--without %s names no cluster: they are %s", name, strings.Join(names, ", "))
		}
	}
	return nil
}

// emptyPlans returns a plan with no clusters for each workload.
func (o *planOptions) emptyPlans(cmd *cobra.Command, args []string) ([]*plan, error) {
	workloads, err := o.workloads.workloads(cmd, args, "default", o.fleet.engine.Kinds)
	if err != nil {
		return nil, err
	}
	var plans []*plan
	for _, w := range workloads {
		if w.extra && w.kind.PerNode {
			w.fault = fmt.Errorf("%v: Karmada does not divide its pods among clusters: use `headroom estimate` on each", w)
		}
		if cmd.Flags().Changed("replicas") || w.fault != nil {
			w.replicas = &o.replicas
		}
		if w.replicas == nil || *w.replicas < 0 {
			return nil, fmt.Errorf("%v: say how many replicas to divide with --replicas, 0 or more", w)
		}
		plans = append(plans, &plan{Workload: message{w.name}, Replicas: *w.replicas, workload: w})
	}
	return plans, nil
}

// ask adds a cluster to each plan. One that is left out is not read, since it may well be down.
func (o *planOptions) ask(cmd *cobra.Command, m member, plans []*plan) error {
	estimates := make([]*headroompb.EstimateResponse, len(plans))
	leftOut := slices.Contains(o.without, m.name)
	if !leftOut {
		c, cluster, err := o.connect(cmd, m)
		if c != nil && c != o.whole {
			defer c.close()
		}
		if err != nil {
			return err
		}
		for i, p := range plans {
			if p.uncounted {
				continue
			}
			estimates[i], err = p.workload.estimate(cmd, c, &headroompb.EstimateRequest{Cluster: cluster, UseReservations: true})
			if err != nil {
				return err
			}
			p.uncounted = estimates[i] == nil
		}
	}
	for i, e := range estimates {
		plans[i].Clusters = append(plans[i].Clusters, &clusterPlan{
			Name:        m.name,
			MaxReplicas: max(e.GetMaxReplicas(), 0),
			Exact:       e.GetExact() || leftOut,
			LeftOut:     leftOut,
			Limit:       message{e.GetLimit()},
			Freshness:   message{e.GetFreshness()},
			Caveats:     messages(e.GetCaveats()),
			estimate:    e,
		})
	}
	return nil
}

// connect also returns the cluster's name on the server. That is empty unless the server has a fleet: any other may
// be given a name of the user's choosing.
func (o *planOptions) connect(cmd *cobra.Command, m member) (c *client, cluster string, err error) {
	switch {
	case o.whole != nil:
		return o.whole, m.name, nil
	case m.address == "":
		c, err = load(cmd, o.fleet.open, m.cluster, o.fleet.timeout)
		return c, "", err
	}
	c, err = o.fleet.dial(m.address)
	if err != nil {
		return nil, "", err
	}
	clusters, err := c.fleetMembers(cmd.Context())
	if len(clusters) > 0 {
		cluster = m.name
	}
	return c, cluster, err
}

// divide goes by Karmada's dynamic weights. If there is not enough room, it fills every cluster.
func (p *plan) divide() {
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
}
