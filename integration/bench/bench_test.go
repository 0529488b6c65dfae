//go:build bench

package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"
)

var (
	servers = flag.Int("servers", 100, "the size of the fleet")
	clients = flag.Int("clients", 32, "how many clients allocate at once")
	sustain = flag.Duration("sustain", 10*time.Second, "how long to re-allocate by counter; 0 skips it")
	idle    = flag.Duration("idle", 30*time.Second, "how long to watch Berth's idle agent on the local cluster; 0 skips it")
	settle  = flag.Duration("settle", 5*time.Second, "the pause between a fleet's start and what is measured next")
	bare    = flag.Bool("bare", true, "compare the start with that of bare pods")
)

// BenchmarkHost runs once, since each pass takes minutes. Repeat it with -count.
func BenchmarkHost(b *testing.B) {
	if *servers < 1 || *clients < 1 {
		b.Fatal("-servers and -clients must be at least 1")
	}
	t := newTarget(b)
	b.ReportMetric(0, "ns/op")
	size := float64(*servers)

	first := t.newFleet(*servers)
	writesBefore, watchesBefore := first.apiUse()
	started := first.start()
	t.report("Start", "start-s", started.Seconds(), "s from 0 to %d Ready", *servers)
	time.Sleep(*settle) // status writes and Events trail behind
	writes, watches := first.apiUse()
	t.report("API writes", "writes/server", (writes-writesBefore+first.events())/size, "a server until Ready, Events included")
	t.report("API watches", "watches/server", (watches-watchesBefore)/size, "a server")

	pods, err := first.pods(b.Context())
	t.must(err)
	if t.rig != nil && *idle > 0 {
		count, busiest := map[string]int{}, ""
		for _, pod := range pods {
			if count[pod.Spec.NodeName]++; count[pod.Spec.NodeName] > count[busiest] {
				busiest = pod.Spec.NodeName
			}
		}
		memory, cpu := t.idleAgent(busiest, *idle)
		t.report("Agent memory", "agent-MiB", memory, "MiB anonymous, with %d servers", count[busiest])
		t.report("Agent CPU", "agent-%cpu", cpu, "%% of a core, idle for %s", *idle)
	}
	first.takeAll("One client", "single", 1)
	first.remove()

	if *bare {
		floor := first.startBare(pods)
		t.report("Bare pods", "bare-s", floor.Seconds(), "s from 0 to %d ready", len(pods))
		t.report("Start", "start/bare", started.Seconds()/floor.Seconds(), "times bare pods")
		first.remove()
	}

	second := t.newFleet(*servers)
	second.start()
	time.Sleep(*settle)
	second.takeAll(fmt.Sprintf("%d clients", *clients), "burst", *clients)
	if *sustain > 0 {
		before, _ := second.apiUse()
		l := t.drive(*clients, roomRequest(second.name), func(_ int, elapsed time.Duration) bool { return elapsed < *sustain })
		after, _ := second.apiUse()
		t.reportLoad("Re-allocation", "counter", l)
		t.report("Re-allocation", "counter-writes/s", (after-before)/l.took.Seconds(), "API writes a second")
	}
}

// takeAll sends one request for each server. None may be handed out twice.
func (f *fleet) takeAll(title, unit string, clients int) {
	l := f.drive(clients, request(f.name), func(sent int, _ time.Duration) bool { return sent < *servers })
	f.reportLoad(title, unit, l)
	if len(l.servers) != len(l.latencies) {
		f.Errorf("%d allocations named only %d servers", len(l.latencies), len(l.servers))
	}
	if l.failures == 0 { // a failed request may have taken a server
		f.await("allocatedReplicas", int64(len(l.servers)))
	}
}

func (t *target) reportLoad(title, unit string, l load) {
	t.report(title, unit+"-p50-ms", l.millis(50), "ms p50")
	t.report(title, unit+"-p99-ms", l.millis(99), "ms p99")
	t.report(title, unit+"/s", l.rate(), "allocations a second, over %d", len(l.latencies))
	t.report(title, unit+"-errors", float64(l.failures), "errors")
	if l.firstErr != nil {
		fmt.Println("    the first:", l.firstErr)
	}
}

// report prints a figure at once, and adds it to the benchmark's result line for benchstat.
func (t *target) report(title, unit string, value float64, format string, args ...any) {
	fmt.Printf("%-14s %10.2f %s\n", title, value, fmt.Sprintf(format, args...))
	t.ReportMetric(value, unit)
}
