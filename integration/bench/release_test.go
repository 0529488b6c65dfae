//go:build bench

package bench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/integration/internal/images"
	"berth.dev/berth/integration/internal/rig"
)

var turns = flag.Int("turns", 3, "how often each build is measured in the comparison with the last release")

// joinsPerServer sizes the runs of re-allocations. A count, unlike a time, leaves both builds the same number of keys to keep.
// The turns share it, since the release refuses new keys once it holds 32 MiB of replies.
const joinsPerServer = 90

// BenchmarkRelease has the last release and the present build take turns on the same running games, and
// fails if the present build allocates more slowly.
func BenchmarkRelease(b *testing.B) {
	if *address != "" || *kubeconfig != "" || *viaHub {
		b.Skip("only Berth on the local cluster can be compared with its last release")
	}
	if *servers < 1 || *clients < 1 || *turns < 2 {
		b.Fatal("-servers and -clients must be at least 1, and -turns at least 2")
	}
	if err := images.CheckHistory(b.Context()); err != nil {
		b.Fatal(err)
	}
	t := newTarget(b)
	b.ReportMetric(0, "ns/op")
	t.settle = min(t.settle, time.Second)

	// The release starts the games, since only its pods are sure to suit both builds.
	t.must(t.rig.Switch(b.Context(), rig.Released))
	c := &comparison{fleet: t.newFleet(*servers), costs: map[string]map[rig.Build][]float64{}}
	b.Cleanup(func() { // before the set is deleted, since the release would never remove its finalizer
		if b.Failed() && !t.ownsCluster {
			t.must(t.rig.Switch(context.Background(), rig.Present))
		}
	})
	c.start()
	c.take(*clients, unkeyed)
	for turn := range *turns {
		for _, build := range []rig.Build{rig.Released, rig.Present} {
			t.must(t.rig.Switch(b.Context(), build))
			fmt.Printf("Turn %d of the %s build\n", turn+1, build)
			c.measure(build)
		}
	}
	c.judge(images.ReleaseVersion, rig.Released)
}

// A comparison gathers what each kind of work costs each build.
type comparison struct {
	*fleet
	// works lists the keys of costs in the order of their measurement.
	works []string
	// costs holds a time in milliseconds for each turn, by work and build.
	costs map[string]map[rig.Build][]float64
	// rooms counts the re-allocations since the last release of the servers.
	rooms int
}

// measure begins and ends with every server Allocated.
func (c *comparison) measure(build rig.Build) {
	record := func(work string, millis float64) {
		if c.costs[work] == nil {
			c.works, c.costs[work] = append(c.works, work), map[rig.Build][]float64{}
		}
		c.costs[work][build] = append(c.costs[work][build], millis)
		fmt.Printf("  %-22s %8.3f ms\n", work, millis)
	}
	c.join(unkeyed) // warms up the new processes
	c.awaitKeys()
	record("counter-each", 1000/c.join(unkeyed).rate())
	record("counter-keyed-each", 1000/c.join(keyed).rate())

	c.rooms = 0
	burst := func(work string, take func() load) {
		c.release()
		l := take()
		record(work+"-p50", l.millis(50))
		record(work+"-p99", l.millis(99))
	}
	burst("single", func() load { return c.take(1, unkeyed) })
	burst("single-keyed", func() load { return c.take(1, keyed) })
	burst("apart", func() load { return c.takeApart(unkeyed) })
	burst("apart-keyed", func() load { return c.takeApart(keyed) })
	if *pause > 0 {
		c.release()
		record("steady-p50", c.takePaced(1, *pause, unkeyed).millis(50))
		c.release()
		record("steady-keyed-p50", c.takePaced(1, *pause, keyed).millis(50))
	}
	c.release()
	record("burst-each", 1000/c.take(*clients, unkeyed).rate())
}

// awaitKeys waits until a keyed request is answered, since a new leader may first have to move the keys.
func (c *comparison) awaitKeys() {
	allocate := c.client()
	c.must(rig.Poll(c.Context(), rig.Patience, func(ctx context.Context) error {
		if _, err := allocate(ctx, request("bench-absent"), keyed()); status.Code(err) != codes.ResourceExhausted {
			return fmt.Errorf("a keyed request that matches nothing got: %w", err)
		}
		return nil
	}))
}

// take allocates every server, and waits until Kubernetes has the record.
func (c *comparison) take(clients int, key func() string) load { return c.takePaced(clients, 0, key) }

func (c *comparison) takePaced(clients int, pause time.Duration, key func() string) load {
	c.spreadClients()
	return c.taken(c.drive(clients, pause, request(c.name), key, func(sent int, _ time.Duration) bool { return sent < *servers }))
}

// takeApart is take for one client, with the API server frozen meanwhile. It stands for a control plane that has cores of its own.
func (c *comparison) takeApart(key func() string) load {
	c.spreadClients()
	var frozen error
	run := func() load {
		defer func() { c.must(errors.Join(frozen, c.rig.Cluster.ResumeAPIServer())) }()
		return c.drive(1, 0, request(c.name), key, func(sent int, _ time.Duration) bool {
			if sent == 0 {
				frozen = c.rig.Cluster.PauseAPIServer()
			}
			return sent < *servers
		})
	}
	return c.taken(run())
}

func (c *comparison) taken(l load) load {
	if len(l.servers) != *servers {
		c.Fatalf("%d requests got %d servers; the first error: %v", *servers, len(l.servers), l.firstErr)
	}
	c.awaitAllocated(*servers)
	return l
}

// join re-allocates by counter, and waits until Kubernetes counts every room.
func (c *comparison) join(key func() string) load {
	c.spreadClients()
	l := c.drive(*clients, 0, roomRequest(c.name), key, func(sent int, _ time.Duration) bool { return sent < joinsPerServer**servers / *turns })
	if l.failures > 0 {
		c.Fatalf("%d re-allocations failed, the first with: %v", l.failures, l.firstErr)
	}
	c.rooms += len(l.latencies)
	c.awaitRooms(c.rooms, c.rooms)
	return l
}

// spreadClients deals the next connections to the replicas in turn, the leader last. Left to chance, the
// choice of replica would be part of the spread.
func (c *comparison) spreadClients() {
	leader, err := c.rig.Leader(c.Context())
	c.must(err)
	pods, err := c.rig.Pods(c.Context(), rig.Coordinator)
	c.must(err)
	var replicas []string
	for _, pod := range pods {
		replicas = append(replicas, pod.Name)
	}
	replicas = append(slices.DeleteFunc(replicas, func(name string) bool { return name == leader }), leader)
	var dials atomic.Int64
	c.dial = func(ctx context.Context) (net.Conn, error) {
		return c.rig.AllocatorDialer(replicas[int(dials.Add(1)-1)%len(replicas)])(ctx)
	}
}

// judge compares the present build with another, which has that name.
func (c *comparison) judge(name string, other rig.Build) {
	fmt.Printf("%-20s %-26s %-26s %-6s %s\n", "Milliseconds", name, "Present", "Ratio", "In each turn")
	for _, work := range c.works {
		before, now := c.costs[work][other], c.costs[work][rig.Present]
		ratios := make([]float64, len(now))
		for i := range now {
			ratios[i] = now[i] / before[i]
		}
		released, present := summarize(before), summarize(now)
		fmt.Printf("%-20s %-26s %-26s %-6.2f %.2f\n", work, released, present, present.median/released.median, ratios)
		c.ReportMetric(present.median/released.median, work+"/"+string(other))
		if present.slowerThan(released) {
			c.Errorf("%s is slower than with %q beyond the spread: %s ms against %s ms", work, name, present, released)
		}
	}
}
