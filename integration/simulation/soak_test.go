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
	// keyLife is how long an agent remembers the outcome of a keyed allocation, and keyCost is the MiB allowed for
	// that and for the claim. Until the first keys expire, the agents' memory must rise by as much.
	keyLife = 11 * time.Minute
	keyCost = 3.0 / 1024
)

// sample is one look at a process. Memory is in MiB.
type sample struct {
	heap, goroutines, anonymous float64
	// keys is how many idempotency keys the process must remember.
	keys float64
}

// soak plays matches at a steady rate. Each ends its pod, which the controllers replace. It returns evenly spaced
// samples of the coordinator and of the process that has all the agents.
func (c *cluster) soak(length, match time.Duration, perSecond, samples int) (coordinator, agents []sample) {
	t, client := c.t, c.dial(c.leader)
	_, err := c.agents.get(controlPort, "/match?set="+match.String())
	check(t, err)
	var served, retries atomic.Int64
	group, ctx := errgroup.WithContext(t.Context())
	start, gap := time.Now(), time.Second/time.Duration(perSecond)
	group.Go(func() error {
		for i := 0; time.Since(start) < length && ctx.Err() == nil; i++ {
			group.Go(func() error {
				err := c.play(ctx, client, i, &retries)
				served.Add(1)
				return err
			})
			time.Sleep(time.Until(start.Add(time.Duration(i+1) * gap)))
		}
		return nil
	})
	for i := 1; i <= samples && ctx.Err() == nil; i++ {
		at := length * time.Duration(i) / time.Duration(samples)
		time.Sleep(time.Until(start.Add(at)))
		coordinator = append(coordinator, c.leader.sample(0))
		agents = append(agents, c.agents.sample(float64(min(at, keyLife)/gap/keyedEvery)))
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
	report(t, "%d matches in %s, one in %d with a key, and %d retries; afterwards %s", served.Load(), length, keyedEvery, retries.Load(), settled)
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

func (p *process) sample(keys float64) sample {
	anonymous, _ := p.resident()
	return sample{heap: p.liveHeap(), goroutines: p.goroutines(), anonymous: anonymous, keys: keys}
}

func (s sample) String() string {
	return fmt.Sprintf("%.1f MiB live, %.0f MiB anonymous, %.0f goroutines", s.heap, s.anonymous, s.goroutines)
}

// flat compares the medians of the last two quarters of the samples. The first half is for what is bounded but
// fills slowly, such as the dashboard's timelines.
func flat(samples []sample) (early, late sample, err error) {
	n := len(samples)
	early, late = median(samples[n/2:n*3/4]), median(samples[n*3/4:])
	forKeys := (late.keys - early.keys) * keyCost
	grew := func(what string, from, to, slack float64) {
		if to > from+slack {
			err = errors.Join(err, fmt.Errorf("%s grew from %.1f to %.1f, and %.1f is allowed", what, from, to, slack))
		}
	}
	grew("the MiB of live heap", early.heap, late.heap, 0.5+forKeys)
	grew("the MiB of anonymous memory", early.anonymous, late.anonymous, early.anonymous/10+2*forKeys)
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
		of(func(s sample) float64 { return s.anonymous }), of(func(s sample) float64 { return s.keys }),
	}
}

func TestFlat(t *testing.T) {
	for name, c := range map[string]struct {
		at   func(i float64) sample
		flat bool
	}{
		"steady":         {func(float64) sample { return sample{10, 50, 30, 0} }, true},
		"warming up":     {func(i float64) sample { return sample{min(i, 10), 50, 30, 0} }, true},
		"keys":           {func(i float64) sample { return sample{10 + 100*i*keyCost, 50, 30, 100 * i} }, true},
		"more than keys": {func(i float64) sample { return sample{10 + 200*i*keyCost, 50, 30, 100 * i} }, false},
		"heap":           {func(i float64) sample { return sample{10 + i/5, 50, 30, 0} }, false},
		"goroutines":     {func(i float64) sample { return sample{10, 50 + 3*i, 30, 0} }, false},
		"off the heap":   {func(i float64) sample { return sample{10, 50, 30 + 2*i, 0} }, false},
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
