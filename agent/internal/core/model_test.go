package core

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// model is what callers have been promised, about runs whose lease stands or whose pod exists.
type model struct {
	*world
	random *rand.Rand
	leased map[string]*agentpb.Server
	// fate is "allocated" or "retired", and outlives its run.
	fate map[string]string
	// outcomes has the run of each keyed attempt.
	outcomes map[string]string
	// events are pod events on their way, which may be dropped, repeated or overtaken.
	events    []func()
	connected bool
}

func TestAgainstModel(t *testing.T) {
	fates := map[string]int{}
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{
				world: newWorld(t, 8), random: rand.New(rand.NewPCG(seed, 0)), connected: true,
				leased: map[string]*agentpb.Server{}, fate: map[string]string{}, outcomes: map[string]string{},
			}
			for step := range 400 {
				m.act(fmt.Sprint("n", step))
				m.promisesHold()
			}
			m.converges()
			for _, fate := range m.fate {
				fates[fate]++
			}
		})
	}
	if fates["allocated"] < 50 || fates["retired"] < 50 {
		t.Errorf("the runs did too little: %v", fates)
	}
}

func anyKey[V any](random *rand.Rand, from map[string]V) string {
	if len(from) == 0 {
		return ""
	}
	return slices.Sorted(maps.Keys(from))[random.IntN(len(from))]
}

func (m *model) act(fresh string) {
	token := anyKey(m.random, m.leased)
	pod := m.truth[token]
	switch n := m.random.IntN(100); {
	case n < 15:
		if s := m.leaseRun(fresh).GetServer(); s != nil {
			for other, o := range m.leased {
				if portOf(o) == portOf(s) {
					m.t.Fatalf("%s was given the port of %s", fresh, other)
				}
			}
			m.leased[fresh] = s
		}
	case n < 35 && token != "" && pod == nil:
		pod = runningPod(m.leased[token], time.Now())
		m.truth[token] = pod
		m.events = append(m.events, func() { m.SetPod(pod) })
		m.AskKubelet(m.t.Context())
	case n < 25 && pod != nil:
		m.remove(token)
		delete(m.leased, token)
		m.events = append(m.events, func() { m.DropPod(pod) })
		m.AskKubelet(m.t.Context())
	case n < 60 && len(m.events) > 0 && m.connected:
		i := m.random.IntN(len(m.events))
		if m.random.IntN(5) > 0 {
			m.events[i]()
		}
		if m.random.IntN(5) > 0 {
			m.events = slices.Delete(m.events, i, i+1)
		}
	case n < 60:
	case n < 70:
		m.allocate(fresh, token)
	case n < 75 && len(m.outcomes) > 0:
		attempt := anyKey(m.random, m.outcomes)
		if run := m.outcomes[attempt]; run == "" || m.truth[run] != nil && m.server(run).AllocationID() == attempt {
			m.wantTake(attempt, token, true, run)
		} else if got, err := m.take(attempt, token, true); status.Code(err) != codes.FailedPrecondition || m.truth[run] != nil {
			m.t.Fatalf("attempt %s, whose run %s has ended, got %q, %v", attempt, run, got, err)
		}
	case n < 83 && token != "":
		reply, err := m.Retire(&agentpb.RetireRequest{Run: token, Reason: "ScaleDown"})
		if refused := reply.GetRefusal() != nil; err != nil || refused != (m.fate[token] == "allocated") {
			m.t.Fatalf("retiring %s, which is %q, gave %v, %v", token, m.fate[token], reply, err)
		} else if !refused {
			m.fate[token] = "retired"
		}
	case n < 85 && token != "" && pod == nil:
		m.Cancel(token)
		delete(m.leased, token)
	case n < 87:
		m.restart()
		m.events, m.connected = nil, false
	case !m.connected:
		m.connect()
		m.connected = true
	default:
		m.audit()
	}
}

// remove ends a run's game and deletes its pod.
func (m *model) remove(token string) {
	m.dead["game-"+token] = true
	delete(m.truth, token)
}

func (m *model) allocate(attempt, candidate string) {
	keyed := m.random.IntN(2) == 0
	got, err := m.take(attempt, candidate, keyed)
	m.check(err)
	if keyed {
		m.outcomes[attempt] = got
	}
	if got == "" {
		return
	}
	if m.fate[got] != "" || m.truth[got] == nil {
		m.t.Fatalf("%s was handed out; it is %q, and has a pod: %t", got, m.fate[got], m.truth[got] != nil)
	}
	m.fate[got] = "allocated"
}

func (m *model) promisesHold() {
	for token, lease := range m.leased {
		s := m.server(token)
		if s == nil || portOf(s) != portOf(lease) || s.Phase().Ended() ||
			(s.Phase() == v1alpha1.Allocated) != (m.fate[token] == "allocated") || (s.GetRetired() != "") != (m.fate[token] == "retired") {
			m.t.Fatalf("%s is %q on port %d, but the agent has %v", token, m.fate[token], portOf(lease), s)
		}
	}
}

// converges requires one audit to make the tables true, and every port to come back in the end.
func (m *model) converges() {
	for _, r := range m.runs {
		r.server.CreatedAt -= int64(2 * leaseLife)
	}
	m.connect()
	want := &agentpb.Counts{Servers: uint32(len(m.truth)), FreePorts: uint32(m.size - len(m.truth))}
	for token := range m.truth {
		switch m.fate[token] {
		case "allocated":
			want.Allocated++
		case "":
			want.Ready++
		}
	}
	got := m.Inspect().GetCounts()
	if want.Seq = got.GetSeq(); got.String() != want.String() {
		m.t.Errorf("the counts are %v, want %v", got, want)
	}
	for token := range m.truth {
		m.remove(token)
	}
	m.audit()
	m.restart()
	if look := m.Inspect(); len(look.GetServers())+len(look.GetPorts()) > 0 {
		m.t.Errorf("with no pod left, the agent has %v and %v", look.GetServers(), look.GetPorts())
	}
}
