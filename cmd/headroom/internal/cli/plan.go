package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/internal/karmada"
)

type planOptions struct {
	open      Opener
	transport transport
	engine    Engine
	workloads workloadFlags
	output    format
	clusters  []string
	without   []string
	replicas  int32
	require   int32
}

// member is one --cluster. It has a file or an address.
type member struct {
	name, file, address string
	leftOut             bool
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
	o := &planOptions{open: open}
	cmd := &cobra.Command{
		Use:   "plan [KIND/NAME] --cluster NAME=SOURCE...",
		Short: "Divide a workload's replicas among clusters by their room",
		Long: `Divide a workload's replicas among clusters in proportion to the room in each,
as Karmada's dynamic weights would. A SOURCE is a dump or a server's HOST:PORT.
The replicas are counted as new, on top of any that run already.`,
		Example: `  headroom plan -f web.yaml --cluster east=east.yaml --cluster west=west.yaml
  headroom plan -f web.yaml --cacert ca.crt --without east \
      --cluster east=east.example:10352 --cluster west=west.example:10352`,
		Args:              atMost(1),
		ValidArgsFunction: completeKinds,
		RunE:              o.run,
	}
	o.workloads.addFlags(cmd)
	cmd.Flags().StringArrayVar(&o.clusters, "cluster", nil, "a cluster, as `NAME=SOURCE` (repeatable)")
	cmd.Flags().StringSliceVar(&o.without, "without", nil, "plan as if the cluster `NAME` were lost")
	cmd.Flags().Int32Var(&o.replicas, "replicas", 0, "divide `N` replicas, not the workload's own")
	cmd.Flags().Int32Var(&o.require, "require", 0, "exit with status 3 if fewer than `N` fit in all")
	o.output.addFlag(cmd)
	o.transport.addFlags(cmd)
	o.engine.AddFlags(cmd.Flags())
	return cmd
}

func (o *planOptions) run(cmd *cobra.Command, args []string) error {
	if o.require < 0 {
		return errNegativeRequire
	}
	members, err := o.members()
	if err := cmp.Or(err, o.engine.Complete(true)); err != nil {
		return err
	}
	plans, err := o.emptyPlans(cmd, args)
	if err != nil {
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

func (o *planOptions) members() ([]member, error) {
	if len(o.clusters) == 0 {
		return nil, errors.New("name the clusters: --cluster NAME=SOURCE for each, where SOURCE is a dump or a server's HOST:PORT")
	}
	var members []member
	var names []string
	inputs := slices.Clone(o.workloads.files)
	for _, value := range o.clusters {
		name, source, _ := strings.Cut(value, "=")
		m := member{name: name, leftOut: slices.Contains(o.without, name)}
		_, statErr := os.Stat(source)
		switch {
		case name == "" || source == "":
			return nil, fmt.Errorf("--cluster %q is not NAME=SOURCE, such as east=east.yaml or east=127.0.0.1:10352", value)
		case slices.Contains(names, name):
			return nil, fmt.Errorf("--cluster %s is given twice", name)
		case source == stdinName || statErr == nil:
			m.file = source
		case isAddress(source):
			m.address = source
		default:
			return nil, fmt.Errorf("--cluster %s: %q is neither HOST:PORT nor a file: %w", name, source, errors.Unwrap(statErr))
		}
		members = append(members, m)
		names = append(names, name)
		inputs = append(inputs, m.file)
	}
	for _, name := range o.without {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("--without %s names no --cluster: they are %s", name, strings.Join(names, ", "))
		}
	}
	return members, checkStdin(inputs)
}

// emptyPlans returns a plan with no clusters for each workload.
func (o *planOptions) emptyPlans(cmd *cobra.Command, args []string) ([]*plan, error) {
	workloads, err := o.workloads.workloads(cmd, args, "default", o.engine.Kinds)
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
	if !m.leftOut {
		c, err := o.connect(cmd, m)
		if err != nil {
			return err
		}
		defer c.close()
		cluster, err := nameOnServer(cmd, c, m)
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
		caveats := []message{}
		for _, c := range e.GetCaveats() {
			caveats = append(caveats, message{c})
		}
		plans[i].Clusters = append(plans[i].Clusters, &clusterPlan{
			Name:        m.name,
			MaxReplicas: max(e.GetMaxReplicas(), 0),
			Exact:       e.GetExact() || m.leftOut,
			LeftOut:     m.leftOut,
			Limit:       message{e.GetLimit()},
			Freshness:   message{e.GetFreshness()},
			Caveats:     caveats,
			estimate:    e,
		})
	}
	return nil
}

// nameOnServer is empty unless the server has a fleet. Any other may be given a name of the user's choosing.
func nameOnServer(cmd *cobra.Command, c *client, m member) (string, error) {
	clusters, err := c.fleetMembers(cmd.Context())
	if len(clusters) == 0 {
		return "", err
	}
	return m.name, err
}

func (o *planOptions) connect(cmd *cobra.Command, m member) (*client, error) {
	if m.address != "" {
		return o.transport.dial(m.address)
	}
	return load(cmd, o.open, Cluster{Files: []string{m.file}, Engine: o.engine}, o.transport.timeout)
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
