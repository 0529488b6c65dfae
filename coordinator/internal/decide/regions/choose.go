// Package regions chooses among clusters: by their distance from a request's players or by priority and weight, and by
// what each has said of its capacity. It is pure.
package regions

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Cluster is one that a request could go to.
type Cluster struct {
	Name, Region string
	Priority     int32
	Weight       int64
	Prospect
	// MayChange says that a server may come to fit though no set starts one, as when a match gains room.
	MayChange bool
	// HasSet says that a cluster which can start no server that fits does not lack the sets that the request names.
	HasSet bool
	// Outage says what is wrong, if Room is NoKeys.
	Outage string
}

// Caller is a request at one moment.
type Caller struct {
	// Latency is nil if it goes by priority and weight alone.
	Latency *Latency
	Waited  time.Duration
	// Seed decides among equals. With the same one, a caller keeps its order while it waits.
	Seed uint64
}

// Choice is where a request goes. Its numbers are positions among the clusters.
type Choice struct {
	// Ask has the clusters within the limit that may have a server now, best first.
	Ask []int
	// Home is the one cluster in which the caller waits and counts as demand, or -1.
	Home int

	clusters []Cluster
	caller   Caller
	ranked   []int // those that could be used at some limit, best first
	within   int   // how many of them are within the present one
}

// Choose ranks the clusters by their worst player, then by the players' mean, then by priority, and then at random by weight.
// Home is the best of those that are likeliest to start a server.
func Choose(clusters []Cluster, caller Caller) Choice {
	c := Choice{Home: -1, clusters: clusters, caller: caller}
	random, lots := rand.New(rand.NewPCG(caller.Seed, 0)), make([]float64, len(clusters))
	for i, cluster := range clusters {
		// The first of several exponential draws comes with a chance in proportion to its rate.
		lots[i] = random.ExpFloat64() / float64(cluster.Weight)
		if _, known := c.distance(i); known && cluster.Weight > 0 {
			c.ranked = append(c.ranked, i)
		}
	}
	slices.SortFunc(c.ranked, func(a, b int) int {
		da, _ := c.distance(a)
		db, _ := c.distance(b)
		return cmp.Or(cmp.Compare(da.Worst, db.Worst), cmp.Compare(da.Mean, db.Mean),
			cmp.Compare(clusters[a].Priority, clusters[b].Priority), cmp.Compare(lots[a], lots[b]))
	})
	c.within = c.reached(caller.Waited)
	for _, i := range c.ranked[:c.within] {
		p := clusters[i].Prospect
		if p.Room == Silent || p.Room == NoKeys {
			continue
		}
		if p.Room >= Unknown {
			c.Ask = append(c.Ask, i)
		}
		if p.Growth > NoSet && (c.Home < 0 || p.Growth > clusters[c.Home].Growth) {
			c.Home = i
		}
	}
	return c
}

// distance is zero for every cluster if the caller gave no latencies.
func (c Choice) distance(i int) (d Distance, known bool) {
	if c.caller.Latency == nil {
		return d, true
	}
	d, known = c.caller.Latency.Regions[c.clusters[i].Region]
	return d, known
}

func (c Choice) limit(waited time.Duration) float64 {
	if c.caller.Latency == nil {
		return math.Inf(1)
	}
	return c.caller.Latency.LimitAfter(waited)
}

// reached counts the ranked clusters that are within the limit after a wait.
func (c Choice) reached(waited time.Duration) int {
	for n, i := range c.ranked {
		if d, _ := c.distance(i); d.Worst > c.limit(waited) {
			return n
		}
	}
	return len(c.ranked)
}

// Wait is how long a caller waits that has left it to the sets: the longest that any set gives, if the limit
// widens as far as its cluster within that time.
func (c Choice) Wait() (longest time.Duration) {
	for place, i := range c.ranked {
		if wait := c.clusters[i].Wait; wait > longest && place < c.reached(wait) {
			longest = wait
		}
	}
	return longest
}

// Hopeless reports whether a wait of this length in all is known to end without a server.
func (c Choice) Hopeless(wait time.Duration) bool {
	return !slices.ContainsFunc(c.ranked[:c.reached(wait)], func(i int) bool {
		return c.clusters[i].Room != Full || c.clusters[i].Growth != NoSet || c.clusters[i].MayChange
	})
}
