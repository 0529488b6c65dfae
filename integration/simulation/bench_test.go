//go:build bench

package simulation

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

var (
	clusterNodes   = flag.Int("cluster-nodes", 100, "Cluster: nodes")
	clusterServers = flag.Int("cluster-servers", 5000, "Cluster: servers")
	clusterSets    = flag.Int("cluster-sets", 5, "Cluster: sets")

	scaleNodes       = flag.String("scale-nodes", "10,100,1000", "Scale: numbers of nodes; each is compared with the one before, and its p99 with the first")
	scaleServers     = flag.Int("scale-servers", 100, "Scale: servers on each node")
	scaleSets        = flag.Int("scale-sets", 20, "Scale: sets, each spread over all nodes")
	scaleAllocations = flag.Int("scale-allocations", 1000, "Scale: allocations of each kind, up to a fifth of the servers")
	scaleIdle        = flag.Duration("scale-idle", 30*time.Second, "Scale: how long to watch the idle coordinator")

	gossipNodes  = flag.String("gossip-nodes", "100,200", "Gossip: numbers of nodes")
	gossipDeaths = flag.Int("gossip-deaths", 3, "Gossip: nodes to kill, one after another")
	gossipWindow = flag.Duration("gossip-window", 20*time.Second, "Gossip: the length of each measurement")

	overloadLimit  = flag.Int("overload-limit", 1024, "Overload: the coordinator's --max-in-flight")
	overloadCrowds = flag.String("overload-crowds", "1,2,4,8", "Overload: numbers of callers, as multiples of the limit")
	overloadTime   = flag.Duration("overload-time", 10*time.Second, "Overload: how long each crowd stays")

	waitingCallers = flag.Int("waiting-callers", 10_000, "Waiting: callers, and the coordinator's --max-waiting")

	soakTime    = flag.Duration("soak-time", 10*time.Minute, "Soak: its length, after a warm-up of twelve minutes")
	soakNodes   = flag.Int("soak-nodes", 4, "Soak: nodes")
	soakServers = flag.Int("soak-servers", 100, "Soak: servers")
	soakRate    = flag.Int("soak-rate", 10, "Soak: matches a second")
)

func init() {
	flag.DurationVar(&patience, "patience", 15*time.Minute, "the longest wait for any one condition")
}

// Each benchmark is one long run, whatever b.N is: pass -benchtime 1x.

func BenchmarkCluster(b *testing.B) {
	c := newCluster(b, size{*clusterNodes, *clusterServers, *clusterSets})
	c.fill()
	c.failOver(syscall.SIGKILL)
}

func BenchmarkScale(b *testing.B) {
	var first, before cost
	sizes := numbers(b, *scaleNodes)
	for i, nodes := range sizes {
		b.Run(fmt.Sprint(nodes, "-nodes"), func(b *testing.B) {
			servers := nodes * *scaleServers
			c := measureScale(b, size{nodes, servers, *scaleSets}, min(*scaleAllocations, servers/5), *scaleIdle)
			if c.peak >= 1024 {
				b.Errorf("target missed: the coordinator took %.0f MiB, which is not under 1 GiB", c.peak)
			}
			base := before
			if before = c; i == 0 {
				first = c
			}
			if base == (cost{}) || first == (cost{}) {
				return
			}
			burstTail, steadyTail := float64(c.p99)/float64(first.p99), float64(c.steadyP99)/float64(first.steadyP99)
			report(b, "beside %d nodes: %.2f times the p99 in a burst and %.2f when steady", sizes[0], burstTail, steadyTail)
			if max(burstTail, steadyTail) > 2 {
				b.Error("target missed: the p99 is more than twice as long")
			}
			times, slower := float64(nodes)/float64(sizes[i-1]), float64(c.p50)/float64(base.p50)
			steady := float64(c.steadyP50) / float64(base.steadyP50)
			report(b, "%.0f times the size: %.2f times the p50 in a burst and %.2f when steady, %.1f times the peak memory, %.1f times the live heap, %.1f times the idle processor time",
				times, slower, steady, c.peak/base.peak, c.heap/base.heap, c.idle/base.idle)
			if max(slower, steady) > 2 {
				b.Error("target missed: the p50 is more than twice as long")
			}
			// The processor time of the smaller size is a few ticks of the clock, and its data fits the caches.
			if c.peak > times*base.peak || c.heap > times*base.heap || c.idle > 1.25*times*base.idle {
				b.Error("target missed: the cost grows faster than the size")
			}
		})
	}
}

func BenchmarkGossip(b *testing.B) {
	for _, nodes := range numbers(b, *gossipNodes) {
		b.Run(fmt.Sprint(nodes, "-nodes"), func(b *testing.B) { measureGossip(b, nodes, *gossipDeaths, *gossipWindow) })
	}
}

func BenchmarkOverload(b *testing.B) {
	surges := measureOverload(b, size{nodes: 20, servers: 200, sets: 1}, *overloadLimit, numbers(b, *overloadCrowds), *overloadTime)
	last := surges[len(surges)-1]
	if p50 := last.refused.percentile(50); p50 > agentLatency/10 {
		b.Errorf("target missed: a refusal takes %s, so it may wait for an agent", p50)
	}
	for _, s := range surges {
		if len(s.refused) > 0 && last.memory > 2*s.memory {
			b.Errorf("target missed: past the limit, memory still rose from %.0f to %.0f MiB", s.memory, last.memory)
		}
	}
}

func BenchmarkWaiting(b *testing.B) {
	for _, protocol := range []string{"gRPC", "HTTP/2", "HTTP/1.1"} {
		b.Run(strings.ReplaceAll(protocol, "/", ""), func(b *testing.B) {
			if grown := measureWaiting(b, protocol, *waitingCallers); grown*10_000/float64(*waitingCallers) >= 200 {
				b.Errorf("target missed: %d waiting callers take %.0f MiB, and 10,000 should take under 200", *waitingCallers, grown)
			}
		})
	}
}

func BenchmarkSoak(b *testing.B) {
	c := newCluster(b, size{*soakNodes, *soakServers, 2})
	c.fill()
	coordinator, agents := c.soak(warmUp, *soakTime, 2*time.Second, *soakRate, soakSamples)
	for name, samples := range map[string][]sample{"the coordinator": coordinator, "the agents": agents} {
		early, late, err := flat(samples)
		report(b, "%s: %s in the first quarter, and %s in the last", name, early, late)
		if err != nil {
			b.Errorf("%s: %v", name, err)
		}
	}
}

func numbers(b *testing.B, list string) (all []int) {
	for text := range strings.SplitSeq(list, ",") {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || n < 1 {
			b.Fatalf("%q is not a list of positive numbers, such as 100,1000", list)
		}
		all = append(all, n)
	}
	return all
}
