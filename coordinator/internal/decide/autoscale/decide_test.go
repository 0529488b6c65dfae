package autoscale

import (
	"testing"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/demand"
	"berth.dev/berth/coordinator/internal/decide/review"
)

// story drives one Memory through time, for a set whose servers start in 5 s.
type story struct {
	*testing.T
	Facts
	memory Memory
}

func newStory(t *testing.T, autoscaling string) *story {
	set := &v1alpha1.GameServerSet{Spec: *specOf(t, "counters: {seats: {capacity: 10}}, autoscaling: {scaleDownDelaySeconds: 0, "+autoscaling+"}")}
	set.Status.StartupSeconds = 5
	return &story{T: t, Facts: Facts{Set: set, Now: time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)}}
}

func (s *story) after(d time.Duration, taken int) Decision {
	s.Now = s.Now.Add(d)
	s.Demand.InUse, s.Taken, s.Schedules = s.Demand.InUse+taken, Taken{Servers: int64(taken)}, Schedules(s.Set, s.Now)
	return s.memory.Decide(s.Facts)
}

func (s *story) want(d time.Duration, taken, target int) Decision {
	s.Helper()
	got := s.after(d, taken)
	if got.Target != target {
		s.Fatalf("got a target of %d, want %d: %+v", got.Target, target, got.Status)
	}
	return got
}

func callers(n int) demand.Need { return demand.Need{Callers: n, Servers: float64(n)} }

func TestWaitingCallersCountOnce(t *testing.T) {
	s := newStory(t, "bufferSize: 1, maxReplicas: 30")
	s.Callers.Waiting = callers(20)
	s.want(0, 0, 21)
	// Five are served, and their replica's report comes later than the agent's.
	if d := s.want(6*time.Second, 5, 21); d.Again == 0 {
		t.Error("nothing would look again")
	}
	s.Callers.Waiting = callers(15)
	s.want(50*time.Millisecond, 0, 21)
	s.want(time.Second, 0, 21)
	s.Callers.Waiting = callers(99)
	if d := s.want(time.Second, 0, 30); d.Status.Reason != reasons.AtMaximum {
		t.Errorf("got %+v", d.Status)
	}
	s.Callers.Waiting = demand.Need{}
	s.want(time.Second, 0, 6)
}

func TestAPartyGetsAServerThoughSeatsAreFree(t *testing.T) {
	s := newStory(t, "bufferSize: 5, counter: seats, maxReplicas: 99")
	s.Demand = Demand{InUse: 20, Servers: 20, Count: 180, Capacity: 200}
	s.want(0, 0, 20)
	s.Callers.Waiting = demand.Need{Callers: 1, Servers: 0.5}
	s.want(time.Second, 0, 21)
	s.Callers.Waiting = demand.Need{Callers: 100, Servers: 10}
	s.want(time.Second, 0, 30)
}

func TestARetryStormStartsTwoServers(t *testing.T) {
	s := newStory(t, "bufferSize: 0, maxReplicas: 1000")
	s.want(0, 0, 0)
	s.Callers.Refused = callers(5000)
	for range 600 {
		s.want(time.Second, 0, 2)
	}
	s.Callers.Refused = demand.Need{}
	if d := s.want(time.Second, 0, 2); d.Again != 15*time.Second {
		t.Errorf("it looks again in %s", d.Again)
	}
	s.want(15*time.Second, 0, 0)
}

func TestARushOfRetriesGrowsWithWhatIsTaken(t *testing.T) {
	s := newStory(t, "bufferSize: 3, maxReplicas: 1000")
	startups := 0
	for ready, left := 3, 100; left > 0; startups++ {
		taken := min(ready, left)
		left -= taken
		s.Callers.Refused = callers(4 * left)
		s.after(6*time.Second, taken)
		ready = s.after(2*time.Second, 0).Target - s.Demand.InUse
	}
	if startups != 4 { // a buffer alone would take 34
		t.Errorf("it took %d start-ups", startups)
	}
}

func TestWebhook(t *testing.T) {
	s := newStory(t, "bufferSize: 2, maxReplicas: 30, webhook: {url: 'http://example.test'}")
	s.Set.Status.TargetReplicas = 7
	s.want(0, 0, 7) // a new leader has no answer yet
	s.Webhook = review.Answer{Known: true, Scale: true, Replicas: 1}
	s.want(time.Second, 0, 1)
	s.Callers.Waiting = callers(4)
	s.want(time.Second, 0, 4)
	s.Callers.Waiting, s.Webhook.Replicas = demand.Need{}, 99
	s.want(time.Second, 0, 30)
	s.Webhook.Replicas = 9
	s.want(time.Second, 0, 9)
	s.Webhook = review.Answer{Known: true}
	s.want(time.Second, 0, 9)
	s.Webhook = review.Answer{Problem: reasons.Cause{Reason: "Broken", Message: "why"}}
	if d := s.want(time.Second, 0, 9); d.Status.Reason != "Broken" || d.Status.Message != "why" || d.Status.Policy != v1alpha1.PolicyWebhook {
		t.Errorf("got %+v", d.Status)
	}
	s.want(time.Second, 8, 10)
}

func TestAScheduleIsWarmBeforeItBeginsAndLastsToItsEnd(t *testing.T) {
	s := newStory(t, `bufferSize: 1, maxReplicas: 5, schedules: [{name: launch, start: "2030-01-07T13:00:00Z", end: "2030-01-07T14:00:00Z", bufferSize: 20, maxReplicas: 50}]`)
	d := s.want(0, 0, 1)
	if d.Again != time.Hour-95*time.Second {
		t.Fatalf("it looks again in %s", d.Again)
	}
	if d = s.want(d.Again, 0, 20); d.Status.Schedule != "launch" || d.Status.MaxReplicas != 50 {
		t.Errorf("got %+v", d.Status)
	}
	s.want(time.Hour+94*time.Second, 0, 20)
	s.want(time.Second, 0, 1)
}

func TestAutoFollowsArrivalsAndOutlivesItsLeader(t *testing.T) {
	s := newStory(t, "bufferSize: Auto, minBufferSize: 2, maxReplicas: 10000")
	d := s.want(0, 0, 2)
	for range 300 {
		d = s.after(time.Second, 3)
	}
	size := d.Status.BufferSize
	if size < 3*6 || size > 3*3*6 || d.Status.Policy != v1alpha1.PolicyAuto {
		t.Fatalf("for 18 arrivals in a start-up: %+v", d.Status)
	}
	// The rise from nothing was one surge, whose extra a new leader drops.
	s.Set.Status.Autoscaling, s.memory = d.Status, Memory{}
	if next := s.after(time.Second, 0).Status.BufferSize; next < size-d.Status.Auto.ExtraForBursts || next < 3*6 {
		t.Errorf("the next leader keeps %d of %d", next, size)
	}
}

func TestTakenBy(t *testing.T) {
	server := func(state v1alpha1.State, seats int64, reason reasons.Reason) *agentpb.Server {
		return &agentpb.Server{State: string(state), Reason: string(reason), Counters: map[string]*agentpb.Counter{"seats": {Count: seats}}}
	}
	ready, match := server(v1alpha1.Ready, 0, ""), server(v1alpha1.Allocated, 3, "")
	for i, c := range []struct {
		old, cur *agentpb.Server
		want     Taken
	}{
		{ready, match, Taken{1, 3}},
		{match, server(v1alpha1.Allocated, 5, ""), Taken{0, 2}},
		{match, server(v1alpha1.Allocated, 1, ""), Taken{}},
		{nil, match, Taken{}},
		{match, nil, Taken{}},
		{ready, server(v1alpha1.Allocated, 0, reasons.JournalLost), Taken{}},
	} {
		if got := TakenBy(&v1alpha1.Autoscaling{Counter: "seats"}, c.old, c.cur); got != c.want {
			t.Errorf("case %d: got %+v", i, got)
		}
	}
}
