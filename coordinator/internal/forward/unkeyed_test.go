package forward

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/coordinator/internal/frontend"
	"berth.dev/berth/coordinator/internal/waiting"
)

// The replica begins to stop while the request is abroad, and the other cluster then fails three times.
func TestAStoppingReplicaTakesBackFromAnotherCluster(t *testing.T) {
	t.Parallel()
	eu, us := stocked(t)
	eu.impatient()
	r := eu.replicas[0]
	r.timing.again = 50 * time.Millisecond
	stopped := make(chan struct{})
	var abandons atomic.Int32
	us.setHook(func(try *peerpb.Try, do func()) error {
		switch {
		case !try.GetSettle():
			do()
			go func() {
				defer close(stopped)
				r.Drain(t.Context())
				r.stopTakingBack()
			}()
		case try.GetAbandon() && abandons.Add(1) > 3:
			do()
			return nil
		}
		return errLost
	})
	eu.gets(0, nearest("us", "eu"), "", "OutcomeUnknown")
	if <-stopped; abandons.Load() <= 3 {
		t.Fatalf("it stopped after asking %d times", abandons.Load())
	}
	us.hasAllocated(0)
}

func TestAStoppedReplicaLogsWhatItLeftInAnotherCluster(t *testing.T) {
	t.Parallel()
	r := newCluster(t, "eu", 1).replicas[0]
	var log strings.Builder
	r.cfg.Log = slog.New(slog.NewTextHandler(&log, nil))
	r.Drain(t.Context()) // with nothing to do, it does not wait

	r.abandon(orphan{"games", "peer/us", &peerpb.Try{Key: []byte("queued")}})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	r.Drain(ctx)
	r.stopTakingBack()
	r.abandon(orphan{"games", "peer/us", &peerpb.Try{Key: []byte("late")}})
	for _, attempt := range []string{"queued", "late"} {
		if want := "cluster=peer/us namespace=games attempt=" + attempt; !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q: %s", want, &log)
		}
	}
}

func TestAResultFromAnotherClusterCanBeTakenBack(t *testing.T) {
	t.Parallel()
	eu, us := stocked(t)
	req, _, _ := frontend.Convert(nearest("us", "eu"), nil, nil)
	result, err := eu.replicas[0].Allocate(t.Context(), req, waiting.Terms{})
	if err != nil || result.TakeBack == nil {
		t.Fatalf("got %+v, %v", result, err)
	}
	us.hasAllocated(1)
	result.TakeBack()
	us.hasAllocated(0)
}

func TestATakeBackFromAnotherClusterOutlivesItsReplica(t *testing.T) {
	t.Parallel()
	eu, us := stocked(t)
	eu.impatient()
	us.setHook(func(try *peerpb.Try, do func()) error {
		if !try.GetSettle() {
			do()
		}
		return errLost
	})
	eu.gets(0, nearest("us", "eu"), "", "OutcomeUnknown")
	grace, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	eu.replicas[0].Drain(grace)
	if eu.replicas[0].stopTakingBack(); grace.Err() != nil {
		t.Fatal("the stop was held")
	}
	us.hasAllocated(1)
	us.setHook(nil)
	agenttest.Go(t, func(ctx context.Context) error { eu.takeBacks.Deliver(ctx, eu.replicas[1].Resume); return nil })
	us.hasAllocated(0)
}
