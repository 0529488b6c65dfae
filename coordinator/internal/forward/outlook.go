package forward

import (
	"slices"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/decide/regions"
	"berth.dev/berth/coordinator/internal/frontend"
	"berth.dev/berth/coordinator/internal/peers"
)

// outlook is the clusters as one request sees them at one moment.
type outlook struct {
	regions.Choice
	now time.Time
	// These are in the order that the Choice's numbers refer to.
	clusters []peers.Cluster
	heard    []peers.Heard
	outages  []*peerpb.KeyOutage
	facts    []regions.Cluster
}

func (j *journey) look() (*outlook, error) {
	reach := j.req.Reach
	o := &outlook{now: time.Now(), clusters: j.cfg.Directory.For(j.req.Namespace, reach.Selector, reach.Latency != nil)}
	if len(o.clusters) == 0 {
		return nil, j.noClusters()
	}
	for _, c := range o.clusters {
		if err := j.admit(c); err != nil {
			return nil, err
		}
		heard := c.Heard(o.now)
		o.heard = append(o.heard, heard)
		stock := heard.Summary.GetNamespaces()[c.Namespace]
		if c.Local() {
			stock = j.cfg.Host.Stock(c.Namespace)
		}
		prospect, lacksSets := j.prospect(c, heard, stock, o.now), regions.LacksSets(stock, j.req.AllSelectors())
		if prospect.Room != regions.Silent && j.isStopped(c, stock.GetOutage()) {
			prospect.Room = regions.NoKeys
		}
		o.outages = append(o.outages, stock.GetOutage())
		o.facts = append(o.facts, regions.Cluster{
			Name: c.Name, Region: c.Region, Priority: c.Priority, Weight: c.Weight, Prospect: prospect, Outage: stock.GetOutage().GetMessage(),
			HasSet:    prospect.Growth == regions.NoSet && !lacksSets,
			MayChange: o.now.Sub(j.began) < j.timing.newSet || !lacksSets,
		})
	}
	o.Choice = regions.Choose(o.facts, regions.Caller{Latency: reach.Latency, Waited: o.now.Sub(j.began), Seed: j.seed})
	return o, nil
}

// isStopped reports whether a cluster could not record the request's next try. One without a key needs no record in
// this cluster, and for any other it draws a key that can be recorded.
func (j *journey) isStopped(c peers.Cluster, outage *peerpb.KeyOutage) bool {
	if j.req.Key == "" {
		return !c.Local() && outage.GetAll()
	}
	return outage != nil && allocator.Stops(outage, c.Namespace, j.req.Key, j.at(c.ID).closed+1)
}

func (j *journey) noClusters() error {
	field, kinds := "multiClusterSetting.enabled", "Peer or GameServerAllocationPolicy"
	if j.req.Reach.Latency != nil {
		field, kinds = "latency", "Peer"
	}
	problem := "no " + kinds + " serves namespace " + j.req.Namespace
	if !j.req.Reach.Selector.Empty() {
		problem += " and matches the policySelector"
	}
	return &frontend.FieldError{Field: field, Problem: problem + `: "berth join" connects two clusters`}
}

// admit keeps a policy from opening another team's namespace to its own team's callers.
func (j *journey) admit(c peers.Cluster) error {
	if !c.Local() || c.Namespace == j.req.Namespace || slices.Contains(j.admitted, c.Namespace) {
		return nil
	}
	if err := j.req.Reach.Admit(c.Namespace); err != nil {
		return err
	}
	j.admitted = append(j.admitted, c.Namespace)
	return nil
}

func (j *journey) prospect(c peers.Cluster, heard peers.Heard, stock *peerpb.Stock, now time.Time) regions.Prospect {
	switch {
	case c.Local():
		return j.localProspect(c.Namespace, stock)
	case !heard.Answers && !heard.Pending, heard.Summary != nil && stock == nil, j.isShunned(route{j.req.Namespace, c.ID}, now):
		return regions.Prospect{Room: regions.Silent}
	case stock == nil:
		return regions.Prospect{Room: regions.Unknown}
	}
	return regions.Look(stock, j.req.AllSelectors())
}

// localProspect is exact until the caller waits. From then on it is as old as a peer's, and as cheap.
func (j *journey) localProspect(namespace string, stock *peerpb.Stock) regions.Prospect {
	p := regions.Look(stock, j.req.AllSelectors())
	if j.waiting {
		return p
	}
	p.Room = regions.Full
	if slices.ContainsFunc(j.req.AllSelectors(), func(sel *agentpb.Selector) bool {
		found, busy := j.cfg.Host.View.Peek(agents.Query{Namespace: namespace, Selector: sel})
		return found || busy != nil
	}) {
		p.Room = regions.Free
	} else if j.req.Key == "" && j.cfg.HasApart != nil && j.cfg.HasApart(namespace) {
		p.Room = regions.Unknown
	} else if j.cfg.Host.View.SilentHas(namespace, j.req.AllSelectors()) {
		p.Room = regions.AgentsSilent
	}
	return p
}
