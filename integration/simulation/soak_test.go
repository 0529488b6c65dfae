package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	soakSamples = 20
	// keyedEvery says that one allocation in so many has an idempotency key, and is sent twice.
	keyedEvery = 5
	// warmUp outlasts the first keys, which agents remember for eleven minutes. Until then their memory must rise.
	warmUp = 12 * time.Minute
)

// sample is one look at a process. Memory is in MiB.
type sample struct{ heap, goroutines, anonymous float64 }

// soak plays matches at a steady rate. Each ends its pod, which the controllers replace. It returns samples of the
// coordinator and of the process that has all the agents, spaced evenly over the length that follows the warm-up.
func (c *cluster) soak(warmUp, length, match time.Duration, perSecond, samples int) (coordinator, agents []sample) {
	t, client := c.t, c.dial(c.leader)
	_, err := c.agents.get(controlPort, "/match?set="+match.String())
	check(t, err)
	var served, retries atomic.Int64
	group, ctx := errgroup.WithContext(t.Context())
	start, gap := time.Now(), time.Second/time.Duration(perSecond)
	group.Go(func() error {
		for i := 0; time.Since(start) < warmUp+length && ctx.Err() == nil; i++ {
			group.Go(func() error {
				err := c.play(ctx, client, i, &retries)
				served.Add(1)
				return err
			})
			time.Sleep(time.Until(start.Add(time.Duration(i+1) * gap)))
		}
		return nil
	})
	report(t, "at the start: coordinator %s; %d agents %s", c.leader.sample(), c.nodes, c.agents.sample())
	for i := 1; i <= samples && ctx.Err() == nil; i++ {
		at := warmUp + length*time.Duration(i)/time.Duration(samples)
		time.Sleep(time.Until(start.Add(at)))
		coordinator, agents = append(coordinator, c.leader.sample()), append(agents, c.agents.sample())
		report(t, "at %s: coordinator %s; %d agents %s", at, coordinator[i-1], c.nodes, agents[i-1])
	}
	check(t, group.Wait())

	// A server that went to two callers, or to none, would make these differ.
	eventually(t, c.poll, func() error {
		if played := int64(c.agents.number("/debug/vars", `"matches": `)); played != served.Load() {
			return fmt.Errorf("%d games were told of a match, and %d callers were served", played, served.Load())
		}
		return nil
	})
	settled := c.settle(time.Now(), 0)
	if played := int64(c.agents.number("/debug/vars", `"matches": `)); played != served.Load() {
		t.Errorf("%d games were told of a match, and %d callers were served", played, served.Load())
	}
	c.checkAgents(newLedger())
	_, err = c.agents.get(controlPort, "/match?set=0s")
	check(t, err)
	report(t, "%d matches in %s, one in %d with a key, and %d retries; afterwards %s", served.Load(), warmUp+length, keyedEvery, retries.Load(), settled)
	return coordinator, agents
}

// play takes one server. It waits while none is Ready, and with a key while the outcome is unknown.
func (c *cluster) play(ctx context.Context, client allocator, i int, retries *atomic.Int64) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	keyed := i%keyedEvery == 0
	if keyed {
		ctx = metadata.AppendToOutgoingContext(ctx, "idempotency-key", fmt.Sprint("match-", i))
	}
	ask := func() (string, error) {
		for {
			reply, err := client.Allocate(ctx, c.request(i))
			if code := status.Code(err); code != codes.ResourceExhausted && (code != codes.Unavailable || !keyed) {
				return fmt.Sprint(reply.GetGameServerName(), " at ", reply.GetAddress(), reply.GetPorts()), err
			}
			retries.Add(1)
			time.Sleep(250 * time.Millisecond)
		}
	}
	first, err := ask()
	if err != nil || !keyed {
		return err
	}
	second, err := ask()
	if err == nil && first != second {
		err = fmt.Errorf("one key was given %s and then %s", first, second)
	}
	return err
}

func (p *process) sample() sample {
	anonymous, _ := p.resident()
	return sample{heap: p.liveHeap(), goroutines: p.goroutines(), anonymous: anonymous}
}

func (s sample) String() string {
	return fmt.Sprintf("%.1f MiB live, %.0f MiB anonymous, %.0f goroutines", s.heap, s.anonymous, s.goroutines)
}

// flat compares the medians of the first and the last quarter of the samples.
func flat(samples []sample) (early, late sample, err error) {
	n := len(samples)
	early, late = median(samples[:n/4]), median(samples[n-n/4:])
	grew := func(what string, from, to, slack float64) {
		if to > from+slack {
			err = errors.Join(err, fmt.Errorf("%s grew from %.1f to %.1f, and %.1f is allowed", what, from, to, slack))
		}
	}
	grew("the MiB of live heap", early.heap, late.heap, 0.5)
	grew("the MiB of anonymous memory", early.anonymous, late.anonymous, early.anonymous/10)
	grew("the number of goroutines", early.goroutines, late.goroutines, 10)
	return early, late, err
}

func median(samples []sample) sample {
	of := func(field func(sample) float64) float64 {
		var values []float64
		for _, s := range samples {
			values = append(values, field(s))
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	return sample{
		of(func(s sample) float64 { return s.heap }), of(func(s sample) float64 { return s.goroutines }),
		of(func(s sample) float64 { return s.anonymous }),
	}
}

func TestFlat(t *testing.T) {
	for name, c := range map[string]struct {
		at   func(i float64) sample
		flat bool
	}{
		"steady":       {func(float64) sample { return sample{10, 50, 30} }, true},
		"one spike":    {func(i float64) sample { return sample{10 + max(0, 10*(i-18)), 50, 30} }, true},
		"heap":         {func(i float64) sample { return sample{10 + i/20, 50, 30} }, false},
		"goroutines":   {func(i float64) sample { return sample{10, 50 + i, 30} }, false},
		"off the heap": {func(i float64) sample { return sample{10, 50, 30 + i/2} }, false},
	} {
		var samples []sample
		for i := range soakSamples {
			samples = append(samples, c.at(float64(i)))
		}
		if _, _, err := flat(samples); (err == nil) != c.flat {
			t.Errorf("%s: got %v, want flat to be %t", name, err, c.flat)
		}
	}
}
