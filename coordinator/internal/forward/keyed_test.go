package forward

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/peers"
	"berth.dev/berth/coordinator/internal/waiting"
)

func stocked(t *testing.T) (eu, us *cluster) {
	eu, us = pair(t)
	eu.start(2)
	us.start(2)
	eu.seesFree(us, 2)
	return eu, us
}

func loseReplies(_ *peerpb.Try, do func()) error { do(); return errLost }

func TestALostReplyIsAskedForAgain(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, key func() string) {
		eu, us := stocked(t)
		us.setHook(func(try *peerpb.Try, do func()) error {
			if do(); try.GetSettle() {
				return nil
			}
			return errLost
		})
		if got := eu.gets(0, nearest("us", "eu"), key(), "us1"); got.note(v1alpha1.AnnotationRepeat) != "" {
			t.Error("the first request is marked as a repeat")
		}
		us.hasAllocated(1)
	})
}

func TestAnUnknownOutcomeTakesNoSecondServer(t *testing.T) {
	t.Parallel()
	eu, us := stocked(t)
	eu.impatient()
	us.setHook(loseReplies)
	eu.gets(0, nearest("us", "eu"), "k", "OutcomeUnknown")
	eu.gets(1, nearest("eu", "us"), "k", "OutcomeUnknown")
	eu.gets(1, &allocation.AllocationRequest{}, "k", "InvalidArgument")
	us.hasAllocated(1)
	eu.hasAllocated(0)

	us.setHook(nil)
	if got := eu.gets(1, nearest("eu", "us"), "k", "us1"); got.note(v1alpha1.AnnotationRepeat) != "true" {
		t.Error("the repeat is not marked")
	}
	us.agents[0].Release("us1")
	eu.gets(0, nearest("eu", "us"), "k", "FailedPrecondition")
	eu.hasAllocated(0)
}

func TestAServerThatReachedNoCallerIsTakenBack(t *testing.T) {
	t.Parallel()
	eu, us := stocked(t)
	eu.impatient()
	us.setHook(func(try *peerpb.Try, do func()) error {
		if !try.GetAbandon() {
			do()
		}
		return errLost
	})
	eu.gets(0, nearest("us", "eu"), "", "OutcomeUnknown")
	us.hasAllocated(1)
	eu.hasAllocated(0)
	us.setHook(nil)
	us.hasAllocated(0)
}

func TestARequestThatArrivesLateGetsNothing(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, key func() string) {
		eu, us := stocked(t)
		late := make(chan func(), 2*maxSkips)
		us.setHook(func(try *peerpb.Try, do func()) error {
			if try.GetSettle() {
				do()
				return nil
			}
			late <- do
			return errLost
		})
		eu.gets(0, nearest("us", "eu"), key(), "eu1")
		if close(late); len(late) == 0 {
			t.Fatal("nothing was sent")
		}
		for deliver := range late {
			deliver()
		}
		if got := us.allocated(); len(got) != 0 {
			t.Errorf("a late request took %v", got)
		}
	})
}

func TestARetryThroughAnotherClusterFindsTheServerIfItGoesThere(t *testing.T) {
	t.Parallel()
	eu, us := pair(t)
	const refusals = 13
	for range refusals {
		eu.gets(0, nearest("us"), "k", "Starting")
	}
	us.start(2)
	eu.seesFree(us, 2)
	asked := us.tries.Load()
	eu.gets(1, nearest("us"), "k", "us1")
	if calls := us.tries.Load() - asked; calls != 2 {
		t.Errorf("after %d refusals the key took %d calls, want one to find its open try and one to use it", refusals, calls)
	}
	us.gets(0, nearest("us"), "k", "us1")
	us.hasAllocated(1)
}

func TestAKeyStaysWithAPeerThatHasChanged(t *testing.T) {
	t.Parallel()
	eu, _ := stocked(t)
	eu.impatient()
	eu.gets(0, nearest("us", "eu"), "k", "us1")
	impostor := newCluster(t, "us", 1)
	impostor.start(3)
	eu.join(impostor)
	eu.seesFree(impostor, 3)
	eu.gets(0, nearest("us", "eu"), "k", "OutcomeUnknown")
	for _, r := range eu.replicas {
		for _, peer := range r.peers.List() {
			r.peers.Deleted(peer)
		}
	}
	eu.gets(0, nearest("us", "eu"), "k", "OutcomeUnknown")
	eu.hasAllocated(0)
	impostor.hasAllocated(0)
}

func TestAPeerWithoutKeysIsAskedOnce(t *testing.T) {
	t.Parallel()
	eu, us := newCluster(t, "eu", 1), newCluster(t, "us", 1)
	var failure atomic.Pointer[error]
	us.asAgones(&failure)
	eu.join(us)
	eu.gets(0, nearest("us"), "refused", "NoRegionHasRoom")
	eu.start(1)
	us.start(4)
	eu.gets(1, nearest("us"), "refused", "us1")
	eu.gets(0, nearest("us"), "refused", "OutcomeUnknown")

	failure.Store(&errLost)
	eu.gets(0, nearest("us", "eu"), "lost", "OutcomeUnknown")
	eu.gets(0, nearest("us", "eu"), "", "OutcomeUnknown")
	failure.Store(nil)
	eu.gets(1, nearest("us", "eu"), "lost", "OutcomeUnknown")
	us.hasAllocated(3)

	failure.Store(new(status.Error(codes.Unavailable, agonesHasNone)))
	eu.gets(0, nearest("us", "eu"), "another code", "eu1")
}

// Each key is sent through both replicas at once, again and again, with its players somewhere else each time. Tries and
// their answers are lost, and arrive late. Servers are scarce, so that tries are refused and closed.
func TestNoKeyGetsTwoServersInAllClusters(t *testing.T) {
	t.Parallel()
	const keys, each = 45, 15
	all := []*cluster{newCluster(t, "eu", 3), newCluster(t, "us", 3), newCluster(t, "asia", 1)}
	eu := all[0]
	eu.impatient()
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	roll := func(sides int) int {
		mu.Lock()
		defer mu.Unlock()
		return random.IntN(sides)
	}
	var late, callers sync.WaitGroup
	var faults atomic.Int64
	for _, c := range all[1:] {
		eu.join(c)
		c.setHook(func(_ *peerpb.Try, do func()) error {
			switch roll(6) {
			case 0:
			case 1:
				do()
			case 2:
				late.Go(func() { time.Sleep(time.Duration(roll(100)) * time.Millisecond); do() })
			default:
				do()
				return nil
			}
			faults.Add(1)
			return errLost
		})
	}
	got := make([]string, 2*keys)
	for i := range got {
		key := fmt.Sprint("k", i/2)
		callers.Go(func() {
			for got[i] == "" && t.Context().Err() == nil {
				first := roll(3)
				in := nearest(all[first].name, all[(first+1)%3].name, all[(first+2)%3].name)
				in.Metadata = &allocation.MetaPatch{Labels: map[string]string{"key": key}}
				r := eu.replicas[i%2].ask(t.Context(), in, key, waiting.Terms{Wait: new(time.Duration(roll(2)*150) * time.Millisecond)})
				if code := status.Code(r.err); code != codes.OK && code != codes.Unavailable && code != codes.ResourceExhausted {
					t.Errorf("%s got %v", key, r.err)
					return
				}
				got[i] = r.GetGameServerName()
				time.Sleep(time.Duration(roll(100)) * time.Millisecond)
			}
		})
	}
	for range each + 2 { // some are spare, for a second allocation to show
		for _, c := range all {
			c.start(1)
		}
		time.Sleep(50 * time.Millisecond)
	}
	callers.Wait()
	for _, c := range all[1:] {
		c.setHook(nil)
	}
	late.Wait()
	servers := map[string][]string{}
	agenttest.Eventually(t, "the agents show every allocation", func() bool {
		clear(servers)
		for _, c := range all {
			for _, s := range c.allocated() {
				servers[s.GetLabels()["key"]] = append(servers[s.GetLabels()["key"]], s.GetSpec().GetName())
			}
		}
		return len(servers) == keys
	})
	for i, name := range got {
		if has := servers[fmt.Sprint("k", i/2)]; len(has) != 1 || has[0] != name {
			t.Errorf("key %d was told %s, and has %v", i/2, name, has)
		}
	}
	if faults.Load() < keys {
		t.Errorf("%d faults are too few to show anything", faults.Load())
	}
}

func TestAKeyInDoubtKeepsNoOtherFromItsCluster(t *testing.T) {
	t.Parallel()
	eu, us := stocked(t)
	eu.impatient()
	eu.replicas[1].timing.shun = time.Hour
	us.setHook(loseReplies)
	eu.gets(0, nearest("us", "eu"), "old", "OutcomeUnknown")
	eu.gets(1, nearest("us", "eu"), "old", "OutcomeUnknown")
	us.setHook(nil)
	eu.gets(1, nearest("us", "eu"), "new", "us2")
}

func TestAClusterIsShunnedOnlyByTheNamespaceThatItFails(t *testing.T) {
	t.Parallel()
	eu, us := newCluster(t, "eu", 1), newCluster(t, "us", 1)
	eu.impatient()
	eu.replicas[0].timing.shun = time.Hour
	spec := agenttest.Spec("theirs")
	spec.Namespace = "other"
	us.agents[0].Add(spec)
	us.start(1)
	eu.join(us, "other")
	eu.hears(us, func(h peers.Heard) bool {
		return h.Summary.GetNamespaces()["other"].GetFree() == 1 && h.Summary.GetNamespaces()[arena.Namespace].GetFree() == 1
	})
	theirs := nearest("us")
	theirs.Namespace = "other"
	us.setHook(func(*peerpb.Try, func()) error { return errLost })
	eu.gets(0, theirs, "first", "OutcomeUnknown")
	us.setHook(nil)
	eu.gets(0, theirs, "second", "NoRegionAnswers")
	eu.gets(0, nearest("us"), "ours", "us1")
}

// Only its proposer may send a claim to a peer without keys, so one that is left unsent would stop the key for ten minutes.
func TestARequestThatNeverLeftDoesNotHoldUpItsKey(t *testing.T) {
	t.Parallel()
	eu, us := newCluster(t, "eu", 2), newCluster(t, "us", 1)
	us.asAgones(new(atomic.Pointer[error]))
	eu.join(us)
	us.start(2)
	kept := make(chan struct{})
	once := sync.OnceFunc(func() { close(kept) })
	eu.agents[0].SetHook(func(_ context.Context, req any, do func()) error {
		do()
		if _, keep := req.(*agentpb.KeepRequest); keep {
			once()
		}
		return nil
	})
	eu.agents[1].SetHook(func(_ context.Context, req any, do func()) error {
		if _, keep := req.(*agentpb.KeepRequest); keep {
			<-kept
			return errLost
		}
		do()
		return nil
	})
	eu.gets(0, nearest("us"), "k", "Unavailable")
	eu.agents[1].SetHook(nil)
	agenttest.Eventually(t, "the key gets a server", func() bool { return eu.replicas[1].ask(t.Context(), nearest("us"), "k", waiting.Terms{}).err == nil })
	us.hasAllocated(1)
}

func TestARetryThatSplitsTheKeepersFindsTheKeysServer(t *testing.T) {
	t.Parallel()
	eu, us := newCluster(t, "eu", 3), newCluster(t, "us", 1)
	eu.join(us)
	eu.start(1)
	us.start(1)
	eu.seesFree(us, 1)
	missed := make(chan struct{}, 1)
	missVotes := func(_ context.Context, req any, do func()) error {
		if _, keep := req.(*agentpb.KeepRequest); !keep {
			do()
			return nil
		}
		select {
		case missed <- struct{}{}:
		default:
		}
		return errLost
	}
	eu.agents[0].SetHook(missVotes)
	eu.gets(0, nearest("us", "eu"), "k", "us1")
	<-missed
	eu.agents[0].SetHook(nil)
	eu.agents[1].SetHook(missVotes)
	eu.gets(1, nearest("eu", "us"), "k", "us1")
	eu.hasAllocated(0)
}

func TestARequestWithoutAKeyIsNeverARepeat(t *testing.T) {
	t.Parallel()
	eu, us := stocked(t)
	us.agents[0].SetHook(func(_ context.Context, req any, do func()) error {
		do()
		if _, commits := req.(*agentpb.AllocateRequest); commits {
			return errLost
		}
		return nil
	})
	if got := eu.gets(0, nearest("us", "eu"), "", "us1"); got.note(v1alpha1.AnnotationRepeat) != "" {
		t.Error("the reply says that an earlier request got the server")
	}
}
