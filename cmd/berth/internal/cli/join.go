package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/cmd/berth/internal/join"
	"berth.dev/berth/cmd/berth/internal/join/plan"
	"berth.dev/berth/cmd/berth/internal/reach"
)

func (a *app) join() *cobra.Command {
	var f joinFlags
	cmd := &cobra.Command{
		Use:   "join CONTEXT_A CONTEXT_B --namespaces NAMESPACE[,NAMESPACE...]",
		Short: "Let two clusters allocate each other's servers",
		Long: `Let two clusters allocate each other's servers. In each, it writes a Peer for that cluster, a Peer for the other,
and a Secret with a certificate from the other that is limited to the shared namespaces. It checks every write before it makes any.

Repeat it to renew the certificates or to share more namespaces. It drops no namespace, and keeps priorities, weights and labels.`,
		Example: "  berth join paris ohio --namespaces games --region paris=eu --region ohio=us",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("context") || cmd.Flags().Changed("namespace") {
				return errors.New("join takes its contexts as arguments and its namespaces in --namespaces, not in --context or -n")
			}
			return f.parse(args)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.runJoin(cmd.Context(), args, &f) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.namespaces, "namespaces", nil, "the namespaces whose requests may go to the other cluster")
	flags.StringArrayVar(&f.names, "name", nil, "a cluster's name, as `CONTEXT=NAME` (default: that of its own Peer, or else its region)")
	flags.StringArrayVar(&f.regions, "region", nil, "a cluster's region, as `CONTEXT=REGION` (default: that of its own Peer, or else of its nodes)")
	flags.StringArrayVar(&f.endpoints, "endpoint", nil, "where the other reaches a cluster's allocator, as `CONTEXT=HOST[:PORT]` (default: its load balancer, or else the Peer's)")
	flags.StringArrayVar(&f.berthNamespaces, "berth-namespace", nil, "the namespace that Berth runs in, as `CONTEXT=NAMESPACE` (default: look for it)")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check everything and show the result, but write nothing")
	flags.DurationVar(&f.wait, "wait", 30*time.Second, "how long to wait until each cluster answers the other; 0 does not wait")
	return cmd
}

// joiner is one cluster of a join, with the command's connection to it.
type joiner struct {
	join.Cluster
	app *app
}

// failed says in which cluster something went wrong.
func (j *joiner) failed(err error) error {
	return fmt.Errorf("in %s: %s", j.Facts.Context, j.app.explain(err))
}

func (a *app) runJoin(ctx context.Context, contexts []string, f *joinFlags) error {
	var both [2]*joiner
	for i, name := range contexts {
		there := *a
		there.overrides.CurrentContext = name
		if err := there.connect(); err != nil {
			return err
		}
		j := &joiner{join.Cluster{Core: there.core, Berth: there.berth, Facts: plan.Cluster{Context: name, Given: f.given[i]}}, &there}
		install, err := reach.Find(ctx, there.config, f.berthNamespace[i], there.timeout)
		if err == nil {
			err = j.Survey(ctx, install, f.namespaces)
		}
		if err != nil {
			return j.failed(err)
		}
		both[i] = j
	}
	now := time.Now()
	p, err := plan.Decide([2]*plan.Cluster{&both[0].Facts, &both[1].Facts}, f.namespaces, now)
	if err != nil {
		return err
	}
	var files [2]identity.Files
	for i, j := range both {
		if files[i], err = both[1-i].Issue(p.Sides[i], now); err != nil {
			return both[1-i].failed(err)
		}
		if err := j.Write(ctx, p.Sides[i], files[i], true); err != nil {
			return fmt.Errorf("nothing was changed: %w", j.failed(err))
		}
	}
	if !f.dryRun {
		for i, j := range both {
			if err := j.Write(ctx, p.Sides[i], files[i], false); err != nil {
				return fmt.Errorf("the join is unfinished, and safe to repeat: %w", j.failed(err))
			}
			if p.Sides[i].Serial, err = files[i].Serial(); err != nil {
				return err
			}
		}
	}
	if a.output == "text" {
		a.printJoin(p, f.dryRun)
	}
	if !f.dryRun && f.wait > 0 {
		err = a.awaitJoin(ctx, both, &p, f.wait)
	}
	if a.output == "json" {
		a.out.json(p)
	}
	return err
}

func (a *app) printJoin(p plan.Plan, dryRun bool) {
	for _, s := range p.Sides {
		own, other := s.Own.Spec, s.Other.Spec
		a.out.line("In %s, namespace %s:", s.Context, s.Own.Namespace)
		a.out.line("  Secret %s: a certificate from %s, valid until %s", other.SecretName, s.Other.Name, s.Expires.Format(time.DateOnly))
		if !dryRun {
			a.out.line("    Keep its serial number, %s, in case %s has to revoke it.", s.Serial, s.Other.Name)
		}
		a.out.line("  Peer %s: this cluster, in region %s, for %s", s.Own.Name, own.Region, strings.Join(own.Namespaces, ", "))
		a.out.line("  Peer %s: at %s, in region %s, for %s", s.Other.Name, strings.Join(other.Endpoints, " or "), other.Region, strings.Join(other.Namespaces, ", "))
	}
	for _, warning := range p.Warnings {
		a.log.line("Warning: %s", warning)
	}
	if dryRun {
		a.out.line("This was a dry run: nothing was written.")
	}
}

// awaitJoin reports on both directions, even if the first fails, and adds to the plan the status of each Peer that answers.
func (a *app) awaitJoin(ctx context.Context, both [2]*joiner, p *plan.Plan, wait time.Duration) error {
	deadline := time.Now().Add(wait)
	var failures []string
	for i, j := range both {
		s := &p.Sides[i]
		status, err := j.Await(ctx, s.Other.Name, deadline)
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("the join is written, but the wait was %w", ctx.Err())
		} else if err != nil {
			failures = append(failures, fmt.Sprintf("%s does not reach %s (%s)", s.Own.Name, s.Other.Name, j.app.explain(err)))
			continue
		}
		if s.Other.Status = status; a.output == "text" {
			a.out.line("%s reaches %s: round trip %s, free servers %s.", s.Own.Name, s.Other.Name, known(status.RoundTripMs, " ms"), known(status.FreeServers, ""))
		}
	}
	if len(failures) > 0 {
		return fmt.Errorf("the join is written, but after %s %s", wait, strings.Join(failures, ", and "))
	}
	return nil
}

func known(n *int32, unit string) string {
	if n == nil {
		return "unknown"
	}
	return fmt.Sprint(*n, unit)
}
